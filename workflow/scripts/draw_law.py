from pathlib import Path

import pandas as pd

from nestcount.io.posterior import Posterior
from nestcount.report.figures.law import draw_law
from nestcount.report.validation import preset_table
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    draw_law(Posterior(job.input.posterior), job.output.figure)
    Path(job.output.table).write_text(preset_table(pd.read_csv(job.input.preset)), "utf-8")
