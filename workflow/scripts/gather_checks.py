import pandas as pd

from nestcount.io.table_files import write_table
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    checks = pd.concat(map(pd.read_parquet, job.input), ignore_index=True)
    write_table(checks, job.output.csv)
    checks.to_parquet(job.output.checks)
