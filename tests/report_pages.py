"""Reports of made-up fits, so that the page can be tested without sampling, and their reader."""

import base64
import gzip
import json
import re
from itertools import product

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from playwright.sync_api import expect
from trees import tree

from nestcount.report import write_report
from nestcount.sampler.outcome import LevelDiagnostic, Outcome, ParameterDiagnostic
from nestcount.sampler.segments import DRAWS_PER_SEGMENT
from nestcount.sampler.settings import Settings
from nestcount.store.checkpoint import Checkpoint
from nestcount.store.chunks import Grid
from nestcount.store.posterior import Posterior
from nestcount.store.posterior_writer import Origin, write_draws
from nestcount.study.queries import Queries
from nestcount.study.tables import Study, Tables
from nestcount.study.variables import Variable

CONVERGED = Outcome(
    segments=1,
    converged=True,
    verdict="All is well.",
    parameters=(ParameterDiagnostic("spread", 1.002, 900),),
    levels=(LevelDiagnostic("block", 18, 18, 800),),
    labels={},
    model=("Counts vary about a common mean.",),
)
COUNTS = np.column_stack([10 * np.arange(1, 10), [1, 0, 0, 0, 2, 0, 0, 0, 7]])
ROW, COLUMN = np.divmod(np.arange(9), 3)
PLACES = list(zip((COLUMN - 1).tolist(), (ROW - 1).tolist(), strict=True))


def crossed(subtotals=None, **variables):
    """Queries for every mix of some variables' values."""
    codes = np.array(list(np.ndindex(*map(len, variables.values())))).T
    own = [Variable(*one, code) for one, code in zip(variables.items(), codes, strict=True)]
    names = [" | ".join(mix) for mix in product(*variables.values())]
    totals = {
        f"{x} | Total": [n for n in names if n.startswith(x)] for x in variables.get("time", ())
    }
    return Queries.of(names, (subtotals or {}) | totals, own)


def town(categories=("common", "rare"), counts=COUNTS, areas=None, subtotals=None, **fields):
    """Nine 1 km squares, numbered in rows from the south-west, with a row to each parent.

    The tables show `counts`, except that counts below 3 are published as 0.
    """
    areas = areas or tree(ROW)
    queries = categories if isinstance(categories, Queries) else Queries.of(categories, subtotals)
    like = Tables(areas, queries, tuple(np.zeros((len(a), len(queries))) for a in areas.levels))
    tables = like.with_values(np.where(true < 3, 0, true) for true in like.answers(counts))
    x, y = 500_000 + 1000 * COLUMN, 6_000_000 + 1000 * ROW
    squares = GeoSeries(shapely.box(x, y, x + 1000, y + 1000), crs=32750)
    return Study(tables, **{"geometry": squares} | fields)


def made_up_fit(folder, study, counts=COUNTS, outcome=CONVERGED, varying=1, risk=None, **settings):
    """One chain of `counts`, plus `varying` in a fifth of its draws. Those double any `risk`."""
    extra = (np.arange(DRAWS_PER_SEGMENT) % 5 == 0)[:, None, None]
    checkpoint = Checkpoint(folder / "checkpoint", {}, 1, Grid(*counts.shape))
    risks = {} if risk is None else {"risk": risk * (1 + extra * varying)}
    checkpoint.save(0, 0, {"counts": counts + varying * extra, **risks}, {})
    origin = Origin(study, Settings(chains=1, **{"noise": "abs"} | settings), {})
    write_draws(folder / "posterior.nc", origin, checkpoint, outcome)
    return Posterior(folder / "posterior.nc")


def checks_at(z_scores, sd=10.0):
    labels = {"level": "block", "category": "rare", "statistic": "showing_3"}
    numbers = {"published": 100 + sd * np.array(z_scores), "replicated_mean": 100.0}
    return pd.DataFrame(labels | numbers | {"replicated_sd": sd})


def report_of(posterior, checks=None, validation=None):
    path = posterior.path.with_name("report.html")
    write_report(posterior, checks, path, validation)
    return path


def embedded(path):
    """All the cells that a page holds, as `{(entry, measure, since): {field: values}}`."""
    payload = json.loads(re.search(r'id="payload">(.*?)</script>', path.read_text("utf-8"))[1])

    def unpacked(names, numbers):
        planes = np.frombuffer(gzip.decompress(base64.b64decode(numbers)), np.uint8).reshape(8, -1)
        values = planes.T.copy().view("<f8").reshape(len(names), -1) / 1000
        return dict(zip(names, values, strict=True))

    return {
        (entry["name"], block["measure"], block["since"]): unpacked(**block["cells"])
        for entry in payload["entries"]
        for block in entry["blocks"]
    }


class Report:
    """A report open in a browser, used as a reader would."""

    def __init__(self, page, path):
        self.page, self.address, self.errors, self.requests = page, path.as_uri(), [], []
        self.saved = []
        page.on("pageerror", lambda error: self.errors.append(error.message))
        page.on("console", self._note_message)
        page.on("request", self._note_request)
        page.goto(self.address)
        self._wait_until_drawn()

    def _note_message(self, message):
        """A request that the page's own policy blocks shows here."""
        if message.type == "error":
            self.errors.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith("data:"):
            self.requests.append(request.url.partition("#")[0])

    def _wait_until_drawn(self):
        self.page.wait_for_selector("#explorer[aria-busy=false]")

    def choose(self, label):
        self.page.get_by_role("radio", name=label, exact=True).check()
        self._wait_until_drawn()

    def choose_category(self, name, variable=0):
        self.page.locator("#category select").nth(variable).select_option(label=name)
        self._wait_until_drawn()

    def chosen(self):
        lists = self.page.locator("#category select").all()
        return [*(one.input_value() for one in lists), *self.texts(":checked + span")]

    def follow(self, address):
        """Go to another view of the page, without loading it again."""
        self.page.evaluate(
            """hash => new Promise(done => {
                addEventListener("hashchange", done, { once: true });
                location.hash = hash;
            })""",
            address,
        )
        self._wait_until_drawn()

    def reload(self):
        self.requests.clear()
        self.page.reload()
        self._wait_until_drawn()

    def find(self, words):
        self.page.fill("#search", words)
        self.page.press("#search", "Enter")
        self._wait_until_drawn()

    def selected(self):
        return self.text("#place strong") if self.page.is_visible("#place") else None

    def listed(self):
        return self.texts("#areas tbody button")

    def sort_by(self, heading):
        self.page.locator("#areas thead").get_by_role("button", name=heading).click()
        self._wait_until_drawn()

    def download(self, button):
        """The file's path. Its name is added to `saved`."""
        with self.page.expect_download() as saved:
            self.page.click(button)
        self.saved.append(saved.value.suggested_filename)
        return saved.value.path()

    def table(self):
        return pd.read_csv(self.download("#save-table"), dtype={"area": str})

    def words_of_image(self):
        """All that is written on the saved map."""
        return self.page.evaluate(
            """() => {
                const context = document.getElementById("printed-map").getContext("2d");
                const words = [];
                context.fillText = (text) => words.push(text);
                dispatchEvent(new Event("beforeprint"));
                delete context.fillText;
                return words.join(" ").replaceAll("\\u00a0", " ");
            }"""
        )

    def assert_quiet(self):
        """Any error, or any request but for the file itself, is a fault."""
        assert self.errors == []
        assert self.requests == [self.address]

    def text(self, selector):
        return " ".join(self.page.inner_text(selector).split())

    def texts(self, selector):
        found = self.page.locator(selector).all_inner_texts()
        return [" ".join(text.split()).replace("\N{EN DASH}", "-") for text in found]

    def place(self, east=0, north=0):
        """The point of the window that is so many km from the map's middle, by its scale bar."""
        self.page.locator("#map").scroll_into_view_if_needed()
        frame, bar = (self.page.locator(part).bounding_box() for part in ("#map", "#scale-bar"))
        length, unit = self.text("#scale-bar").split()
        per_km = bar["width"] / float(length) * {"km": 1, "m": 1000}[unit]
        x, y = frame["x"] + frame["width"] / 2, frame["y"] + frame["height"] / 2
        return x + east * per_km, y - north * per_km

    def hover(self, east=0, north=0):
        self.page.mouse.move(*self.place(east, north))
        return self.tip()

    def tip(self):
        """The values that are shown, with the area's name under `area`; None if there are none."""
        if self.page.is_hidden("#tip"):
            return None
        values = zip(self.texts("#tip dt"), self.texts("#tip dd"), strict=True)
        return {"area": self.text("#tip strong"), **dict(values)}

    def colour(self, east=0, north=0, shift=30):
        """The colour `shift` pixels below a point, by default clear of any name or mark."""
        x, y = self.place(east, north)
        return self.page.evaluate(
            """([x, y]) => {
                const canvas = document.getElementById("picture");
                const { left, top } = canvas.getBoundingClientRect();
                const pixel = canvas.getContext("2d").getImageData(x - left, y - top, 1, 1);
                return `rgb(${pixel.data.slice(0, 3).join(", ")})`;
            }""",
            [x, y + shift],
        )

    def marks(self):
        """The squares of the town that have a dark disc in their middle."""
        discs = [self.colour(*place, shift=6) for place in PLACES]
        return [area for area, colour in enumerate(discs) if colour == "rgb(29, 39, 48)"]

    def legend_colour(self, value):
        """The colour that the legend promises for a value, or for None."""
        swatches = self.page.locator("#legend li").evaluate_all(
            "items => items.map(item => [item.innerText, getComputedStyle(item).borderTopColor])"
        )
        colours = dict(swatches)
        if value is None:
            return colours["no value"]
        colours.pop("no value", None)
        starts = {
            0.1 if text == "under 1" else float(re.match(r"\d+", text)[0]): colour
            for text, colour in colours.items()
        }
        return starts[max(start for start in starts if start <= value)]

    def wait_until_sharp(self):
        expect(self.page.locator("#picture")).to_have_css("transform", "none")
