"""Several tables and an areas file, joined into a study."""

from nestcount.io.assembly.study import assemble

__all__ = ["assemble"]
