"""The city as a census office would publish it: TableBuilder exports and a zipped shapefile."""

import csv
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
import pandas as pd
from geopandas import GeoDataFrame
from numpy.random import Generator
from numpy.typing import NDArray

from nestcount.example.city import City, make_city
from nestcount.example.geography import CITY_NAME, area_counts
from nestcount.noise.law import Law
from nestcount.noise.spec import parse_noise
from nestcount.study.areas import Areas
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import Tables


def write_export(
    table: pd.DataFrame,
    path: Path,
    *,
    publisher: str = "Synthetic data",
    dataset: str = "Synthetic census",
    counting: str = "Dwelling Records",
    notes: Sequence[str] = (),
) -> None:
    """Write whole-number counts between a TableBuilder header and footer.

    The names of the table's index and columns name the two variables. Totals are published with
    noise of their own, so none is computed here: a table that wants them holds them already.
    """
    rows, columns = table.index.name, table.columns.name
    cells = table.astype(int).to_numpy().tolist()
    # TableBuilder ends each line of the table itself with a comma.
    body = [
        [columns, *map(str, table.columns)],
        [rows],
        *([str(label), *counts] for label, counts in zip(table.index, cells, strict=True)),
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        margin = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
        margin.writerows([[publisher], [], [dataset], [f"{rows} by {columns}"]])
        margin.writerows([[f"Counting: {counting}"], []])
        margin.writerows([["Filters:"], ["Default Summation", counting], []])
        # Python 3.13 refuses a line terminator that holds the separator.
        unended = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="")
        for line in body:
            unended.writerow(line)
            file.write(",\n")
        margin.writerows([[], [f"Dataset: {dataset}"], []])
        margin.writerows(["INFO", note] for note in notes)


HOUSEHOLD_VARIABLE = "1-digit level HCFMD Family Household Composition (Dwelling)"
DECILE_VARIABLE = "IRSAD Deciles at SA1 Level (Area)"
_LEVELS = {"MB_CODE21": "MB", "SA1_CODE21": "SA1", "SA2_CODE21": "SA2"}
# The SA2 table covers the whole state, as Perth's does. These are mean counts by category.
_BEYOND_THE_CITY = {
    "Saltbush Downs": (1500, 25, 700, 400),
    "Upper Curlew - Far Ranges": (800, 15, 450, 350),
    "Migratory - Offshore - Shipping (Demo)": (0, 0, 10, 40),
}


def publish_city(city: City, rng: Generator) -> dict[str, pd.DataFrame]:
    """The tables MB, SA1, SA2 and IRSAD under the `abs` law, each with its totals."""
    noise = parse_noise("abs")
    areas = Areas.from_frame(city.blocks[list(_LEVELS)].rename(columns=_LEVELS))
    queries = Queries.of(city.counts.columns)
    counts = city.counts.to_numpy()
    every_cell = tuple(np.zeros((len(level), len(queries))) for level in areas.levels)
    mb, sa1, sa2, region = noise.publish(counts, Tables(areas, queries, every_cell), rng).values

    law = noise.law("SA2", TOTAL)
    beyond = rng.poisson(list(_BEYOND_THE_CITY.values()))
    state = counts.sum(axis=0) + beyond.sum(axis=0)
    extra_rows = law.simulate(queries.answer(np.vstack([beyond, state])), rng)
    sa2_names = [*city.blocks["SA2_NAME21"].unique(), *_BEYOND_THE_CITY]

    def households(level: str, ids: NDArray | list[str], *rows: NDArray) -> pd.DataFrame:
        return _table(np.vstack(rows), level, ids, pd.Index(queries.names, name=HOUSEHOLD_VARIABLE))

    return {
        "MB": households("MB", areas.levels[0].ids, mb, region),
        "SA1": households("SA1", areas.levels[1].ids, sa1, region),
        "SA2": households("SA2", sa2_names, sa2, extra_rows),
        "IRSAD": _decile_table(
            city.deciles, areas.levels[1].sum(counts).sum(axis=1), sa1[:, -1], law, rng
        ),
    }


def _decile_table(
    deciles: pd.Series, dwellings: NDArray, published: NDArray, law: Law, rng: Generator
) -> pd.DataFrame:
    """An SA1's dwellings all fall in its decile. The same records get the same noise as before."""
    ranks = np.arange(1, 11)
    member = deciles.to_numpy()[:, None] == ranks
    member = np.c_[member, member.any(axis=1)]
    values = np.vstack([member * published[:, None], law.simulate(dwellings @ member, rng)])
    columns = pd.Index([*(f"Decile {rank}" for rank in ranks), TOTAL], name=DECILE_VARIABLE)
    return _table(values, "SA1", deciles.index.to_numpy(), columns)


def _table(
    values: NDArray, level: str, ids: NDArray | list[str], columns: pd.Index
) -> pd.DataFrame:
    return pd.DataFrame(values, pd.Index([*ids, TOTAL], name=f"{level} (EN)"), columns)


_NOTES = (
    "These data are synthetic. The city, its places and its households were generated by "
    "nestcount, and no statistical agency had any part in them.",
    "Every cell carries random noise, and small counts are shown as 0.",
)


def write_demo_city(folder: Path | str, blocks: int = 2000, seed: int = 0) -> dict[str, int]:
    """Write MB.csv, SA1.csv, SA2.csv, IRSAD.csv and boundaries.zip for `make_city(blocks, seed)`.

    Returns the number of areas by level.
    """
    city = make_city(blocks, seed)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    noise_rng = np.random.default_rng(seed).spawn(1)[0]
    for name, table in publish_city(city, noise_rng).items():
        write_synthetic_export(table, folder / f"{name}.csv")
    _write_zipped_shapefile(city.blocks, folder / "boundaries.zip")
    return area_counts(blocks)


def write_synthetic_export(
    table: pd.DataFrame, path: Path, counting: str = "Dwelling Records"
) -> None:
    write_export(
        table,
        path,
        publisher="Synthetic data generated by nestcount",
        dataset=f"Synthetic census of {CITY_NAME}, in the layout of TableBuilder",
        counting=counting,
        notes=_NOTES,
    )


def _write_zipped_shapefile(blocks: GeoDataFrame, path: Path) -> None:
    """Dates inside are fixed, so that the same city always has the same input hash."""
    with TemporaryDirectory() as scratch, ZipFile(path, "w") as archive:
        blocks.to_file(Path(scratch) / "MB_SYNTHETIC.shp", DBF_DATE_LAST_UPDATE="1980-01-01")
        for part in sorted(Path(scratch).iterdir()):
            archive.writestr(ZipInfo(part.name), part.read_bytes(), ZIP_DEFLATED)
