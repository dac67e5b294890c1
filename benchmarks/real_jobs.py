"""Real tables, fitted with the command."""

import subprocess
from collections.abc import Generator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import commands
import pandas as pd
import studies
from bench import Bench, Rows
from commands import COMMAND
from measures import against_truth, change, cost, findings, gap

import nestcount

LARGE = 100
MAKE = "import subprocess, sys; subprocess.run(['make', '-C', *sys.argv[1:]], check=True)"


def timed(
    bench: Bench, name: str, study: str, *arguments: object, verb: str = "fit"
) -> Generator[tuple[str, ...], None, commands.Run]:
    """Yield a fit's cost, and the same beside the release's if there is one. Returns the fit."""
    now = bench.fit(name, *arguments, verb=verb)
    yield cost(now, study)
    if bench.release:
        old = bench.fit(f"{name}_release", *arguments, source=bench.release, verb=verb)
        moved = change(now.result(), old.result()) if verb == "fit" else ""
        yield _beside_release(name, old.cpu, now.cpu, moved)
    return now


def _beside_release(name: str, old: float, now: float, moved: str = "") -> tuple[str, ...]:
    return "release", name, f"{old:,.1f} s", f"{now / old:.2f}", moved


def town_files(bench: Bench) -> tuple[list[Path], Path]:
    folder = bench.out / "town_files"
    if not folder.exists():
        nestcount.write_example(folder)
    return [folder / f"{level}.csv" for level in ("MB", "SA1", "SA2")], folder / "boundaries.zip"


def town(bench: Bench) -> Rows:
    tables, areas = town_files(bench)
    yield from timed(
        bench, "town", "The tutorial's blocks by kind of household", *tables, "--areas", areas
    )
    ages = (areas.with_name(f"ages_{level}.csv") for level in ("SA1", "SA2"))
    yield from timed(bench, "town_ages", "The tutorial's SA1s by age", *ages, "--areas", areas)


def start(bench: Bench) -> Rows:
    """What a user waits for before any sampling, and a first fit with nothing compiled."""
    tables, areas = town_files(bench)
    fit = [*tables, "--areas", areas, "--cores", bench.cores]
    seconds: dict[str, list[float]] = {}
    for source in [bench.release, None] if bench.release else []:
        folder = bench.out / ("start_release" if source else "start")
        run = partial(commands.measure, log=folder.with_suffix(".log"), source=source)
        with TemporaryDirectory() as empty, TemporaryDirectory() as cache:
            first = ["fit", *fit, "--out", folder, "--force"]
            costs = {
                "first fit": run(COMMAND, first, settings={"NUMBA_CACHE_DIR": cache}),
                "read": run(COMMAND, ["read", tables[1]]),
                "--dry-run": run(COMMAND, ["fit", *fit, "--out", empty, "--dry-run"]),
                "load": run("import sys, nestcount; nestcount.load(sys.argv[1])", [folder]),
            }
        for name, spent in costs.items():
            seconds.setdefault(name, []).append(spent["cpu"])
    for name, (old, now) in seconds.items():
        yield _beside_release(name, old, now)


def make(bench: Bench) -> Rows:
    """In a new copy of each checkout, once it is installed, with nothing compiled."""
    seconds: dict[str, list[float]] = {}
    checkouts = [bench.release.parent, Path(__file__).parents[1]] if bench.release else []
    for checkout, suffix in zip(checkouts, ("_release", ""), strict=False):
        with TemporaryDirectory() as copy:
            git = ["git", "checkout-index", "--all", f"--prefix={copy}/"]
            subprocess.run(git, cwd=checkout, check=True)
            subprocess.run(["make", "--silent", "install"], cwd=copy, check=True)
            for target in ("demo", "test"):
                log = bench.out / f"make_{target}{suffix}.log"
                cache = {"NUMBA_CACHE_DIR": f"{copy}/build/kernels"}
                spent = commands.measure(MAKE, [copy, target], log, None, cache)
                seconds.setdefault(f"make {target}", []).append(spent["cpu"])
    for name, (old, now) in seconds.items():
        yield _beside_release(name, old, now)


def perth(bench: Bench) -> Rows:
    arguments = studies.perth(bench.data)
    yield from timed(bench, "perth", "Perth's Mesh Blocks by kind of household", *arguments)


def learn(bench: Bench) -> Rows:
    arguments = *studies.perth(bench.data), "--noise", "learn"
    yield from timed(bench, "learn", "The same, with the noise law learned", *arguments)


def melbourne(bench: Bench) -> Rows:
    tables = sorted(bench.data.glob("melbourne/*.zip"))
    run = yield from timed(bench, "melbourne", "Melbourne's SA1s, from TableBuilder", *tables)
    yield findings(run)


def act(bench: Bench) -> Rows:
    names = (f"G04{part}_ACT_{level}" for part in "AB" for level in ("SA1", "SA2", "STE"))
    run = yield from timed(
        bench,
        "act",
        "The ACT's SA1s by age and sex, from DataPack G04",
        *(bench.data / f"act/datapack/2021Census_{x}.csv" for x in names),
    )
    state = run.result().estimates("State", "Total")["published"].sum()
    yield findings(run, f"The state's table has {state:,.0f}")


def tasmania(bench: Bench) -> Rows:
    folder = bench.data / "tasmania"
    tables = (folder / f"2021Census_G34_TAS_{level}.csv" for level in ("SA1", "SA2", "POA"))
    run = yield from timed(
        bench,
        "tasmania",
        "Tasmania's SA1s crossed by postcodes, from DataPack G34",
        *tables,
        "--areas",
        folder / "sa1_postcode_pairs_TAS.csv",
    )
    large = run.result().estimates("POA").query(f"published >= {LARGE}")
    worst = (large["mean"] - large["published"]).abs().max()
    yield findings(
        run, f"The {len(large)} postcode cells of {LARGE} or more move by {worst:.1f} at most"
    )


def leeds(bench: Bench) -> Rows:
    folder = bench.data / "leeds"
    tables = (folder / f"census2021-ts017-{x}.csv" for x in ("oa", "lsoa", "msoa", "ltla"))
    run = yield from timed(
        bench,
        "leeds",
        "Leeds's Output Areas by household size, from TS017",
        *tables,
        "--areas",
        folder / "oa21_lsoa21_msoa21_lad22_lookup.csv",
    )
    yield findings(run)


def wellington(bench: Bench) -> Rows:
    folder = bench.data / "wellington"
    tables = folder / "2018-census-individual-part-1-sa1.csv.gz", folder / "SA2_2018.csv.gz"
    options = "--areas", folder / "sa1_concordance.csv", "--drop", 251800, "--drop", "*languages*"
    options += "--keep", "*age*", "--keep", "*sex*", "--keep", "*male*"
    run = yield from timed(
        bench, "wellington", "Wellington's SA1s by age and sex", *tables, *options
    )
    yield findings(run, "Fitted without Courtenay's SA2 row")


def pieces(bench: Bench) -> Rows:
    mock = studies.rockland_pieces(bench.data, bench.out / "pieces_files", seed=0)
    yield from _crossed(bench, "pieces", "Rockland's block groups, crossed by a 3 km grid", *mock)


def other_pieces(bench: Bench) -> Rows:
    mock = studies.leicester_pieces(bench.data, bench.out / "other_pieces_files", seed=0)
    yield from _crossed(bench, "other_pieces", "Leicester's LSOAs, crossed by a 1.5 km grid", *mock)


def _crossed(
    bench: Bench, name: str, study: str, arguments: list[object], truth: pd.DataFrame
) -> Rows:
    run = yield from timed(bench, name, f"A mock of {study}", *arguments)
    raked = bench.fit(f"{name}_raked", *arguments, "--method", "raking")
    yield against_truth(run, raked, truth, draws=1000)


def minnesota(bench: Bench) -> Rows:
    run = bench.fit("minnesota", *sorted(bench.data.glob("wonder/minnesota_*.txt")))
    yield cost(run, "Minnesota's deaths by county, year and age, with risk")


def sydney(bench: Bench) -> Rows:
    folder = bench.data / "commuting"
    tables = folder / "sa2-live-dzn-work.zip", folder / "2016_TTW.csv"
    areas = "DZN_2016_AUST.csv.gz", "SA2_2016_AUST.csv", "DZN_2016_centroids_derived.csv"
    options = [x for name in areas for x in ("--areas", folder / name)]
    options += ["--origin", "2016_TTW.csv=columns", "--where", "GCCSA_NAME_2016=Greater Sydney"]
    yield from timed(bench, "sydney", "Sydney's journeys to work", *tables, *options, verb="flows")


def sensitivity(bench: Bench) -> Rows:
    """On the example town, which has covariates and shapes. Another seed shows what chance does."""
    files = town_files(bench)

    def fit(seed: int = 0, **scales: float) -> nestcount.Result:
        prior = nestcount.Prior(**scales)
        result = nestcount.fit(*files, seed=seed, prior=prior, cores=bench.cores, progress=False)
        assert result.converged, scales
        return result

    usual = fit()
    for name in ("dispersion", "covariates", "field", "field_range"):
        yield "sensitivity", name, *(f"{gap(fit(**{name: x}), usual):.2f}" for x in (0.5, 2))
    yield "sensitivity", "mesh", "", f"{gap(fit(mesh=2), usual):.2f}"
    yield "sensitivity", "None, but another seed", change(fit(seed=1), usual), ""
