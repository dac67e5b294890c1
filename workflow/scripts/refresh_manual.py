"""`make docs`. No rule runs this, so it can never set off a refit."""

from pathlib import Path

from nestcount.experiments.manual import refresh_manual

for source, found in sorted(refresh_manual(Path()).items(), key=lambda item: not item[1]):
    print(f"Copied {source}" if found else f"Left as it was, for want of {source}")
