from pathlib import Path

import nestcount
from nestcount.experiments.flows import restored_under_coarse
from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    folder = Path(job.output.restored).parent
    nestcount.fit_flows(
        list(job.input.tables),
        list(job.input.areas),
        out=folder,
        origin=job.params.origin,
        where=job.params.where,
        seed=job.params.seed,
        cores=job.threads,
        force=True,
    )
    with Posterior(folder / "posterior.nc") as posterior:
        restored_under_coarse(posterior).to_csv(job.output.restored, index=False)
