"""What to fit, and for how long."""

from dataclasses import dataclass
from typing import Literal

from nestcount.prior.scales import Prior

SAMPLERS = ("bayes", "bayes_paper")


@dataclass(frozen=True)
class Settings:
    """Everything but the tables that decides the draws. The number of cores does not.

    There is no default `noise`: it is named by the user or shown by the tables.
    Sampling stops when the counts meet the convergence standard and, if `converge` is "all", so
    does a learned law. Each chain keeps from `min_draws` to `max_draws` draws, and `warmup` more
    come before them. `split_by` is the level whose areas are fitted one at a time, if any.
    """

    method: str = "bayes"
    noise: str = ""
    focus: tuple[str, ...] = ()
    seed: int = 0
    chains: int = 4
    warmup: int = 50
    max_draws: int = 4000
    converge: Literal["all", "counts"] = "all"
    mesh_nodes: int = 400
    min_draws: int = 0
    split_by: str = ""
    prior: Prior = Prior()  # noqa: RUF009 (it is frozen)
