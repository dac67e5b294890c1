"""The priors as numbers, and the factors that a user may put on them.

Those on sds, ranges and concentrations are on the log scale.
"""

# ruff: noqa: RUF009 (the defaults are tuples)

import math
from dataclasses import dataclass, replace
from math import inf, log, pi
from typing import NamedTuple, Self

from nestcount.study.errors import NestcountError


@dataclass(frozen=True)
class Prior:
    """Factors on the default prior's scales. The tables can still overrule each of them.

    Parameters
    ----------
    dispersion
        How much areas differ from their neighbours and parents, in size and in mix.
    covariates
        How large the covariates' effects are.
    field
        How much counts vary smoothly with location.
    field_range
        Over what distance they do.
    mesh
        The number of nodes in the mesh that carries that variation.

    Examples
    --------
    >>> nestcount.Prior(dispersion=2).dispersion
    2
    """

    dispersion: float = 1
    covariates: float = 1
    field: float = 1
    field_range: float = 1
    mesh: float = 1

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not (isinstance(value, int | float) and math.isfinite(value) and 0.1 <= value <= 10):
                raise NestcountError(f"The prior's {name} must be from 0.1 to 10, not {value!r}.")


class Normal(NamedTuple):
    mean: float
    sd: float


class LogSds(NamedTuple):
    """The centre of the log sd of each kind of term."""

    unit: float
    level: float
    covariates: float
    field: float


@dataclass(frozen=True)
class FactorScales:
    """A log sd is its centre plus a residual. A category's or a grouping's also has three pooled
    effects: of its kind of term, of being a category or a grouping, and of its own.

    Residuals and own effects are Student's t on `tails` degrees of freedom, and the rest normal.
    """

    total_intercept: Normal = Normal(3, 3)
    category_intercept_sd: float = 3.0
    size: LogSds = LogSds(-1.0, -1.5, -0.5, -1.5)
    parts: LogSds = LogSds(-1.4, -1.6, -1.2, -1.5)
    # A gamma's sd is this much above, in logs, the scale of an effect with the same variance.
    gamma_excess: float = 0.55
    # Added to the log sds of the splits that no table shows for the units.
    split: float = 0.0
    # Added to the log sds of the effects that belong to one time, and of areas' trends.
    transient: float = -1.2
    # A part's log sds rise by this much for each fall of 1 in the log of its share of the records.
    rarity: float = 0.0
    term_spread: float = 0.6
    kind_spread: float = 0.4
    own_spread: float = 0.35
    residual_spread: float = 0.45
    unpooled_spread: float = 0.5
    tails: float = 4.0
    # Of the effects in units. Heavy tails in larger areas gave chains two modes to stick in.
    effect_tails: float = 3.0
    # Whether those of groupings and categories have such tails, as the size's do.
    heavy_parts: bool = True
    zero_weight: Normal = Normal(0.5, 1.2)
    log_sd_limits: tuple[float, float] = (-5.0, 3.0)
    # The field's range, as a share of the region's diagonal.
    range_share: float = 0.25
    mesh_nodes: int = 400
    # The field has a mode for each so many places, at most.
    places_per_mode: int = 8
    # The beta prior on the chance of being vacant.
    vacant_weights: tuple[float, float] = (1.0, 4.0)

    def chosen(self, choice: Prior, mesh_nodes: int) -> Self:
        factors = choice.dispersion, choice.dispersion, choice.covariates, choice.field

        def moved(centres: LogSds) -> LogSds:
            return LogSds(*(x + log(factor) for x, factor in zip(centres, factors, strict=True)))

        return replace(
            self,
            size=moved(self.size),
            parts=moved(self.parts),
            split=self.split + log(choice.dispersion),
            range_share=self.range_share * choice.field_range,
            mesh_nodes=round(mesh_nodes * choice.mesh),
        )


# Risks differ far less than populations do, and between categories less still. Few events leave
# more to the field. Under heavier tails, one wild draw could set an empty area's mean risk.
# Where hidden cells hold an excess, any part that could stray from the others might claim it, and
# the posterior would have a mode for each. So the parts' tails are light, and their sds close.
EVENT_SCALES = FactorScales(
    size=LogSds(-2.0, -2.0, -1.5, -2.0),
    parts=LogSds(-2.6, -2.6, -2.3, -2.6),
    transient=-0.8,
    rarity=0.3,
    own_spread=0.15,
    residual_spread=0.2,
    tails=30,
    effect_tails=5,
    heavy_parts=False,
    places_per_mode=2,
)


@dataclass(frozen=True)
class PaperScales:
    """The paper's log r ~ N(-1, 0.5^2) in degrees and log s ~ N(1, 0.5^2), where the field's sd is
    s r / sqrt(32 pi). So `field_sd` is its log sd at the median range, and rises with the range."""

    total_intercept: Normal = Normal(0, inf)
    focus_intercept: Normal = Normal(0, inf)
    nugget_sd: Normal = Normal(-1, 0.5)
    field_range: Normal = Normal(-1 + log(111), 0.5)
    field_sd: Normal = Normal(-0.5 * log(32 * pi), 0.5)
    concentration: Normal = Normal(3.5, 1.5)


ROOT_SHARE_WEIGHT = 0.5
