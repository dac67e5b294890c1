import pandas as pd
from nestcount.report.figures.topdown_effects import plot_topdown_effects

from nestcount.workflow.job import logged

with logged(snakemake) as job:
    plot_topdown_effects(pd.read_csv(job.input[0])).savefig(job.output[0], dpi=220)
