"""What a run does differently for counts by category and for flows."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from nestcount.sampler.chain import Chain
from nestcount.sampler.convergence import diagnose_cells, diagnose_risks, shortfalls
from nestcount.sampler.feasibility import require_possible_draws, stuck_cells
from nestcount.sampler.flows.chain import FlowChain
from nestcount.sampler.flows.convergence import diagnose_flows, judge_flows
from nestcount.sampler.flows.problem import FlowProblem
from nestcount.sampler.outcome import LevelDiagnostic, ParameterDiagnostic
from nestcount.sampler.problem import Problem
from nestcount.sampler.segments import COUNTS, DRAWS_PER_SEGMENT, RISK, Store
from nestcount.sampler.settings import Settings
from nestcount.study.flows import FlowTables
from nestcount.study.tables import Tables

# The shortfalls in words, and the diagnostics of the counts and of the risks.
Judgement = tuple[list[str], tuple[LevelDiagnostic, ...], tuple[LevelDiagnostic, ...]]


class ByCategory:
    """`check` diagnoses the draws so far, and `judge` gives the findings of the last check."""

    # A check costs a few per cent of the draws so far, and foretells the number needed to within
    # a tenth or so. The next therefore comes a little early.
    margin, least_growth = 0.95, 1.07

    def __init__(self, tables: Tables, settings: Settings) -> None:
        self.tables, self.problem = tables, Problem.of(tables, settings)

    def new_chain(self, rng: np.random.Generator) -> Chain:
        return Chain(self.problem, rng)

    def record(self, chain: Any, steps: Iterator[int]) -> dict[str, Any]:
        """The counts and any risk after each of a segment's steps."""
        values = chain.counts.values
        # A segment is most of a large fit's memory, so it is no wider than its counts need.
        draws: dict[str, Any] = {COUNTS: np.empty((DRAWS_PER_SEGMENT, *values.shape), np.int16)}
        if self.tables.population is not None:
            draws[RISK] = np.empty(draws[COUNTS].shape, np.float32)
        for draw in steps:
            if values.max() > np.iinfo(draws[COUNTS].dtype).max:
                draws[COUNTS] = draws[COUNTS].astype(values.dtype)
            draws[COUNTS][draw] = values
            if RISK in draws:
                draws[RISK][draw] = chain.risk()
        if RISK in draws:  # Five digits are plenty, and a last byte of 0 compresses to nothing.
            bits = draws[RISK].view(np.int32)
            bits[:] = (bits + 0x80) & ~0xFF
        return draws

    def check(self, store: Store, segments: int, pool: Executor) -> float:
        """By what factor the draws must grow to meet the standard."""
        tables, self.draws = self.tables, store.counts(segments)
        self.counts, self.risks = diagnose_cells(self.draws, tables, pool), []
        require_possible_draws(self.problem, self.counts)
        if tables.population is not None:
            self.risks = diagnose_risks(store.risk(segments), tables.population, tables, pool)
        return max(each.category_needs.max() for each in self.counts + self.risks)

    def judge(self, law: Sequence[ParameterDiagnostic]) -> Judgement:
        queries, stuck = self.tables.queries, stuck_cells(self.problem, self.counts[0], self.draws)
        stuck_queries = queries.members @ stuck.any(axis=0) > 0
        return (
            shortfalls(self.tables, self.counts, self.risks, law, stuck),
            tuple(each.summary(queries.names, stuck_queries) for each in self.counts),
            tuple(each.summary(queries.names) for each in self.risks),
        )


class Flows:
    """As `ByCategory`, with sparse draws."""

    # A check costs a fifth of the draws so far, so the next comes a little late.
    margin, least_growth = 1.05, 1.18

    def __init__(self, tables: FlowTables, settings: Settings) -> None:
        self.problem = FlowProblem.of_flows(tables, settings)

    def new_chain(self, rng: np.random.Generator) -> Chain:
        return FlowChain(self.problem, rng)

    def record(self, chain: Any, steps: Iterator[int]) -> dict[str, Any]:
        return {COUNTS: [chain.draw() for _ in steps]}

    def check(self, store: Store, segments: int, pool: Executor) -> float:
        self.blocks: list[Any] = []  # They may be a large part of the memory.
        draws: Any = store.counts(segments)
        self.draws = draws
        self.blocks = diagnose_flows(draws, self.problem, pool)
        return max(each.category_needs.max() for each in self.blocks)

    def judge(self, law: Sequence[ParameterDiagnostic]) -> Judgement:
        return *judge_flows(self.draws, self.problem, self.blocks, law), ()
