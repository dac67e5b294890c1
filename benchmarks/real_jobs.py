"""Real tables, fitted with the command."""

import commands
import studies
from bench import Bench, Rows
from measures import against_truth, change, cost, findings, gap

import nestcount

FOCUS = "Multiple family household"
LARGE = 100


def against_release(bench: Bench, now: commands.Run, *arguments: object) -> Rows:
    """`arguments` ask the release for its best model."""
    if bench.release:
        commands.compile_kernels(bench.release)
        old = bench.fit(f"{now.folder.name}_release", *arguments, source=bench.release)
        ratio, moved = f"{now.cpu / old.cpu:.2f}", change(now.result(), old.result())
        yield "release", now.folder.name, f"{old.cpu:,.0f} s", ratio, moved


def perth(bench: Bench) -> Rows:
    arguments = studies.perth(bench.data)
    run = bench.fit("perth", *arguments)
    yield cost(run, "Perth's Mesh Blocks by kind of household")
    yield from against_release(bench, run, *arguments, "--focus", FOCUS)


def learn(bench: Bench) -> Rows:
    arguments = *studies.perth(bench.data), "--noise", "learn"
    run = bench.fit("learn", *arguments)
    yield cost(run, "The same, with the noise law learned")
    yield from against_release(bench, run, *arguments, "--focus", FOCUS)


def melbourne(bench: Bench) -> Rows:
    tables = sorted(bench.data.glob("melbourne/*.zip"))
    run = bench.fit("melbourne", *tables)
    yield cost(run, "Melbourne's SA1s, from TableBuilder")
    yield findings(run)
    yield from against_release(bench, run, *tables)


def act(bench: Bench) -> Rows:
    names = (f"G04{part}_ACT_{level}" for part in "AB" for level in ("SA1", "SA2", "STE"))
    run = bench.fit("act", *(bench.data / f"act/datapack/2021Census_{x}.csv" for x in names))
    yield cost(run, "The ACT's SA1s by age and sex, from DataPack G04")
    state = run.result().estimates("State", "Total")["published"].sum()
    yield findings(run, f"The state's table has {state:,.0f}")


def tasmania(bench: Bench) -> Rows:
    folder = bench.data / "tasmania"
    tables = (folder / f"2021Census_G34_TAS_{level}.csv" for level in ("SA1", "SA2", "POA"))
    run = bench.fit("tasmania", *tables, "--areas", folder / "sa1_postcode_pairs_TAS.csv")
    yield cost(run, "Tasmania's SA1s crossed by postcodes, from DataPack G34")
    large = run.result().estimates("POA").query(f"published >= {LARGE}")
    worst = (large["mean"] - large["published"]).abs().max()
    yield findings(
        run, f"The {len(large)} postcode cells of {LARGE} or more move by {worst:.1f} at most"
    )


def leeds(bench: Bench) -> Rows:
    folder = bench.data / "leeds"
    tables = (folder / f"census2021-ts017-{x}.csv" for x in ("oa", "lsoa", "msoa", "ltla"))
    run = bench.fit("leeds", *tables, "--areas", folder / "oa21_lsoa21_msoa21_lad22_lookup.csv")
    yield cost(run, "Leeds's Output Areas by household size, from TS017")
    yield findings(run)


def wellington(bench: Bench) -> Rows:
    folder = bench.data / "wellington"
    tables = folder / "2018-census-individual-part-1-sa1.csv.gz", folder / "SA2_2018.csv.gz"
    options = "--areas", folder / "sa1_concordance.csv", "--drop", 251800, "--drop", "*languages*"
    options += "--keep", "*age*", "--keep", "*sex*", "--keep", "*male*"
    run = bench.fit("wellington", *tables, *options)
    yield cost(run, "Wellington's SA1s by age and sex")
    yield findings(run, "Fitted without Courtenay's SA2 row")


def pieces(bench: Bench) -> Rows:
    arguments, truth = studies.rockland_pieces(bench.data, bench.out, seed=0)
    run = bench.fit("pieces", *arguments)
    yield cost(run, "A mock of Rockland's block groups, crossed by a 3 km grid")
    raked = bench.fit("pieces_raked", *arguments, "--method", "raking")
    yield against_truth(run, raked, truth, draws=1000)


def sensitivity(bench: Bench) -> Rows:
    """On the example town, which has covariates and shapes. Another seed shows what chance does."""
    town = bench.out / "town"
    if not town.exists():
        nestcount.write_example(town)
    files = [town / f"{level}.csv" for level in ("MB", "SA1", "SA2")], town / "boundaries.zip"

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
