import os
from pathlib import Path

import pytest

# The tests run side by side. BLAS threads that wait for a core make some many times slower.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and exports, which the project may not hold."""
    folder = os.environ.get("NESTCOUNT_REFERENCE")
    if not folder:
        pytest.skip("NESTCOUNT_REFERENCE does not name the folder of real data")
    return Path(folder).resolve()
