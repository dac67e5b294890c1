from pathlib import Path

import pandas as pd

from nestcount.io.posterior import Posterior
from nestcount.report.page import write_report
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    estimates, checks = pd.read_parquet(job.input.estimates), pd.read_parquet(job.input.checks)
    write_report(Posterior(job.input.posterior), estimates, checks, Path(job.output[0]))
