from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from pyproj import Geod
from small_town import CATEGORIES, assemble, export, noted, shapes, table, town

from nestcount.assembly.pipeline import read_truth
from nestcount.study.errors import NestcountError

MB, SA1 = table("MB_CODE21"), table("SA1_CODE21")
PLOTS = pd.DataFrame({"id": ["01", "02", "03"], "n": [5, 6, 7]})
LONG_NAMES = {"MB_CODE21": "MB_CODE_2021", "MB_CAT21": "MB_CATEGORY_2021"}


def plots(**columns):
    return pd.DataFrame({"plot": PLOTS["id"], **columns})


def zipped_shapefile(frame, path):
    frame.to_file(path.with_name("blocks.shp"))
    with ZipFile(path, "w") as archive:
        for part in path.parent.glob("blocks.*"):
            archive.write(part, f"folder/{part.name}")


def layered_geopackage(frame, path):
    frame[:3].to_file(path, layer="coarse")
    frame.rename(columns=LONG_NAMES).to_crs(7850).to_file(path, layer="fine")


def points(frame):
    west = frame.bounds["minx"]
    return pd.DataFrame(frame.drop(columns="geometry")).assign(LON=west + 0.005, Lat=-31.995)


WRITERS = {
    "zip": zipped_shapefile,
    "gpkg": layered_geopackage,
    "geojson": lambda frame, path: frame.to_file(path),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "csv": lambda frame, path: points(frame).to_csv(path, index=False, sep=";", decimal=","),
    "xlsx": lambda frame, path: points(frame).to_excel(path, index=False, startrow=2),
    "csv.gz": lambda frame, path: points(frame).to_csv(path, index=False),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_areas(suffix, tmp_path):
    path = tmp_path / f"areas.{suffix}"
    WRITERS[suffix](shapes()[::-1], path)
    study = assemble([MB, SA1], path, ["MB_CAT21"], where={"sa2_name_2021": "Birch"})
    areas = study.tables.areas
    assert list(areas.levels[0].ids) == list(MB.index[9:18])
    assert areas.covariates.to_dict("list") == {"land use": list(town()["MB_CAT21"][9:18])}
    assert list(areas.residential) == [True, True, False] * 3
    assert np.diff(areas.xy[:, 0]) == pytest.approx([0.945] * 8, abs=0.001)
    if study.geometry is not None:
        west = study.geometry.to_crs(7844).bounds["minx"]
        assert list(west) == pytest.approx(115.09 + np.arange(9) / 100)
    assert (study.geometry is None) == suffix.startswith(("csv", "xlsx"))
    assert not noted(study, "approximate")


def test_missing_and_approximate_shapes_are_noted(tmp_path):
    frame = shapes()
    frame.loc[4, "geometry"] = None
    frame.to_file(tmp_path / "town_APPROXIMATE.gpkg")
    study = assemble([MB], tmp_path / "town_APPROXIMATE.gpkg")
    assert list(np.flatnonzero(np.isnan(study.tables.areas.xy[:, 0]))) == [4]
    assert list(np.flatnonzero(study.geometry.isna())) == [4]
    assert noted(study, "no geometry", MB.index[4])
    assert noted(study, "are approximate")
    assert not noted(study, str(tmp_path))


def test_blocks_are_merged_when_the_finest_table_is_coarser():
    study = assemble([SA1], shapes().assign(height=np.arange(54)), ["height"])
    covariates = study.tables.areas.covariates
    assert list(covariates["height"]) == list(range(1, 54, 3))
    assert set(covariates["land use"]) == {"Residential"}
    assert list(study.geometry.bounds.eval("maxx - minx")) == pytest.approx([0.03] * 18)


@pytest.mark.parametrize(
    ("lon", "lat"), [([115.9, 153.0, 147.3], [-32.0, -27.5, -42.9]), ([179, -179, 178], [-17] * 3)]
)
def test_the_plane_keeps_distances_over_a_continent_and_the_date_line(lon, lat):
    xy = assemble([PLOTS], plots(lon=lon, lat=lat)).tables.areas.xy
    metres = Geod(ellps="WGS84").line_lengths(lon, lat)
    assert np.hypot(*np.diff(xy, axis=0).T) == pytest.approx(np.array(metres) / 1000, rel=0.02)


def test_covariates_of_both_kinds_may_be_missing():
    frame = plots(
        income=["1,200", "", "950"], zone=["a", "b", None], residential=["Yes", "no", "1"]
    )
    areas = assemble([PLOTS], frame, ["Income", "zone"]).tables.areas
    assert np.array_equal(areas.covariates["income"], [1200, np.nan, 950], equal_nan=True)
    assert list(areas.covariates["zone"]) == ["a", "b", "Unclassified"]
    assert list(areas.residential) == [True, False, True]
    assert areas.xy is None


@pytest.mark.parametrize(("slope", "income"), [("0,5", 1200), ("0.5", 1.2)])
def test_a_point_groups_thousands_where_the_file_has_decimal_commas(slope, income, tmp_path):
    (tmp_path / "a.csv").write_text(f"plot;slope;income\n01;{slope};1.200\n02;1;950\n03;2;40\n")
    areas = assemble([PLOTS], tmp_path / "a.csv", ["income"]).tables.areas
    assert list(areas.covariates["income"]) == [income, 950, 40]


def test_a_class_table_becomes_a_covariate(tmp_path):
    deciles = pd.DataFrame({"Low": [9, 0, 0], "High": [0, 7, 0]}, SA1.index[:3])
    path = export(tmp_path / "deciles.csv", deciles, "SA1")
    study = assemble([MB], shapes(), class_tables={"decile": path})
    expected = ["Low"] * 3 + ["High"] * 3 + ["Unclassified"] * 48
    assert list(study.tables.areas.covariates["decile"]) == expected
    with pytest.raises(NestcountError, match="no one class"):
        assemble([MB], shapes(), class_tables={"decile": export(path, SA1, "SA1")})


@pytest.mark.parametrize(
    ("tables", "areas", "covariates", "message"),
    [
        ([PLOTS], plots(income=[1, 2, 3]), ["incom"], "Did you mean 'income'"),
        ([PLOTS], plots(income=["1", "2", "3o"]), ["income"], "row 4: '3o'.*not a number"),
        ([PLOTS], plots(lon=-32, lat=115), [], "swapped"),
        ([PLOTS], plots().iloc[[0, 1, 2, 1]], [], "row 5: duplicate area.*row 3"),
        ([PLOTS], None, ["income"], "need an areas file"),
        ([MB], shapes().assign(Dwelling=3), ["Dwelling"], "count twice"),
        ([MB], shapes().to_crs(7850).set_crs(None, allow_override=True), [], "coordinate system"),
        ([SA1, table("SA2_CODE21")], shapes().assign(SA1_CODE21=SA1.index[0]), [], "do not nest"),
    ],
)
def test_refusals(tables, areas, covariates, message):
    with pytest.raises(NestcountError, match=message):
        assemble(tables, areas, covariates)


@pytest.mark.parametrize("suffix", ["zip", "gpkg", "geojson", "parquet", "csv.gz"])
def test_a_truncated_areas_file_is_explained(suffix, tmp_path):
    path = tmp_path / f"areas.{suffix}"
    WRITERS[suffix](shapes(), path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(NestcountError, match="damaged"):
        assemble([MB], path)


def test_truth_follows_tree_order_and_adds_up(tmp_path):
    town().sample(frac=1, random_state=0).to_csv(tmp_path / "truth.csv", index=False)
    study, counts = read_truth(tmp_path / "truth.csv", ["SA1_CODE21", "MB_CODE21"], CATEGORIES)
    assert np.array_equal(counts, MB)
    assert np.array_equal(study.tables.values[1], SA1.assign(Total=SA1.sum(axis=1)))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,x,2.5", "row 3: '2.5'.*not a count"),
        ("b,x,", "row 3: ''.*not a count"),
        ("b,x,1.000", "not a count"),
        ("a,x,2", "row 3: duplicate area"),
        ("3.6087E+14,x,2", "row 3: .*scientific notation"),
    ],
)
def test_truth_refusals(row, message, tmp_path):
    (tmp_path / "truth.csv").write_text(f"block,tract,n\na,x,1\n{row}\n")
    with pytest.raises(NestcountError, match=message):
        read_truth(tmp_path / "truth.csv", ["block", "tract"], ["n"])
