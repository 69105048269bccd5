"""Where the tools and benchmarks find the reference images, which may not be redistributed."""

import os
from pathlib import Path

DATA = Path(os.environ.get("NUCSEG_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))
