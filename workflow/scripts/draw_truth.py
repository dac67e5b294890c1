import numpy as np

from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior
from nestcount.validation.mocks import draw_truth

with logged(snakemake) as job:
    np.save(job.output[0], draw_truth(Posterior(job.input[0]), job.params.seed)[0])
