import numpy as np

from nestcount.experiments.mocks import assumed_noise
from nestcount.experiments.scoring import score_rival
from nestcount.io.study_file import load_study
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    tables, truth = load_study(job.input.study).tables, np.load(job.input.truth)
    for method, path in zip(job.params.methods, job.output, strict=True):
        noise = assumed_noise(method, job.params.noise)
        score_rival(tables, truth, method, noise, job.params.seed).to_parquet(path)
