from nestcount.experiments.learned_law import preset_values
from nestcount.io.posterior import Posterior
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    preset_values(Posterior(job.input[0])).to_csv(job.output[0], index=False)
