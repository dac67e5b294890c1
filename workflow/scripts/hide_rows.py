from nestcount.experiments.job import logged
from nestcount.store.netcdf import load_study, save_study
from nestcount.validation.heldout import hide_rows

with logged(snakemake) as job:
    study = load_study(job.input[0])
    save_study(hide_rows(study, job.wildcards.level, job.params.seed), job.output[0])
