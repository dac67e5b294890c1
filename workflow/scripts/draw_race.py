import json
from pathlib import Path

import pandas as pd

from nestcount.experiments.figures.race import draw_gains, draw_race
from nestcount.experiments.job import logged
from nestcount.experiments.standings import race
from nestcount.experiments.tables import likelihood_cost_table, race_summary, race_table

with logged(snakemake) as job:
    metrics, curves = pd.read_parquet(job.input.metrics), pd.read_parquet(job.input.curves)
    categories = json.loads(Path(job.input.study).read_text("utf-8"))["categories"]
    focus, results = job.params.focus, race(metrics, curves)
    draw_race(metrics, focus, job.output.figure)
    draw_gains(metrics, results, job.output.gains)
    tables = {
        job.output.race: race_table(metrics, results),
        job.output.race_summary: race_summary(metrics, curves, results, categories),
        job.output.cost: likelihood_cost_table(metrics, focus),
        job.output.cost_summary: likelihood_cost_table(metrics, focus, brief=True),
    }
    for path, table in tables.items():
        Path(path).write_text(table, "utf-8")
