from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior
from nestcount.validation.mocks import preset_values

with logged(snakemake) as job:
    preset_values(Posterior(job.input[0])).to_csv(job.output[0], index=False)
