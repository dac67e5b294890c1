import numpy as np

from nestcount.experiments.mocks import make_mock
from nestcount.io.study_file import load_study, save_study
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    study, truth = load_study(job.input.study), np.load(job.input.truth)
    save_study(make_mock(study, truth, job.params.noise, job.params.seed), job.output[0])
