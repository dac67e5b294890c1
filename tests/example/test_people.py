import numpy as np
import pandas as pd

import nestcount
from nestcount.example.city import make_city
from nestcount.example.town import AGES, admit, count_people


def test_the_two_tables_of_ages_describe_the_same_people(tmp_path):
    nestcount.write_example(tmp_path)
    broad, fine = (nestcount.read(tmp_path / f"ages_{level}.csv") for level in ("SA1", "SA2"))
    sums = broad.groupby("Age", observed=True)["count"].agg(["sum", "size"])
    regrouped = fine.groupby(fine["Age"].astype(str).map(AGES["broad"]))["count"]
    sd = 2.5 * np.sqrt(sums["size"] + regrouped.size())  # Each cell's noise has an sd near 2.
    assert (abs(sums["sum"] - regrouped.sum()) < 4 * sd).sum() == 4
    for name in ("admissions.csv", "standard.csv"):
        assert set(pd.read_csv(tmp_path / name)["category"]) == set(fine["Age"])


def test_only_a_few_areas_have_more_admissions_than_their_ages_explain():
    city, rng = make_city(300), np.random.default_rng(0)
    people = count_people(city, rng)
    expected = (people @ AGES["rate"])[lambda cases: cases > 0]
    z = (admit(city, people, rng).groupby("area")["cases"].sum() - expected) / np.sqrt(expected)
    assert 1 <= (z > 3).sum() <= 6
    assert z.min() > -4
