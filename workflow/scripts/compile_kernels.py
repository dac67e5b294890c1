from nestcount.sampler.run import compile_kernels
from nestcount.workflow.job import logged

with logged(snakemake) as job:
    compile_kernels()
