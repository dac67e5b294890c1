"""What splitting costs, and studies the size of a country."""

import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import studies
from bench import Bench, Rows
from measures import against_truth, change, cost

from nestcount.assembly import assemble
from nestcount.fitting.run import fit_study
from nestcount.sampler.settings import Settings
from nestcount.store.posterior import Posterior
from nestcount.validation.heldout import hide_rows, score_held_out
from nestcount.validation.metrics import clustered_error

SA4 = "SA4_CODE21"
TOO_SHORT_TO_CONVERGE = Settings(noise="abs", warmup=5, max_draws=25)


def split(bench: Bench) -> Rows:
    whole = bench.fit("perth", *studies.perth(bench.data))
    parts = bench.fit("split", *studies.perth(bench.data), "--split-by", SA4)
    yield cost(parts, "Perth's Mesh Blocks, split by SA4")
    yield "splitting", "CPU time, as a share of the whole's", f"{parts.cpu / whole.cpu:.2f}"
    yield "splitting", "Change in the estimates", change(parts.result(), whole.result())


def split_held_out(bench: Bench) -> Rows:
    tables, areas, deciles = studies.perth_files(bench.data)
    study = assemble(tables, areas, class_tables={"IRSAD": deciles}, split_by=SA4)
    seen, scores = hide_rows(study, "SA1", seed=0), []
    for split_by in ("", SA4):
        path = bench.out / f"held_out{split_by}.nc"
        fit_study(
            seen, Settings(noise="abs", split_by=split_by), path, bench.cores, discard_unusable=True
        )
        with Posterior(path) as posterior:
            scores.append(score_held_out(posterior, study.tables, "SA1", seed=0))
    whole, parts = scores
    gain = (parts["log_score"] - whole["log_score"]).to_numpy()
    yield (
        "splitting",
        "Gain in the log score of a hidden SA1 cell",
        f"{gain.mean():+.4f} ± {clustered_error(gain, whole['cluster'].to_numpy()):.4f}, on the "
        f"whole's {whole['log_score'].mean():.3f}"
        + ("" if pd.concat(scores)["converged"].all() else "; NOT CONVERGED"),
    )


def ten_acts(bench: Bench) -> Rows:
    """In rising size, since a process's peak memory never falls."""
    settings = TOO_SHORT_TO_CONVERGE
    for copies in (1, 10):
        with TemporaryDirectory() as name:
            files = studies.copies_of_act(bench.data, Path(name), copies)
            started = time.process_time()
            study, read = assemble(files), time.process_time()
            fit_study(study, settings, Path(name, "posterior.nc"))
        steps = settings.chains * (settings.warmup + settings.max_draws)
        yield (
            "copies",
            str(copies),
            f"{len(study.tables.areas) * len(study.tables.queries.categories):,}",
            f"{read - started:.0f} s",
            f"{(time.process_time() - read) / steps:.2f} s",
            f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB",
        )


def australia(bench: Bench) -> Rows:
    arguments, truth = studies.australia(bench.data, bench.out)
    run = bench.fit("australia", *arguments, "--split-by", "SA4_CODE_2021")
    yield cost(run, "A mock of all Australia's Mesh Blocks, split by SA4")
    raked = bench.fit("australia_raked", *arguments, "--method", "raking")
    yield against_truth(run, raked, truth, draws=400)


def australia_flows(bench: Bench) -> Rows:
    names = "sa2-live-dzn-work.zip", "DZN_2016_AUST.csv.gz", "SA2_2016_AUST.csv"
    table, zones, districts = (bench.data / "commuting" / name for name in names)
    options = "--areas", zones, "--areas", districts
    run = bench.fit("australia_flows", table, *options, verb="flows")
    yield cost(run, "All Australia's origins by destinations")
