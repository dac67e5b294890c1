"""Stored work goes stale when any code that it used changes, however that code is reached."""

import re
from pathlib import Path

import pytest

from nestcount.experiments.config import script_hash
from nestcount.numerics import sources

FILES = {
    "__init__.py": "if TYPE_CHECKING:\n    from nestcount.api import fit",
    "api.py": "def fit():\n    from nestcount.deep import (\n        lazy,  # a, b\n    )",
    "deep/__init__.py": "",
    "deep/lazy.py": "import nestcount.deep.inner.last as last",
    "deep/inner/__init__.py": "",
    "deep/inner/last.py": "from nestcount.rival.method import solve",
    "deep/templates/styles/page.css": "",
    "deep/unused.py": "",
    "rival/__init__.py": "",
    "rival/method.py": "",
}


@pytest.mark.parametrize(
    ("edited", "without", "noticed"),
    [
        ("api.py", "", True),
        ("deep/lazy.py", "", True),
        ("deep/inner/last.py", "nestcount.rival", True),
        ("deep/templates/styles/page.css", "", True),
        ("rival/method.py", "", True),
        ("rival/method.py", "nestcount.rival", False),
        ("deep/unused.py", "", False),
    ],
)
def test_a_script_depends_on_all_that_it_reaches(tmp_path, monkeypatch, edited, without, noticed):
    def forget():
        for function in (sources.source_hash, sources.imports, sources._file):
            function.cache_clear()

    def hash_with(edit):
        for name, text in (FILES | edit).items():
            (tmp_path / "nestcount" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "nestcount" / name).write_text(text)
        try:
            forget()
            return script_hash(tmp_path / "script.py", without)
        finally:
            forget()

    monkeypatch.setattr(sources, "_ROOT", tmp_path)
    (tmp_path / "script.py").write_text("import nestcount")
    assert (hash_with({}) != hash_with({edited: FILES[edited] + "\n"})) == noticed


def test_every_rule_watches_the_code_of_its_own_script():
    files = (Path(__file__).parents[1] / "workflow/rules").glob("*.smk")
    rules = [x for file in files for x in re.split(r"\n(?:rule|checkpoint) ", file.read_text())[1:]]
    scripts = {rule: found[1] for rule in rules if (found := re.search(r"scripts/(\w+)", rule))}
    assert len(scripts) > 30
    assert [name for rule, name in scripts.items() if f'code("{name}")' not in rule] == []
