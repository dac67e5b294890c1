from scipy.sparse import load_npz

from nestcount.experiments.flows import mean_trip, score_flows
from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior

with logged(snakemake) as job, Posterior(job.input.posterior) as posterior:
    truth = load_npz(job.input.truth).toarray()
    mean_trip(posterior, truth).to_csv(job.output.trip, index=False)
    score_flows(posterior, truth, job.params.seed).to_csv(job.output.scores, index=False)
