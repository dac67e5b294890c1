# snakemake --profile workflow/profiles/workstation
cores: all
resources:
  mem_mb: 12000 # Jobs wait until the memory that they ask for fits in this.
retries: 1
keep-going: true
rerun-incomplete: true
