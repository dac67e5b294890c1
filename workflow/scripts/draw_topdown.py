from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.methods import draw_topdown_effects
from nestcount.experiments.job import logged
from nestcount.experiments.tables import topdown_table

with logged(snakemake) as job:
    effects = pd.read_csv(job.input[0])
    draw_topdown_effects(effects, job.output.figure)
    Path(job.output.table).write_text(topdown_table(effects), "utf-8")
