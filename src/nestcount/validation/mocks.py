"""Draws of a fit with their noise laws, and mock tables that take one as the truth."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from nestcount.noise.families import Family, family_named
from nestcount.noise.hidden import lasting_blanks
from nestcount.noise.mechanisms import SMALLEST_SHOWN
from nestcount.noise.scheme import Noise
from nestcount.noise.spec import RECORD, parse_noise
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.store.posterior import Posterior
from nestcount.study.areas import OUTSIDE
from nestcount.study.draws import QUANTILES, Draws
from nestcount.study.errors import NestcountError
from nestcount.study.tables import HIDDEN, Measurement, Study, Tables

# A store unpacks a whole segment to give one draw, so each segment that is read gives several.
_TAKEN_PER_SEGMENT = 5
CONTRIBUTORS = 5


class ThinnedDraws:
    """About `wanted` draws, as one chain. `numbers` counts them through the chains of `draws`."""

    def __init__(self, draws: Draws, wanted: int) -> None:
        chains, length, *cells = draws.shape
        segments = [(c, s) for c in range(chains) for s in range(0, length, DRAWS_PER_SEGMENT)]
        read = min(len(segments), -(-wanted // _TAKEN_PER_SEGMENT))
        step = max(1, read * DRAWS_PER_SEGMENT // wanted)
        self._draws = draws
        self._runs = [
            (chain, slice(start, min(start + DRAWS_PER_SEGMENT, length), step))
            for chain, start in (segments[n * len(segments) // read] for n in range(read))
        ]
        self.numbers = np.concatenate([c * length + np.arange(length)[s] for c, s in self._runs])
        self.shape = (1, len(self.numbers), *cells)

    def __getitem__(self, key: tuple[slice, slice, slice], /) -> NDArray:
        runs = [self._draws[chain : chain + 1, run, key[2]].copy() for chain, run in self._runs]
        return np.concatenate(runs, axis=1)[key[:2]]


def noise_of_draws(posterior: Posterior, numbers: Sequence[int] | NDArray) -> list[Noise]:
    """The noise that each draw was made under. Draws are counted through the chains."""
    noise = parse_noise(posterior.settings.noise)
    if not noise.learn:
        return [noise] * len(numbers)
    family, learned = law_draws(posterior)
    return [replace(noise, default=family.law(learned[n]), learn=False) for n in numbers]


def law_draws(posterior: Posterior) -> tuple[Family, NDArray]:
    """The learned law's family, and its parameters as `[draw, parameter]`, chain after chain."""
    if posterior.outcome is None or "noise" not in posterior.traces:
        raise NestcountError("This fit did not learn its noise law. Fit with the noise 'learn'.")
    family = family_named(posterior.outcome.labels["noise"])
    return family, posterior.traces["noise"].reshape(-1, len(family.names))


def preset_values(posterior: Posterior) -> pd.DataFrame:
    """Each parameter's posterior median, which is the preset's value, and its 95% interval."""
    family, draws = law_draws(posterior)
    median, lower, upper = np.quantile(draws, QUANTILES, axis=0)
    values = {"parameter": family.names, "median": median, "lower": lower, "upper": upper}
    return pd.DataFrame(values).assign(converged=posterior.converged)


def draw_truth(posterior: Posterior, seed: int) -> tuple[NDArray, Noise]:
    """One posterior draw of `counts[area, category]`, picked at random, and its noise."""
    chains, length = posterior.counts.shape[:2]
    number = int(np.random.default_rng(seed).integers(chains * length))
    return posterior.draw(*divmod(number, length)), noise_of_draws(posterior, [number])[0]


def make_mock(study: Study, counts: NDArray, noise: str | Noise, seed: int) -> Study:
    """Publish `counts` in the study's cells, under record-level noise or any law's.

    The mock keeps the bounds, and the blanks that the law alone does not explain: marks with a
    range, and cells that may protect others. It leaves out the shapes, which no refit needs.
    """
    rng = np.random.default_rng(seed)
    if noise == RECORD:
        tables = publish_records(counts, study.tables, rng)
    else:
        noise = parse_noise(noise) if isinstance(noise, str) else noise
        published = noise.publish(counts, study.tables, rng)
        blanks = zip(lasting_blanks(study.tables, noise), published.values, strict=True)
        tables = published.with_values(np.where(blank, HIDDEN, table) for blank, table in blanks)
    return replace(study, tables=tables, geometry=None, notes=("These tables are simulated.",))


def without_unexplained_blanks(tables: Tables, noise: Noise) -> Tables:
    """A blank that the law alone does not explain cannot be replicated, so it is made absent."""
    blanks = zip(lasting_blanks(tables, noise), tables.values, strict=True)
    return tables.with_values(np.where(blank, np.nan, table) for blank, table in blanks)


def publish_records(
    counts: NDArray, like: Tables, rng: np.random.Generator, sigma: float = 2
) -> Tables:
    """The record-level noise of Cameron (2024), which has no likelihood.

    Each cell adds the errors of its five most sensitive records, which all levels share.
    """
    categories = counts.shape[1]
    # Number the records from the most sensitive down, so that the top five are the first five.
    cell = rng.permutation(np.repeat(np.arange(counts.size), counts.ravel()))
    spacings = np.cumsum(rng.exponential(size=len(cell) + 1))
    sensitivity = 1 - spacings[:-1] / spacings[-1]
    errors = rng.normal(0, (1 + sensitivity) / 2 * sigma / np.sqrt(CONTRIBUTORS))
    area, category = np.divmod(cell, categories)
    leading = _first_of_each(cell)

    true = like.answers(counts)
    noise = [np.zeros(table.shape) for table in true]
    spine = like.areas.spine
    for query in range(len(like.queries)):
        members = like.queries.categories_of(query)
        on_spine = everywhere = leading[np.isin(category[leading], members)]
        for number, (table, level) in enumerate(zip(noise, like.areas.levels, strict=True)):
            # On the spine, an area's top five are among those of its children.
            records = on_spine if number in spine else everywhere
            records = records[level.of_finest[area[records]] != OUTSIDE]
            records = records[_first_of_each(level.of_finest[area[records]])]
            holder = level.of_finest[area[records]]
            table[:, query] = np.bincount(holder, errors[records], len(table))
            on_spine = records if number in spine else on_spine
    noisy = [np.rint(table + error) for table, error in zip(true, noise, strict=True)]

    def shown(level: int, present: NDArray) -> NDArray:
        table = np.where(noisy[level] >= SMALLEST_SHOWN, noisy[level], 0)
        return np.where(np.isnan(present), np.nan, table)

    again = tuple(Measurement(each.level, shown(*each)) for each in like.rereadings)
    return replace(like, rereadings=again).with_values(map(shown, count(), like.values))


def _first_of_each(groups: NDArray) -> NDArray:
    """The positions of the first few members of each group, in their order."""
    return np.flatnonzero(pd.Series(groups).groupby(groups, sort=False).cumcount() < CONTRIBUTORS)
