"""The page of a fit of flows, in a real browser."""

import pytest
from commuter_town import AREAS, BLOCKS, COARSE, FINE, tidy

import nestcount

pytestmark = pytest.mark.verify
TRACT = "Region tract"


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    """The page's path, and the flows between blocks."""
    out = tmp_path_factory.mktemp("flows")
    areas = AREAS.assign(block_name=[f"<b>Place {n}</b>" for n in range(24)])
    areas = areas.rename(columns={"tract": TRACT})
    options = {"out": out, "noise": "abs", "max_draws": 25, "progress": False}
    with nestcount.fit_flows([tidy(FINE), tidy(COARSE)], areas, **options) as result:
        flows = result.flows("block", "block").query("p_nonzero >= 0.01 or published > 0")
    return out / "report.html", flows


def test_a_place_is_found_kept_when_the_ends_swap_addressed_and_downloaded(open_report, fit):
    path, flows = fit
    report = open_report(path)
    report.find("place 5")
    assert report.text("#areas caption").startswith("Trips from <b>Place 5</b>, by destination")
    report.choose("To the place")
    report.reload()
    assert report.text("#areas caption").startswith("Trips to <b>Place 5</b>, by origin")
    into = flows.query("destination == 'b05'").set_index("origin")
    saved = report.table().set_index("area")
    assert saved["mean"].to_dict() == pytest.approx(into["mean"].to_dict(), abs=0.001)
    assert saved["mean"].is_monotonic_decreasing
    assert set(saved["to"]) == {"b05"}
    assert report.saved[0].startswith("NOT-CONVERGED-Trips-to")
    assert f"{into['published'].sum():,.0f} as published" in report.text("#remarks")
    assert "by origin (block), as circles' areas, up to" in report.words_of_image()
    report.choose(TRACT)
    assert sorted(report.listed()) == [f"t{n}" for n in range(6)]
    assert report.page.locator("b").count() == 0


def test_it_counts_the_trips_lost_and_keeps_a_levels_name(open_report, fit):
    path, flows = fit
    report = open_report(path)
    said = int(report.text("#what-lost strong").removesuffix(" trips fewer"))
    assert said == pytest.approx(flows["mean"].sum() - flows["published"].sum(), abs=2)
    assert f"{TRACT} to {TRACT}" in report.texts("#lost tbody th")
    assert "nestcount developers" in report.text("#citation")


def test_a_tap_on_a_circle_gives_its_flow(open_on_phone, fit):
    report = open_on_phone(fit[0])
    report.follow("view=all")
    report.wait_until_sharp()
    report.page.touchscreen.tap(*report.place(-1.11, -1.11))
    assert report.selected() == report.tip()["area"] == "block <b>Place 9</b> (b09)"
    report.page.get_by_role("button", name="Show this place's own trips").tap()
    assert report.text("#areas caption").startswith("Trips from <b>Place 9</b>")
    assert report.page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_large_network_keeps_its_largest_flows_and_its_totals(open_report, monkeypatch, tmp_path):
    """From tracts to blocks, so a block is found only as a destination."""
    monkeypatch.setattr("nestcount.report.flows.MOST_FLOWS", 60)
    table = FINE.loc[BLOCKS, BLOCKS].groupby(AREAS["tract"].to_numpy()).sum()
    options = {"out": tmp_path, "noise": "exact", "max_draws": 25, "progress": False}
    nestcount.fit_flows([tidy(table)], AREAS, **options).close()
    report = open_report(tmp_path / "report.html")
    busiest = table.sum().idxmax()
    report.find(busiest)
    assert report.chosen() == ["To the place", "tract"]
    assert f"come to {table[busiest].sum()}." in report.text("#remarks")
    assert "are only in flows.parquet" in report.text("#remarks")
    assert "not published above 0" not in report.text("#remarks")
    assert 0 < len(report.listed()) < (table[busiest] > 0).sum()
    report.choose("From the place")
    tract = AREAS.set_index("block").loc[busiest, "tract"]
    assert report.text("#areas caption").startswith(f"Trips from tract {tract},")
    report.choose("To the place")
    assert report.text("#areas caption").startswith(f"Trips to block {busiest},")
