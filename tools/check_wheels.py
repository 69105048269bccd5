"""Whether all dependencies have wheels on each system: python -m tools.check_wheels

They are resolved at their lower bounds and at their latest versions. Nothing is installed.
"""

import os
import subprocess
import sys
from itertools import product
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON = (ROOT / ".python-version").read_text().strip()
# Not Intel Macs: neither onnxruntime nor numba is built for them any more.
SYSTEMS = ("x86_64-pc-windows-msvc", "aarch64-apple-darwin", "x86_64-manylinux_2_34")
RESOLUTIONS = ("lowest-direct", "highest")
EXTRAS = ("qt", "cluster", "formats")


def resolves(system, resolution):
    command = [sys.executable, "-m", "uv", "pip", "compile", ROOT / "pyproject.toml"]
    command += ["--only-binary", ":all:"]
    command += ["--python-platform", system, "--python-version", PYTHON]
    command += ["--resolution", resolution, *(f"--extra={extra}" for extra in EXTRAS)]
    environment = os.environ | {"MACOSX_DEPLOYMENT_TARGET": "14.0"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    print(system, resolution, done.stderr if done.returncode else "has wheels", flush=True)
    return not done.returncode


if __name__ == "__main__":
    failed = [each for each in product(SYSTEMS, RESOLUTIONS) if not resolves(*each)]
    sys.exit(bool(failed))
