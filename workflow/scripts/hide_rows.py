from nestcount.experiments.heldout import hide_rows
from nestcount.io.study_file import load_study, save_study
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    study = load_study(job.input[0])
    save_study(hide_rows(study, job.wildcards.level, job.params.seed), job.output[0])
