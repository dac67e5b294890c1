"""A study that is fitted in parts: what each part is, and joining their fits into one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.assembly.splitting import Part, spanning_areas, split_study
from nestcount.estimators.methods import PointEstimate, estimate
from nestcount.noise.spec import for_levels, parse_noise
from nestcount.readers.words import counted
from nestcount.sampler.outcome import MIN_ESS, Outcome, pooled
from nestcount.sampler.segments import COUNTS, DRAWS_PER_SEGMENT, Arrays
from nestcount.sampler.settings import Settings
from nestcount.store.chunks import Chunk, Grid
from nestcount.store.posterior import Posterior
from nestcount.store.posterior_writer import write_draws, write_point
from nestcount.store.provenance import Origin, digest
from nestcount.study.areas import REGION
from nestcount.study.draws import VALUES_PER_SLAB, summed_draws
from nestcount.study.tables import Study, Tables

# Each part takes at least this many draws in all, and a slower one is thinned to them. With four
# draws for each effective one that the standard asks, thinning costs little.
JOINED_DRAWS = 4 * MIN_ESS
# Checks and mocks need one learned law for the study, so they get that of the largest part.
_LAW = "noise"
# Counts that the parts explain lie within this many standard deviations of what was published.
_AGREEING_Z = 4


class StoredPart(NamedTuple):
    """`units` is the run of the whole study's units that the part holds."""

    name: str
    units: range
    path: Path
    outcome: Outcome | None
    traces: Arrays
    dtypes: dict[str, np.dtype]
    seconds: float
    draws: int


def stored_part(part: Part, path: Path) -> StoredPart:
    units = range(part.units[0], part.units[-1] + 1)
    with Posterior(path) as fit:
        facts = fit.outcome, fit.traces, fit.dtypes, fit.seconds, fit.counts.shape[1]
    return StoredPart(part.name, units, path, *facts)


def part_origin(whole: Origin, part: Part) -> Origin:
    settings = whole.settings
    own = replace(
        settings,
        split_by="",
        seed=int(digest(settings.seed, "/", part.name)[:15], 16),
        noise=for_levels(settings.noise, part.study.tables.areas.names),
        min_draws=max(settings.min_draws, JOINED_DRAWS // settings.chains),
    )
    return Origin.of(part.study, own)._replace(padding=int(part.units[0]) % whole.grid.width)


def estimate_parts(
    study: Study, settings: Settings, empty: NDArray | None, **options: Any
) -> PointEstimate:
    """A point estimate of each part, or of the whole study. `empty` marks structural zeros."""

    def solve(own: Tables, units: NDArray | slice) -> PointEstimate:
        law = parse_noise(for_levels(settings.noise, own.areas.names))
        zeros = None if empty is None else empty[units]
        return estimate(own, law, settings.method, structural_zeros=zeros, **options)

    if not settings.split_by:
        return solve(study.tables, slice(None))
    parts = ((part.study.tables, part.units) for part in split_study(study, settings.split_by))
    return _joined_point(study.tables, ((own, solve(own, units)) for own, units in parts))


def write_joined(
    origin: Origin, parts: Sequence[StoredPart], path: Path, supersedes: Sequence[Path] = ()
) -> list[str]:
    """Store the parts as one posterior. Returns the notes that joining adds to the study."""
    study, settings = origin.study, origin.settings
    draws = JoinedDraws(parts, settings.chains if parts[0].outcome else 1, origin.grid)
    notes = list(_spanning_notes(study.tables, settings, draws))
    origin = origin._replace(study=replace(study, notes=(*study.notes, *notes)))
    if parts[0].outcome:
        write_draws(path, origin, draws, _joined_outcome(draws, settings.split_by), supersedes)
    else:
        point = _joined_point(study.tables, map(_stored_point, parts))
        write_point(path, origin, point.counts, point.sd, draws.seconds, supersedes)
    return notes


class JoinedDraws:
    """`counts[chain, draw, area, category]`. A part with more draws is thinned evenly.

    The parts are independent, so any pairing of their draws will do. Few are open at a time.
    """

    def __init__(self, parts: Sequence[StoredPart], chains: int, grid: Grid) -> None:
        self.parts, self.grid, self.length = parts, grid, min(part.draws for part in parts)
        self.shape = chains, self.length, grid.areas, grid.categories
        self.seconds = sum(part.seconds for part in parts)
        self.largest = max(parts, key=lambda part: len(part.units))

    def __getitem__(self, key: tuple[slice, slice, slice], /) -> NDArray:
        return self._read(COUNTS, key[0], range(self.grid.areas)[key[2]])[:, key[1]]

    def dtypes(self, segments: int) -> dict[str, np.dtype]:
        types = [part.dtypes for part in self.parts]
        return {name: np.result_type(*{one[name] for one in types}) for name in types[0]}

    def chunks(self, segments: int) -> Iterator[Chunk]:
        """Copied as they are, but for those that span parts, or must be thinned or widened."""
        grid, width = self.grid, self.grid.width
        for name, dtype in self.dtypes(segments).items():
            holders = np.full(len(grid.columns), -1)
            for number, part in enumerate(self.parts):
                if part.draws == self.length and part.dtypes[name] == dtype:
                    holders[-(-part.units.start // width) : part.units.stop // width] = number
            for number, run in groupby(grid.columns, holders.__getitem__):
                first, *others = run
                columns = range(first, first + len(others) + 1)
                if number < 0:
                    yield from self._compressed(name, dtype, columns, segments)
                else:
                    yield from self._copied(name, self.parts[number], columns, segments)

    def traces(self, segments: int) -> Arrays:
        """Each parameter of all the parts, side by side, as `labels` names them."""
        columns = defaultdict(list)
        for part in self.parts:
            for name, trace in part.traces.items():
                columns[_own_name(name)].append(self._thinned(trace))
        joined = {name: np.dstack(traces) for name, traces in columns.items()}
        if _LAW in self.largest.traces:
            joined[_LAW] = self._thinned(self.largest.traces[_LAW])
        return joined

    @property
    def labels(self) -> dict[str, list[str]]:
        labels: dict[str, list[str]] = defaultdict(list)
        for part in self.parts:
            known = part.outcome.labels if part.outcome else {}
            for name, trace in part.traces.items():
                entries = known.get(name) or range(np.atleast_3d(trace).shape[2])
                own = [name] if trace.ndim == 2 else entries
                labels[_own_name(name)] += [f"{entry} ({part.name})" for entry in own]
            if _LAW in known and part is self.largest:
                labels[_LAW] = known[_LAW]
        return dict(labels)

    def _copied(
        self, name: str, part: StoredPart, columns: range, segments: int
    ) -> Iterator[Chunk]:
        before = part.units.start // self.grid.width
        own = range(columns.start - before, columns.stop - before)
        with Posterior(part.path) as stored:
            for chain, segment in np.ndindex(self.shape[0], segments):
                contents = stored.chunks(name, chain, segment, own)
                for column, content in zip(columns, contents, strict=True):
                    yield Chunk(name, self.grid.corner(chain, segment, column), content)

    def _compressed(
        self, name: str, dtype: np.dtype, columns: range, segments: int
    ) -> Iterator[Chunk]:
        grid, chains = self.grid, self.shape[0]
        at_once = max(1, VALUES_PER_SLAB // (chains * self.length * grid.categories * grid.width))
        for first in columns[::at_once]:
            stop = min(first + at_once, columns.stop)
            values = self._read(name, slice(None), range(first * grid.width, stop * grid.width))
            for chain, segment in np.ndindex(chains, segments):
                draws = values[chain, segment * DRAWS_PER_SEGMENT :][:DRAWS_PER_SEGMENT]
                for column, content in enumerate(grid.compress(draws, dtype), first):
                    yield Chunk(name, grid.corner(chain, segment, column), content)

    def _read(self, name: str, chains: slice, areas: range) -> NDArray:
        blocks = []
        for part in self.parts:
            first = part.units.start
            if first < areas.stop and areas.start < part.units.stop:
                with Posterior(part.path) as stored:
                    own = slice(max(0, areas.start - first), areas.stop - first)
                    blocks.append(self._thinned(stored.cells[name][chains, :, own]))
        return np.concatenate(blocks, axis=2)

    def _thinned(self, draws: NDArray) -> NDArray:
        return draws[:, np.arange(self.length) * draws.shape[1] // self.length]


def _own_name(parameter: str) -> str:
    return f"{_LAW}_by_part" if parameter == _LAW else parameter


def _stored_point(part: StoredPart) -> tuple[Tables, PointEstimate]:
    with Posterior(part.path) as stored:
        return stored.tables, PointEstimate(stored.draw(0, 0), stored.sd)


def _joined_point(tables: Tables, parts: Iterable[tuple[Tables, PointEstimate]]) -> PointEstimate:
    """From each part's tables and estimate, in order. Parts are independent, so variances add."""
    counts, variances = [], [np.zeros(values.shape) for values in tables.values]
    for own, point in parts:
        counts.append(point.counts)
        for level, sd in zip(own.areas.levels, point.sd or (), strict=False):
            number = tables.areas.index(level.name)
            rows = pd.Index(tables.areas.levels[number].ids).get_indexer(level.ids)
            variances[number][rows] += sd**2
    return PointEstimate(
        np.concatenate(counts), list(map(np.sqrt, variances)) if point.sd else None
    )


def _joined_outcome(draws: JoinedDraws, split_by: str) -> Outcome:
    named = {part.name: part.outcome for part in draws.parts if part.outcome}
    outcomes, parts = list(named.values()), f"{len(named)} parts by {split_by}"
    short = [name for name, outcome in named.items() if not outcome.converged]
    verdict = f"Converged in all {parts}."
    if short:
        verdict = f"NOT CONVERGED in {len(short)} of the {parts}: {', '.join(short)}."
    if thinned := sum(part.draws > draws.length for part in draws.parts):
        verdict += (
            f" The result keeps {draws.length:,} draws a chain, evenly spaced in the "
            f"{counted(thinned, 'part')} that took more."
        )
    return Outcome(
        draws.length // DRAWS_PER_SEGMENT,
        not short,
        verdict,
        tuple(replace(p, name=f"{p.name} ({x})") for x in named for p in named[x].parameters),
        pooled(level for one in outcomes for level in one.levels),
        draws.labels,
        tuple(line for line in outcomes[0].model if all(line in one.model for one in outcomes)),
        tuple(f"In {name}: {fault}" for name in short for fault in named[name].shortfalls),
        pooled(level for one in outcomes for level in one.risks),
        any(one.capped for one in outcomes),
    )


def _spanning_notes(tables: Tables, settings: Settings, draws: JoinedDraws) -> Iterator[str]:
    """For each level with published rows that no part could use, how well the result fits them."""
    variances = parse_noise(settings.noise).variances(tables)
    spanning = spanning_areas(tables.areas, settings.split_by)
    for number, (level, values) in enumerate(zip(tables.areas.levels, tables.values, strict=True)):
        rows = np.flatnonzero(spanning[number] & np.isfinite(values).any(axis=1))
        if not len(rows):
            continue
        published = np.where(np.isfinite(values[rows]), values[rows], np.nan)
        mean, variance = _moments(tables, number, rows, draws)
        gap, variance = published - mean, variance + variances[number]
        z = abs(gap) / np.sqrt(np.maximum(variance, 1 / 12))
        row, query = np.unravel_index(np.nanargmax(z), z.shape)
        what = "the Total row" if level.name == REGION else counted(len(rows), f"{level.name} row")
        note = (
            f"The joined estimates differ from {what} that no part could use "
            f"by {np.sqrt(np.nanmean(gap**2)):,.1f} (root mean square)"
        )
        if draws.length > 1:
            expected = np.sqrt(variance[~np.isnan(gap)].mean())
            note += f", where the noise and the estimates' uncertainty would give {expected:,.1f}"
            note += ". They DISAGREE" if z[row, query] > _AGREEING_Z + np.log10(z.size) / 2 else ""
        yield (
            f"{note}. The furthest is {tables.describe_cell(number, rows[row], int(query))}: "
            f"published as {published[row, query]:,.0f}, estimated at {mean[row, query]:,.1f}."
        )


def _moments(tables: Tables, level: int, rows: NDArray, draws: JoinedDraws) -> NDArray:
    """The mean and the variance of each `[row, query]`."""
    moments = np.zeros((2, len(rows), len(tables.queries)))
    members = tables.areas.levels[level].members[rows]
    if draws.length == 1:  # A point estimate, whose counts need not be whole.
        moments[0] = members @ tables.queries.answer(draws[:, :, :][0, 0])
        return moments
    for batch, values in summed_draws(draws, members, tables.queries.matrix):
        moments[:, batch] = values.mean(axis=(0, 1)), values.var(axis=(0, 1))
    return moments
