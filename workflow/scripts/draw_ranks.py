from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.methods import draw_ranks
from nestcount.experiments.job import logged
from nestcount.experiments.tables import ranks_summary, ranks_table

with logged(snakemake) as job:
    ranks = pd.read_csv(job.input[0])
    draw_ranks(ranks, job.output.figure)
    Path(job.output.table).write_text(ranks_table(ranks), "utf-8")
    Path(job.output.summary).write_text(ranks_summary(ranks), "utf-8")
