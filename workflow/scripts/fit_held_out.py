from nestcount.experiments.heldout import NOISE
from nestcount.workflow.job import logged
from nestcount.workflow.resuming import run_fit

with logged(snakemake) as job:
    run_fit(job, job.wildcards.model, NOISE[job.wildcards.model], converge="counts")
