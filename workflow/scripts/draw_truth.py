import numpy as np

from nestcount.experiments.mocks import draw_truth
from nestcount.io.posterior import Posterior
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    np.save(job.output[0], draw_truth(Posterior(job.input[0]), job.params.seed))
