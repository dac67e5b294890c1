import pandas as pd

from nestcount.io.posterior import Posterior
from nestcount.report.figures.reconstruction import draw_reconstruction
from nestcount.report.figures.traces import draw_traces
from nestcount.report.figures.worlds import draw_worlds
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    posterior, focus = Posterior(job.input.posterior), job.params.focus
    estimates = pd.read_parquet(job.input.estimates)
    view = {"window": job.params.window, "caveat": job.params.caveat}
    draw_reconstruction(posterior, estimates, focus, job.output.reconstruction, **view)
    draw_worlds(posterior, estimates, focus, job.output.worlds, **view)
    draw_traces(posterior, job.output.traces)
