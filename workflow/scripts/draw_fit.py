import pandas as pd

from nestcount.experiments.figures.checks import draw_traces
from nestcount.experiments.figures.maps import draw_reconstruction, draw_worlds
from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    posterior, focus = Posterior(job.input.posterior), job.params.focus
    estimates = pd.read_parquet(job.input.estimates)
    view = {"window": job.params.window, "caveat": job.params.caveat}
    draw_reconstruction(posterior, estimates, focus, job.output.reconstruction, **view)
    draw_worlds(posterior, estimates, focus, job.output.worlds, **view)
    draw_traces(posterior, job.output.traces)
