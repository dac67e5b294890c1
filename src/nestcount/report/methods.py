"""The methods of a fit and their sources, to paste into a paper."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from nestcount.noise.law import Law
from nestcount.noise.spec import parse_noise
from nestcount.readers.words import counted
from nestcount.report.page import listed, upper_first
from nestcount.report.trust import Review, Validation, summarise_convergence
from nestcount.sampler.outcome import CHANCE_SHARE, MAX_RHAT, MIN_ESS
from nestcount.store.posterior import Posterior

METHODS_IN_WORDS = {
    "bayes": "a Bayesian hierarchical model that extends Cameron (2024)",
    "bayes_paper": "the Bayesian hierarchical model of Cameron (2024)",
    "empirical_bayes": "empirical Bayes shrinkage of each cell, then least squares over all levels",
    "least_squares": "generalised least squares over all levels at once",
    "nonnegative_least_squares": "non-negative least squares over all levels at once",
    "raking": "raking (iterative proportional fitting)",
    "topdown_basic": "the basic TopDown estimator of Abowd et al. (2022)",
    "topdown_multipass": "the multi-pass TopDown estimator of Abowd et al. (2022)",
}
SOURCES = {
    "Abowd et al. (2022)": "Abowd, J. M., et al. (2022). The 2020 Census Disclosure Avoidance "
    "System TopDown Algorithm. Harvard Data Science Review, Special Issue 2. "
    "doi:10.1162/99608f92.529e3cb9",
    "Cameron (2024)": "Cameron, E. (2024). Statistical modelling under differential privacy "
    "constraints: a case study in fine-scale geographical analysis with Australian Bureau of "
    "Statistics TableBuilder data. Australian Geographer. doi:10.1080/00049182.2024.2307065",
}
CITATION = (
    "The nestcount developers. nestcount: integer counts that add up at every level, from noisy "
    "census tables. Version {version}. Computer software."
)
NAMED = 3
# Stored descriptions tag a focus category with the name of its traces.
_TRACE_TAG = re.compile(r" \(focus\d+\)(?=:)")


class Methods(NamedTuple):
    """A paragraph under each heading, and the references, of which the first is nestcount's own."""

    paragraphs: dict[str, str]
    references: list[str]


def write_methods(
    posterior: Posterior,
    estimated: str,
    review: Review | None,
    validation: Validation | None = None,
    details: Sequence[str] = (),
) -> Methods:
    """`estimated` says what was, and `details` are further sentences about those numbers."""
    study, outcome, version = posterior.study, posterior.outcome, posterior.versions["nestcount"]
    counting = f" (counting: {study.counting})" if study.counting else ""
    method = METHODS_IN_WORDS.get(posterior.settings.method, posterior.settings.method)
    sentences = {
        "Estimates": [
            f"We estimated {estimated} from published tables{counting} with nestcount {version}, "
            f"using {method}.",
            *details,
            *study.shape_notes,
        ],
        "Model": [
            _noise(posterior.settings.noise),
            *(upper_first(_TRACE_TAG.sub("", line)) for line in (outcome.model if outcome else ())),
        ],
        "Uncertainty": _uncertainty(posterior),
        "Checks": _checks(review) if review else [],
        "Validation": _validation(validation) if validation else [],
    }
    paragraphs = {heading: " ".join(own) for heading, own in sentences.items() if own}
    cited = [entry for work, entry in SOURCES.items() if work in " ".join(paragraphs.values())]
    return Methods(paragraphs, [CITATION.format(version=version), *cited])


def _noise(text: str) -> str:
    noise = parse_noise(text)
    exceptions = " Some cells had other laws." if noise.overrides else ""
    if noise.learn:
        return f"The law of the published cells' noise was estimated with the counts.{exceptions}"
    return f"We assumed that {listed(_effects(noise.default))}.{exceptions}"


def _effects(law: Law) -> list[str]:
    error = f"an error of standard deviation {law.variance**0.5:.2g}"
    if law.period > 1:
        error = f"rounding to a multiple of {law.period}, which gives {error}"
    effects = [f"a large count is published {f'with {error}' if law.variance > 0 else 'exactly'}"]
    if law.forbidden:
        effects.append(f"no value between 0 and {law.forbidden + 1} is published")
    if law.hides:
        effects.append(f"counts from {law.hides[0]} to {law.hides[-1]} are blanked out")
    if law.additive:
        effects.append("cells are then adjusted to add up to their totals")
    return effects


def _uncertainty(posterior: Posterior) -> list[str]:
    if (convergence := summarise_convergence(posterior)) is None:
        if posterior.sd is None:
            return ["The method gives no intervals."]
        return ["The 95% intervals are normal approximations from the noise variance."]
    settings, (chains, draws) = posterior.settings, posterior.counts.shape[:2]
    parts = [
        f"Each of the {len(level):,} {level.name} areas was fitted on its own, with its own "
        "parameters, and their draws were joined."
        for level in filter(None, [convergence.parts])
    ]
    standard = (
        f"an R-hat of at most {MAX_RHAT}, and bulk and tail effective sample sizes of at least "
        f"{MIN_ESS}, for all but {CHANCE_SHARE:.0%} of the estimates of each category at each level"
    )
    short = [what for what, one in convergence.levels if not one.converged]
    where = f" for some {listed(short)}" if short else ""
    return [
        *parts,
        f"We kept {draws:,} draws from each of {counted(chains, 'Markov chain')} (seed "
        f"{settings.seed}), and report posterior means with central 95% intervals.",
        f"The chains met the convergence standard: {standard}."
        if convergence.converged
        else f"The chains did not meet the convergence standard{where}. That is {standard}.",
    ]


def _checks(review: Review) -> list[str]:
    sentences = [
        f"Of {counted(review.made, 'posterior predictive check')}, {review.passed:,} fell within "
        f"{review.limit} standard deviations of their replicates; chance alone could fail up "
        f"to {review.by_chance:,}."
    ]
    if not review.acceptable:
        failed = dict.fromkeys(f"{miss.category} by {miss.level}" for miss in review.misses)
        sentences.append(f"The model fitted least well for {listed([*failed], NAMED)}.")
    return sentences


def _validation(validation: Validation) -> list[str]:
    sentences = [
        "We validated the method on these tables, beside raking and "
        f"{METHODS_IN_WORDS['topdown_multipass']} where they apply.",
        *validation.findings,
        "Mock tables come from the model's own draws, so they favour it; the other trials do not.",
    ]
    if not validation.converged:
        sentences.append("Some of the refits did not converge.")
    return sentences
