"""The Perth reproduction, the races, and what Snakemake's rules need: the `workflow` extra."""
