"""The studies that the benchmarks fit, as the files that a user would have."""

from pathlib import Path

import numpy as np
import pandas as pd

from nestcount.noise.spec import parse_law

RACES = ["white", "black", "hisp", "aian", "asian", "nhpi", "other", "two"]
ETHNIC_GROUPS = [
    *("British or Irish", "Other white", "Mixed", "Indian", "Pakistani"),
    *("Bangladeshi", "Chinese", "Other Asian", "Black", "Arab or other"),
]
KM_PER_DEGREE, WEIGHT_ERROR = 111, 0.25
ASGS = ["MB_CODE_2021", "SA1_CODE_2021", "SA2_CODE_2021"]


def perth_files(data: Path) -> tuple[list[Path], Path, Path]:
    """The tables, the areas, and the SA1s' IRSAD deciles."""
    folder = data / "perth"
    tables = [folder / f"{level}_by_HCFMD.csv" for level in ("MB", "SA1", "SA2")]
    return tables, folder / "MB_2021_PERTH_APPROXIMATE_SHP.zip", folder / "SA1_IRSADs.csv"


def perth(data: Path) -> list[object]:
    tables, areas, deciles = perth_files(data)
    return [*tables, "--areas", areas, "--classes", f"IRSAD={deciles}"]


def publish(
    truth: pd.DataFrame, level: pd.Series, law: str, folder: Path, rng: np.random.Generator
) -> Path:
    """One level's table of `truth`, with totals, under independent noise."""
    table = truth.groupby(level).sum().assign(Total=lambda cells: cells.sum(axis=1))
    table[:] = parse_law(law).simulate(table.to_numpy(), rng).astype(int)
    table.to_csv(path := folder / f"{level.name}.csv")
    return path


def rockland_pieces(data: Path, folder: Path, seed: int) -> tuple[list[object], pd.DataFrame]:
    blocks = pd.read_csv(data / "rockland/blocks.csv")
    east = blocks["lon"] * np.cos(np.radians(blocks["lat"].mean())) * KM_PER_DEGREE // 3
    north = blocks["lat"] * KM_PER_DEGREE // 3
    areas = blocks[["block", "block_group", "lon", "lat"]]
    return _under_grid(areas, blocks[RACES], east, north, folder, seed)


def leicester_pieces(data: Path, folder: Path, seed: int) -> tuple[list[object], pd.DataFrame]:
    cells = pd.read_csv(data / "leicester/2011_OAC_Raw_uVariables_Leicester.csv.gz")
    cells = cells.merge(pd.read_csv(data / "leicester/oa11_centroids.csv"))
    truth = cells.loc[:, "u028":"u037"].set_axis(ETHNIC_GROUPS, axis=1)
    areas = cells[["OA11CD", "LSOA11CD", "x", "y"]]
    return _under_grid(areas, truth, cells["x"] // 1500, cells["y"] // 1500, folder, seed)


def _under_grid(
    areas: pd.DataFrame,
    truth: pd.DataFrame,
    east: pd.Series,
    north: pd.Series,
    folder: Path,
    seed: int,
) -> tuple[list[object], pd.DataFrame]:
    """Tables by the second level and by a grid. Returns a fit's arguments and the pieces' truth."""
    rng = np.random.default_rng(seed)
    folder.mkdir(exist_ok=True)
    areas = areas.assign(weight=truth.sum(axis=1) * rng.lognormal(0, WEIGHT_ERROR, len(areas)))
    areas.insert(2, "grid", [f"cell{abs(x):.0f}x{y:.0f}" for x, y in zip(east, north, strict=True)])
    areas.to_csv(lookup := folder / "areas.csv", index=False)
    tables = [publish(truth, areas[x], "minimal", folder, rng) for x in areas.columns[1:3]]
    piece = areas.iloc[:, 1].astype(str) + " | " + areas["grid"]
    options = ["--areas", lookup, "--weight", "weight", "--noise", "minimal"]
    return [*tables, *options], truth.groupby(piece).sum()


def australia(data: Path, folder: Path) -> tuple[list[object], pd.DataFrame]:
    """The real blocks and dwellings, split at random into four categories."""
    text = dict.fromkeys([*ASGS, "SA4_CODE_2021", "GCCSA_CODE_2021", "MB_CATEGORY_2021"], str)
    path = data / "australia/mesh_blocks_2021.csv.gz"
    blocks = pd.read_csv(path, dtype=text, usecols=[*text, "Dwelling", "lon", "lat"])
    blocks = blocks.fillna({"Dwelling": 0})
    rng, shares = np.random.default_rng(0), np.geomspace(1, 50, 4)
    own = rng.dirichlet(40 * shares / shares.sum(), len(blocks))
    truth = pd.DataFrame(
        rng.multinomial(blocks.pop("Dwelling").astype(int), own), columns=[*"abcd"]
    )
    blocks.to_csv(lookup := folder / "australia.csv", index=False)
    tables = [publish(truth, blocks[level], "abs", folder, rng) for level in ASGS]
    options = ["--areas", lookup, "--noise", "abs"]
    return [*tables, *options], truth.set_axis(blocks[ASGS[0]])


def copies_of_act(data: Path, folder: Path, copies: int) -> list[Path]:
    """Ages by sex. Each copy of the ACT's one real SA4, 801, gets a code of its own."""
    names = [f"2021Census_G04{part}_ACT_{x}.csv" for part in "AB" for x in ("SA1", "SA2")]
    for name in names:
        table = pd.read_csv(data / "act/datapack" / name, dtype=str, index_col=0).rename(index=str)
        real = table.filter(regex="^801", axis=0)
        each = (real.set_axis(f"{801 + n}" + real.index.str[3:]) for n in range(copies))
        pd.concat(each).to_csv(folder / name)
    return [folder / name for name in names]
