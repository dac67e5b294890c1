"""The examples of docs/analysis.md run as written, on made-up draws in place of the fit's."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import run
from made_up_fits import store_fit
from matplotlib import pyplot

from nestcount.results.estimates import estimates
from nestcount.sampler.settings import Settings
from nestcount.store.posterior import Posterior
from nestcount.store.table_files import write_table

PAGE = (Path(__file__).parents[2] / "docs/analysis.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def run_command(line):
    _, *arguments = shlex.split(line)
    fitting = arguments[0] == "fit"
    done = run(*arguments, *(["--method", "nonnegative_least_squares"] if fitting else []))
    assert done.exit_code == 0, done.stderr
    if fitting:
        path = Path(arguments[-1]) / "posterior.nc"
        with Posterior(path) as point:
            study, means = point.study, point.draw(0, 0)
        draws = np.random.default_rng(0).poisson(means, (2, 50, *means.shape)).astype(np.int32)
        with store_fit(path, study, Settings(noise="abs", chains=2), draws) as posterior:
            write_table(estimates(posterior), path.with_name("estimates.csv"))


@pytest.fixture(scope="module")
def recipes(tmp_path_factory):
    folder, names = tmp_path_factory.mktemp("recipes"), {}
    pyplot.switch_backend("agg")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for language, code in BLOCKS:
            if language == "python":
                exec(code, names)
            for line in code.splitlines() if language == "sh" else ():
                run_command(line)
    pyplot.close("all")
    return folder, names


@pytest.mark.filterwarnings("ignore::nestcount.study.errors.NestcountWarning")
def test_the_python_recipes_find_the_excess_in_the_east(recipes):
    folder, names = recipes
    assert names["slopes"].mean() > 2 * names["error"] > 2 * names["variances"].mean() ** 0.5
    raised = names["ratios"].query("lower > 1")["area"]
    assert names["east"][raised].mean() > names["east"].quantile(0.75)
    assert pd.read_csv(folder / "bounds.csv")["at_least"].sum() == names["cases"].sum(axis=None)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_the_r_recipe_reads_the_same_draws(recipes):
    if subprocess.run(["Rscript", "-e", "library(ncdf4)"], capture_output=True).returncode:
        pytest.skip("R lacks the package ncdf4")
    check = """
    rows <- subset(estimates, level == "SA1" & category == "0-4 years")
    stopifnot(nrow(rows) > 10, abs(rowMeans(counts["0-4 years", rows$area, , ]) - rows$mean) < 1e-6)
    """
    (recipes[0] / "recipe.R").write_text(dict(BLOCKS)["r"] + check)
    done = subprocess.run(["Rscript", "recipe.R"], cwd=recipes[0], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "97.5%" in done.stdout
