"""What is known of each unit before its counts: covariates, its kind and its location."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError

MAX_CLASSES = 200
# Fewer places than this say nothing about a field.
MIN_LOCATIONS = 10


class Covariates(NamedTuple):
    """`matrix` has a column for the intercept, then one for each covariate effect.

    `contrasts` turns their coefficients into what the data identify, which for a class is its
    effect against the mean of its covariate's. `classes` has the columns of each covariate that
    sorts the units into classes.
    """

    matrix: sparse.csr_array
    labels: list[str]
    contrasts: NDArray
    classes: list[slice]

    @classmethod
    def of(cls, areas: Areas) -> Self:
        blocks, labels = [sparse.csr_array(np.ones((len(areas), 1)))], ["mean"]
        centring, classes = [np.ones((1, 1))], []
        for name, column in areas.covariates.items():
            for block, names, centred in _encode(str(name), column):
                if centred:
                    classes.append(slice(len(labels), len(labels) + len(names)))
                blocks.append(block)
                labels += names
                centring.append(np.eye(len(names)) - centred * block.mean(axis=0))
        contrasts = sparse.block_diag(list(map(sparse.csr_array, centring))).toarray()
        return cls(sparse.hstack(blocks, format="csr"), labels, contrasts, classes)


def strata_of(areas: Areas) -> tuple[NDArray, list[str]]:
    if areas.residential is None or areas.residential.all() or not areas.residential.any():
        return np.zeros(len(areas), dtype=np.uint8), ["all"]
    return (~areas.residential).astype(np.uint8), ["residential", "other"]


def locations(areas: Areas) -> NDArray | None:
    """An area with no location takes the centre of its nearest ancestor that has one."""
    if areas.xy is None:
        return None
    known = np.isfinite(areas.xy).all(axis=1, keepdims=True)
    if len(np.unique(areas.xy[known[:, 0]], axis=0)) < MIN_LOCATIONS:
        return None
    xy = np.where(known, areas.xy, np.nan)
    for level in areas.along_spine().levels[1:]:
        with np.errstate(invalid="ignore"):
            centres = level.sum(np.where(known, areas.xy, 0)) / level.sum(known)
        xy = np.where(np.isnan(xy), centres[level.of_finest], xy)
    return xy


def _encode(name: str, column: pd.Series) -> list[tuple[sparse.csr_array, list[str], bool]]:
    """Standardise a number, with a flag where it is missing; give each class an indicator."""
    if pd.api.types.is_float_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        known = np.isfinite(values)
        parts = {}
        if known.any() and np.ptp(values[known]) > 0:
            parts[name] = np.where(known, values - values[known].mean(), 0) / values[known].std()
        if known.any() and not known.all():
            parts[f"{name}: missing"] = 1.0 - known
        return [(sparse.csr_array(part[:, None]), [key], False) for key, part in parts.items()]
    codes, classes = pd.factorize(column.astype("string").fillna("missing"), sort=True)
    if len(classes) > MAX_CLASSES:
        raise NestcountError(
            f"The covariate {name!r} has {len(classes):,} classes, and at most {MAX_CLASSES} can "
            "be fitted. Group them, or give the column as numbers."
        )
    if len(classes) == 1:
        return []
    indicators = sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))
    return [(indicators, [f"{name}: {label}" for label in classes], True)]
