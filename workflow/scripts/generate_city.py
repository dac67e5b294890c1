from pathlib import Path

from nestcount.example.files import write_demo_city
from nestcount.experiments.job import logged

with logged(snakemake) as job:
    print(write_demo_city(Path(job.output[0]).parent, job.params.blocks, job.params.seed))
