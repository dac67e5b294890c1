from pathlib import Path

from nestcount.experiments.download import download
from nestcount.experiments.job import logged

with logged(snakemake) as job:
    mirror = job.config["mirror"] and Path(job.config["mirror"])
    print("From", download(Path(job.output[0]), **job.params.source, mirror=mirror))
