from pathlib import Path

import pytest
import yaml
from snakemake.utils import update_config

from nestcount.experiments.config import load_studies, plan_fit, seed_for
from nestcount.study.errors import NestcountError

ROOT = Path(__file__).parents[2]


def load(overrides, typed=()):
    config = yaml.safe_load((ROOT / "config.yaml").read_text())
    update_config(config, overrides)
    return load_studies(config, typed, ROOT / "workflow/schemas/config.yaml")


def perth(**settings):
    return {"studies": {"perth": settings}}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"mirorr": "."}, "Did you mean 'mirror'"),
        ({"sampler": {"chain": 2}}, "config.sampler key 'chain'. Did you mean 'chains'"),
        ({"studies": {"mine": {"tables": ["t.csv"], "focsu": ["a"]}}}, "Did you mean 'focus'"),
        (perth(focus=["Multiple family households"]), "Did you mean 'Multiple family household'"),
        ({"models": ["bayse"]}, "Did you mean 'bayes'"),
        (perth(prior={"dispersoin": 2}), "Did you mean 'dispersion'"),
        (perth(prior={"field": 50}), "from 0.1 to 10"),
        ({"sampler": {"chains": "2.5"}}, "config.sampler.chains"),
        ({"study": "Perth"}, "Did you mean 'perth'"),
        ({"mocks": ["recrod"]}, "Did you mean 'record'"),
        ({"noises": {"abs": "cellky"}}, "Did you mean 'cellkey'"),
        ({"replicates": -1}, "config.replicates"),
        ({"mirror": "no/such/folder"}, "not a folder"),
        ({"study": "rockland"}, "needs either `tables` or a `truth`"),
    ],
)
def test_mistakes_are_refused_with_their_remedy(overrides, message):
    with pytest.raises(NestcountError, match=message):
        load(overrides)


def test_a_study_overrides_shared_settings_key_by_key():
    studies = load({"replicates": 5, "sampler": {"chains": 3}} | perth(sampler={"warmup": 7}))
    assert studies["perth"]["sampler"] == {"chains": 3, "warmup": 7}
    assert (studies["perth"]["replicates"], studies["demo"]["replicates"]) == (5, 1)


def test_the_command_line_overrides_a_study_and_its_numbers_may_arrive_as_text():
    typed = {"replicates": 5, "sampler": {"chains": "3"}}
    demo = load(typed, typed)["demo"]
    assert (demo["replicates"], demo["sampler"]["chains"]) == (5, 3)
    assert load(typed)["demo"]["replicates"] == 1


def test_boundaries_replace_only_the_chosen_studys():
    studies = load({"boundaries": "mine.gpkg"})
    assert studies["perth"]["areas"] == ["mine.gpkg"] != studies["demo"]["areas"]


def test_only_the_papers_model_takes_the_focus_and_only_the_default_the_prior():
    study, config = load(perth(prior={"field": 2}))["perth"], {"seed": 1, "noises": {"r": "record"}}

    def plan(path):
        file, chosen = plan_fit("perth", study, config, path)
        return file, chosen.method, chosen.noise, len(chosen.focus), chosen.prior.field

    assert plan("fits/bayes/posterior") == ("results/perth/study.nc", "bayes", "abs", 0, 2)
    assert plan("fits/bayes_paper/posterior")[1:] == ("bayes_paper", "minimal", 1, 1)
    assert plan("mocks/2/r/bayes")[:3] == ("results/perth/mocks/2/r/study.nc", "bayes", "minimal")
    assert plan("held_out/MB/bayes")[1:3] == ("bayes", "learn")
    assert plan("held_out/MB/bayes_minimal")[1:3] == ("bayes", "minimal")


def test_seeds_depend_on_the_job_alone():
    jobs = [(1, "mock", 1), (1, "mock", 2), (1, "truth", 1), (2, "mock", 1), (1, "mock1")]
    forwards = [seed_for(*job) for job in jobs]
    assert forwards == [seed_for(*job) for job in reversed(jobs)][::-1]
    assert len(set(forwards)) == len(jobs)
