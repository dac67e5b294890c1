import arviz
import numpy as np
import pytest

from nestcount.sampler.cell_diagnostics import cell_diagnostics
from nestcount.sampler.convergence import diagnose_parameters, verdict
from nestcount.sampler.outcome import LevelDiagnostic


def sticky_counts(rng, length, mean, stay):
    draws = rng.poisson(mean, (4, length))
    for draw in range(1, length):
        draws[:, draw] = np.where(rng.random(4) < stay, draws[:, draw - 1], draws[:, draw])
    return draws


@pytest.mark.parametrize("length", [200, 75])
def test_cell_diagnostics_equal_arvizs(length):
    rng = np.random.default_rng(0)
    cells = [sticky_counts(rng, length, mean, stay) for mean in (0.3, 4, 900) for stay in (0, 0.8)]
    cells.append(cells[2] + np.arange(4)[:, None])
    rhat, ess = cell_diagnostics(np.stack(cells, axis=-1))
    assert rhat == pytest.approx([arviz.rhat(cell) for cell in cells], rel=1e-6)
    assert ess == pytest.approx([arviz.ess(cell) for cell in cells], rel=0.01)


def test_cells_that_hardly_vary_are_not_judged():
    draws = np.zeros((4, 100, 3), dtype=int)
    draws[..., 0], draws[0, :3, 1], draws[0, :5, 2] = 7, 1, 1
    assert list(np.isnan(cell_diagnostics(draws)[0])) == [True, True, False]


def test_the_verdict_names_what_fell_short():
    trace = np.random.default_rng(0).normal(size=(4, 500, 2))
    trace[0, :, 1] += 2
    mixed, apart = diagnose_parameters({"sd": trace}, {"sd": ["mixed", "apart"]})
    good, bad = LevelDiagnostic("tract", 200, 198, 500), LevelDiagnostic("block", 200, 197, 90)
    assert verdict([mixed], [good], "4 chains").startswith("Converged")
    words = verdict([mixed, apart], [good, bad], "4 chains")
    assert words.startswith("NOT CONVERGED")
    assert "sd[apart]" in words and "3 of 200 block cells" in words
    assert "mixed" not in words and "tract" not in words
