from nestcount.experiments.checks import predictive_checks
from nestcount.experiments.facts import fit_facts
from nestcount.io.estimates import estimates
from nestcount.io.posterior import Posterior
from nestcount.io.table_files import write_table
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    posterior = Posterior(job.input[0])
    table = estimates(posterior)
    write_table(table, job.output.csv)
    table.to_parquet(job.output.estimates)
    predictive_checks(posterior, job.params.seed).to_parquet(job.output.checks)
    fit_facts(posterior, table).to_parquet(job.output.facts)
