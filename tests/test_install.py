"""`pytest -m install`, with python3.11 and python3.13 on the PATH. Installs the last commit."""

import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.install
@pytest.mark.parametrize("python", ["python3.11", "python3.13"])
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_fits_without_snakemake_or_writing_to_itself(tmp_path, python, route):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    run(python, "-m", "venv", "env")
    source = f"git+{ROOT.as_uri()}"
    if route == "wheel":
        run("env/bin/pip", "wheel", "--no-deps", source)
        source = next(tmp_path.glob("nestcount-*.whl"))
    run("env/bin/pip", "install", "--quiet", source)
    package = next(tmp_path.glob("env/lib/*/site-packages/nestcount"))
    installed = set(package.rglob("*"))
    run("chmod", "-R", "a-w", package)

    run("env/bin/nestcount", "example", "tables")
    tables = [f"tables/{level}.csv" for level in ("MB", "SA1", "SA2")]
    run("env/bin/nestcount", "fit", *tables, "--areas", "tables/boundaries.zip", "--out", "fit")
    assert (tmp_path / "fit/report.html").exists()
    assert not (package.parent / "snakemake").exists()
    # Root can write to a read-only folder, so also see that nothing was written.
    assert set(package.rglob("*")) == installed
