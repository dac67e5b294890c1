"""Refreshing the manual's tables and pictures from the workflow's results."""

import io
import re
from pathlib import Path

from PIL import Image

TABLE = re.compile(r"(<!-- (results/\S+\.md) -->\n).*?(<!-- end -->)", re.DOTALL)
PICTURE = re.compile(r"\]\(((?:[\w.]+/)*figures/([\w-]+)/([\w-]+\.png))\)")
MAX_PICTURE_BYTES = 500_000
MAX_PICTURE_WIDTH = 1800


def refresh_manual(root: Path) -> dict[str, bool]:
    """Copy into the README and the docs what they ask of results/. Returns whether each was there.

    A table goes between `<!-- results/STUDY/tables/NAME.md -->` and `<!-- end -->`. A link to
    `figures/STUDY/NAME.png` brings in `results/STUDY/figures/NAME.png`.
    """
    found: dict[str, bool] = {}

    def is_there(source: str) -> bool:
        return found.setdefault(source, (root / source).exists())

    def fill(match: re.Match[str]) -> str:
        if not is_there(match[2]):
            return match[0]
        return f"{match[1]}\n{(root / match[2]).read_text('utf-8').strip()}\n\n{match[3]}"

    for page in [root / "README.md", *sorted(root.glob("docs/**/*.md"))]:
        text = page.read_text("utf-8")
        if (filled := TABLE.sub(fill, text)) != text:
            page.write_text(filled, encoding="utf-8")
        for link, study, name in PICTURE.findall(text):
            if is_there(source := f"results/{study}/figures/{name}"):
                target = page.parent / link
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(_shrink(root / source))
    return found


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
