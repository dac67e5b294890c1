import pandas as pd

from nestcount.experiments.job import logged
from nestcount.store.table_files import write_table
from nestcount.validation.scoring import pool_scores

with logged(snakemake) as job:
    scores = dict(zip(job.params.jobs, map(pd.read_parquet, job.input), strict=True))
    metrics, curves = pool_scores(scores)
    write_table(metrics, job.output.csv)
    metrics.to_parquet(job.output.metrics)
    curves.to_parquet(job.output.curves)
