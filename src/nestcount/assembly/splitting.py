"""A study cut along one level, into parts that are fitted on their own."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.readers import standards
from nestcount.readers.headings import stem
from nestcount.readers.words import counted, some
from nestcount.study.areas import OUTSIDE, Areas, Level
from nestcount.study.errors import NestcountError, unknown_name
from nestcount.study.tables import Bounds, Measurement, Study, Tables

SPANNING = -1


class Part(NamedTuple):
    """`units` gives each of the part's units its index in the whole study."""

    name: str
    study: Study
    units: NDArray


def split_level(areas: Areas, split_by: str) -> Level:
    """The level that was made from `split_by`, which is its name or a column of the areas file."""
    names = areas.names[:-1]
    for alike in (
        lambda name: name == split_by,
        lambda name: stem(name) == stem(split_by),
        lambda name: name == standards.geography_named(split_by),
    ):
        for name in filter(alike, names):
            if areas.index(name) not in areas.spine:
                raise NestcountError(f"{name} crosses the nested levels, so it cannot split them.")
            return areas.levels[areas.index(name)]
    raise unknown_name("level", split_by, names)


def part_names(study: Study, split_by: str) -> list[str]:
    return list(split_level(study.tables.areas, split_by).ids)


def split_study(study: Study, split_by: str) -> Iterator[Part]:
    """The parts in the order of the study's units, made one at a time."""
    return (study_part(study, split_by, name) for name in part_names(study, split_by))


def study_part(study: Study, split_by: str, name: str) -> Part:
    """One part, with the study's queries, and every level that reaches it.

    An area that spans several parts is cut down to this one, and has no row or bounds.
    """
    tables = study.tables
    level = split_level(tables.areas, split_by)
    if name not in level.ids:
        raise unknown_name(level.name, name, level.ids)
    number = list(level.ids).index(name)
    units = np.arange(*level.starts[number : number + 2])
    kept = {n: _areas_of(one, units) for n, one in enumerate(tables.areas.levels)}
    kept = {n: areas for n, areas in kept.items() if len(areas)}
    whole = {n: _part_of(tables.areas.levels[n], level)[x] == number for n, x in kept.items()}
    numbers = {old: new for new, old in enumerate(kept)}

    def rows(old: int, values: NDArray) -> NDArray:
        return np.where(whole[old][:, None], values[kept[old]], np.nan)

    def limits(old: Bounds) -> Bounds:
        own = np.isin(old.area, kept[old.level][whole[old.level]])
        areas = np.searchsorted(kept[old.level], old.area[own])
        entries = areas, old.query[own], old.at_least[own], old.at_most[own]
        return Bounds(numbers[old.level], *entries, old.published, old.private)

    again = (Measurement(numbers[n], rows(n, x)) for n, x in tables.rereadings if n in kept)
    bounds = (limits(each) for each in tables.bounds if each.level in kept)
    part = Tables(
        _cut(tables.areas, kept, units),
        tables.queries,
        tuple(rows(n, tables.values[n]) for n in kept),
        tuple(each for each in again if not np.isnan(each.values).all()),
        tuple(each for each in bounds if len(each.area)),
        tables.population and tables.population._replace(counts=tables.population.counts[:, units]),
    )
    shapes = None if study.geometry is None else study.geometry.iloc[units].reset_index(drop=True)
    if (lookup := study.lookup) is not None:
        lookup = lookup.loc[units[0] : units[-1]].rename(lambda unit: unit - units[0])
    return Part(name, replace(study, tables=part, geometry=shapes, lookup=lookup), units)


def spanning_areas(areas: Areas, split_by: str) -> list[NDArray]:
    """For each level, whether each area spans several parts, so that none can use its row."""
    parts = split_level(areas, split_by)
    return [_part_of(level, parts) == SPANNING for level in areas.levels]


def note_split(tables: Tables, split_by: str, notes: list[str]) -> None:
    """Say what the parts cannot use. A part with nothing to go on is refused."""
    parts = split_level(tables.areas, split_by)
    notes.append(f"The study is split by {parts.name}, into {counted(len(parts), 'part')}.")
    informed = np.zeros(len(parts), dtype=bool)
    for number, level in enumerate(tables.areas.levels):
        part, published = _part_of(level, parts), ~np.isnan(tables.values[number]).all(axis=1)
        informed[part[published & (part != SPANNING)]] = True
        bounded = np.zeros(len(level), dtype=bool)
        for bounds in (each for each in tables.bounds if each.level == number):
            if bounds.private and (part[bounds.area] == SPANNING).any():
                notes.append(f"No part can use a least count whose {level.name} spans several.")
            bounded[bounds.area] |= not bounds.private
        for kind, given in (("published rows", published), ("bounds", bounded)):
            if len(lost := level.ids[given & (part == SPANNING)]):
                notes.append(
                    f"No part can use the {kind} of {counted(len(lost), f'{level.name} area')} "
                    f"({some(lost)}), since each spans several parts."
                )
    if not informed.all():
        raise NestcountError(
            f"No published row lies wholly within {parts.name} {some(parts.ids[~informed])}, so "
            "it cannot be fitted on its own. Split by a coarser level, or one that the tables' "
            "areas nest in."
        )


def _part_of(level: Level, parts: Level) -> NDArray:
    holders, starts = parts.of_finest[level.members.indices], level.members.indptr[:-1]
    first = np.minimum.reduceat(holders, starts)
    return np.where(first == np.maximum.reduceat(holders, starts), first, SPANNING)


def _areas_of(level: Level, units: NDArray) -> NDArray:
    return np.setdiff1d(level.of_finest[units], [OUTSIDE])


def _cut(areas: Areas, kept: dict[int, NDArray], units: NDArray) -> Areas:
    levels = []
    for number, own in kept.items():
        level = areas.levels[number]
        of_finest = pd.Index(own).get_indexer(level.of_finest[units]).astype(np.int32)
        names = None if level.names is None else level.names[own]
        levels.append(Level(level.name, level.ids[own], of_finest, names))
    xy, residential, share = (
        None if x is None else x[units] for x in (areas.xy, areas.residential, areas.share)
    )
    covariates = areas.covariates.iloc[units].reset_index(drop=True)
    part = Areas(
        tuple(levels), covariates, None if xy is None or np.isnan(xy).all() else xy, residential
    )
    if share is None:
        return part
    parents = part.levels[part.spine[1]]
    return replace(part, share=share / parents.sum(share)[parents.of_finest])
