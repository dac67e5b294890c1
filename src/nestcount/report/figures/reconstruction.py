"""The paper's Figure 1: posterior means above the published counts, at each level."""

from pathlib import Path

from nestcount.io.posterior import Posterior
from nestcount.report.figures.atlas import COUNT_COLOURS, Atlas
from nestcount.report.figures.style import figure_file
from nestcount.report.labels import method_label
from nestcount.report.maps import Window


def draw_reconstruction(
    posterior: Posterior, focus: str, path: Path, window: Window | None = None, caveat: str = ""
) -> None:
    tables = posterior.study.tables
    query = tables.queries.index(focus)
    chains, length = posterior.counts.shape[:2]
    mean = sum(batch.sum(axis=0) for _, batch in posterior.batches()) / (chains * length)
    atlas = Atlas(posterior.study, window)
    levels = tables.areas.names[:-1]
    title = f"{focus}: estimated ({method_label(posterior.settings.method).lower()}) and published"
    with figure_file(path, 6, title) as figure:
        columns = figure.subplots(2, len(levels), squeeze=False).T
        for level, panels, estimated, published in zip(
            levels, columns, tables.answers(mean), tables.values, strict=False
        ):
            layers = [estimated[:, query], published[:, query]]
            atlas.draw(list(panels), level, layers, f"Count per {level}", COUNT_COLOURS)
            panels[0].set_title(f"{level}: posterior mean")
            panels[1].set_title(f"{level}: published")
        atlas.credit(figure, caveat)
