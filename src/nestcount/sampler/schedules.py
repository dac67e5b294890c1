"""For each prior, the moves that lead from one draw to the next, in order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nestcount.numerics.random_bits import new_seed
from nestcount.prior.factor.state import FactorPrior
from nestcount.prior.interface import Move
from nestcount.prior.paper.state import PaperPrior
from nestcount.sampler.moves.rare_categories import RareCategories, rescale_rare
from nestcount.sampler.moves.redraw import Sites, redraw
from nestcount.sampler.moves.resizing import lasting_cycles, resize, resize_lasting, unseen_cycles
from nestcount.sampler.moves.resplit import Resplit
from nestcount.sampler.moves.windows import Partners, births, transfers
from nestcount.sampler.sweep import Sweep
from nestcount.study.tables import HIDDEN

# Given a chain's prior, its sweep, and the moves of its counts (and of a learned law) alone.
Schedule = Callable[[Any, Sweep, list[Move]], list[Move]]

# A small area's risk and its hidden events hold each other back, so they get extra rounds.
EVENT_ROUNDS = 2
PIECE_ROUNDS, SMALL_PIECE_ROUNDS, LASTING_ROUNDS, TRANSFERS_PER_ROUND = 6, 2, 6, 2
# Extra rounds for scarce categories cost less than the rest of a cycle.
CELLS_PER_SCARCE_ROUND, MOST_SCARCE_ROUNDS = 40_000, 3


def _unpublished(sweep: Sweep) -> float:
    """Counts that only the prior holds wander with it, so a draw of them takes more cycles."""
    return min(1.0, 2 * sweep.plan.unpublished_share)


def factor_schedule(prior: FactorPrior, sweep: Sweep, of_counts: list[Move]) -> list[Move]:
    """Joint moves of counts and terms leave the rates out of date, so the prior's come last."""
    counts, line, structure, joint = sweep.counts, sweep.line, prior.structure, []
    events = structure.imputer.population is not None
    if events:
        sizes = Move("sizes", partial(prior.update_sizes, counts.values))
        joint += [sizes, *of_counts] * round(
            EVENT_ROUNDS * (sweep.plan.tables.values[0] == HIDDEN).any()
        )
    else:
        joint += _among_unpublished(prior, sweep)
        joint.append(Move("redraw", lambda rng, _: redraw(counts, Sites.of(prior), line, rng)))
    joint += _rare(prior, sweep, prior.categories)
    if len(structure.scarce):
        rounds = min(1 + counts.values.size // CELLS_PER_SCARCE_ROUND, MOST_SCARCE_ROUNDS)
        update = Move("scarce categories", partial(prior.update_scarce, counts.values))
        columns = prior.cells.columns[:, structure.scarce].ravel()
        own = Move(
            "scarce births", lambda rng, _: births(counts, prior.rates, columns, new_seed(rng))
        )
        joint += [update, own, *_rare(prior, sweep, structure.scarce)] * rounds
    cycle = [*of_counts, *joint, *prior.moves(counts.values)]
    if prior.small and not events and not round(_unpublished(sweep)):
        # Its scales are weakly known, and range widely in small steps.
        half = len(of_counts) // 2
        cycle[half:half] = prior.moves(counts.values)
    impute = [Move("imputation", prior.impute)] * structure.imputer.varies
    return impute + cycle * (1 + round(_unpublished(sweep) * sweep.plan.sharp.any(axis=1).mean()))


def _among_unpublished(prior: FactorPrior, sweep: Sweep) -> list[Move]:
    """Rounds for the units that have no row of their own, such as the pieces of split areas.

    Only the noise of many other rows pins such a unit, so it has far to go in small steps.
    """
    plan, counts, moves = sweep.plan, sweep.counts, []
    blind = ~plan.sharp.any(axis=1)
    for partners in plan.siblings if plan.tables.areas.share is not None and blind.any() else ():
        own = partners._replace(choices=partners.choices * blind)
        if own.choices.any() and partners.firsts.any():
            moves.append(Move("piece transfers", partial(_transfer, prior, sweep, own)))
    moves *= TRANSFERS_PER_ROUND
    resizing = []
    if len(cycles := unseen_cycles(sweep, prior.cells)):
        resizing.append(
            Move(
                "resize",
                lambda rng, _: resize(
                    counts, prior.rates, Sites.of(prior), sweep.line, cycles, rng
                ),
            )
        )
    if plan.tables.areas.share is None or not moves + resizing:
        return resizing
    sizes = Move("sizes", partial(prior.update_sizes, counts.values))
    if prior.structure.times.several and len(lasting := lasting_cycles(cycles, prior.cells)):
        resizing.append(Move("resize over time", partial(_resize_lasting, prior, sweep, lasting)))
        interweaving = Move("interweaving", prior.interweave)
        return [*moves, *[*resizing, interweaving] * LASTING_ROUNDS, sizes]
    if prior.small:
        # Large pieces pin the field and the areas' effects, which cost little to update here.
        rounds = [*moves, *resizing, *prior.moves(counts.values)] * SMALL_PIECE_ROUNDS
        return [*rounds, *moves, *resizing, sizes]
    return [*moves, *resizing, sizes] * PIECE_ROUNDS


def _transfer(
    prior: FactorPrior, sweep: Sweep, partners: Partners, rng: np.random.Generator, tune: bool
) -> float:
    return transfers(sweep.counts, prior.rates, partners, new_seed(rng))


def _resize_lasting(
    prior: FactorPrior, sweep: Sweep, cycles: NDArray, rng: np.random.Generator, tune: bool
) -> float:
    """The units' lasting effects are the second geography's."""
    terms, components = prior.terms, prior.structure.components(1)
    effects = terms.effects[1].values, terms.effect_precisions(1), components
    return resize_lasting(sweep.counts, prior.rates, prior.cells, *effects, sweep.line, cycles, rng)


def _rare(prior: FactorPrior, sweep: Sweep, among: NDArray) -> list[Move]:
    rare = RareCategories.of(prior, among)
    move = Move("rare categories", lambda rng, _: rescale_rare(sweep.counts, rare, rng))
    return [move] if rare.step_sizes.any() else []


def paper_schedule(prior: PaperPrior, sweep: Sweep, of_counts: list[Move]) -> list[Move]:
    resplit = Resplit(sweep.plan.tables, sweep.plan.margins)
    joint = Move("resplit", lambda rng, _: resplit.move(sweep.counts.values, prior, rng))
    update = Move("prior", partial(prior.update, sweep.counts.values))
    return [*of_counts, joint, update] * (1 + round(_unpublished(sweep)))
