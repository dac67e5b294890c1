import numpy as np

from nestcount.experiments.scoring import score_posterior
from nestcount.io.posterior import Posterior
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    posterior, truth = Posterior(job.input.posterior), np.load(job.input.truth)
    score_posterior(posterior, truth, job.params.seed).to_parquet(job.output[0])
