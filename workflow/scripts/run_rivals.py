import numpy as np

from nestcount.experiments.job import announce, logged
from nestcount.noise.spec import parse_noise
from nestcount.store.netcdf import load_study
from nestcount.validation.scoring import score_rival

with logged(snakemake) as job:
    tables, truth = load_study(job.input.study).tables, np.load(job.input.truth)
    noise = parse_noise(job.params.noise)
    for method, path in zip(job.params.methods, job.output, strict=True):
        score_rival(tables, truth, method, noise, job.params.seed, announce).to_parquet(path)
