"""Add or remove one record: the single-cell move of Cameron (2024)."""

from numpy.typing import NDArray

from nestcount.data.compiled import kernel
from nestcount.prior.random_bits import Bits, bits_at, high_uniform, low_sign
from nestcount.prior.rates import Rates
from nestcount.sampler.counts import (
    Counts,
    Scope,
    cell_ratio,
    prior_ratio,
    queries_of,
    shift_cells,
    shift_count,
)


@kernel
def births(counts: Counts, rates: Rates, scope: Scope, categories: NDArray, seed: Bits) -> None:
    depth, counter = counts.paths.shape[1], 0
    for area in scope.areas:
        for category in categories:
            counter += 1
            bits = bits_at(seed, counter)
            step = low_sign(bits)
            if counts.values[area, category] + step < 0:
                continue
            top, bottom = prior_ratio(counts, rates, area, category, step, 0)
            for entry in queries_of(counts, category):
                top *= cell_ratio(counts, area, counts.queries[entry], step, depth)
            if high_uniform(bits) * bottom < top:
                shift_count(counts, rates, area, category, step)
                for entry in queries_of(counts, category):
                    shift_cells(counts, area, counts.queries[entry], step, depth)
