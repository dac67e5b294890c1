"""Checking the workflow's config before any job starts, and settling each study's settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft202012Validator, ValidationError

from nestcount.data.errors import NestcountError, unknown_name
from nestcount.noise.spec import parse_noise

Config = Mapping[str, Any]


def load_studies(config: Config, schema: Path) -> dict[str, dict[str, Any]]:
    """Each study's own settings, laid over the shared ones."""
    rules = yaml.safe_load(schema.read_text(encoding="utf-8"))
    errors = Draft202012Validator(rules).iter_errors(config)
    # A mistyped key also leaves a required one missing; the first is the cause.
    for error in sorted(errors, key=lambda error: error.validator != "additionalProperties"):
        raise _explain(error)
    _require_known("study", [config["study"]], config["studies"])
    if config["mirror"] and not Path(config["mirror"]).is_dir():
        raise NestcountError(f"The mirror {config['mirror']!r} is not a folder.")
    shared = {key: config[key] for key in rules["$defs"]["shared"]}
    studies = {
        name: shared | own | {"sampler": shared["sampler"] | own.get("sampler", {})}
        for name, own in config["studies"].items()
    }
    if config["boundaries"]:
        studies[config["study"]]["areas"] = config["boundaries"]
    if config["rockland"]:
        studies["rockland"]["truth"] = config["rockland"]
    if not {"tables", "truth"} & set(studies[config["study"]]):
        raise NestcountError(f"The study {config['study']!r} needs `tables` or a `truth`.")
    for study in studies.values():
        _check_names(study, config["noises"])
    for law in {*config["noises"].values(), *(study["noise"] for study in studies.values())}:
        if law != "record":
            parse_noise(law)
    return studies


def _check_names(study: Config, noises: Config) -> None:
    _require_known("mock noise", study["mocks"], noises)
    if "categories" in study:
        _require_known("category", study["focus"], study["categories"])
    if "expect" in study and "tables" in study:
        _require_known("level", study["held_out"], study["expect"])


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
