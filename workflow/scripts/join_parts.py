from pathlib import Path

from nestcount.experiments.job import announce, logged, settings_of
from nestcount.fitting.run import join_parts
from nestcount.store.netcdf import load_study
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    study, output = load_study(job.input.study), Path(job.output[0])
    join_parts(study, settings_of(job, study), list(map(Path, job.input.parts)), output)
    announce(f"{output}: {Posterior(output).outcome.verdict}")
