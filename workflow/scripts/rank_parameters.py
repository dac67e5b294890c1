from nestcount.experiments.job import logged
from nestcount.experiments.sbc import run_sbc

with logged(snakemake) as job:
    run_sbc(job.params.replicates, job.params.seed).to_csv(job.output[0], index=False)
