import numpy as np

from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior
from nestcount.validation.scoring import score_posterior

with logged(snakemake) as job:
    posterior, truth = Posterior(job.input.posterior), np.load(job.input.truth)
    score_posterior(posterior, truth, job.params.seed).to_parquet(job.output[0])
