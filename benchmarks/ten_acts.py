"""Time and memory for ten copies of the ACT's ages by sex, in a run too short to converge.

python benchmarks/ten_acts.py REFERENCE [COPIES]
"""

import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from nestcount.assembly import assemble
from nestcount.sampler.run import compile_kernels
from nestcount.sampler.settings import Settings
from nestcount.store.fitting import fit_study

COPIES = int(sys.argv[2]) if sys.argv[2:] else 10
SETTINGS = Settings(warmup=5, max_draws=25)


def copies(pack: Path, folder: Path) -> list[Path]:
    """Each copy of the ACT's one real SA4, 801, gets a code of its own."""
    for name in (f"2021Census_G04{part}_ACT_{x}.csv" for part in "AB" for x in ("SA1", "SA2")):
        table = pd.read_csv(pack / name, dtype=str, index_col=0).rename(index=str)
        real = table.filter(regex="^801", axis=0)
        each = (real.set_axis(f"{801 + n}" + real.index.str[3:]) for n in range(COPIES))
        pd.concat(each).to_csv(folder / name)
    return sorted(folder.glob("*.csv"))


if __name__ == "__main__":
    compile_kernels()
    with TemporaryDirectory() as name:
        files, started = (
            copies(Path(sys.argv[1], "data/act/datapack"), Path(name)),
            time.process_time(),
        )
        study, read = assemble(files), time.process_time()
        fit_study(study, SETTINGS, Path(name, "posterior.nc"))
    steps = SETTINGS.chains * (SETTINGS.warmup + SETTINGS.max_draws)
    print(
        f"{len(study.tables.areas):,} areas by {len(study.tables.queries.categories)} categories: "
        f"{read - started:.0f} CPU-s to read, {(time.process_time() - read) / steps:.1f} a draw, "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"
    )
