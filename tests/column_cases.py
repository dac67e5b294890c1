"""Made-up tables with known categories, for the tests of how labels are related."""

import re
from functools import cache

import numpy as np
import pandas as pd

from nestcount.assembly.area_table import area_tables
from nestcount.assembly.labels.columns import relate_columns
from nestcount.assembly.labels.published import categories_frame
from nestcount.assembly.labels.selection import select_labels
from nestcount.noise.spec import parse_noise
from nestcount.readers import read_export

CHILDREN = 4
noise_of = cache(parse_noise)


def uneven_counts(means, areas=40, seed=0):
    """`[area, category]`, with areas that differ in size and in their shares."""
    rng = np.random.default_rng(seed)
    rates = np.multiply.outer(rng.gamma(8, 1 / 8, areas), means)
    return rng.poisson(rates * rng.gamma(6, 1 / 6, rates.shape))


def publish(counts, columns, coarse=False, law="abs", seed=1):
    """A table whose `columns` map each label to the categories that it adds up."""
    ids = [f"{100 + area // CHILDREN}{area % CHILDREN:02}" for area in range(len(counts))]
    sums = {label: counts[:, list(members)].sum(axis=1) for label, members in columns.items()}
    table = pd.DataFrame(sums, pd.Index(ids, name="block"))
    if coarse:
        table = table.groupby(table.index.str[:3]).sum().rename_axis("tract")
    noisy = noise_of(law).default.simulate(table, np.random.default_rng([seed, coarse]))
    return pd.DataFrame(noisy, table.index, table.columns).replace(-np.inf, "np")


def one_each(*labels):
    return {label: [number] for number, label in enumerate(labels)}


def relate(*frames, law="abs", round_trip=False, keep=(), drop=(), **options):
    """The related columns, and the notes as one text."""
    tables = [area_tables(read_export(frame), None, [])[0] for frame in frames]
    notes = []
    tables = select_labels(tables, keep, drop, notes)
    columns = relate_columns(tables, notes, noise=noise_of(law), **options)
    if round_trip:
        written = categories_frame(columns.labels)
        again = relate_columns(tables, [], noise=noise_of(law), overrides=written)
        assert (again.labels, again.queries.names) == (columns.labels, columns.queries.names)
    return columns, " ".join(notes)


def overlaps(sets):
    """Which labels share the same pieces, whatever the pieces are called."""
    pieces = {piece for members in sets.values() for piece in members}
    return {frozenset(label for label in sets if piece in sets[label]) for piece in pieces}


def keep_in(message):
    """The patterns of the `--keep` options that a refusal gives."""
    return [x.strip('"') for x in re.findall(r'--keep ("[^"]+"|\S+)', str(message))]


def values_of(queries):
    return {variable.name: variable.values for variable in queries.variables}
