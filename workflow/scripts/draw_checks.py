from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.checks import draw_checks
from nestcount.experiments.job import logged
from nestcount.experiments.tables import checks_table

with logged(snakemake) as job:
    checks = pd.read_parquet(job.input[0])
    draw_checks(checks, job.params.focus, job.output.figure)
    Path(job.output.table).write_text(checks_table(checks, job.params.focus), "utf-8")
