"""Run the benchmarks, and write their tables as Markdown.

Run it on a quiet Linux machine. Fits that OUT already holds are kept: delete it to measure afresh.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import commands
from bench import Bench
from large_jobs import australia, australia_flows, split, split_held_out, ten_acts
from real_jobs import (
    act,
    learn,
    leeds,
    make,
    melbourne,
    minnesota,
    other_pieces,
    perth,
    pieces,
    sensitivity,
    start,
    sydney,
    tasmania,
    town,
    wellington,
)

SMALL = start, town, leeds, wellington, tasmania, pieces, other_pieces, sensitivity
REAL = *SMALL, minnesota, melbourne, act, perth, learn, sydney, make
LARGE = split, split_held_out, ten_acts, australia, australia_flows
JOBS = {job.__name__: job for job in REAL + LARGE}


def run(name: str, bench: Bench) -> None:
    bench.keep(name, JOBS[name](bench))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="the folder that holds data/")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--release", type=Path, help="the src folder of a release to compare with")
    parser.add_argument("--out", type=Path, default=Path("results/jobs"))
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    bench = Bench(given.reference / "data", given.out, given.release, given.cores)
    for source in {None, given.release}:
        commands.compile_kernels(source)
    for name in given.only:
        # Linux starts a child's peak memory at its parent's, so no job may follow another's work.
        with ProcessPoolExecutor(1) as process:
            process.submit(run, name, bench).result()
        bench.write_tables(JOBS)
        print(f"{name} is in {given.out / 'tables'}.", flush=True)
