"""Tiny published tables, and the dense form of their least-squares problem."""

import numpy as np
from trees import blank_tables, tree

from nestcount.noise.spec import parse_noise

NAN = np.nan


def family(children, parent, subtotals=None):
    """One parent's row and its children's, with a column per query. The region has no row."""
    children = np.array(children, dtype=float)
    categories = children.shape[1] - 1 - len(subtotals or {})
    blank = blank_tables(tree([0] * len(children)), categories, subtotals)
    return blank.with_values([children, [parent], [[NAN] * len(parent)]])


def mock(like, law, seed, mean=3):
    """The noise, sparse true counts, and the tables published from them."""
    rng = np.random.default_rng(seed)
    shape = len(like.areas), len(like.queries.categories)
    counts = rng.poisson(mean * rng.exponential(size=shape)) * (rng.random(shape) < 0.7)
    noise = parse_noise(law)
    return noise, counts, noise.publish(counts, like, rng)


def dense(tables, noise):
    """A row over the finest cells for every cell of every level, its value and its variance."""
    shape = len(tables.areas), len(tables.queries.categories)
    answers = tables.answers(np.eye(np.prod(shape)).reshape(-1, *shape))
    design = np.hstack([level.reshape(len(level), -1) for level in answers]).T
    spreads = map(np.resize, noise.variances(tables), [table.size for table in tables.values])
    return design, flat(tables.values), flat(spreads)


def flat(levels):
    return np.concatenate([np.ravel(level) for level in levels])
