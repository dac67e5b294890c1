# The checked config, and what rules compute from it.

import json
import re
from dataclasses import asdict
from pathlib import Path

from nestcount.study.errors import NestcountError
from nestcount.study.queries import TOTAL
from nestcount.sampler.settings import Settings
from nestcount.experiments.config import (
    ARMS,
    MODELS,
    REAL_FITS,
    TRUTHS,
    arms_of,
    assumed_noise,
    load_studies,
    plan_fit,
    script_hash,
    seed_for,
)

ROOT = Path(workflow.basedir)
ENVIRONMENT = str(ROOT / "envs/nestcount.yaml")
SCHEMA = ROOT / "workflow/schemas/config.yaml"

try:
    STUDIES = load_studies(config, workflow.config_settings.config, SCHEMA)
except NestcountError as error:
    raise WorkflowError(str(error)) from None

CHOSEN = sorted({config["study"], *filter(config.get, TRUTHS)})
RIVALS = (
    "published",
    "least_squares",
    "nonnegative_least_squares",
    "topdown_basic",
    "topdown_multipass",
    "raking",
    "empirical_bayes",
)
PAPER_MOCKS = ("minimal", "record")


def any_of(names):
    return "|".join(map(re.escape, names)) or "(?!)"


wildcard_constraints:
    study=any_of(STUDIES),
    fit=any_of(REAL_FITS),
    arm=any_of(ARMS),
    model=any_of(MODELS),
    noise=any_of(config["noises"]),
    replicate=r"\d+",
    level="[^/]+",
    number=r"\d+",
    # Any fit's path within its study's results.
    fitted=f"fits/({any_of(REAL_FITS)})/posterior|mocks/[0-9]+/[^/]+/({any_of(MODELS)})|held_out/[^/]+/({any_of(ARMS)})",
    # The paper's part has summaries of its own, so that it can be run alone.
    part="(paper/)?",


def code(script, without=""):
    return lambda w: script_hash(ROOT / f"workflow/scripts/{script}.py", without)


def sampling_code(script):
    """The workflow's fits are sampled, so they never run the point estimators that they import."""
    return code(script, without="nestcount.estimators")


def seed(stage):
    return lambda w: seed_for(config["seed"], stage, *sorted(w.items()))


def setting(key, default=None):
    return lambda w: STUDIES[w.study].get(key, default)


def settings(*keys):
    return lambda w: {
        key: STUDIES[w.study][key] for key in keys if key in STUDIES[w.study]
    }


def first_focus(w):
    return STUDIES[w.study].get("focus", [TOTAL])[0]


def caveat(w):
    names = [Path(file).name for file in STUDIES[w.study]["areas"]]
    return " ".join(
        config["caveats"][name] for name in names if name in config["caveats"]
    )


def has_tables(study):
    return "truth" not in STUDIES[study]


def is_split(study):
    return "split_by" in STUDIES[study]


def mock_noise(w):
    return config["noises"][w.noise]


def law_files(noise):
    """The ptable files that a job's law names, so that editing one redoes the job."""
    return lambda w: re.findall(r"ptable\s*:\s*([^;]*[^;\s])", noise(w), re.IGNORECASE)


def in_study(w):
    summary = Path(f"results/{w.get('study')}/ingest.json")
    return json.loads(summary.read_text())["cells"] if summary.exists() else 0


def scaled(base, per_100k_cells=0, cells=in_study):
    """A resource that grows with the study or the part, and doubles on each retry.

    Snakemake evaluates it again just before the job starts, when that size is known.
    """

    def amount(wildcards, attempt):
        first = base + per_100k_cells * cells(wildcards) / 100_000
        return round(first) * 2 ** (attempt - 1)

    return amount


def study_file(w):
    return f"results/{w.study}/{'study' if has_tables(w.study) else 'truth'}.nc"


def truth_file(w):
    if has_tables(w.study):
        return f"results/{w.study}/truths/{w.replicate}.npy"
    return f"results/{w.study}/truth.npy"


def rockland_table(w):
    if "truth" not in STUDIES["rockland"]:
        raise WorkflowError("Name the Rockland table with `--config rockland=FILE`.")
    return STUDIES["rockland"]["truth"]


def scores(w):
    """The scores that go into a study's metrics, by replicate, noise and method."""
    study = STUDIES[w.study]
    return {
        (replicate, noise, method): (
            f"results/{w.study}/mocks/{replicate}/{noise}/{method}.parquet"
        )
        for replicate in range(1, study["replicates"] + 1)
        for noise in study["mocks"]
        for method in (*study["models"], *RIVALS)
        if not w.part or (noise in PAPER_MOCKS and method == "bayes_paper")
    }


def each_fit(w, file):
    models = ["bayes_paper"] if w.get("part") else STUDIES[w.study]["models"]
    return [f"results/{w.study}/fits/{model}/{file}" for model in models]


def held_out_fits(w):
    return expand(
        "results/{study}/held_out/{level}/{arm}.nc",
        study=w.study,
        level=STUDIES[w.study]["held_out"],
        arm=arms_of(STUDIES[w.study]["models"]),
    )


include: "fit_helpers.smk"
include: "targets.smk"


def flow_files(study, key):
    def files(w):
        if not config[study]:
            raise WorkflowError(
                f"Name the folder of files with `--config {study}=DIR`."
            )
        return [Path(config[study], name) for name in config["flows"][study][key]]

    return files
