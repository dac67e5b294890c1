import json
from pathlib import Path

import pandas as pd

from nestcount.experiments.job import logged
from nestcount.experiments.tables import trial_table

with logged(snakemake) as job:
    figures = {
        name: pd.DataFrame([json.loads(Path(file).read_text("utf-8")) for file in files])
        for name, files in job.input.items()
    }
    Path(job.output[0]).write_text(trial_table(figures), "utf-8")
