from pathlib import Path

from nestcount.io.download import download
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    mirror = job.config["mirror"] and Path(job.config["mirror"])
    print("From", download(Path(job.output[0]), **job.params.source, mirror=mirror))
