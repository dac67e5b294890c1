from pathlib import Path

from nestcount.assembly.pipeline import read_truth
from nestcount.experiments.job import logged
from nestcount.experiments.topdown_effects import topdown_effects

with logged(snakemake) as job:
    design, whole = dict(job.params.design), job.params.categories
    subgroup, rest = design.pop("subgroup"), design.pop("rest")
    parts = [f"{subgroup}_{category}" for category in whole]
    study, counts = read_truth(Path(job.input[0]), job.params.levels, [*whole, *parts])
    topdown_effects(
        study.tables,
        counts,
        subtract=dict(zip(whole, parts, strict=True)),
        subtotals={subgroup: parts, rest: whole},
        seed=job.params.seed,
        **design,
    ).to_csv(job.output[0], index=False)
