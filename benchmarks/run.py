"""Fit real jobs with the command, and print the tables in docs/performance.md and docs/results.md.

Run it on a quiet Linux machine with 2 cores. Leicester and Rockland's blocks are in the workflow.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import commands
import numpy as np
import pandas as pd
import studies

import nestcount
from nestcount.assembly import assemble
from nestcount.sampler.settings import Settings
from nestcount.store.fitting import fit_study
from nestcount.store.posterior import Posterior
from nestcount.validation.checks import z_scores
from nestcount.validation.heldout import hide_rows, score_held_out
from nestcount.validation.metrics import clustered_error

Rows = Iterator[tuple[str, str]]
FOCUS = "Multiple family household"
LARGE = 100


class Bench(NamedTuple):
    data: Path
    out: Path
    release: Path | None
    cores: int

    def fit(self, name: str, *arguments: object, source: Path | None = None) -> commands.Run:
        return commands.fit(self.out / name, *arguments, "--cores", self.cores, source=source)

    def against_release(self, name: str, *arguments: object, then: tuple[str, ...] = ()) -> Rows:
        """`then` holds the options that the release needs for its best model."""
        now = self.fit(name, *arguments)
        yield name, str(now)
        yield f"{name}: predictive checks", checks(now)
        if self.release:
            commands.compile_kernels(self.release)
            old = self.fit(f"{name}_release", *arguments, *then, source=self.release)
            yield f"{name}: the release", f"{old}. Ratio of CPU time: {now.cpu / old.cpu:.2f}"
            yield f"{name}: change in the estimates", change(now.result(), old.result())

    def perth(self) -> list[object]:
        folder = self.data / "perth"
        tables = [folder / f"{level}_by_HCFMD.csv" for level in ("MB", "SA1", "SA2")]
        areas = folder / "MB_2021_PERTH_APPROXIMATE_SHP.zip"
        return [*tables, "--areas", areas, "--classes", f"IRSAD={folder / 'SA1_IRSADs.csv'}"]


def checks(run: commands.Run) -> str:
    table = pd.read_csv(run.folder / "checks.csv").query("statistic in ('sum', 'nonzero')")
    table["z"] = z_scores(table).abs()
    worst = table.loc[table["z"].idxmax()]
    return (
        f"{(table['z'] <= 3).sum()} of {len(table)} within 3 sd; the worst is {worst['z']:.1f} "
        f"({worst['statistic']}, {worst['category']}, {worst['level']})"
    )


def change(new: nestcount.Result, old: nestcount.Result) -> str:
    """In the finest cells' means, beside their uncertainty."""
    now, before = (each.estimates(each.levels[0], each.categories) for each in (new, old))
    both = now.merge(before, on=["area", "category"])
    gap = np.sqrt(((both["mean_x"] - both["mean_y"]) ** 2).mean())
    width = (before["upper"] - before["lower"]).mean()
    return f"{gap:.2f} (root mean square), where intervals average {width:.1f} wide"


def totals(result: nestcount.Result) -> str:
    sums = result.estimates(categories="Total").groupby("level", sort=False)["mean"].sum()
    return "; ".join(f"{level} {total:,.1f}" for level, total in sums.items())


def perth(bench: Bench) -> Rows:
    yield from bench.against_release("perth", *bench.perth(), then=("--focus", FOCUS))


def learn(bench: Bench) -> Rows:
    yield from bench.against_release(
        "learn", *bench.perth(), "--noise", "learn", then=("--focus", FOCUS)
    )


def melbourne(bench: Bench) -> Rows:
    yield from bench.against_release("melbourne", *sorted(bench.data.glob("melbourne/*.zip")))


def act(bench: Bench) -> Rows:
    names = (f"G04{part}_ACT_{level}" for part in "AB" for level in ("SA1", "SA2", "STE"))
    run = bench.fit("act", *(bench.data / f"act/datapack/2021Census_{x}.csv" for x in names))
    yield "act", f"{run}. {len(run.result().categories)} categories; {totals(run.result())}"
    yield "act: predictive checks", checks(run)


def tasmania(bench: Bench) -> Rows:
    folder = bench.data / "tasmania"
    tables = (folder / f"2021Census_G34_TAS_{level}.csv" for level in ("SA1", "SA2", "POA"))
    run = bench.fit("tasmania", *tables, "--areas", folder / "sa1_postcode_pairs_TAS.csv")
    large = run.result().estimates("POA").query(f"published >= {LARGE}")
    gaps = (large["mean"] - large["published"]).abs()
    yield "tasmania", f"{run}. {totals(run.result())}"
    yield (
        f"tasmania: {len(large)} postcode cells of {LARGE} or more",
        f"all within {gaps.max():.1f}",
    )


def leeds(bench: Bench) -> Rows:
    folder = bench.data / "leeds"
    tables = (folder / f"census2021-ts017-{x}.csv" for x in ("oa", "lsoa", "msoa", "ltla"))
    run = bench.fit("leeds", *tables, "--areas", folder / "oa21_lsoa21_msoa21_lad22_lookup.csv")
    yield "leeds", f"{run}. {totals(run.result())}"
    yield "leeds: predictive checks", checks(run)


def wellington(bench: Bench) -> Rows:
    folder = bench.data / "wellington"
    tables = folder / "2018-census-individual-part-1-sa1.csv.gz", folder / "SA2_2018.csv.gz"
    options = "--areas", folder / "sa1_concordance.csv", "--drop", 251800, "--drop", "*languages*"
    options += "--keep", "*age*", "--keep", "*sex*", "--keep", "*male*"
    run = bench.fit("wellington", *tables, *options)
    yield "wellington", f"{run}. {len(run.result().categories)} categories; {totals(run.result())}"


def pieces(bench: Bench) -> Rows:
    arguments, truth = studies.rockland_pieces(bench.data, bench.out, seed=0)
    run = bench.fit("pieces", *arguments)
    raked = bench.fit("raked", *arguments, "--method", "raking")
    ours, theirs = (
        np.array([x.loc[truth.index, truth.columns] - truth for x in each.result().draws(1000)])
        for each in (run, raked)
    )
    errors = [np.sqrt((x.mean(axis=0) ** 2).mean()) for x in (ours, theirs)]
    below, equal = (ours < 0).mean(axis=0), (ours == 0).mean(axis=0)
    pit = below + np.random.default_rng(0).random(below.shape) * equal
    yield (
        "pieces",
        f"{run}. RMSE {errors[0]:.2f} against raking's {errors[1]:.2f} "
        f"({errors[0] / errors[1] - 1:+.1%}); coverage {(abs(pit - 0.5) <= 0.475).mean():.1%}",
    )


def sensitivity(bench: Bench) -> Rows:
    """On the example town, which has covariates and shapes. Another seed shows what chance does."""
    town = bench.out / "town"
    if not town.exists():
        nestcount.write_example(town)
    tables = [town / f"{level}.csv" for level in ("MB", "SA1", "SA2")]

    def fit(seed: int = 0, **scales: float) -> nestcount.Result:
        prior = nestcount.Prior(**scales)
        return nestcount.fit(
            tables,
            town / "boundaries.zip",
            seed=seed,
            prior=prior,
            cores=bench.cores,
            progress=False,
        )

    usual = fit()
    trials: list[dict[str, float]] = [{"seed": 1}, {"mesh": 2}]
    trials += [
        {name: x} for name in ("dispersion", "covariates", "field", "field_range") for x in (0.5, 2)
    ]
    for trial in trials:
        result = fit(**trial)
        yield str(trial), change(result, usual) + ("" if result.converged else "; NOT converged")


def split(bench: Bench) -> Rows:
    run = bench.fit("split", *bench.perth(), "--split-by", "SA4_CODE21")
    whole = bench.out / "perth"
    yield "perth by SA4", str(run)
    yield (
        "perth by SA4: change in the estimates",
        change(
            run.result(),
            nestcount.load(whole if whole.exists() else bench.fit("perth", *bench.perth()).folder),
        ),
    )


def split_held_out(bench: Bench) -> Rows:
    folder = bench.data / "perth"
    study = assemble(
        [folder / f"{level}_by_HCFMD.csv" for level in ("MB", "SA1", "SA2")],
        folder / "MB_2021_PERTH_APPROXIMATE_SHP.zip",
        class_tables={"IRSAD": folder / "SA1_IRSADs.csv"},
        split_by="SA4_CODE21",
    )
    seen, scores = hide_rows(study, "SA1", seed=0), []
    for split_by in ("", "SA4_CODE21"):
        path = bench.out / f"held_out{split_by}.nc"
        fit_study(seen, Settings(split_by=split_by), path, bench.cores, discard_unusable=True)
        with Posterior(path) as posterior:
            scores.append(score_held_out(posterior, study.tables, "SA1", seed=0))
    whole, parts = scores
    gain = (parts["log_score"] - whole["log_score"]).to_numpy()
    yield (
        "perth by SA4: log score of hidden SA1 cells",
        f"{gain.mean():+.4f} ± {clustered_error(gain, whole['cluster'].to_numpy()):.4f} on the "
        f"whole's {whole['log_score'].mean():.3f}"
        + ("" if pd.concat(scores)["converged"].all() else "; NOT converged"),
    )


def australia(bench: Bench) -> Rows:
    arguments = studies.australia(bench.data, bench.out)
    yield "australia", str(bench.fit("australia", *arguments, "--split-by", "SA4_CODE_2021"))


def australia_flows(bench: Bench) -> Rows:
    """Capped, so that it ends in about an hour of one core."""
    names = "sa2-live-dzn-work.zip", "DZN_2016_AUST.csv.gz", "SA2_2016_AUST.csv"
    table, zones, districts = (bench.data / "commuting" / name for name in names)
    options = "--areas", zones, "--areas", districts, "--cores", bench.cores
    options += "--max-draws", 25
    run = commands.fit(bench.out / "australia_flows", table, *options, verb="flows")
    size = (run.folder / "posterior.nc").stat().st_size
    yield "australia's flows", f"{run}. posterior.nc has {size / 1e6:.0f} MB"


JOBS = (
    perth,
    melbourne,
    learn,
    act,
    tasmania,
    leeds,
    wellington,
    pieces,
    sensitivity,
    split,
    split_held_out,
    australia,
    australia_flows,
)

if __name__ == "__main__":
    jobs = {job.__name__: job for job in JOBS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds data/")
    parser.add_argument("--only", nargs="+", choices=jobs, default=jobs)
    parser.add_argument("--release", type=Path, help="the src folder of a release to compare with")
    parser.add_argument("--out", type=Path, default=Path("results/jobs"))
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    commands.compile_kernels()
    print("| Job | Result |\n|---|---|")
    for name in given.only:
        for row in jobs[name](
            Bench(given.reference / "data", given.out, given.release, given.cores)
        ):
            print("| {} | {} |".format(*row), flush=True)
