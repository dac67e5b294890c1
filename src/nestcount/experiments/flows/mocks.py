"""Noisy flow tables with a known truth behind them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import vstack

from nestcount.assembly.flows.pipeline import assemble_flows
from nestcount.noise.spec import parse_noise
from nestcount.study.flows import FlowTables
from nestcount.study.queries import TOTAL, Queries
from nestcount.study.tables import Study, Tables

# Levels of origins and of destinations: fine by fine, coarse by fine, coarse by coarse, margins.
PUBLISHED = ((0, 0), (1, 0), (1, 1), (0, 2), (2, 0), (2, 2))


def mock_flows(
    truth: Path | pd.DataFrame, areas: Path | pd.DataFrame, noise: str, seed: int
) -> tuple[Study, NDArray]:
    """A study published from a noise-free list of flows, and its `counts[origin, destination]`.

    The larger areas are the next in `areas`. Fine by coarse is never published.
    """
    study = assemble_flows([truth], [areas], noise="exact")
    tables = study.tables
    assert isinstance(tables, FlowTables)
    counts = tables.sheets[0].shown().toarray().astype(np.int32)
    mock = publish_flows(counts, tables, PUBLISHED, noise, np.random.default_rng(seed))
    return replace(study, tables=mock, noise=noise, notes=("These tables are simulated.",)), counts


def publish_flows(
    counts: NDArray,
    like: FlowTables,
    blocks: Iterable[tuple[int, int]],
    noise: str,
    rng: np.random.Generator,
) -> FlowTables:
    """Whole tables of these pairs of levels, between the places of `like`."""
    members, firsts = vstack([x.members for x in like.destinations.levels]), like.first_queries
    values = tuple(np.full((len(level), firsts[-1]), np.nan) for level in like.areas.levels)
    for origins, destinations in blocks:
        values[origins][:, firsts[destinations] : firsts[destinations + 1]] = 0
    names = (*map(str, range(firsts[-1] - 1)), TOTAL)
    mock = parse_noise(noise).publish(
        counts, Tables(like.areas, Queries(names, members), values), rng
    )
    flows = FlowTables.between(*like.sides)
    for level, table in mock.measurements:
        flows = flows.with_table(level, table)
    return flows
