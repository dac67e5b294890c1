import numpy as np
import pytest
from PIL import Image

from nestcount.experiments.workflow.manual import refresh_manual
from nestcount.study.errors import NestcountError

PAGE = "Before\n<!-- results/s/tables/t.md -->\n{}<!-- end -->\nAfter ![map](figures/s/m.png)\n"


@pytest.fixture
def root(tmp_path):
    for folder in ("docs", "results/s/tables", "results/s/figures"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "README.md").write_text("No tables.")
    (tmp_path / "docs/results.md").write_text(PAGE.format("| old |\n"))
    (tmp_path / "results/s/tables/t.md").write_text(r"| new \1 |")
    return tmp_path


def test_tables_are_replaced_and_pictures_made_small(root):
    speckle = np.random.default_rng(0).integers(256, size=(700, 900), dtype=np.uint8)
    Image.fromarray(speckle).save(root / "results/s/figures/m.png")
    refresh_manual(root)
    assert (root / "docs/results.md").read_text() == PAGE.format("\n| new \\1 |\n\n")
    source, copy = (root / "results/s/figures/m.png"), (root / "docs/figures/s/m.png")
    assert copy.stat().st_size < 500_000 < source.stat().st_size


def test_nothing_changes_while_a_result_is_missing(root):
    with pytest.raises(NestcountError, match=r"m\.png"):
        refresh_manual(root)
    assert "| old |" in (root / "docs/results.md").read_text()


def test_a_benchmark_is_refreshed_only_once_it_has_run(root):
    page = "<!-- results/jobs/tables/cost.md -->\n\n| {} |\n\n<!-- end -->"
    (root / "README.md").write_text(page.format("old"))
    Image.new("RGB", (4, 4)).save(root / "results/s/figures/m.png")
    refresh_manual(root)
    assert (root / "README.md").read_text() == page.format("old")
    (root / "results/jobs/tables").mkdir(parents=True)
    (root / "results/jobs/tables/cost.md").write_text("| new |")
    refresh_manual(root)
    assert (root / "README.md").read_text() == page.format("new")
