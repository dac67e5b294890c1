"""A whole fit: chains in parallel threads, run until they converge or reach the cap."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, Executor, ThreadPoolExecutor, wait
from threading import Event

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from nestcount.sampler.convergence import (
    diagnose_parameters,
    parameter_needs,
)
from nestcount.sampler.kinds import ByCategory, Flows
from nestcount.sampler.outcome import Outcome, Progress, verdict
from nestcount.sampler.segments import DRAWS_PER_SEGMENT, MemoryStore, Store
from nestcount.sampler.settings import SAMPLERS, Settings
from nestcount.study.areas import Areas
from nestcount.study.flows import FlowTables
from nestcount.study.queries import Queries
from nestcount.study.tables import Tables

# Draws in all at the first check: about the fewest that pass, if they are independent.
FIRST_CHECK = 700
MOST_GROWTH = 3
MOST_CELLS_FOR_ONE_THREAD = 1500
STEPS_PER_WARMUP_SAVE = 50
SECONDS_BETWEEN_REPORTS = 0.25
STARTING = "Starting (a first fit also compiles the sampler)"
TRIAL, SAMPLING = "Trial run, to see how many draws are needed", "Sampling"

OnProgress = Callable[[Progress], None] | None


def sample(
    tables: Tables, settings: Settings, store: Store, cores: int = 1, on_progress: OnProgress = None
) -> Outcome:
    """The checks fall at the same draws whatever the cap, so a capped fit can be continued."""
    threads = 1 if _mostly_python(tables, settings) else cores
    # One BLAS thread keeps every sum in one order, whatever the number of cores.
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        kind = (
            Flows(tables, settings)
            if isinstance(tables, FlowTables)
            else ByCategory(tables, settings)
        )
        recorders = [Recorder(kind, settings, store, n) for n in range(settings.chains)]
        labels, description = recorders[0].chain.labels(), recorders[0].chain.prior.describe()
        cap = max(1, settings.max_draws // DRAWS_PER_SEGMENT)
        first = max(FIRST_CHECK / settings.chains, settings.min_draws)
        stage, segments = TRIAL, min(cap, math.ceil(first / DRAWS_PER_SEGMENT))
        expected = segments
        while True:
            _advance(recorders, segments, pool, _reporter(on_progress, stage, recorders, expected))
            traces = store.traces(segments)
            # A learned law is reported, so it must converge too.
            judges_law = "noise" in traces and settings.converge == "all"
            law = diagnose_parameters({"noise": traces["noise"]} if judges_law else {}, labels)
            needs = max(parameter_needs(law), kind.check(store, segments, pool))
            if needs <= 1 or segments == cap:
                break
            growth = max(kind.least_growth, kind.margin * needs)
            stage, expected = SAMPLING, min(cap, math.ceil(segments * growth))
            segments = min(expected, segments * MOST_GROWTH)
        # The probes and the summaries need the chains' memory, which their own moves would hold.
        while recorders:
            recorders.pop().chain.moves.clear()
        faults, counts, risks = kind.judge(law)
    capped = bool(needs > 1)
    return Outcome(
        segments,
        not faults,
        verdict(faults, settings.chains, segments * DRAWS_PER_SEGMENT, capped, bool(risks)),
        diagnose_parameters(traces, labels),
        counts,
        {name: own for name, own in labels.items() if name in traces},
        tuple(description),
        tuple(faults),
        risks,
        capped,
    )


def _mostly_python(tables: Tables, settings: Settings) -> bool:
    """Such chains would only contend for the GIL: more CPU time, for hardly less waiting."""
    if isinstance(tables, FlowTables) or tables.areas.share is not None:
        return False
    cells = len(tables.areas) * len(tables.queries.categories)
    return settings.method == "bayes" and cells <= MOST_CELLS_FOR_ONE_THREAD


def compile_kernels() -> None:
    """Fit a toy that uses every kernel, so that later fits find them all in the cache."""
    rng = np.random.default_rng(0)
    nesting = pd.DataFrame({"block": range(16), "tract": np.arange(16) // 4})
    areas = Areas.from_frame(nesting, xy=rng.random((16, 2)))
    values = [np.full((len(level), 4), np.nan) for level in areas.levels]
    values[0][1:] = 3, 4, 5, 12
    for method in SAMPLERS:
        settings = Settings(method, "learn", ("a",), chains=2, warmup=4, max_draws=1, mesh_nodes=30)
        sample(Tables(areas, Queries.of("abc"), tuple(values)), settings, MemoryStore())


class Recorder:
    """A chain that saves its draws and its state as it goes.

    Its draws depend on the seed and its number alone, however often it stops and resumes.
    """

    def __init__(
        self, kind: ByCategory | Flows, settings: Settings, store: Store, number: int
    ) -> None:
        self.kind, self.settings, self.store, self.number = kind, settings, store, number
        self.chain = kind.new_chain(np.random.default_rng([settings.seed, number]))
        self.segments, saved = store.resume(number)
        self.started = saved is not None
        if saved is not None:
            self.chain.restore(saved)

    def advance(self, segments: int, after_step: Callable[[], None]) -> None:
        """Run until the store holds this many segments. `after_step` may raise to stop it."""
        chain = self.chain
        if not self.started:
            chain.start()
            self.started = True
        while chain.steps < self.settings.warmup:
            chain.warm_up(self.settings.warmup)
            if chain.steps % STEPS_PER_WARMUP_SAVE == 0:
                self.store.save_warmup(self.number, chain.checkpoint())
            after_step()
        while self.segments < segments:
            self._record_segment(after_step)

    def _record_segment(self, after_step: Callable[[], None]) -> None:
        chain, parameters = self.chain, []

        def steps() -> Iterator[int]:
            for draw in range(DRAWS_PER_SEGMENT):
                chain.step()
                after_step()
                parameters.append(chain.parameters())
                yield draw

        draws = self.kind.record(chain, steps())
        draws |= {name: np.array([each[name] for each in parameters]) for name in parameters[0]}
        self.store.save(self.number, self.segments, draws, chain.checkpoint())
        self.segments += 1


def _reporter(
    on_progress: OnProgress, stage: str, recorders: Sequence[Recorder], segments: int
) -> Callable[[], None]:
    steps = recorders[0].settings.warmup + segments * DRAWS_PER_SEGMENT

    def report() -> None:
        done = sum(min(int(each.chain.steps), steps) for each in recorders)
        if on_progress:
            on_progress(Progress(stage if done else STARTING, done, steps * len(recorders)))

    return report


def _advance(
    recorders: Sequence[Recorder], segments: int, pool: Executor, report: Callable[[], None]
) -> None:
    """A failure in any chain, or Ctrl-C, stops the others at their next step."""
    stop = Event()

    def after_step() -> None:
        if stop.is_set():
            raise CancelledError

    try:
        running = {pool.submit(each.advance, segments, after_step) for each in recorders}
        while running:
            finished, running = wait(running, SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            for future in finished:
                future.result()
            report()
    finally:
        stop.set()
