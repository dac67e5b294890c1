# snakemake --profile workflow/profiles/slurm
executor: slurm
jobs: 50
local-cores: 2
retries: 2 # Each retry asks for twice the memory and time, and a fit resumes from its checkpoint.
keep-going: true
rerun-incomplete: true
latency-wait: 60
set-threads: # With cores to spare, every fit runs its chains side by side.
  refit_mock: 4
  fit_held_out: 4
  fit_part: 4
# default-resources:
#   slurm_account: NAME
#   slurm_partition: NAME
