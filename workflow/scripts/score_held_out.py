from pathlib import Path

import pandas as pd

from nestcount.experiments.job import logged
from nestcount.experiments.standings import compare_held_out
from nestcount.store.netcdf import load_study
from nestcount.store.posterior import Posterior
from nestcount.store.table_files import write_table
from nestcount.validation.heldout import score_held_out

with logged(snakemake) as job:
    tables = load_study(job.input.study).tables
    cells = pd.concat(
        [
            score_held_out(Posterior(fit), tables, fit.parent.name, job.params.seed).assign(
                method=fit.stem
            )
            for fit in map(Path, job.input.fits)
        ],
        ignore_index=True,
    )
    cells.to_parquet(job.output.cells)
    comparison = compare_held_out(cells, job.params.focus)
    write_table(comparison, job.output.csv)
    comparison.to_parquet(job.output.comparison)
