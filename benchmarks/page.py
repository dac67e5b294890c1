"""The time to write a fit's page, and to open and use it in Chromium.

The fits are made up, with square areas, so nothing is sampled. Usage: page.py OUT [SIZE...]
"""

import shutil
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from playwright.sync_api import Page, sync_playwright

from nestcount.report import write_report
from nestcount.results.estimates import level_summaries
from nestcount.sampler.outcome import Outcome
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.sampler.settings import Settings
from nestcount.store.checkpoint import Checkpoint
from nestcount.store.chunks import Grid
from nestcount.store.posterior import Posterior
from nestcount.store.posterior_writer import write_draws
from nestcount.store.provenance import Origin
from nestcount.study.areas import Areas
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables
from nestcount.study.variables import Variable

# The side of the grid of areas, and the numbers of ages and sexes.
SIZES = {
    "town": (18, 4, 2),
    "perth": (165, 4, 1),
    "act": (35, 85, 2),
    "perth_x10": (520, 4, 1),
    "act_x10": (111, 85, 2),
}
SEGMENTS = 4
DRAWN = "#explorer[aria-busy=false]"


def made_up_fit(folder: Path, side: int, ages: int, sexes: int) -> Posterior:
    rng = np.random.default_rng(0)
    y, x = np.divmod(np.arange(side**2), side)
    widths = {"block": 1, "tract": 3, "town": 12}
    ids = {name: (y // n) * side + x // n + 10**7 for name, n in widths.items()}
    areas = Areas.from_frame(pd.DataFrame(ids), xy=np.column_stack([x, y]))
    west, south = 100 * areas.xy.T + [[500_000], [6_000_000]]
    squares = GeoSeries(shapely.box(west, south, west + 100, south + 100), crs=32750)
    values = {"age": [f"{n} years" for n in range(ages)], "sex": ["Male", "Female"][:sexes]}
    codes = np.indices((ages, sexes)).reshape(2, -1)
    variables = [
        Variable(k, tuple(v), own) for (k, v), own in zip(values.items(), codes, strict=True)
    ]
    queries = Queries.of(map(" | ".join, product(*values.values())), variables=variables)
    means = rng.gamma(1, 4, (side**2, ages * sexes))
    blank = tuple(np.zeros((len(level), len(queries))) for level in areas.levels)
    tables = Tables(areas, queries, blank)
    tables = tables.with_values(x * (x > 2) for x in tables.answers(rng.poisson(means)))
    checkpoint = Checkpoint(folder / "checkpoint", {}, 1, Grid(*means.shape))
    for segment in range(SEGMENTS):
        shape = DRAWS_PER_SEGMENT, *means.shape
        checkpoint.save(0, segment, {"counts": means.astype(int) + rng.integers(3, size=shape)}, {})
    origin = Origin(Study(tables, squares), Settings(noise="abs", chains=1), {})
    outcome = Outcome(SEGMENTS, True, "Made up.", (), (), {}, ())
    write_draws(folder / "posterior.nc", origin, checkpoint, outcome)
    return Posterior(folder / "posterior.nc")


def browser_seconds(page: Page, path: Path) -> dict[str, float]:
    """The CPU time of the page's main thread, which other work on the machine hardly changes."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    steps = {
        "open": lambda: page.goto(path.as_uri()),
        "switch": lambda: page.select_option("#variable-1", index=0),
        "search": lambda: page.fill("#search", "10000012"),
    }
    totals = [0.0]
    for step in steps.values():
        step()
        page.wait_for_selector(DRAWN)
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        metrics = {x["name"]: x["value"] for x in session.send("Performance.getMetrics")["metrics"]}
        totals.append(metrics["TaskDuration"])
    return dict(zip(steps, np.diff(totals), strict=True))


def main(out: Path, names: list[str]) -> None:
    rows = {}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in names:
            path = out / name / "report.html"
            with made_up_fit(path.parent, *SIZES[name]) as posterior:
                # A fit has these already, from its table of estimates.
                level_summaries(posterior, posterior.tables.queries.matrix)
                start = time.process_time()
                write_report(posterior, None, path)
            rows[name] = {"write": time.process_time() - start, "MB": path.stat().st_size / 1e6}
            with browser.new_page() as page:
                page.set_default_timeout(300_000)
                rows[name] |= browser_seconds(page, path)
    print(pd.DataFrame(rows).T.round(2))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:] or list(SIZES))
