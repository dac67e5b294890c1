import numpy as np
import pytest
from PIL import Image

from nestcount.experiments.manual import refresh_manual

PAGE = "Before\n<!-- results/s/tables/t.md -->\n{}<!-- end -->\nAfter ![map](figures/s/m.png)\n"
TABLE, PICTURE = "results/s/tables/t.md", "results/s/figures/m.png"


@pytest.fixture
def root(tmp_path):
    for folder in ("docs/evaluation", "results/s/tables", "results/s/figures"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "README.md").write_text("![map](docs/evaluation/figures/s/m.png)")
    (tmp_path / "docs/evaluation/results.md").write_text(PAGE.format("| old |\n"))
    return tmp_path


def test_a_table_is_replaced_though_a_picture_is_missing(root):
    (root / TABLE).write_text(r"| new \1 |")
    assert refresh_manual(root) == {TABLE: True, PICTURE: False}
    assert (root / "docs/evaluation/results.md").read_text() == PAGE.format("\n| new \\1 |\n\n")


def test_a_picture_is_made_small_and_a_missing_table_is_left(root):
    speckle = np.random.default_rng(0).integers(256, size=(700, 900), dtype=np.uint8)
    Image.fromarray(speckle).save(root / PICTURE)
    assert refresh_manual(root) == {TABLE: False, PICTURE: True}
    assert (root / "docs/evaluation/results.md").read_text() == PAGE.format("| old |\n")
    [copy] = root.glob("docs/**/*.png")
    assert copy == root / "docs/evaluation/figures/s/m.png"
    assert copy.stat().st_size < 500_000 < (root / PICTURE).stat().st_size
