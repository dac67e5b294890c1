"""CPU time of each point estimator on the real Perth tables, not counting reading them.

python benchmarks/topdown.py REFERENCE_FOLDER
"""

import argparse
import time
from pathlib import Path

from threadpoolctl import threadpool_limits

from nestcount.io.assembly import assemble
from nestcount.noise.spec import parse_noise
from nestcount.report.markdown import markdown_table
from nestcount.topdown.methods import METHODS, estimate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds data/perth")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    folder = arguments.reference / "data" / "perth"
    exports = [folder / f"{level}_by_HCFMD.csv" for level in ("MB", "SA1", "SA2")]
    tables = assemble(exports, folder / "MB_2021_PERTH_APPROXIMATE_SHP.zip").tables
    noise = parse_noise("abs")
    rows = []
    for method in METHODS:
        seconds = []
        for _ in range(arguments.repeats):
            started = time.process_time()
            estimate(tables, noise, method)
            seconds.append(time.process_time() - started)
        rows.append([method, f"{min(seconds):.2f}", f"{max(seconds):.2f}"])
    note = f"{len(tables.areas):,} Mesh Blocks, one thread, {arguments.repeats} run(s) each."
    print(markdown_table(["Method", "CPU seconds, fastest", "Slowest"], rows, note))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
