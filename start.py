"""Set up .venv beside this file, then run napari-nucseg or its tests.

python start.py [INPUT]          napari with the widgets docked; with no display, results as files
python start.py test [OPTIONS]   the tests; OPTIONS go to pytest
"""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
VERSION = (ROOT / ".python-version").read_text().strip()
"""The latest Python for which onnxruntime, which runs the networks, is built."""
INTEL_MAC = (
    "onnxruntime and numba are no longer built for Intel Macs. On such a Mac, use release 0.1.0. "
    "On Apple silicon, install Python for arm64 from python.org, and try again."
)
# A virtual screen, software OpenGL, and the libraries that Qt loads.
DEBIAN_PACKAGES = """
    xvfb xauth libgl1 libgl1-mesa-dri libglx-mesa0 libegl1 libglib2.0-0 libxkbcommon-x11-0
    libxcb-cursor0 libxcb-icccm4 libxcb-image0 libxcb-keysyms1 libxcb-randr0 libxcb-render-util0
    libxcb-shape0 libxcb-xinerama0 libdbus-1-3 libfontconfig1 fonts-dejavu-core
""".split()  # noqa: SIM905


def right_python():
    """The path of a Python of that version."""
    ask = ["-c", "import sys; print(*sys.version_info[:2], sys.executable, sep='.')"]
    for words in ([str(PYTHON)], [f"python{VERSION}"], ["py", f"-{VERSION}"]):
        if shutil.which(words[0]):
            # From this folder, pyenv goes by .python-version.
            answer = subprocess.run([*words, *ask], capture_output=True, text=True, cwd=ROOT).stdout
            if answer.startswith(f"{VERSION}."):
                return answer.removeprefix(f"{VERSION}.").strip()
    sys.exit(f"napari-nucseg needs Python {VERSION}. Install it from python.org, and try again.")


def install(extra):
    """Install the package with this extra, unless its requirements are as they were last time."""
    stamp = VENV / f"installed-{extra}"
    requirements = VERSION + hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == requirements:
        return
    print(f"Installing into {VENV}. This takes a few minutes, once.", flush=True)
    made = VENV / "pyvenv.cfg"
    if not (made.exists() and f"version = {VERSION}." in made.read_text()):
        venv.create(VENV, clear=True, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, "--editable", f".[{extra}]"], cwd=ROOT, check=True)
    stamp.write_text(requirements)


def virtual_screen():
    """The words that run a command on a virtual screen, where there is no real one."""
    if sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
        return []
    if shutil.which("apt-get"):
        status = subprocess.run(["dpkg", "--status", *DEBIAN_PACKAGES], capture_output=True)
        if status.returncode:
            apt = ["apt-get", "-qq"] if os.geteuid() == 0 else ["sudo", "apt-get", "-qq"]
            subprocess.run([*apt, "update"], check=True)
            packages = ["install", "--yes", "--no-install-recommends", *DEBIAN_PACKAGES]
            subprocess.run([*apt, *packages], check=True, stdout=subprocess.DEVNULL)
    if not shutil.which("xvfb-run"):
        sys.exit("The viewer tests need a display. Install Xvfb, with xvfb-run.")
    return ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1366x768x24"]


def main(arguments):
    if not sys.version.startswith(f"{VERSION}."):
        return subprocess.call([right_python(), __file__, *arguments])
    if sys.platform == "darwin" and platform.machine() == "x86_64":
        sys.exit(INTEL_MAC)
    if arguments[:1] == ["test"]:
        install("test")
        pytest = [PYTHON, "-m", "pytest", "-n2", "--dist=worksteal", *arguments[1:]]
        return subprocess.call([*virtual_screen(), *pytest], cwd=ROOT)
    install("qt")
    return subprocess.call([PYTHON.with_name("nucseg"), "view", *arguments])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except subprocess.CalledProcessError as error:
        sys.exit(f"Set-up stopped: {error}")
