import pandas as pd

from nestcount.experiments.job import logged
from nestcount.store.table_files import write_table

with logged(snakemake) as job:
    checks = pd.concat(map(pd.read_parquet, job.input), ignore_index=True)
    write_table(checks, job.output.csv)
    checks.to_parquet(job.output.checks)
