import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


class Project:
    """A copy of the workflow. It imports its own `src` if it has one, else the real package."""

    def __init__(self, folder, with_source=False):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        for name in ["workflow", "envs", *(["src"] if with_source else [])]:
            shutil.copytree(ROOT / name, folder / name)
        shutil.copy(ROOT / "Snakefile", folder)
        config = yaml.safe_load((ROOT / "config.yaml").read_text())
        config["downloads"] = {}  # No test may reach the real addresses.
        (folder / "config.yaml").write_text(yaml.safe_dump(config | {"study": "demo"}))

    def start(self, *arguments, config=None):
        (self.folder / "own.yaml").write_text(yaml.safe_dump(config or {"seed": 2024}))
        command = [sys.executable, "-m", "snakemake", *arguments]
        return subprocess.Popen(
            [*command, "--cores", "2", "--scheduler", "greedy", "--configfile", "own.yaml"],
            cwd=self.folder,
            env=os.environ | {"PYTHONPATH": str(self.folder / "src")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def run(self, *arguments, config=None, succeeds=True):
        process = self.start(*arguments, config=config)
        output = process.communicate()[0]
        assert (process.returncode == 0) == succeeds, output
        return output

    def planned(self, *arguments, config=None):
        """The rule and the first output of each job that would run."""
        plan = self.run(*arguments, "--dry-run", config=config)
        return set(re.findall(r"rule (\w+):\n(?:    input: .*\n)?    output: ([^,\n]+)", plan))


@pytest.fixture(scope="session")
def new_project():
    return Project


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)
