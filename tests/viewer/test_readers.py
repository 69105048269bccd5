import functools
import hashlib
import http.server
import threading

import dask.array as da
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QApplication, QInputDialog

from napari_nucseg import NucsegError, read_labels, segment_nuclei
from napari_nucseg.image.label_files import Spacing, write_labels
from napari_nucseg.viewer import add_nuclei, samples
from napari_nucseg.viewer.images import stack_of
from napari_nucseg.viewer.opening import change_axes
from napari_nucseg.viewer.writers import write_label_layer

PLUGIN = "napari-nucseg"


@pytest.mark.parametrize(
    ("axes", "shapes"), [("CYX", [()] * 2), ("ZYX", [(2,)]), ("CZYX", [(5,)] * 2)]
)
def test_channels_and_depth_are_told_apart(viewer, tissue, tmp_path, axes, shapes):
    data = tissue.reshape(2, 5, 192, 192) if axes == "CZYX" else tissue[:2]
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": axes})
    layers = viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    assert [layer.data.shape[:-2] for layer in layers] == shapes


def test_another_time_point_is_reached_with_the_slider(user, tissue, tmp_path):
    data = tissue.reshape(2, 5, 192, 192)
    tifffile.imwrite(tmp_path / "a.ome.tif", data, metadata={"axes": "TZYX"})
    user.viewer.open(tmp_path / "a.ome.tif", plugin=PLUGIN)
    widget = user.dock("Segment nuclei")
    user.viewer.dims.set_current_step(0, 1)
    user.push(widget.segment_button)
    assert_array_equal(widget.link.layer.data, segment_nuclei(data[1]))


def test_pictures_of_unequal_size_are_shown_but_are_no_depth_stack(viewer, tissue, tmp_path):
    iio.imwrite(tmp_path / "1.png", tissue[0])
    iio.imwrite(tmp_path / "2.png", tissue[1, :150])
    (layer,) = viewer.open(tmp_path, plugin=PLUGIN)
    assert layer.data.shape == (2, 192, 192)
    with pytest.raises(NucsegError, match="differ in size"):
        add_nuclei(viewer, layer)


def test_an_unreadable_plane_leaves_the_viewer_working(user, tissue, tmp_path, messages):
    for z in range(5):
        iio.imwrite(tmp_path / f"{z}.png", tissue[z])
    (tmp_path / "4.png").write_bytes((tmp_path / "4.png").read_bytes()[:900])
    user.viewer.open(tmp_path, plugin=PLUGIN)
    widget = user.dock("Segment nuclei")
    user.push(widget.segment_button)
    user.go_to(4)
    user.until(lambda: "4.png" in widget.readout.text.value)
    user.go_to(1)
    user.until(lambda: "NCR" in widget.readout.text.value)


def test_the_folder_as_the_lab_saved_it(user, data):
    (image,) = user.viewer.open(data / "rcm" / "as_saved", plugin=PLUGIN)
    layer = add_nuclei(user.viewer, image, pixel_size=0.75)
    assert layer.data.store.method.image.depths == (7.93, 23.78, 39.63, 63.4)
    user.until(lambda: len(np.unique(user.sees(layer))) > 100)


def test_the_image_model_is_a_sample(viewer):
    (layer,) = viewer.open_sample(PLUGIN, "image_model")
    assert layer.data.shape == (1000, 1000) and layer.scale[0] == 0.75


def test_the_real_sample_is_downloaded_checked_and_cached(viewer, tissue, tmp_path, monkeypatch):
    checksums = {}
    for z, depth in enumerate(samples.REAL_STACK_SHA256):
        iio.imwrite(tmp_path / f"{depth}.png", tissue[z])
        checksums[depth] = hashlib.sha256((tmp_path / f"{depth}.png").read_bytes()).hexdigest()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/{{depth}}.png"
        monkeypatch.setattr(samples, "REAL_STACK_URL", url)
        monkeypatch.setattr(samples.pooch, "os_cache", lambda name: tmp_path / "cache")
        with pytest.raises(NucsegError, match="Could not download"):
            samples.real_stack()
        monkeypatch.setattr(samples, "REAL_STACK_SHA256", checksums)
        samples.real_stack()
        server.shutdown()
    (layer,) = viewer.open_sample(PLUGIN, "mucosa")
    assert_array_equal(layer.data, tissue[:4])
    assert layer.scale[-1] == 0.75


def test_the_samples_addresses_are_the_published_ones(data):
    listed = (data / "rcm" / "sample_download.csv").read_text().split()[1:]
    assert listed == [
        f"{depth},{samples.REAL_STACK_URL.format(depth=depth)},{checksum}"
        for depth, checksum in samples.REAL_STACK_SHA256.items()
    ]


def answer(user, text):
    (dialog,) = [
        w for w in QApplication.topLevelWidgets() if isinstance(w, QInputDialog) and w.isVisible()
    ]
    (choice,) = [item for item in dialog.comboBoxItems() if item.startswith(text)]
    dialog.setTextValue(choice)
    dialog.accept()
    user.qtbot.wait(10)


def test_the_window_asks_what_the_axes_are_and_can_be_told_again(user, tissue, tmp_path):
    data = tissue.reshape(2, 5, 192, 192)
    tifffile.imwrite(tmp_path / "a.tif", data)
    assert not user.viewer.open(tmp_path / "a.tif", plugin=PLUGIN)
    answer(user, "CZYX: 2 channels × 5 planes")
    image = stack_of(user.viewer.layers["a channel 1"])
    assert image.source.axes == "CZYX"
    assert_array_equal(image.data, data[1])
    change_axes(user.viewer)
    answer(user, "ZTYX")
    assert_array_equal(user.viewer.layers.selection.active.data, data.swapaxes(0, 1))


def test_files_open_as_a_stack(viewer, tissue, tmp_path):
    for z in (8, 9, 10, 11):
        iio.imwrite(tmp_path / f"{z}.png", tissue[z - 8])
    chosen = [str(tmp_path / f"{z}.png") for z in (10, 8, 9)]
    (layer,) = viewer.open(chosen, stack=True, plugin=PLUGIN)
    assert_array_equal(stack_of(layer).data, tissue[:3])


def test_any_layer_gives_its_calibration_and_its_colour(viewer, tissue):
    affine = [[4, 0, 0, 0], [0, 0, 1.5, 10], [0, -1.5, 0, 20], [0, 0, 0, 1]]
    turned = stack_of(viewer.add_image(tissue, affine=affine, scale=(1, 0.5, 0.5)))
    assert (turned.pixel_size, turned.depths[1], turned.origin) == (0.75, 4, (0, 10, 20))
    rgb = np.stack([tissue, tissue // 2, tissue // 4], -1)
    image = stack_of(viewer.add_image(rgb[None], scale=(1, 4, 750, 750), units="nm"))
    assert (image.shape, image.pixel_size) == (tissue.shape, 0.75)
    assert_array_equal(image.section(3), rgb[3])


def test_a_layer_with_a_leading_axis_of_one_is_segmented(user, tissue):
    image = user.viewer.add_image(tissue[None, :3], scale=(1, 4, 0.75, 0.75))
    user.viewer.dims.set_current_step(1, 2)
    layer = add_nuclei(user.viewer, image)
    user.until(lambda: user.sees(layer).any())
    assert layer.data.shape == (3, 192, 192) and layer.scale.tolist() == [4, 0.75, 0.75]
    assert_array_equal(user.sees(layer), layer.data[2])


def test_another_readers_failure_is_a_message(viewer):
    def plane(block_id):
        if block_id[0] == 4:
            raise KeyError("chunk")
        return np.zeros((1, 8, 8), np.uint8)

    data = da.map_blocks(plane, chunks=((1,) * 5, (8,), (8,)), meta=np.empty((0, 0, 0), np.uint8))
    with pytest.raises(NucsegError, match="theirs"):
        stack_of(viewer.add_image(data, name="theirs")).plane(4).compute()


@pytest.mark.parametrize("name", ["a.ome.zarr", "a.ome.tif"])
def test_our_labels_reopen_in_their_place_to_be_painted_and_saved(viewer, tmp_path, name):
    labels = np.zeros((3, 20, 20), np.uint16)
    spacing = Spacing(0.5, 1, (0, 2, 7), (0, 30, -4))
    write_labels(tmp_path / name, labels, labels.shape, labels.dtype, spacing)
    (layer,) = viewer.open(tmp_path / name, plugin=PLUGIN)
    assert layer.translate.tolist() == [0, 30, -4]
    layer.paint((1, 5, 5), 9)
    write_label_layer(str(tmp_path / name), *layer.as_layer_data_tuple()[:2])
    again = read_labels(tmp_path / name)
    assert again.data[1, 5, 5].compute() == 9 and Spacing.of(again) == spacing
