import json
from pathlib import Path

from nestcount.experiments.job import logged
from nestcount.experiments.trials import run_trial

with logged(snakemake) as job:
    figures = run_trial(truth=Path(job.input.truth), seed=job.params.seed, **job.params.settings)
    Path(job.output[0]).write_text(json.dumps(figures, default=float), "utf-8")
