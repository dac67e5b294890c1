"""An outside check on our least squares: hierarchicalforecast's MinT on the same mocks.

    pip install hierarchicalforecast
    python benchmarks/mint.py REFERENCE

With equal variances, MinT (Wickramasuriya et al. 2019) is ordinary least squares over all the sums.
So the two must agree when zeros are taken at face value, and the script fails if they do not.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from hierarchicalforecast.methods import MinTraceSparse
from numpy.typing import NDArray
from scipy import sparse

from nestcount.assembly.pipeline import read_truth
from nestcount.estimators.methods import estimate
from nestcount.noise.spec import parse_noise
from nestcount.study.tables import Tables

LEVELS = ["block", "block_group", "tract"]
CATEGORIES = ["white", "black", "hisp", "aian", "asian", "nhpi", "other", "two"]
LAWS, REPLICATES = ("gaussian:2", "minimal"), 5
ROUNDS = 3
TOLERANCE = 0.01  # In people.


def mint(tables: Tables) -> NDArray:
    """`counts[block, category]` from tables that have every cell. MinT wants the finest last."""
    matrix, size = tables.queries.matrix, len(tables.queries.categories)
    (blocks, *levels), (finest, *above) = tables.areas.levels, tables.values
    sums = [sparse.kron(level.members, matrix) for level in levels]
    sums += [sparse.kron(blocks.members, matrix[size:]), sparse.eye(len(blocks) * size)]
    values = np.concatenate([one.ravel() for one in (*above, finest[:, size:], finest[:, :size])])
    summing = sparse.csr_matrix(sparse.vstack(sums), dtype=float)
    # Its solver stops at a tolerance relative to the largest sums, far short of the answer. MinT is
    # linear, so it can be run again on what is left over.
    counts = np.zeros(len(blocks) * size)
    for _ in range(ROUNDS):
        left = (values - summing @ counts)[:, None]
        counts += MinTraceSparse("ols").fit_predict(S=summing, y_hat=left)["mean"][
            -len(counts) :, 0
        ]
    return counts.reshape(-1, size)


def compare(tables: Tables, truth: NDArray, law: str) -> float:
    """Print each method's RMSE by block, and return the largest gap between their estimates."""
    noise, rng = parse_noise(law), np.random.default_rng(0)
    mocks = [noise.publish(truth, tables, rng) for _ in range(REPLICATES)]
    theirs = np.array([mint(mock) for mock in mocks])
    ours = np.array([estimate(mock, noise, "least_squares", "face").counts for mock in mocks])
    rmse = np.sqrt(np.mean((np.array([theirs, ours]) - truth) ** 2, axis=(1, 2)))
    gap = float(np.abs(theirs - ours).max())
    print(f"\nBlock RMSE under {law}, over {REPLICATES} mocks. Largest gap in a cell: {gap:.2g}")
    print(pd.DataFrame(rmse, ["MinT", "least_squares"], CATEGORIES).round(3))
    return gap


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("reference", type=Path, help="a folder with data/rockland/blocks.csv")
    table = parser.parse_args().reference / "data/rockland/blocks.csv"
    study, counts = read_truth(table, LEVELS, CATEGORIES)
    if max(compare(study.tables, counts, law) for law in LAWS) > TOLERANCE:
        sys.exit(f"MinT and our least squares differ by over {TOLERANCE}.")
