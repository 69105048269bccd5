"""Processor time of each feature: python -m benchmarks.features [WORD...]

Each is timed in a new process: as a `function`, a `command` and a `widget`, at the `usual` size and
at ten times that (`large`). These words, and the features' names, choose a part. At the usual size,
the first time, with its imports, stands before a later one.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import napari_nucseg as nucseg

NUCSEG = Path(sys.executable).with_name("nucseg")
WAYS = ("function", "command", "widget")
SIZES = {"usual": (1, 2), "large": (10, 1)}
"""How many times the usual size, and how many calls."""
MARKERS = {"positive": "GFP_mean", "positive_above": 1000, "regions": "regions.geojson"}
MEASURE = "measure image.ome.tif labels.tif --channel=DAPI"


class Feature(NamedTuple):
    """It runs in the folder that `inputs`, a function of `feature_inputs`, has filled."""

    inputs: str
    function: Callable[[], object]
    command: str = ""


def volumes():
    nucseg.segment_nuclei(nucseg.read_stack("volume.tif"), link=True).max().compute()


def markers():
    stack = nucseg.read_stack("image.ome.tif", channel="DAPI")
    nucseg.measure_nuclei(stack, nucseg.read_labels("labels.tif"), link=True, **MARKERS)


def exports():
    labels = nucseg.read_labels("labels.tif")
    table = nucseg.measure_nuclei(nucseg.read_stack("image.ome.tif", channel="DAPI"), labels).nuclei
    for name in ("nuclei.zip", "nuclei.geojson"):
        nucseg.save_outlines(labels, name, table=table)


def review():
    nucseg.doubtful_nuclei(nucseg.read_stack("frames.tif"))


def learning():
    import tifffile

    frames, labels = map(tifffile.imread, ("frames.tif", "labels.tif"))
    nucseg.train_nuclei(frames, labels, nucseg.NucleiSettings(pixel_size=0.75))


def study():
    from napari_nucseg.study.study import Study

    Study().with_results([Path("results")]).comparison.save_figure(Path("figure.pdf"))


def series():
    from napari_nucseg.hippocampus import measure_sections

    measure_sections(nucseg.read_sections("brain"), pixel_size=4, section_spacing=100)


def options(settings):
    return " ".join(f"--{name.replace('_', '-')}={value}" for name, value in settings.items())


FEATURES = {
    "volumes": Feature("volume", volumes, "nuclei volume.tif --link"),
    "markers": Feature("two_channels", markers, f"{MEASURE} --link {options(MARKERS)}"),
    "exports": Feature("two_channels", exports, f"{MEASURE} --imagej --qupath"),
    "review": Feature("confocal", review),
    "learning": Feature("confocal", learning, "train frames.tif labels.tif"),
    "study": Feature("results", study, "study results"),
    "series": Feature("brain", series, "hippocampus brain --pixel-size=4 --section-spacing=100"),
}


def timed_here(name, way, calls):
    if way == "widget":
        from .feature_widgets import in_a_window as ready
    else:
        ready = lambda name: nullcontext(FEATURES[name].function)  # noqa: E731
    for _ in range(calls):
        with ready(name) as run:
            start = time.process_time()
            run()
            yield time.process_time() - start


def timed(name, way, folder, calls):
    if way != "command":
        script = f"from {__spec__.name} import timed_here; print(*timed_here{name, way, calls})"
        paths = os.pathsep.join([str(Path.cwd()), os.environ.get("PYTHONPATH", "")])
        variables = os.environ | {"PYTHONPATH": paths, "NUCSEG_AUTOSAVE": str(folder / "autosave")}
        said = subprocess.check_output([sys.executable, "-c", script], cwd=folder, env=variables)
        return map(float, said.splitlines()[-1].split())
    if not FEATURES[name].command:
        return []
    out = f"--out={name}" + ".npz" * (name == "learning")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    words = [NUCSEG, *FEATURES[name].command.split(), out]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return [sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])]


def main(words):
    from . import feature_inputs

    def chosen(names):
        return [name for name in names if name in words] or names

    ways = chosen(WAYS)
    print("Feature", "Size", *ways, sep=" | ")
    for name in chosen(FEATURES):
        for times, calls in map(SIZES.get, chosen(SIZES)):
            with tempfile.TemporaryDirectory() as scratch:
                size = getattr(feature_inputs, FEATURES[name].inputs)(Path(scratch), times)
                found = (timed(name, way, Path(scratch), calls) for way in ways)
                cells = ["; ".join(f"{seconds:.2f}" for seconds in each) for each in found]
                print(name, size, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
