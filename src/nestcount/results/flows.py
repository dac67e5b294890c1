"""A finished fit of flows: the rows of `flows.parquet`, and the same for any other regions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from nestcount.noise.listed_pairs import list_pairs
from nestcount.noise.spec import parse_noise
from nestcount.results.region_choice import By, choose_regions
from nestcount.results.stored_fit import Probe, StoredFit, summarise_function
from nestcount.results.withholding import Withholding, single_valued
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas, Level
from nestcount.study.draws import SUMMARIES, summarise
from nestcount.study.errors import NestcountError
from nestcount.study.flow_draws import DrawsOfPairs, sums_between, walk_blocks
from nestcount.study.flows import SIDES, Block, FlowTables, named_levels
from nestcount.study.tables import HIDDEN

# A pair that holds someone in fewer of the draws than this, and is not published above 0.
NEGLIGIBLE = 0.01


class End(NamedTuple):
    """The regions at one end of the trips. `members` is `[region, place]`."""

    name: str
    ids: NDArray
    members: csr_array


class FlowResult(StoredFit):
    """A stored fit of flows, from `nestcount.fit_flows` or `nestcount.load`.

    Each draw is a whole network that adds up. `origins` and `destinations` choose the regions at
    either end: a level's name, by default the finest, or your own regions as a Series, dict, frame
    or file from the ids of one level to regions' names.
    """

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._tables = self._posterior.flow_tables

    @property
    def origins(self) -> pd.DataFrame:
        """A row per origin, in the draws' order: its id at each level, and `x` and `y` in km."""
        return _places(self._tables.areas)

    @property
    def destinations(self) -> pd.DataFrame:
        """The same for the destinations, on the same plane."""
        return _places(self._tables.destinations)

    def flows(self, origins: By = None, destinations: By = None) -> pd.DataFrame:
        """Estimated flows with 95% intervals. With neither argument, all of `flows.parquet`."""
        if origins is None and destinations is None:
            return all_flows(self._posterior)
        ends = self._ends(origins, destinations)
        own = (
            x
            for x in self._tables.blocks()
            if all(a.ids is b.ids for a, b in zip(x.ends, ends, strict=True))
        )
        return flows_between(self._posterior, ends, next(own, None))

    def matrices(
        self, origins: By = None, destinations: By = None, max_draws: int | None = None
    ) -> Iterator[csr_array]:
        """Yield each draw as a sparse `[origin, destination]` matrix, whose axes `labels` names."""
        ends = self._ends(origins, destinations)
        self._warn()
        return (matrix for _, matrix in self._draws(ends, max_draws))

    def labels(self, origins: By = None, destinations: By = None) -> tuple[pd.Index, pd.Index]:
        """The ids of the rows and of the columns of `matrices`."""
        start, stop = self._ends(origins, destinations)
        return pd.Index(start.ids, name="origin"), pd.Index(stop.ids, name="destination")

    def edges(
        self, origins: By = None, destinations: By = None, max_draws: int | None = 100
    ) -> pd.DataFrame:
        """`draw, origin, destination, count`, for the pairs that hold someone in each draw."""
        start, stop = self._ends(origins, destinations)
        frames = []
        self._warn()
        for number, matrix in self._draws((start, stop), max_draws):
            cells = matrix.tocoo()
            columns = {
                "draw": number,
                "origin": pd.Categorical.from_codes(cells.row, start.ids),
                "destination": pd.Categorical.from_codes(cells.col, stop.ids),
                "count": cells.data,
            }
            frames.append(pd.DataFrame(columns))
        return pd.concat(frames, ignore_index=True)

    def summarise(
        self,
        function: Callable[[csr_array], Any],
        origins: By = None,
        destinations: By = None,
        max_draws: int | None = 1000,
    ) -> pd.DataFrame:
        """`mean, median, lower, upper, draws` of any function of one of `matrices`.

        It may return a number, an array, a dict, a Series or a frame. Each entry gets a row. As
        for a `Result`, a number that has one value and follows the withheld counts is withheld.
        """
        ends, secrets = self._ends(origins, destinations), Secrets.of(self._posterior)
        draws = (matrix for _, matrix in self._draws(ends, max_draws))
        if secrets is None:
            return summarise_function(function, draws)
        rule, pairs = secrets
        first = DrawsOfPairs(self._posterior.flows, pairs)[:1, :1, :][0, 0]

        def network(counts: NDArray) -> csr_array:
            return _between(ends, self._tables.block().matrix(pairs, counts[:, 0]))

        return summarise_function(function, draws, Probe(rule, first, network))

    def _draws(self, ends: tuple[End, End], most: int | None) -> Iterator[tuple[int, csr_array]]:
        return ((n, _between(ends, x)) for n, x in self._posterior.networks(most))

    def _warn(self) -> None:
        if secrets := Secrets.of(self._posterior):
            secrets.rule.warn("The draws")

    def _ends(self, origins: By, destinations: By) -> tuple[End, End]:
        return _end(self._tables.areas, origins), _end(self._tables.destinations, destinations)


def _between(ends: tuple[End, End], counts: csr_array) -> csr_array:
    return ends[0].members @ counts @ ends[1].members.T


def _places(side: Areas) -> pd.DataFrame:
    frame = side.nesting()
    return frame if side.xy is None else frame.assign(x=side.xy[:, 0], y=side.xy[:, 1])


def _end(side: Areas, by: By) -> End:
    regions = choose_regions(side, by)
    if regions.pieces is not None:
        raise NestcountError(
            "Flows are given between whole places, and these regions divide some. Give each "
            "place to one region."
        )
    return End(regions.name, regions.ids, csr_array(regions.finest(side), dtype=np.int64))


class _Rows(NamedTuple):
    """Some cells between two ends, numbered row by row. `summaries` is `[cell, summary]`."""

    ends: Sequence[End | Level]
    cells: NDArray
    summaries: NDArray
    published: NDArray
    withheld: NDArray


class Secrets(NamedTuple):
    """The tables' rule for withholding, on the table of these listed `pairs`."""

    rule: Withholding
    pairs: NDArray

    @classmethod
    def of(cls, posterior: Posterior) -> "Secrets | None":
        """None if no cell is hidden."""
        tables = posterior.flow_tables
        if not any((sheet.values == HIDDEN).any() for sheet in tables.sheets):
            return None
        listed = list_pairs(tables, parse_noise(posterior.settings.noise))
        draws = DrawsOfPairs(posterior.flows, listed.pairs)
        return cls(Withholding(listed.tables, partial(single_valued, draws)), listed.pairs)

    def among(self, ends: Sequence[End | Level], cells: NDArray, summaries: NDArray) -> NDArray:
        """Which of these cells are withheld."""
        withheld, fixed = np.zeros(len(cells), dtype=bool), summaries[:, 2] == summaries[:, 3]
        rows, columns = (
            pd.DataFrame(
                np.transpose(csr_array(end.members.T)[places].nonzero()), columns=["pair", side]
            )
            for end, places, side in zip(
                ends, np.divmod(self.pairs, ends[1].members.shape[1]), SIDES, strict=True
            )
        )
        pair, row, column = rows.merge(columns).to_numpy(np.int64).T
        place = pd.Index(cells).get_indexer(pd.Index(row * len(ends[1].ids) + column))
        if (own := (place >= 0) & fixed[place]).any():
            doubtful, place = np.unique(place[own], return_inverse=True)
            members = csr_array(
                (np.ones(len(place)), (place, pair[own])), (len(doubtful), len(self.pairs))
            )
            yes = np.ones((len(doubtful), 1), dtype=bool)
            withheld[doubtful] = self.rule.sums(members, yes[:1], yes)[:, 0]
        return withheld


def all_flows(posterior: Posterior) -> pd.DataFrame:
    """Every pair of levels. `attrs["left_out"]` says what the negligible pairs hold together."""
    tables, secrets = posterior.flow_tables, Secrets.of(posterior)
    named = [[*named_levels(side), side.levels[-1]] for side in tables.sides]
    blocks = [x for x in tables.blocks() if x.origins in named[0] and x.destinations in named[1]]
    none = np.empty(0, dtype=int)
    # A withheld cell has its row, or else its absence would show that it is empty.
    wanted = [
        np.setdiff1d(block.cells_of(secrets.pairs), [-1])
        if secrets
        else np.unique(np.concatenate([none, *(x.cells for x in tables.sheets_of(block))]))
        for block in blocks
    ]
    found: list[list[tuple[NDArray, NDArray]]] = [[] for _ in blocks]
    rest = np.zeros(len(blocks))
    for number, sums in walk_blocks(posterior.flows, blocks, wanted, 0.9 * NEGLIGIBLE):
        found[number].append((sums.cells, summarise(sums.values)))
        rest[number] += sums.rest
    parts, left_out = [], {}
    for block, records in zip(blocks, rest, strict=True):
        cells, summaries = map(np.concatenate, zip(*found.pop(0), strict=True))
        published, withheld = tables.published(block, cells), np.zeros(len(cells), dtype=bool)
        withheld = secrets.among(block.ends, cells, summaries) if secrets else withheld
        kept = (summaries[:, -1] >= NEGLIGIBLE) | (published > 0) | withheld
        order = np.flatnonzero(kept)[np.argsort(cells[kept], kind="stable")]
        parts.append(
            _Rows(block.ends, *(x[order] for x in (cells, summaries, published, withheld)))
        )
        records += summaries[~kept, 0].sum()
        left_out[block.name] = {"pairs": int(np.prod(block.shape)) - len(order), "records": records}
    frame = _frame(posterior, parts)
    frame.attrs["left_out"] = left_out
    return frame


def flows_between(posterior: Posterior, ends: Sequence[End], block: Block | None) -> pd.DataFrame:
    """Every pair of these regions, however empty. `block` is the study's own, if they are its."""
    rows = sums_between(posterior.flows, *(end.members for end in ends))
    found = {region: summarise(values) for region, values in rows}
    summaries = np.concatenate([found[region] for region in sorted(found)])
    cells, secrets = np.arange(len(summaries)), Secrets.of(posterior)
    published = posterior.flow_tables.published(block, cells) if block else cells * np.nan
    withheld = secrets.among(ends, cells, summaries) if secrets else cells < 0
    return _frame(posterior, [_Rows(ends, cells, summaries, published, withheld)])


def describe_flows(tables: FlowTables) -> str:
    origins, destinations = (
        ", ".join(f"{len(level):,} {level.name}" for level in named_levels(side))
        for side in tables.sides
    )
    return f"Origins: {origins}. Destinations: {destinations}."


def describe_left_out(flows: pd.DataFrame) -> str:
    name, finest = next(iter(flows.attrs["left_out"].items()))
    if not finest["pairs"]:
        return f"Every pair from {name} is listed."
    return (
        f"Pairs with less than a {NEGLIGIBLE:.0%} chance of holding anyone are not listed. From "
        f"{name} there are {finest['pairs']:,}, which hold about {finest['records']:,.0f} in all."
    )


def _frame(posterior: Posterior, parts: list[_Rows]) -> pd.DataFrame:
    """It may have many millions of rows, so it empties `parts` before it spells out their ids."""
    assert posterior.outcome
    ends = [x.ends for x in parts]
    part = np.repeat(np.arange(len(parts), dtype=np.int16), [len(x.cells) for x in parts])
    cells, published, withheld = (np.concatenate([x[n] for x in parts]) for n in (1, 3, 4))
    published[~np.isfinite(published)] = np.nan
    numbers = {"published": published}
    for n, name in enumerate(SUMMARIES):
        values = np.concatenate([x.summaries[:, n] for x in parts])
        values[withheld] = np.nan
        whole = name in ("median", "lower", "upper") and not withheld.any()
        numbers[name] = values.astype(np.int64) if whole else values
    parts.clear()

    columns: dict = {}
    for n, side in enumerate(SIDES):
        columns[f"{side}_level"] = _text([x[n].name for x in ends]).take(part)
    places = np.divmod(cells, np.array([len(x[1].ids) for x in ends])[part])
    for n, side in enumerate(SIDES):
        firsts = np.cumsum([0, *(len(x[n].ids) for x in ends)])
        ids = _text(np.concatenate([x[n].ids for x in ends]))
        columns[side] = ids.take(places[n] + firsts[part])
    judged = [side.names for side in posterior.flow_tables.sides]
    converged = [
        posterior.outcome.converged_cells(*names)
        if all(name in own for name, own in zip(names, judged, strict=True))
        else posterior.outcome.converged
        for names in ([end.name for end in x] for x in ends)
    ]
    columns |= numbers | {"converged": np.array(converged)[part], "withheld": withheld}
    return pd.DataFrame(columns, copy=False)


def _text(values: Sequence | NDArray) -> pd.api.extensions.ExtensionArray:
    return pd.array(values, dtype="string[pyarrow]")  # type: ignore[arg-type]
