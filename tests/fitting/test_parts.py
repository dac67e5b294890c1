"""Joining parts. A stand-in for the sampler makes draws that show which unit and draw they are."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from nestcount.fitting.parts import JOINED_DRAWS
from nestcount.fitting.run import fit_part, fit_study, join_parts
from nestcount.sampler.outcome import MIN_ESS, LevelDiagnostic, Outcome
from nestcount.sampler.segments import DRAWS_PER_SEGMENT, PER_CELL
from nestcount.sampler.settings import Settings
from nestcount.store import chunks
from nestcount.store.posterior import Posterior
from nestcount.study.areas import Areas
from nestcount.study.errors import NestcountError
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables

BLOCKS = 1800
# The segments that each zone needs to converge.
NEEDS = {"east": 1, "north": 4, "west": 2}
SETTINGS = Settings(noise="gaussian:2;postcode/*=exact", chains=2, split_by="zone", max_draws=100)


def zoned_study(total_row=np.nan):
    block = np.arange(BLOCKS)
    nesting = pd.DataFrame({"block": block, "ward": block // 4}).map("{:04}".format)
    nesting["zone"] = np.array(list(NEEDS))[block // 600]
    areas = Areas.from_frame(
        nesting, crossing=pd.DataFrame({"postcode": ["p"] + [None] * (BLOCKS - 1)})
    )
    values = [np.full((len(level), 3), np.nan) for level in areas.levels]
    values[0][:, :2] = np.c_[block, block % 7]
    values[1][:] = areas.levels[1].sum(np.c_[values[0][:, :2], block + block % 7]) + 1
    values[-1][0, 0] = total_row
    return Study(Tables(areas, Queries.of(["unit", "draw"]), tuple(values)))


@pytest.fixture
def sampled(monkeypatch):
    """The zone and number of each segment that has been drawn."""
    log = []

    def sample(tables, settings, store, cores, on_progress):
        units, zone = tables.areas.levels[0].ids.astype(int), tables.areas.nesting()["zone"][0]
        wanted = max(NEEDS[zone], settings.min_draws // DRAWS_PER_SEGMENT)
        segments = min(wanted, settings.max_draws // DRAWS_PER_SEGMENT)
        for segment in range(store.resume(0)[0], segments):
            if log[-1:] == ["kill"] and zone == "west":
                raise KeyboardInterrupt
            log.insert(0, (zone, segment))
            draws = segment * DRAWS_PER_SEGMENT + np.arange(DRAWS_PER_SEGMENT)
            counts = np.stack(np.broadcast_arrays(units, draws[:, None]), axis=-1)
            traces = {"spread": draws / 2, "slopes": np.c_[draws, -draws] / 4}
            for chain in range(settings.chains):
                store.save(
                    chain,
                    segment,
                    {"counts": counts, "risk": counts / 8, **traces},
                    {"seed": np.array(settings.seed)},
                )
        converged = segments >= NEEDS[zone]
        levels, labels = (
            (LevelDiagnostic("block", 9, 9 * converged, 500.0),),
            {"slopes": ["a", "b"]},
        )
        return Outcome(segments, converged, f"{converged}.", (), levels, labels, ("A model.",))

    monkeypatch.setattr("nestcount.sampler.run.sample", sample)
    monkeypatch.setattr("nestcount.fitting.parts.JOINED_DRAWS", 100)
    return log


def assert_joined(path, length=50, north_step=2):
    with Posterior(path) as joined:
        counts, step = joined.counts[:, :, :], np.repeat([1, north_step, 1], 600)
        assert counts.shape == (2, length, BLOCKS, 2)
        assert (counts[..., 0] == np.arange(BLOCKS)).all()
        assert (counts[..., 1] == np.outer(np.arange(length), step)).all()
        assert (2 * joined.traces["spread"] == counts[:, :, ::600, 1]).all()
        assert (8 * joined.risk[:, :, :] == counts).all()
        assert joined.traces["slopes"].shape == (2, length, 6)
        return joined.outcome


def test_joining_compresses_only_the_chunks_that_span_parts(sampled, tmp_path, monkeypatch):
    study, settings = zoned_study(), replace(SETTINGS, max_draws=50)
    paths = [tmp_path / f"{name}.nc" for name in NEEDS]
    for number, path in enumerate(paths):
        fit_part(study, settings, number, path, progress=False)
    compressed, compress = [], chunks.isal_zlib.compress
    monkeypatch.setattr(
        chunks.isal_zlib, "compress", lambda *x: compressed.append(x) or compress(*x)
    )
    join_parts(study, settings, paths, tmp_path / "fit.nc")
    assert_joined(tmp_path / "fit.nc", north_step=1)
    # Of 8 chunks a segment, two span parts and the last is cut short.
    assert len(compressed) == 3 * 2 * 2 * len(PER_CELL)


def test_a_slow_part_is_thinned_and_costs_the_others_nothing(sampled, tmp_path):
    fit_study(zoned_study(), SETTINGS, tmp_path / "fit.nc", progress=False)
    outcome = assert_joined(tmp_path / "fit.nc")
    assert Counter(zone for zone, _ in sampled) == {"east": 2, "north": 4, "west": 2}
    assert outcome.converged
    assert "keeps 50 draws a chain, evenly spaced in the 1 part that took more" in outcome.verdict
    assert outcome.labels["slopes"][:3] == ["a (east)", "b (east)", "a (north)"]
    assert list(tmp_path.iterdir()) == [tmp_path / "fit.nc"]


@pytest.mark.parametrize(("cap", "short"), [(25, "2 of the 3 parts"), (50, "1 of the 3 parts")])
def test_a_part_that_falls_short_is_named_and_continues_under_a_higher_cap(
    sampled, tmp_path, cap, short
):
    fit_study(zoned_study(), replace(SETTINGS, max_draws=cap), tmp_path / "fit.nc", progress=False)
    outcome = assert_joined(tmp_path / "fit.nc", cap, north_step=1)
    assert not outcome.converged
    assert f"NOT CONVERGED in {short} by zone: north" in outcome.verdict
    assert "evenly spaced" not in outcome.verdict
    fit_study(zoned_study(), SETTINGS, tmp_path / "fit.nc", progress=False)
    assert assert_joined(tmp_path / "fit.nc").converged
    assert len(sampled) == 8


def test_thinning_costs_a_part_at_the_standard_few_of_its_effective_draws():
    """A chain with one time scale, run until it has just the effective draws that are asked."""
    rng, chains, drawn, cells = np.random.default_rng(0), 4, 2000, 200
    steps = chains * drawn / MIN_ESS
    memory = (steps - 1) / (steps + 1)
    draws = lfilter([1], [1, -memory], rng.normal(size=(cells, chains, 2 * drawn)))[..., drawn:]
    thinned = draws[..., :: drawn * chains // JOINED_DRAWS]
    added = (thinned.mean(axis=(1, 2)) - draws.mean(axis=(1, 2))) ** 2 / (draws.var() / MIN_ESS)
    assert added.mean() + 3 * added.std() / np.sqrt(cells) < 0.05


def test_finished_parts_survive_a_kill_and_serve_no_other_fit(sampled, tmp_path):
    sampled.append("kill")
    with pytest.raises(KeyboardInterrupt):
        fit_study(zoned_study(), SETTINGS, tmp_path / "fit.nc", progress=False)
    sampled.remove("kill")
    with pytest.raises(NestcountError, match="differs in: seed"):
        fit_study(zoned_study(), replace(SETTINGS, seed=1), tmp_path / "fit.nc", progress=False)
    fit_study(zoned_study(), SETTINGS, tmp_path / "fit.nc", progress=False)
    assert_joined(tmp_path / "fit.nc")
    assert len(sampled) == 8


def test_parts_fitted_as_separate_jobs_join_alike(sampled, tmp_path):
    study = zoned_study()
    paths = {name: tmp_path / f"{name}.nc" for name in NEEDS}
    for number, path in enumerate(paths.values()):
        fit_part(study, SETTINGS, number, path, progress=False)
    first, before = list(paths.values()), paths["east"].read_bytes()
    assert len({Posterior(path).settings.seed for path in first}) == 3
    join_parts(study, SETTINGS, first, tmp_path / "fit.nc")
    assert_joined(tmp_path / "fit.nc")
    assert (len(sampled), paths["east"].read_bytes()) == (8, before)
    with pytest.raises(NestcountError, match="is not this fit's part east"):
        join_parts(study, SETTINGS, first[::-1], tmp_path / "mixed.nc")


@pytest.mark.parametrize("excess", [1, 50])
def test_a_row_that_spans_parts_is_compared_with_the_joined_result(sampled, tmp_path, excess):
    true = np.arange(BLOCKS).sum()
    fit_study(zoned_study(true + excess), SETTINGS, tmp_path / "fit.nc", progress=False)
    (note,) = Posterior(tmp_path / "fit.nc").study.notes
    assert f"by {excess}.0 (root mean square)" in note
    assert "would give 2.0" in note
    assert ("DISAGREE" in note) == (excess == 50)


def test_least_squares_is_the_same_split_or_whole_when_no_row_spans_parts(tmp_path):
    tables = zoned_study().tables
    values = *tables.values[:3], tables.values[-1]
    study = Study(Tables(tables.areas.along_spine(), tables.queries, values))
    settings = replace(SETTINGS, method="least_squares", noise="gaussian:2")
    fit_study(study, settings, tmp_path / "split.nc", progress=False)
    fit_study(study, replace(settings, split_by=""), tmp_path / "whole.nc", progress=False)
    split, whole = Posterior(tmp_path / "split.nc"), Posterior(tmp_path / "whole.nc")
    np.testing.assert_allclose(split.draw(0, 0), whole.draw(0, 0), atol=1e-6)
    np.testing.assert_allclose(np.concatenate(split.sd), np.concatenate(whole.sd), rtol=1e-5)
