from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.checks import draw_held_out
from nestcount.experiments.job import logged
from nestcount.experiments.tables import held_out_table

with logged(snakemake) as job:
    draw_held_out(pd.read_parquet(job.input.cells), job.params.focus, job.output.figure)
    Path(job.output.table).write_text(
        held_out_table(pd.read_parquet(job.input.comparison)), "utf-8"
    )
