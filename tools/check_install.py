"""Install the package in a clean environment, as a user would, and run both main jobs there.

python -m tools.check_install [--python PYTHON] [--qt PyQt6|PySide6] [--git]

Without --qt the environment has no Qt and no display. With it, a display is needed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

WITHOUT_WINDOW = """
import importlib.util, subprocess, sys
from pathlib import Path
import imageio.v3 as iio, npe2, pandas as pd, tifffile
import napari_nucseg
from napari_nucseg.hippocampus import synthetic_section
from napari_nucseg.nuclei.simulate import simulate_stack

assert "site-packages" in napari_nucseg.__file__
assert len(sys.argv) > 1 or not any(map(importlib.util.find_spec, ("PyQt5", "PyQt6", "PySide6")))
offered = npe2.PluginManifest.from_distribution("napari-nucseg").contributions
assert offered.widgets and offered.readers and offered.writers and offered.sample_data

stack, _ = simulate_stack(planes=2, size=256)
assert napari_nucseg.segment_nuclei(stack, pixel_size=0.75, method="paper").any()
tifffile.imwrite("stack.tif", stack)
iio.imwrite("section.png", synthetic_section(pixel_size=4)[0])
nucseg = Path(sys.executable).with_name("nucseg")
for words in ("nuclei stack.tif --out a", "study a --out s", "hippocampus section.png --out b"):
    subprocess.run([nucseg, *words.split()], check=True)
assert "data:image/jpeg" in Path("s/report.html").read_text("utf-8")
assert pd.read_csv("a/stack/planes.csv")["count"].min() > 5
assert tifffile.imread("b/section/labels.ome.tif").max() == 2
"""
WITH_WINDOW = """
import time
import napari, qtpy
from qtpy.QtWidgets import QApplication
from napari_nucseg.viewer import add_hippocampus
from napari_nucseg.viewer.launch import open_window

def until(condition):
    end = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < end
        QApplication.processEvents()
        time.sleep(0.01)

assert qtpy.API_NAME == sys.argv[1]
viewer = open_window()
docks = [viewer.window.add_plugin_dock_widget("napari-nucseg", widget.display_name)[1]
         for widget in offered.widgets]
until(lambda: "NCR 0" in docks[0].readout.text.value)
viewer.layers.save("work.nucseg", selected=True, plugin="napari-nucseg")
viewer.layers.clear()
assert viewer.open("work.nucseg", plugin="napari-nucseg")[1].data[0].any()
viewer.layers.clear()
assert add_hippocampus(viewer, viewer.open_sample("napari-nucseg", "section")[-1]).data.max() == 2
viewer.close()
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=sys.executable)
    parser.add_argument("--qt", choices=["PyQt6", "PySide6"])
    parser.add_argument("--git", action="store_true", help="from a git URL in place of a wheel")
    options = parser.parse_args()
    environment = os.environ | {"DISPLAY": os.environ.get("DISPLAY", "") if options.qt else ""}
    environment.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as scratch:

        def run(*command):
            subprocess.run(command, cwd=scratch, env=environment, check=True)

        uv = (sys.executable, "-m", "uv", "--quiet")
        if options.git:
            package = f"git+{ROOT.as_uri()}"
        else:
            run(*uv, "build", "--out-dir", "dist", ROOT)
            (package,) = Path(scratch, "dist").glob("*.whl")
        run(*uv, "venv", "--python", options.python, "env")
        python = Path(scratch, "env", "Scripts/python" if os.name == "nt" else "bin/python")
        qt = [options.qt] if options.qt else []
        run(*uv, "pip", "install", "--python", python, package, *qt)
        run(python, "-c", WITHOUT_WINDOW + WITH_WINDOW * len(qt), *qt)
    print("The installed package works.")


if __name__ == "__main__":
    main()
