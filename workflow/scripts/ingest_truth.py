from pathlib import Path

import numpy as np

from nestcount.assembly.pipeline import read_truth
from nestcount.experiments.ingest import accept_study, lay_out
from nestcount.experiments.job import logged

with logged(snakemake) as job:
    columns = [job.params.columns.get(name, name) for name in job.params.layout["categories"]]
    study, counts = read_truth(Path(job.input[0]), categories=columns, **job.params.reading)
    study = lay_out(study, counts, **job.params.layout)
    accept_study(study, job.params.expected, job.output.study, job.output.summary)
    np.save(job.output.truth, counts)
