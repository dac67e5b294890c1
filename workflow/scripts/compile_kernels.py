from nestcount.experiments.job import logged
from nestcount.sampler.run import compile_kernels

with logged(snakemake) as job:
    compile_kernels()
