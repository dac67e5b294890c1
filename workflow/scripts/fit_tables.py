from nestcount.experiments.job import logged, resumable, settings_of
from nestcount.fitting.run import fit_study
from nestcount.store.netcdf import load_study

with logged(snakemake) as job, resumable(job) as path:
    study = load_study(job.input.study)
    fit_study(study, settings_of(job, study), path, job.threads, discard_unusable=True)
