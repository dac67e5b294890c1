from nestcount.experiments.job import logged
from nestcount.experiments.paper import fit_facts
from nestcount.results.estimates import estimates
from nestcount.store.posterior import Posterior
from nestcount.store.table_files import write_table
from nestcount.validation.checks import predictive_checks

with logged(snakemake) as job:
    posterior = Posterior(job.input[0])
    table = estimates(posterior)
    write_table(table, job.output.csv)
    table.to_parquet(job.output.estimates)
    checks = predictive_checks(posterior).assign(converged=posterior.outcome.converged)
    checks.to_parquet(job.output.checks)
    fit_facts(posterior, table).to_parquet(job.output.facts)
