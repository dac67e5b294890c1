from pathlib import Path

import pandas as pd

from nestcount.experiments.job import logged
from nestcount.experiments.paper import paper_table

with logged(snakemake) as job:
    metrics, facts = (
        pd.read_parquet(job.input.metrics),
        pd.concat(map(pd.read_parquet, job.input.facts)),
    )
    for path, brief in ((job.output.table, False), (job.output.summary, True)):
        table = paper_table(metrics, facts, job.params.focus, job.params.paper, brief)
        Path(path).write_text(table, "utf-8")
