"""What the sampler needs from the place where draws and checkpoints are kept."""

from collections.abc import Mapping
from typing import Protocol

from numpy.typing import NDArray

from nestcount.data.draws import Draws

DRAWS_PER_SEGMENT = 25

Arrays = Mapping[str, NDArray]


class Store(Protocol):
    """Each chain saves segments 0, 1, 2, ... from its own thread."""

    def save(
        self, chain: int, segment: int, counts: NDArray, traces: Arrays, state: Arrays
    ) -> None:
        """Keep `counts[draw, area, category]`, `traces[name][draw, ...]` and the chain's state.

        Either all of it is kept or, after a crash, none of it.
        """

    def save_warmup(self, chain: int, state: Arrays) -> None:
        """Keep the state of a chain that has no draws yet."""

    def resume(self, chain: int) -> tuple[int, Arrays | None]:
        """How many segments the chain has, and the state that it saved last, if any."""

    def counts(self, segments: int) -> Draws:
        """The counts in the first `segments` segments of every chain."""

    def traces(self, segments: int) -> Arrays:
        """Likewise the parameters, each as `[chain, draw, ...]`."""
