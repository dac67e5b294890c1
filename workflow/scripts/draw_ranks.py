import pandas as pd

from nestcount.report.figures.ranks import draw_ranks
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    draw_ranks(pd.read_csv(job.input[0]), job.output[0])
