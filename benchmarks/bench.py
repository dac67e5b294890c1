"""What a benchmark's job is given, and the tables that its rows go into."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import commands

from nestcount.experiments.wording import markdown_table

# A row is the name of its table, then its cells.
Rows = Iterator[tuple[str, ...]]
HEADERS = {
    "cost": ["Job", "Study", "Areas", "Categories", "Draws a chain", "CPU time", "Peak memory"],
    "release": ["Job", "The release's CPU time", "Ours, as a share", "Change in the estimates"],
    "findings": ["Job", "Estimated total at every level", "Checks within 3 sd", "Also"],
    "sensitivity": ["Scale", "Halved", "Doubled"],
    "mocks": ["Job", "RMSE", "Raking's RMSE", "Coverage"],
    "splitting": ["Perth by SA4, against Perth whole", "Measured"],
    "copies": ["Copies of the ACT", "Cells", "Reading", "A step of one chain", "Peak memory"],
}


class Bench(NamedTuple):
    data: Path
    out: Path
    release: Path | None
    cores: int

    def fit(
        self, name: str, *arguments: object, source: Path | None = None, verb: str = "fit"
    ) -> commands.Run:
        arguments += "--cores", self.cores
        return commands.fit(self.out / name, *arguments, source=source, verb=verb)

    def keep(self, job: str, rows: Rows) -> None:
        (self.out / "rows").mkdir(exist_ok=True)
        (self.out / f"rows/{job}.json").write_text(json.dumps(list(rows)))

    def write_tables(self, jobs: Iterable[str]) -> None:
        """From the rows that these jobs have left, in this run or an earlier one."""
        files = (self.out / f"rows/{job}.json" for job in jobs)
        rows = [row for file in files if file.exists() for row in json.loads(file.read_text())]
        (self.out / "tables").mkdir(exist_ok=True)
        for name, header in HEADERS.items():
            if cells := [row[1:] for row in rows if row[0] == name]:
                (self.out / f"tables/{name}.md").write_text(markdown_table(header, cells), "utf-8")
