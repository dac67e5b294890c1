import pandas as pd

from nestcount.experiments.figures.checks import draw_traces
from nestcount.experiments.figures.maps import Atlas, draw_reconstruction, draw_worlds
from nestcount.experiments.job import logged
from nestcount.store.posterior import Posterior

with logged(snakemake) as job:
    posterior, focus = Posterior(job.input.posterior), job.params.focus
    estimates = pd.read_parquet(job.input.estimates)
    atlas = Atlas(posterior, job.params.window, job.params.caveat)
    draw_reconstruction(atlas, estimates, focus, job.output.reconstruction)
    draw_worlds(atlas, estimates, focus, job.output.worlds)
    draw_traces(posterior, job.output.traces)
