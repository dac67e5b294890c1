import pandas as pd

from nestcount.experiments.figures.race import draw_calibration, draw_roc
from nestcount.experiments.job import logged

with logged(snakemake) as job:
    metrics, curves = pd.read_parquet(job.input.metrics), pd.read_parquet(job.input.curves)
    draw_roc(metrics, curves, job.params.focus, job.output.roc)
    draw_calibration(metrics, curves, job.params.focus, job.output.calibration)
