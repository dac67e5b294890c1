from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.checks import draw_law
from nestcount.experiments.job import logged
from nestcount.experiments.tables import preset_table
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    draw_law(Posterior(job.input.posterior), job.output.figure)
    Path(job.output.table).write_text(preset_table(pd.read_csv(job.input.preset)), "utf-8")
