"""A fit, or its folder, serves as the population of another."""

import numpy as np
import pandas as pd
import pytest

import nestcount
from nestcount.fitting.population import population_study

AREAS = pd.DataFrame({"block": list("abcd"), "ward": list("xxyy")})


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    """Block a's 3 people are hidden, and its ward's exact total gives them away."""
    blocks = pd.DataFrame({"block": list("abcd"), "people": ["<10", "400", "250", "310"]})
    wards = pd.DataFrame({"ward": ["x", "y"], "people": [403, 560]})
    options = {"noise": "threshold:10;ward/*=exact", "method": "raking", "progress": False}
    nestcount.fit([blocks, wards], AREAS, out=(out := tmp_path_factory.mktemp("people")), **options)
    return out


def test_a_withheld_count_does_not_reappear_as_a_population(people):
    counts = population_study(people).tables.population.counts
    np.testing.assert_allclose(counts.ravel(), [5, 400, 250, 310], atol=0.01)


@pytest.mark.parametrize("form", [str, nestcount.load, lambda out: out / "posterior.nc"])
def test_a_fit_is_given_as_its_folder_its_file_or_its_result(people, form):
    deaths = pd.DataFrame({"block": list("abcd"), "deaths": [0, 9, 4, 6]})
    options = {"noise": "exact", "method": "raking", "progress": False}
    result = nestcount.fit(deaths, AREAS, population=form(people), **options)
    study = result._posterior.study
    np.testing.assert_allclose(study.tables.population.counts.ravel()[1:], [400, 250, 310], 1e-4)
