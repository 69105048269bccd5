"""Each feature in the real window. A function opens its input, and gives what is to be timed."""

from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import napari
import tifffile

from napari_nucseg.viewer import add_hippocampus, add_nuclei
from napari_nucseg.viewer.nuclei import measure_widget
from napari_nucseg.viewer.workflow import CORRECT, MEASURE, MEASURE_SECTIONS, PLUGIN, STUDY

from . import viewer as window

# Asking more often would show in the processor time.
wait = partial(window.wait, rest=0.05)


def volumes(viewer):
    """Until the plane in view has its 3-D nuclei."""
    image = _opened(viewer, "volume.tif")

    def run():
        live = add_nuclei(viewer, image, link=True).data
        wait(lambda: live.store.ready(live.link.z))

    return run


def markers(viewer):
    panel = _measuring(viewer)

    def run():
        panel.depth_form.controls["link"].value = True
        panel.measure_all()
        wait(lambda: panel.found and panel.found.objects is not None)
        panel.positive.on.value = True

    return run


def exports(viewer):
    panel = _measuring(viewer)

    def run():
        for name, file in {"ImageJ": "nuclei.zip", "QuPath": "nuclei.geojson"}.items():
            panel.format.value = f"Nuclei for {name}"
            with patch.object(measure_widget, "ask_save_path", return_value=Path(file)):
                panel.export()
            wait(lambda: not panel.export_tasks.task)

    return run


def review(viewer):
    """Until the first question."""
    window.drawn(layer := add_nuclei(viewer, _opened(viewer, "frames.tif")))
    _panel(viewer, CORRECT)
    return layer.data.link.guide.start


def learning(viewer):
    """From planes that were corrected to their references, and marked as reviewed."""
    layer = add_nuclei(viewer, _opened(viewer, "frames.tif"))
    for z, labels in enumerate(tifffile.imread("labels.tif")):
        layer.data[z] = labels
        layer.data.store.review(z, True)
    trainer = _panel(viewer, CORRECT).trainer

    def run():
        trainer.train()
        wait(lambda: trainer.training)

    return run


def study(viewer):
    """From the drop to the chart."""
    panel = _panel(viewer, STUDY)

    def run():
        panel.take([Path("results").resolve()])
        wait(lambda: panel.comparison)
        panel.chart.draw()

    return run


def series(viewer):
    """Until the volumes show."""
    image, panel = _opened(viewer, "brain"), _panel(viewer, MEASURE_SECTIONS)

    def run():
        add_hippocampus(viewer, image, pixel_size=4, section_spacing=100)
        panel.series.measure()
        wait(lambda: not panel.series.tasks.task)
        assert len(panel.series.volumes.table)

    return run


@contextmanager
def in_a_window(name):
    viewer = napari.Viewer()
    yield globals()[name](viewer)
    viewer.layers.clear()
    viewer.close()


def _opened(viewer, path):
    return viewer.open(Path(path).resolve(), plugin=PLUGIN)[0]


def _panel(viewer, name):
    return viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]


def _measuring(viewer):
    image = _opened(viewer, "image.ome.tif")
    viewer.add_labels(tifffile.imread("labels.tif"), scale=image.scale, units=image.units)
    panel = _panel(viewer, MEASURE)
    wait(lambda: panel.found)
    return panel
