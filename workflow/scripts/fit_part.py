from nestcount.experiments.job import logged, resumable, settings_of
from nestcount.fitting.run import fit_part
from nestcount.store.netcdf import load_study

with logged(snakemake) as job, resumable(job) as path:
    study = load_study(job.input.study)
    fit_part(study, settings_of(job, study), int(job.wildcards.number) - 1, path, job.threads)
