import subprocess
import sys
import threading

import cv2
import dask.array as da
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from napari_nucseg import NucleiSettings, NucsegError, read_stack, segment_nuclei
from napari_nucseg.cores import limited_to
from napari_nucseg.measure.scores import compare, scores
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.pipeline import segment_plane
from napari_nucseg.nuclei.simulate import simulate_stack
from napari_nucseg.nuclei.steps import grid
from napari_nucseg.nuclei.tiles import search_in_tiles

STACK = simulate_stack(planes=3, size=200)[0]
each_method = pytest.mark.parametrize("method", ["adaptive", "paper"])


@each_method
@pytest.mark.parametrize(
    "convert",
    [
        lambda image: image.astype(np.uint16),
        lambda image: image * np.uint16(16),
        lambda image: np.rint(image * (4095 / 255)).astype(np.uint16),
        lambda image: (image * np.uint16(257)).astype(">u2"),
        lambda image: image * np.uint16(256),
        lambda image: image.astype(np.int32),
        lambda image: image / 255,
        lambda image: image.astype(np.float32),
    ],
)
def test_bit_depth_does_not_matter(method, convert):
    expected, found = (segment_nuclei(s, method=method) for s in (STACK, convert(STACK)))
    assert np.array_equal(np.unique(found), np.unique(expected))
    assert (found != expected).sum() < 0.002 * np.count_nonzero(expected)


@pytest.mark.parametrize("axis", [0, -1])
def test_grey_in_colour_and_dark_nuclei_give_the_same_labels(axis):
    expected = segment_nuclei(STACK[1])
    assert np.array_equal(
        segment_nuclei(np.stack([STACK[1]] * 3, axis), channel_axis=axis), expected
    )
    assert np.array_equal(segment_nuclei(255 - STACK[1], dark_nuclei=True), expected)


def test_gain_and_offset_do_not_matter():
    changed = segment_nuclei(STACK[1] * 0.37 - 20)
    assert scores([compare(changed, segment_nuclei(STACK[1]))])["dice"] > 0.995


def test_the_planes_of_an_array_share_the_cores(monkeypatch):
    with limited_to(1):
        alone = segment_nuclei(STACK[:2])
    # Neither plane gets past this until the other has begun.
    both, segmented = threading.Barrier(2, timeout=30), NucleiMethod.segmented
    monkeypatch.setattr(
        NucleiMethod, "segmented", lambda *given: (both.wait(), segmented(*given))[1]
    )
    with limited_to(2):
        assert np.array_equal(segment_nuclei(STACK[:2]), alone)


@each_method
def test_a_lone_plane_gives_the_labels_of_its_lazy_twin(method):
    lazy = segment_nuclei(da.from_array(STACK[1]), method=method).compute()
    assert np.array_equal(segment_nuclei(STACK[1], method=method), lazy)


def test_dask_is_lazy_and_ids_are_unique():
    reads = []

    def read(block, block_id=None):
        reads.append(block_id[0])
        return block

    data = da.from_array(STACK, chunks=(1, 90, 200)).map_blocks(read, meta=STACK[:0])
    lazy, labels = segment_nuclei(data), segment_nuclei(STACK)
    assert not reads and lazy.dtype == labels.dtype
    assert np.array_equal(lazy[0].compute(), labels[0])
    # The settings are found once, at the first plane that is asked for.
    reads.clear()
    assert np.array_equal(lazy[2].compute(), labels[2]) and set(reads) == {2}
    assert sum(len(np.unique(plane)) - 1 for plane in labels) == len(np.unique(labels)) - 1


def test_what_read_stack_gives_brings_its_calibration_and_colour(tmp_path):
    picture = np.dstack([STACK[1], STACK[1] // 2, 255 - STACK[1]])
    tifffile.imwrite(tmp_path / "a.ome.tif", picture, metadata={"PhysicalSizeX": 0.25})
    found = segment_nuclei(read_stack(tmp_path / "a.ome.tif"), nucleus_size=3, reflectance=False)
    expected = segment_nuclei(picture, channel_axis=-1, nucleus_size=12, reflectance=False)
    assert expected.any() and np.array_equal(found.compute(), expected)


@each_method
@pytest.mark.parametrize("size", [None, 8, 17])
def test_tiles_neither_cut_nor_double_nor_lose_nuclei(method, size, monkeypatch):
    settings = NucleiSettings(method=method, nucleus_size=size)
    zoom = 1 / settings.zoom[1]
    plane = cv2.resize(simulate_stack(planes=2, size=640)[0][1], None, fx=zoom, fy=zoom)
    whole = segment_plane(plane, settings)
    monkeypatch.setattr(grid, "TILE", 260)
    tiled = segment_plane(da.from_array(plane, chunks=300), settings, searcher=search_in_tiles)
    assert not tiled.search.stages and np.array_equal(tiled.field, whole.field)
    # The paper's filter fills holes of any size, so that tiles as small as these sway it.
    assert (tiled.time_matrix != whole.time_matrix).mean() < 0.02
    least = 0.99 if method == "adaptive" else 0.95
    assert scores([compare(tiled.labels, whole.labels)])["f1_iou_0.9"] > least


@each_method
@pytest.mark.parametrize("plane", [np.zeros((300, 300)), np.full((64, 64), 7), np.eye(2), [[1]]])
def test_blank_and_tiny_planes_have_no_nuclei(method, plane):
    labels = segment_nuclei(plane, method=method)
    assert labels.shape == np.shape(plane) and not labels.any()


@each_method
@given(
    plane=arrays(
        st.sampled_from([np.uint8, np.int16, bool]),
        array_shapes(min_dims=2, max_dims=2, max_side=150),
    ),
    size=st.sampled_from([None, 3, 40, 900]),
)
def test_any_plane_can_be_segmented(method, plane, size):
    assert segment_nuclei(plane, method=method, nucleus_size=size).shape == plane.shape


@pytest.mark.parametrize(
    ("image", "options", "cause"),
    [
        (np.full((9, 9), np.nan), {}, "NaN"),
        (np.full((2, 9, 9), np.inf), {}, "infinite"),
        (np.zeros(9), {}, "dimensions"),
        (np.zeros((2, 2, 9, 9)), {}, "dimensions"),
        (np.zeros((0, 9)), {}, "no pixels"),
        (np.zeros((9, 9), complex), {}, "real numbers"),
        (np.zeros((9, 9, 3)), {}, "channel_axis"),
        (np.zeros((9, 9)), {"channel_axis": 5}, "colours"),
        (STACK, {"pixel_size": -1}, "pixel_size"),
        (STACK, {"pixel_size": 352.8, "nucleus_size": 8}, "pixels across"),
        (STACK, {"min_area": 90, "max_area": 50}, "min_area"),
        (STACK, {"method": "best"}, "method"),
        (STACK, {"pixelsize": 1}, "Unknown setting"),
        (STACK, {"model": "mine.npz"}, "load_model"),
    ],
)
def test_bad_input_gets_a_message(image, options, cause):
    with pytest.raises(NucsegError, match=cause):
        segment_nuclei(image, **options)


def test_segmenting_imports_no_heavy_library():
    script = (
        "import sys, numpy, napari_nucseg; napari_nucseg.segment_nuclei(numpy.eye(50));"
        "print(*{'sklearn', 'torch', 'pandas', 'matplotlib', 'dask'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()
