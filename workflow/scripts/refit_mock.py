from nestcount.experiments.mocks import assumed_noise
from nestcount.workflow.job import logged
from nestcount.workflow.resuming import run_fit

with logged(snakemake) as job:
    method = job.wildcards.model
    run_fit(job, method, assumed_noise(method, job.params.noise), converge="counts")
