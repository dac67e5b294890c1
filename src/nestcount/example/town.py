"""The tutorial's town: a small city, with its people by age, their admissions and their deaths."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from numpy.random import Generator
from numpy.typing import NDArray

from nestcount.example.city import FOCUS, City, make_city
from nestcount.example.files import write_demo_city, write_export
from nestcount.example.geography import smooth_field
from nestcount.noise.spec import parse_law
from nestcount.store.table_files import write_table
from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL

_BLOCKS = 300
_CASES_PER_HOUSEHOLD = 0.3
_FILES = ("MB.csv", "SA1.csv", "SA2.csv", "IRSAD.csv", "boundaries.zip", "cases.csv")
_AGE_FILES = ("ages_SA1.csv", "ages_SA2.csv", "admissions.csv", "standard.csv", "deaths.csv")


def write_example(folder: str | Path) -> None:
    """Write the tables, boundaries and case counts of a small made-up town.

    `MB.csv`, `SA1.csv` and `SA2.csv` count households by kind, and `IRSAD.csv` gives each SA1 a
    decile, all laid out as TableBuilder exports. `boundaries.zip` has the shapes and land uses.
    `cases.csv` counts events in the multiple family households of each SA1.

    `ages_SA1.csv` counts people in broad age bands, and `ages_SA2.csv` in fine ones.
    `admissions.csv` has cases by SA1 and fine band, and `standard.csv` a standard population.
    `deaths.csv` has deaths by SA1, broad band and year, with counts from 1 to 4 hidden as `<5`.

    Examples
    --------
    >>> nestcount.write_example("town")
    """
    folder = Path(folder)
    for name in _FILES + _AGE_FILES:
        if (folder / name).exists():
            raise NestcountError(f"{folder / name} already exists. Choose another folder.")
    write_demo_city(folder, _BLOCKS)
    city = make_city(_BLOCKS, seed=0)
    households = city.counts[FOCUS].groupby(city.blocks["SA1_CODE21"].to_numpy()).sum()
    cases = np.random.default_rng(0).binomial(households, _CASES_PER_HOUSEHOLD)
    write_table(pd.DataFrame({"SA1": households.index, "cases": cases}), folder / "cases.csv")
    _write_ages(city, folder)


def _write_ages(city: City, folder: Path) -> None:
    rng = np.random.default_rng(1)
    people = count_people(city, rng)
    for level, table in publish_ages(city, people, rng).items():
        write_export(table, folder / f"ages_{level}.csv", "Person Records")
    write_table(admit(city, people, rng), folder / "admissions.csv")
    write_table(AGES["weight"].rename_axis("category").reset_index(), folder / "standard.csv")
    write_table(publish_deaths(city, people, rng), folder / "deaths.csv")


# Each band's broad band, its share of a standard population, and its admissions per person.
AGES = pd.DataFrame.from_dict(
    {
        "0-4 years": ("0-14 years", 6, 0.03),
        "5-14 years": ("0-14 years", 13, 0.01),
        "15-24 years": ("15-44 years", 13, 0.015),
        "25-44 years": ("15-44 years", 28, 0.02),
        "45-54 years": ("45-64 years", 13, 0.04),
        "55-64 years": ("45-64 years", 11, 0.08),
        "65-74 years": ("65 years and over", 9, 0.16),
        "75-84 years": ("65 years and over", 5, 0.3),
        "85 years and over": ("65 years and over", 2, 0.45),
    },
    orient="index",
    columns=["broad", "weight", "rate"],
)
_PEOPLE_PER_DWELLING = 2.3
_EXPOSED_SA1S, _RELATIVE_RISK = 6, 1.8
# A year's deaths for each admission, the years, and the least count that is shown.
_DEATHS_PER_ADMISSION, _YEARS, _LEAST_SHOWN = 0.3, (2021, 2022, 2023), 5


def count_people(city: City, rng: Generator) -> pd.DataFrame:
    """A row per SA1 and a column per band. The old gather by the sea, in the west."""
    xy = _centres(city)
    dwellings = city.counts.sum(axis=1).groupby(city.blocks["SA1_CODE21"].to_numpy()).sum()
    ageing = -0.5 * xy[:, 0] + 0.3 * smooth_field(xy, 0.7, rng) + rng.normal(0, 0.2, len(xy))
    odds = AGES["weight"].to_numpy() * np.exp(np.outer(ageing, np.linspace(-1, 1.4, len(AGES))))
    odds *= rng.gamma(40, 1 / 40, odds.shape)
    people = rng.poisson(_PEOPLE_PER_DWELLING * dwellings)
    counts = rng.multinomial(people, odds / odds.sum(axis=1, keepdims=True))
    return pd.DataFrame(counts, dwellings.index, AGES.index)


def admit(city: City, people: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Rows of `area, category, cases`. Risk follows age alone, but for the most eastern SA1s."""
    cases = rng.binomial(people, np.outer(_relative_risk(city), AGES["rate"]))
    cells = pd.MultiIndex.from_product([people.index, people.columns], names=["area", "category"])
    return pd.DataFrame({"cases": cases.ravel()}, cells).reset_index()


def publish_deaths(city: City, people: pd.DataFrame, rng: Generator) -> pd.DataFrame:
    """Rows of `SA1, year, Age, deaths`, with totals. The east's excess grows from none."""
    usual = (people * AGES["rate"] * _DEATHS_PER_ADMISSION).T.groupby(AGES["broad"]).sum().T
    years = {}
    for year, power in zip(_YEARS, np.linspace(0, 1.5, len(_YEARS)), strict=True):
        means = usual.mul(_relative_risk(city) ** power, axis=0)
        deaths = pd.DataFrame(rng.poisson(means), means.index, means.columns)
        years[year] = deaths.assign(**{TOTAL: deaths.sum(axis=1)}).stack()
    cells = pd.concat(years, names=["year", "SA1", "Age"]).swaplevel(0, 1).sort_index()
    shown = cells.astype(str).mask(cells.between(1, _LEAST_SHOWN - 1), f"<{_LEAST_SHOWN}")
    return shown.rename("deaths").reset_index()


def publish_ages(city: City, people: pd.DataFrame, rng: Generator) -> dict[str, pd.DataFrame]:
    """Broad bands by SA1 and fine bands by SA2, under the `abs` law, each with row totals."""
    sa2 = city.blocks.groupby("SA1_CODE21")["SA2_NAME21"].first()
    true = {"SA1": people.T.groupby(AGES["broad"]).sum().T, "SA2": people.groupby(sa2).sum()}
    law, tables = parse_law("abs"), {}
    for level, counts in true.items():
        counts = counts.assign(**{TOTAL: counts.sum(axis=1)})
        rows, columns = counts.index.rename(f"{level} (UR)"), counts.columns.rename("Age")
        tables[level] = pd.DataFrame(law.simulate(counts.to_numpy(), rng), rows, columns)
    return tables


def _relative_risk(city: City) -> NDArray:
    east = _centres(city)[:, 0]
    return np.where(east >= np.sort(east)[-_EXPOSED_SA1S], _RELATIVE_RISK, 1.0)


def _centres(city: City) -> NDArray:
    """Of the SA1s, in standard deviations east and north of the town's middle."""
    blocks = pd.DataFrame(shapely.get_coordinates(shapely.centroid(city.blocks.geometry.array)))
    xy = blocks.groupby(city.blocks["SA1_CODE21"].to_numpy()).mean().to_numpy()
    return (xy - xy.mean(axis=0)) / xy.std(axis=0)
