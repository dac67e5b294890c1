"""Gathering what the page of a fit of counts shows."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.noise.hidden import has_second_cells
from nestcount.noise.scheme import Noise
from nestcount.noise.spec import parse_noise
from nestcount.readers.words import counted
from nestcount.report.menu import ALL, Entry, menu_entries, menu_lists
from nestcount.report.methods import write_methods
from nestcount.report.page import listed, packed_columns, write_page
from nestcount.report.places import (
    Geography,
    geographies,
    largest_places,
    outline_study,
    packed_geography,
)
from nestcount.report.suppression import (
    Row,
    find_masking,
    hidden_by_area,
    measure_suppression,
    rank_areas,
)
from nestcount.report.trust import review_checks, summarise_convergence, summarise_validation
from nestcount.results.estimates import converged_groups, level_summaries
from nestcount.results.regions import Regions
from nestcount.results.risk import Risks, change_summary
from nestcount.results.withholding import withholding
from nestcount.store.posterior import Posterior
from nestcount.study.draws import SUMMARIES
from nestcount.study.tables import Tables

MEMBERS_NAMED = 4


# For each field, `[level][area, column]`.
Cells = dict[str, list[NDArray]]


class Block(NamedTuple):
    """One measure of one entry: its fields over all levels' areas, and each level's verdict."""

    entry: Entry
    measure: str
    since: str | None
    fields: dict[str, NDArray]
    converged: NDArray


def write_report(
    posterior: Posterior,
    checks: pd.DataFrame | None,
    path: Path,
    validation: pd.DataFrame | None = None,
) -> None:
    """Write a fit's page, given its frames for `checks.csv` and `validation.csv`."""
    tables, settings = posterior.tables, posterior.settings
    queries, levels, reported = tables.queries, geographies(tables.areas), _reported(tables)
    entries = menu_entries(queries, reported)
    measures = Measures(posterior, entries)
    means = measures.counts["mean"]
    noise = parse_noise(settings.noise).for_tables(tables)
    masking = find_masking(tables, noise, means)
    hidden = measures.counts["hidden"] = hidden_by_area(tables, masking, means)
    suppression = measure_suppression(posterior, entries[: len(reported)], masking, measures.counts)
    leading, total = (queries.index(row.name) for row in (suppression.leading, suppression.total))
    described = {x.name: _described(x, entries, suppression.rows.get(x.column)) for x in entries}
    for block in measures.blocks():
        described[block.entry.name]["blocks"].append(_packed(block))
    review, outlines = review_checks(checks), outline_study(posterior.study)
    scores = None if validation is None else summarise_validation(validation, settings.method)
    withheld = withholding(posterior).count
    estimated, details = _scope(tables, noise, levels, withheld)
    write_page(
        "counts.html",
        path,
        posterior,
        levels=levels,
        outlines=outlines,
        places=largest_places(levels, [own[:, total] for own in means]),
        queries=queries,
        lists=menu_lists(tables, entries),
        measures={block["measure"] for one in described.values() for block in one["blocks"]},
        intervals=any(np.isfinite(own).any() for own in measures.counts["lower"]),
        any_hidden=any(np.isfinite(own).any() for own in hidden),
        withheld=withheld,
        suppression=suppression,
        ranking=rank_areas(levels, *([own[:, leading] for own in x] for x in (hidden, means))),
        convergence=summarise_convergence(posterior),
        review=review,
        validation=scores,
        methods=write_methods(posterior, estimated, review, scores, details),
        payload={
            "geography": packed_geography(levels, outlines, localities=True),
            "variables": [one.name for one in queries.variables],
            "times": queries.time.values if queries.time else [],
            "entries": list(described.values()),
            "measure": "risk" if measures.per else "count",
            "opening": reported.index(total if measures.per else leading),
            "per": measures.per,
        },
    )


def _reported(tables: Tables) -> list[int]:
    """The queries to show. A sum across times is among them only if it was published."""
    queries = tables.queries
    published = ~np.isnan(np.vstack(tables.values)).all(axis=0)
    times, size = queries.time_of_query, len(queries.categories)
    # Where each time has one category, that is its total.
    repeats = (np.arange(len(queries)) >= size) & (size == times.max() + 1)
    return np.flatnonzero(published | ((times >= 0) & ~repeats)).tolist()


def _described(entry: Entry, entries: list[Entry], row: Row | None) -> dict[str, Any]:
    """For `scripts/counts/`. The first `entries` are the categories."""
    members = [entries[category] for category in np.flatnonzero(entry.members)]
    plain = all(own in (ALL, x) for own, x in zip(entry.path, members[0].path, strict=True))
    return {
        "name": entry.name,
        "title": entry.title,
        "path": entry.path,
        "members": len(members),
        "adds_up": "" if plain else listed([one.title for one in members], MEMBERS_NAMED),
        "finest_table": row and row.level,
        "blocks": [],
    }


def _packed(block: Block) -> dict[str, Any]:
    """Each block is packed apart, so that the page unpacks only the one that it shows."""
    return {
        "measure": block.measure,
        "since": block.since,
        "unconverged": (~block.converged).tolist(),
        "cells": packed_columns(block.fields),
    }


def _scope(
    tables: Tables, noise: Noise, levels: list[Geography], withheld: int
) -> tuple[str, list[str]]:
    """What was estimated, and sentences on those estimates, for the methods."""
    queries = tables.queries
    times = queries.time.values if queries.time else ()
    size = np.bincount(queries.time_of_query[: len(queries.categories)]).max()
    when = f" at {len(times)} times, from {times[0]} to {times[-1]}," if times else ""
    second_cells = has_second_cells(tables, noise)
    details = {
        f"The estimates add up to those of {listed([x.counted for x in levels[1:]])}.": levels[1:],
        "Known bounds on some counts were imposed.": tables.bounds,
        "Larger counts that were hidden to protect small ones were allowed for.": second_cells,
        "The estimates allow for the population at risk.": tables.population,
        f"We withheld {counted(withheld, 'hidden count')} that the tables give away.": withheld,
    }
    categories = f"{size:,} categories" if size > 1 else "one category"
    estimated = f"the counts of {categories}{when} in {levels[0].counted}"
    return estimated, [sentence for sentence, applies in details.items() if applies]


class Measures:
    """`counts` has the whole study too. Risks are for each `per` people, if there are risks."""

    def __init__(self, posterior: Posterior, entries: list[Entry]) -> None:
        self._posterior, self._entries = posterior, entries
        tables, outcome = posterior.tables, posterior.outcome
        queries = tables.queries
        sums = {one.column: one.members for one in entries if one.column >= len(queries)}
        self._groups = np.vstack([queries.matrix, *sums.values()])
        self._regions = Regions.of_levels(tables.areas)[:-1]
        self._converged = np.ones((len(self._regions), len(self._groups)), bool)
        for level, name in enumerate(tables.areas.names[:-1]):
            if outcome:
                self._converged[level] = converged_groups(tables, outcome, name, self._groups)
        self.counts = self._count_cells()
        self.per = None
        if tables.population and posterior.risk is not None:
            people = tables.population.counts.mean(axis=0).sum()
            events = np.nansum(self.counts["mean"][0][:, : len(queries.categories)])
            self.per = 1000 if events > people / 100 else 100_000

    def blocks(self) -> Iterator[Block]:
        """Each entry's counts come before its other measures."""
        yield from (self._block(x, "count", self.counts, x.column) for x in self._entries)
        if self.per:
            yield from self._risks(self.per)
        if self._posterior.tables.queries.time:
            yield from self._changes("count", "change")
            yield from self._changes("risk", "risk_change") if self.per else ()

    def _count_cells(self) -> Cells:
        tables = self._posterior.tables
        size, found = len(tables.queries), []
        # The queries' own summaries are known from the table of estimates.
        for groups in filter(len, np.split(self._groups, [size])):
            found.append([np.dstack(one) for one in level_summaries(self._posterior, groups)])
        levels = [np.hstack(own) for own in zip(*found, strict=True)]
        for own, published in zip(levels, tables.values, strict=True):
            # Times are added up only where a table did so.
            own[:, :size, :-1][np.isnan(published) & (tables.queries.time_of_query < 0)] = np.nan
        spare = (0, 0), (0, len(self._groups) - size)
        padded = [np.pad(one, spare, constant_values=np.nan) for one in tables.values]
        return {"published": padded} | _named(levels, *SUMMARIES, "withheld")

    def _risks(self, per: int) -> Iterator[Block]:
        risks, scale = Risks(self._posterior, self._groups), [1, per, per, per, per, 1]
        levels = [risks.summary(x) * scale for x in self._regions]
        cells = _named(levels, "population", *SUMMARIES[:4], "p_exceeds")
        times = self._posterior.tables.queries.time
        for entry in self._entries:
            if times is None or entry.path[0] in times.values:
                yield self._block(entry, "risk", cells, entry.column)

    def _changes(self, of: str, measure: str) -> Iterator[Block]:
        """Since the first time, and since the one before."""
        times = self._posterior.tables.queries.variables[0].values
        at = {entry.path: entry for entry in self._entries}
        pairs = [
            (at[since, *end.path[1:]], end)
            for end in self._entries
            if end.path[0] in times[1:]
            for since in dict.fromkeys([times[0], times[times.index(end.path[0]) - 1]])
            if (since, *end.path[1:]) in at
        ]
        if not pairs:
            return
        columns = np.array([[start.column, end.column] for start, end in pairs]).T
        found = [
            change_summary(self._posterior, x, self._groups, columns, of) for x in self._regions
        ]
        cells = _named([np.dstack(one) for one in found], *SUMMARIES[:4], "p_increase", "withheld")
        for number, (start, end) in enumerate(pairs):
            block = self._block(end, measure, cells, number)
            both = block.converged & self._converged[:, start.column]
            yield block._replace(since=start.path[0], converged=both)

    def _block(self, entry: Entry, measure: str, cells: Cells, column: int) -> Block:
        """Fields that the method does not give are left out."""
        fields = {
            name: np.hstack([own[:, column] for own in levels[: len(self._regions)]])
            for name, levels in cells.items()
        }
        if self._posterior.outcome is None:
            fields = {
                name: own
                for name, own in fields.items()
                if name in ("published", "mean") or not np.isnan(own).all()
            }
        return Block(entry, measure, None, fields, self._converged[:, entry.column])


def _named(levels: list[NDArray], *fields: str) -> Cells:
    """From `[level][area, column, field]`. The page has no use for medians."""
    return {x: [own[..., n] for own in levels] for n, x in enumerate(fields) if x != "median"}
