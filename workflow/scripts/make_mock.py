import numpy as np

from nestcount.experiments.job import logged
from nestcount.store.netcdf import load_study, save_study
from nestcount.validation.mocks import make_mock

with logged(snakemake) as job:
    study, truth = load_study(job.input.study), np.load(job.input.truth)
    save_study(make_mock(study, truth, job.params.noise, job.params.seed), job.output[0])
