from pathlib import Path

import pandas as pd

from nestcount.experiments.job import logged
from nestcount.report import write_report
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    checks = pd.read_parquet(job.input.checks)
    write_report(Posterior(job.input.posterior), checks, Path(job.output[0]))
