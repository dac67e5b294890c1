import warnings

import numpy as np
import pandas as pd
import pytest
from grid_fit import AGES, CATEGORIES, SIDE, UNITS, grid_fit
from scipy.stats import chi2, gamma

from nestcount import NestcountError
from nestcount.results.cases import read_weights
from nestcount.results.selection import CategoryNames

pytestmark = pytest.mark.filterwarnings("error::nestcount.study.errors.NestcountWarning")

RISK = dict(zip(AGES, (0.01, 0.03, 0.2), strict=True))
STANDARD = dict(zip(AGES, (20, 78, 2), strict=True))
FINER = {"0-4": 5, "5-14": 15, "15-44": 50, "45-84": 28, "85+": 2}


def long(ids, labels, counts):
    cells = pd.MultiIndex.from_product([ids, labels], names=["area", "category"])
    return pd.DataFrame({"cases": np.ravel(counts)}, cells).reset_index()


@pytest.fixture(scope="module")
def counts():
    return np.random.default_rng(1).integers(1, 5, (SIDE, 3))


@pytest.fixture(scope="module")
def cases(counts):
    return long([f"w{n:02}" for n in range(SIDE)], AGES, counts)


@pytest.fixture(scope="module")
def people(grid_draws):
    """`[draw, ward, age]`."""
    return grid_draws.reshape(-1, SIDE, SIDE, 2, 3).sum(axis=(2, 3))


def assert_gamma_mixture(row, cases, scales):
    """Within four standard errors of 4,000 samples."""
    for name, shape, share in [("lower", cases, 0.025), ("upper", cases + 1, 0.975)]:
        below = gamma.cdf(row[name], shape, scale=scales).mean()
        assert abs(below - share) < 4 * np.sqrt(share * (1 - share) / 4000)


def test_a_known_population_has_the_exact_limits(tmp_path, grid_draws):
    fit = grid_fit(tmp_path, np.broadcast_to(grid_draws[0, 0], grid_draws.shape))
    people, counts = (
        grid_draws[0, 0].reshape(SIDE, SIDE, 2, 3).sum(axis=(1, 2)),
        np.array([0, 1, 2, 5, 30, 400]),
    )
    cases, total = pd.Series(counts, [f"w{n:02}" for n in range(SIDE)]), people.sum(axis=1)
    exact = np.nan_to_num(
        [counts, chi2.ppf(0.025, 2 * counts) / 2, chi2.ppf(0.975, 2 * counts + 2) / 2]
    )
    ratios = fit.standardised_ratio(cases)
    for table, base in [(fit.rates(cases), total / 1000), (ratios, ratios["expected"].to_numpy())]:
        np.testing.assert_allclose(table[["mean", "lower", "upper"]].T, exact / base, rtol=1e-6)
    assert not ratios.loc[0, ["mean", "median", "p_exceeds"]].any()

    # Fay and Feuer's limits for a direct rate.
    counts, steps = np.array([3, 7, 2]), 10 * np.array(list(STANDARD.values())) / people[0]
    row = fit.standardised_rate(long(["w00"], AGES, counts), STANDARD, unlisted="unknown").iloc[0]
    for name, share, extra in [("lower", 0.025, 0), ("upper", 0.975, steps.max())]:
        mean, variance = steps @ counts + extra, steps**2 @ counts + extra**2
        assert row[name] == pytest.approx(
            gamma.ppf(share, mean**2 / variance, scale=variance / mean), rel=1e-3
        )


def test_the_ratio_is_a_gamma_over_each_draws_expected_cases(grid, cases, counts, people):
    own = counts.sum(axis=0) / people.sum(axis=1, keepdims=True)
    for reference, rates in [(RISK, list(RISK.values())), (None, own)]:
        table, expected = grid.standardised_ratio(cases, reference=reference), people * rates
        np.testing.assert_allclose(table["expected"], expected.sum(axis=2).mean(axis=0))
        np.testing.assert_array_equal(table["cases"], counts.sum(axis=1))
        shape, scales = counts[2].sum(), 1 / expected[:, 2].sum(axis=1)
        assert_gamma_mixture(table.iloc[2], shape, scales)
        assert abs(table["p_exceeds"][2] - gamma.sf(1, shape, scale=scales).mean()) < 2 / 4000**0.5
    assert table["expected"].sum() == pytest.approx(counts.sum())


def test_the_direct_rate_weighs_each_categorys_rate(grid, cases, counts, people):
    table = grid.standardised_rate(cases, STANDARD, per=100)
    steps = np.array(list(STANDARD.values())) / people
    plain = (steps * counts).sum(axis=2).mean(axis=0)
    np.testing.assert_allclose(table["mean"], plain)
    assert list(table) == list(grid.standardised_ratio(cases))


def test_one_stratum_is_the_crude_rate_with_chance(grid, cases, counts, people):
    direct = grid.standardised_rate(cases, {"Total": 1})
    crude = grid.rates(cases, "Total")
    np.testing.assert_allclose(direct[["mean", "upper"]], crude[["mean", "upper"]])
    assert_gamma_mixture(crude.iloc[0], counts[0].sum(), 1000 / people[:, 0].sum(axis=1))


def test_at_most_one_interval_in_twenty_misses_where_there_is_no_excess(tmp_path):
    warnings.simplefilter("ignore")  # These draws know nothing of the cases.
    rng, side = np.random.default_rng(2), 24
    means = rng.uniform(0.5, 2, (side**2, 6)) * [50, 150, 8, 50, 150, 4]
    truth, *draws = rng.poisson(means, (101, side**2, 6))
    fit = grid_fit(tmp_path, np.reshape(draws, (2, 50, side**2, 6)).astype(np.int32))
    risks = np.tile(list(RISK.values()), 2)
    cases = long(fit.areas[UNITS], CATEGORIES, rng.poisson(truth * risks))
    true_rate = 1000 * np.average(list(RISK.values()), weights=list(STANDARD.values()))

    def misses(table, value):
        return ((table["lower"] > value) | (table["upper"] < value)).mean()

    error = np.sqrt(0.05 * 0.95 / side**2)
    adults = fit.rates(cases, "15-84")
    # Exact limits on whole numbers miss somewhat less often than they may.
    for table, value in [
        (fit.standardised_ratio(cases), 1),
        (fit.standardised_rate(cases, STANDARD), true_rate),
        (adults, 1000 * RISK["15-84"]),
    ]:
        assert 0.05 - 4 * error < misses(table, value) < 0.05 + 2 * error
    assert misses(fit.rates(cases, "15-84", case_variation=False), 1000 * RISK["15-84"]) > 0.5


def test_rates_by_area_and_category(grid, cases, counts, people):
    table = grid.rates(cases[::-1])[::-1]
    np.testing.assert_array_equal(table[["area", "category", "cases"]], cases)
    np.testing.assert_allclose(table["mean"], (1000 * counts / people).mean(axis=0).ravel())


def test_cases_add_up_to_the_regions_asked_for(grid, cases):
    towns = cases.assign(area=np.where(cases["area"] < "w03", "t00", "t01"))
    towns = towns.groupby(["area", "category"])["cases"].sum()
    for method in (grid.standardised_ratio, grid.rates):
        pd.testing.assert_frame_equal(method(cases, by="town"), method(towns))
    north = grid.standardised_ratio(cases, by={"t01": "north"})
    assert north["expected"].item() == pytest.approx(grid.standardised_ratio(towns)["expected"][1])


def test_areas_left_out_have_none_only_where_that_is_plausible(tmp_path):
    warnings.simplefilter("ignore")
    rng, side = np.random.default_rng(3), 12
    draws = rng.poisson(50, (2, 50, side**2, 6)).astype(np.int32)
    fit = grid_fit(tmp_path, draws)
    sparse, dense = (pd.Series(rng.poisson(mean, side**2), fit.areas[UNITS]) for mean in (0.7, 8))
    with pytest.warns(UserWarning, match="taken to have none"):
        pd.testing.assert_frame_equal(
            fit.standardised_ratio(sparse[sparse > 0]), fit.standardised_ratio(sparse)
        )
    for half in (dense[::2][dense > 0], sparse[::2]):
        for ask in (fit.standardised_ratio, lambda cases: fit.rates(cases, by="ward")):
            with pytest.raises(NestcountError, match="unlisted="):
                ask(half)
    known = fit.standardised_ratio(dense[::2], unlisted="unknown")
    assert known["mean"].isna().sum() == side**2 // 2
    assert known["mean"].mean() == pytest.approx(1, abs=0.01)
    assert len(fit.rates(dense[::2])) * 2 == len(fit.rates(dense[::2], unlisted="zero"))


def test_cases_left_out_may_be_none_and_empty_ones_are_unknown(grid, cases):
    none = cases.assign(cases=cases["cases"].where(cases["area"] != "w00", 0))
    table = grid.standardised_ratio(none.query("cases > 0"), unlisted="zero")
    pd.testing.assert_frame_equal(table, grid.standardised_ratio(none))
    assert table["lower"][0] == 0 < table["upper"][0]
    unknown = grid.standardised_ratio(none.replace(0, np.nan))
    assert np.isnan(unknown["mean"][0])
    assert unknown["expected"][1:].sum() == pytest.approx(none["cases"].sum())


def test_own_bands_and_files_as_people_save_them(grid, cases, tmp_path):
    messy = cases.assign(category=cases["category"].replace("15-84", " ADULT "))
    text = messy.set_axis(["Ward", "Age", "Admissions"], axis=1).to_csv(sep=";", index=False)
    (tmp_path / "cases.csv").write_text(f"Admissions in 2021\n\n{text};;\n")
    table = grid.standardised_ratio(tmp_path / "cases.csv", categories={"adult": "15-84"})
    pd.testing.assert_frame_equal(table, grid.standardised_ratio(cases))


def test_counts_in_a_file_that_could_be_misread_are_refused(grid, tmp_path):
    for count, message in [("1.204", "thousands or a fraction"), ("<5", "not a number")]:
        (tmp_path / "cases.csv").write_text(f"area,cases\nw00,{count}\n")
        with pytest.raises(NestcountError, match=f"row 2.*{message}"):
            grid.rates(tmp_path / "cases.csv")


def test_ids_may_differ_in_case_or_by_their_levels_name(grid, cases):
    for ids in (cases["area"].str.upper(), "Ward" + cases["area"]):
        pd.testing.assert_frame_equal(grid.rates(cases.assign(area=ids)), grid.rates(cases))


def test_more_cases_than_people_is_said_and_stays_finite(grid, grid_draws):
    cases = long(["w00 | p00"], ["M 85+"], [2])
    short = (grid_draws[:, :, 0, 5] < 2).mean()
    assert (grid_draws[:, :, 0, 5] == 0).any()
    with pytest.warns(UserWarning) as caught:
        tables = [
            grid.rates(cases),
            grid.standardised_ratio(cases, reference={"M 85+": 0.1}, unlisted="zero"),
            grid.standardised_rate(cases, {"M 85+": 1}, unlisted="zero"),
        ]
    messages = [str(each.message) for each in caught if "--bounds" in str(each.message)]
    assert [message.split()[0] for message in messages] == 3 * [f"{short:.1%}"]
    assert all(np.isfinite(table.loc[0, ["mean", "upper"]].tolist()).all() for table in tables)


def test_empty_categories_that_lower_a_direct_rate_are_noted(grid):
    cases = long(grid.areas[UNITS], ["F"], np.ones(SIDE**2))
    with pytest.warns(UserWarning, match="too low"):
        grid.standardised_rate(cases, {"F": 1, "M 85+": 1})


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r, c: r.standardised_ratio(c.replace("85+", "F")), "both count"),
        (lambda r, c: r.standardised_ratio(c.replace("85+", "85-")), r"Did you mean '85\+'"),
        (lambda r, c: r.standardised_ratio(pd.concat([c, c])), "more than once for '0-14'"),
        (lambda r, c: r.standardised_ratio(c.replace("85+", None)), "have no category"),
        (lambda r, c: r.standardised_ratio(c[:0]), "empty"),
        (lambda r, c: r.standardised_ratio(c, reference={"0-14": 1}), "does not cover '15-84'"),
        (lambda r, c: r.standardised_ratio(c, by="(post)code"), "cases are not divided"),
        (lambda r, c: r.standardised_ratio({"p00": 1}, by="Region"), "lies in no"),
        (lambda r, c: r.standardised_rate(c, {"F": 1, "M": 1}), "cannot be divided"),
        (lambda r, c: r.standardised_rate(c, {"F": 1, "Total": 1}), "both count"),
        (lambda r, c: r.standardised_rate(c, {"0-14": 1}), "does not cover"),
        (lambda r, c: r.standardised_rate(c, {"Total": -1}), "not a number from 0 up"),
        (lambda r, c: r.standardised_rate(c, {"Total": None}), "not a number from 0 up"),
        (lambda r, c: r.standardised_rate(c, {"Total": 0}), "0 for every category"),
        (lambda r, c: r.rates(c, per=0), "above 0"),
        (lambda r, c: r.rates(c, unlisted="zeros"), "Did you mean 'zero'"),
    ],
)
def test_mistakes_are_named(grid, cases, ask, message):
    with pytest.raises(NestcountError, match=message):
        ask(grid, cases)


@pytest.mark.parametrize(
    ("standard", "same"),
    [
        ({"Under 1": 2, "1-4 years": 6, "5 to 14": 12, "15-84": 78, "85 and over": 2}, STANDARD),
        ({"0-14": 20, "15-44": 50, "45-84": 28, "85-89": 1, "90+": 1}, STANDARD),
        ({"0-14": 20, "15+": 80}, {"0-14": 20, "adults": 80}),
    ],
)
def test_a_standard_may_have_finer_or_broader_bands(grid, cases, standard, same):
    expected = grid.standardised_rate(cases, same, categories={"adults": AGES[1:]})
    pd.testing.assert_frame_equal(grid.standardised_rate(cases, standard), expected)


@pytest.mark.parametrize(
    "bands", [["0-9", "10-84", "85+"], ["0-4", "10-14", "15+"], ["0-4", "0-14", "5-14", "15+"]]
)
def test_a_standard_whose_bands_straddle_skip_or_overlap_is_refused(grid, cases, bands):
    with pytest.raises(NestcountError, match="do not line up"):
        grid.standardised_rate(cases, dict.fromkeys(bands, 1))


def test_a_standard_may_end_with_its_total(grid, cases):
    expected = grid.standardised_rate(cases, STANDARD)
    found = grid.standardised_rate(cases, STANDARD | {"Total": 100})
    pd.testing.assert_frame_equal(found, expected)


def test_a_standard_by_sex_may_have_finer_bands(grid, tmp_path):
    rows = [f"{age},{sex},{n}" for sex in "FM" for age, n in FINER.items()]
    (tmp_path / "a.csv").write_text("\n".join(["AgeGroup,Sex,Weight", *rows]))
    groups, weights = read_weights(CategoryNames(grid._posterior), tmp_path / "a.csv", "standard")
    assert (groups.matrix.sum(axis=0) == 1).all()
    assert weights.tolist() == 2 * list(STANDARD.values())
