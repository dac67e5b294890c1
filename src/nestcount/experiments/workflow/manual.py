"""Refreshing the manual's tables and pictures from the workflow's results."""

import io
import re
from pathlib import Path

from PIL import Image

from nestcount.study.errors import NestcountError

TABLE = re.compile(r"(<!-- (results/\S+\.md) -->\n).*?(<!-- end -->)", re.DOTALL)
PICTURE = re.compile(r"\]\((?:docs/)?figures/([\w-]+)/([\w-]+\.png)\)")
BENCHMARKS = "results/jobs/"
MAX_PICTURE_BYTES = 500_000
MAX_PICTURE_WIDTH = 1800


def refresh_manual(root: Path) -> list[Path]:
    """Update all that the README and the docs take from results/, or nothing if some is missing.

    A table goes between `<!-- results/STUDY/tables/NAME.md -->` and `<!-- end -->`. A link to
    `figures/STUDY/NAME.png` brings in `results/STUDY/figures/NAME.png`. The benchmarks are run
    apart from the workflow, so a table that they have not written stays as it is.
    """
    pages = {
        path: path.read_text("utf-8") for path in [root / "README.md", *root.glob("docs/*.md")]
    }
    text = "".join(pages.values())
    tables = [root / m[2] for m in TABLE.finditer(text) if not m[2].startswith(BENCHMARKS)]
    pictures = {
        root / "docs/figures" / study / name: root / "results" / study / "figures" / name
        for study, name in PICTURE.findall(text)
    }
    if missing := [str(path) for path in [*tables, *pictures.values()] if not path.exists()]:
        raise NestcountError(f"Run the workflow first. The manual needs {', '.join(missing)}.")

    def fill(match: re.Match[str]) -> str:
        if not (root / match[2]).exists():
            return match[0]
        return f"{match[1]}\n{(root / match[2]).read_text('utf-8').strip()}\n\n{match[3]}"

    with_tables = [path for path in pages if TABLE.search(pages[path])]
    for path in with_tables:
        path.write_text(TABLE.sub(fill, pages[path]), encoding="utf-8")
    for target, source in pictures.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_shrink(source))
    return [*with_tables, *pictures]


def _shrink(source: Path) -> bytes:
    with Image.open(source) as original:
        picture = original.convert("RGB")
    width = MAX_PICTURE_WIDTH
    while True:
        picture.thumbnail((width, picture.height), Image.Resampling.LANCZOS)
        buffer = io.BytesIO()
        picture.quantize(method=Image.Quantize.MAXCOVERAGE).save(buffer, "PNG", optimize=True)
        if buffer.tell() < MAX_PICTURE_BYTES:
            return buffer.getvalue()
        width = picture.width * 9 // 10
