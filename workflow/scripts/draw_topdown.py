from pathlib import Path

import pandas as pd

from nestcount.report.figures.topdown_effects import draw_topdown_effects
from nestcount.report.method_tables import topdown_table
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    effects = pd.read_csv(job.input[0])
    draw_topdown_effects(effects, job.output.figure)
    Path(job.output.table).write_text(topdown_table(effects), "utf-8")
