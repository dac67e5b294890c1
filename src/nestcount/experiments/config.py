"""What Snakemake settles before any job starts: the config, each fit's settings, and hashes."""

import re
from collections.abc import Container, Iterable, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from jsonschema import Draft202012Validator, ValidationError

from nestcount.noise.spec import RECORD, parse_noise
from nestcount.numerics.sources import imports, source_hash
from nestcount.prior.scales import Prior
from nestcount.sampler.settings import Settings
from nestcount.store.provenance import digest
from nestcount.study.errors import NestcountError, unknown_name

Config = dict[str, Any]
MODELS = ("bayes_paper", "bayes")
# The studies whose noise-free table is named by a key of the same name.
TRUTHS = ("rockland", "leicester")
NUMBER_OR_FLAG = re.compile(r"-?[\d.]+|true|false", re.IGNORECASE)


def load_studies(config: Config, typed: Container[str], schema: Path) -> dict[str, dict[str, Any]]:
    """Each study's settings: the shared ones, then its own, then those `typed` after --config."""
    rules = yaml.safe_load(schema.read_text(encoding="utf-8"))
    _validate(config, Draft202012Validator(rules))
    _require_known("study", [config["study"]], config["studies"])
    if config["mirror"] and not Path(config["mirror"]).is_dir():
        raise NestcountError(f"The mirror {config['mirror']!r} is not a folder.")
    shared = {key: config[key] for key in rules["$defs"]["shared"]}
    forced = {key: value for key, value in shared.items() if key in typed}
    studies = {name: _merge(shared, own, forced) for name, own in config["studies"].items()}
    if config["boundaries"]:
        studies[config["study"]]["areas"] = config["boundaries"]
    for name in filter(config.get, TRUTHS):
        studies[name]["truth"] = config[name]
    for study in studies.values():
        files = study.get("areas", [])
        study["areas"] = [files] if isinstance(files, str) else files
        study["time"] = list(map(str, study.get("time", ())))
        Prior(**study.get("prior", {}))
    if ("tables" in studies[config["study"]]) == ("truth" in studies[config["study"]]):
        raise NestcountError(f"The study {config['study']!r} needs either `tables` or a `truth`.")
    for study in studies.values():
        _check_names(study, config["noises"])
    for law in {*config["noises"].values(), *(study["noise"] for study in studies.values())}:
        if law not in (None, RECORD):
            parse_noise(law)
    return studies


def _validate(config: Config, validator: Draft202012Validator) -> None:
    # Snakemake leaves what is inside braces after --config as text, numbers included.
    for error in list(validator.iter_errors(config)):
        text = error.instance
        if error.validator == "type" and isinstance(text, str) and NUMBER_OR_FLAG.fullmatch(text):
            *parents, key = error.absolute_path
            reduce(getitem, parents, config)[key] = yaml.safe_load(text)
    # A mistyped key also leaves a required one missing; the first is the cause.
    errors = validator.iter_errors(config)
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        raise _explain(error)


def _merge(*layers: Config) -> dict[str, Any]:
    sampler = {key: value for layer in layers for key, value in layer.get("sampler", {}).items()}
    return {key: value for layer in layers for key, value in layer.items()} | {"sampler": sampler}


def _check_names(study: Config, noises: Config) -> None:
    _require_known("model", study["models"], MODELS)
    _require_known("mock noise", study["mocks"], noises)
    if "categories" in study:
        _require_known("category", study.get("focus", ()), study["categories"])
        _require_known("category", study.get("columns", ()), study["categories"])


def _require_known(kind: str, names: Iterable[str], valid: Iterable[str]) -> None:
    for name in names:
        if name not in valid:
            raise unknown_name(kind, name, valid)


def _explain(error: ValidationError) -> NestcountError:
    place = ".".join(["config", *map(str, error.absolute_path)])
    if error.validator == "additionalProperties":
        valid = error.schema["properties"]
        stranger = next(key for key in error.instance if key not in valid)
        return unknown_name(f"{place} key", str(stranger), valid)
    return NestcountError(f"In {place}: {error.message}.")


MINIMAL = "minimal"

# Fits to the published tables. No law means the study's own.
REAL_FITS = {
    "bayes": ("bayes", ""),
    "bayes_paper": ("bayes_paper", MINIMAL),
    "learn": ("bayes", "learn"),
}
# Fits to held-out tables. The middle one tells the prior's effect from the law's.
ARMS = {
    "bayes": ("bayes", "learn"),
    "bayes_minimal": ("bayes", MINIMAL),
    "bayes_paper": ("bayes_paper", MINIMAL),
}


def arms_of(models: list[str]) -> list[str]:
    """The held-out fits for some models. Only a comparison of both needs the middle one."""
    return list(ARMS) if len(models) > 1 else models


def assumed_noise(method: str, noise: str) -> str:
    """The law that a method is given for a mock: the mock's own wherever that is possible.

    The paper's model knows only the minimal law, and record-level noise has no likelihood.
    """
    return MINIMAL if method == "bayes_paper" or noise == RECORD else noise


class FitPlan(NamedTuple):
    study_file: str
    settings: Settings


def plan_fit(name: str, study: Mapping[str, Any], config: Mapping[str, Any], path: str) -> FitPlan:
    """`path` is the fit's own within the study's results, without `.nc`."""
    folder, _, last = path.rpartition("/")
    match path.split("/"):
        case ["fits", fit, _]:
            folder, (method, noise) = ".", REAL_FITS[fit]
        case ["mocks", _, mock, _]:
            method, noise = last, assumed_noise(last, config["noises"][mock])
        case _:
            method, noise = ARMS[last]
    paper = method == "bayes_paper"
    settings = Settings(
        method,
        noise or study["noise"] or "",
        tuple(study.get("focus", ())) if paper else (),
        seed_for(config["seed"], "fit", name, path),
        converge="all" if folder == "." else "counts",
        split_by=study.get("split_by", ""),
        prior=Prior() if paper else Prior(**study.get("prior", {})),
        **study["sampler"],
    )
    return FitPlan(f"results/{name}/{folder}/study.nc".replace("/./", "/"), settings)


def seed_for(*identity: object) -> int:
    """A seed that is the same whenever, wherever and in whatever order the job runs."""
    return int(digest([str(part) for part in identity])[:8], 16) >> 1


def script_hash(script: Path, without: str = "") -> str:
    """Of all in the package that a script can reach. Snakemake watches only the script itself."""
    return source_hash(*imports(script), without=without)
