"""Running a fit as a user would, in a process whose time and memory are its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import nestcount


class Run(NamedTuple):
    folder: Path
    cpu: float
    gigabytes: float

    def result(self) -> nestcount.Result:
        return nestcount.load(self.folder)

    def draws(self) -> str:
        result = self.result()
        draws = f"{result._posterior.counts.shape[1]:,}"
        return draws if result.converged else f"{draws}, NOT CONVERGED"


def fit(folder: Path, *arguments: object, source: Path | None = None, verb: str = "fit") -> Run:
    """`source` is the src folder of another release, to run in place of the installed one.

    A fit that has been measured is not run again. One that was cut short starts afresh, or its
    time would be too low.
    """
    record = folder.with_suffix(".json")
    if record.exists():
        return Run(folder, **json.loads(record.read_text()))
    shutil.rmtree(folder, ignore_errors=True)
    command = [sys.executable, "-c", "from nestcount.cli import app; app()", verb]
    command += [*map(str, arguments), "--out", str(folder)]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with folder.with_suffix(".log").open("w") as log:
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The fit failed. See {folder.with_suffix('.log')}.")
    cost = {"cpu": usage.ru_utime + usage.ru_stime, "gigabytes": usage.ru_maxrss * 1024 / 1e9}
    record.write_text(json.dumps(cost))
    return Run(folder, **cost)


def compile_kernels(source: Path | None = None) -> None:
    code = "from nestcount.sampler.run import compile_kernels; compile_kernels()"
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
