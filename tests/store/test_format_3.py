"""`format_3.nc` is a stored fit of `study_of_events`. Never regenerate it."""

from pathlib import Path

import h5py
import pytest
from crossed_study import assert_same_study, study_of_events

import nestcount
from nestcount.store.netcdf import FORMAT_VERSION, save_study
from nestcount.store.posterior import Posterior

STORED = Path(__file__).with_name("format_3.nc")


def test_its_draws_give_the_same_answers():
    with pytest.warns(UserWarning, match="has not converged"):
        result = nestcount.load(STORED)
    assert result.variables == {"time": ("2016", "2021"), "sex": ("Male", "Female")}
    assert next(result.draws()).loc["b"].tolist() == [1, 7, 8, 6]
    assert list(result.risk("ward")["mean"]) == pytest.approx([25.453, 26.992, 25.42, 25.4], 1e-4)
    assert list(result.change(2016, 2021, "block")["mean"]) == pytest.approx([5, 4.04, 1])
    assert list(result.estimates("street", "Total")["mean"][-2:]) == [52, 53]


def test_it_still_holds_its_inputs_and_chains():
    with Posterior(STORED) as posterior:
        assert_same_study(posterior.study, study_of_events())
        assert [level.level for level in posterior.outcome.risks] == ["block", "ward", "Region"]
        assert len(posterior.states()) == 2


def test_studies_are_still_written_in_its_layout(tmp_path):
    def layout(path):
        names = []
        with h5py.File(path) as file:
            file["study"].visit(names.append)
        return set(names)

    save_study(study_of_events(), tmp_path / "study.nc")
    assert (FORMAT_VERSION, layout(tmp_path / "study.nc")) == (3, layout(STORED))
