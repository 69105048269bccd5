import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_nucseg import NucsegError
from napari_nucseg.hippocampus import layer_scores, measure_layers


def half_ring(radius, thickness):
    """A C, open to the right, and each pixel's angle from the C's upper end."""
    y, x = np.indices((2 * radius + 6 * thickness,) * 2) - radius - 3 * thickness + 0.5
    ring = (abs(np.hypot(y, x) - radius) < thickness / 2) & (x < 0)
    return ring.astype(np.uint8), np.arctan2(-x, -y)


@pytest.mark.parametrize(("radius", "thickness"), [(40, 4), (100, 14), (400, 70)])
def test_a_half_ring_has_its_known_size(radius, thickness):
    labels, _ = half_ring(radius, thickness)
    sp, sg = measure_layers(np.ones(labels.shape), labels, dark_cells=True, pixel_size=2).layers
    assert sp["area_um2"] == 4 * labels.sum()
    assert sp["length_um"] == pytest.approx(2 * np.pi * radius, rel=0.03)
    assert sp["thickness_um"] == pytest.approx(2 * thickness, rel=0.04)
    assert sg["area_um2"] == 0 and math.isnan(sg["mean_stain"])


def test_a_closed_ring_and_a_fork_are_measured_in_full():
    half, _ = half_ring(150, 12)
    ring, fork = half | half[:, ::-1], np.zeros((300, 300), np.uint8)
    fork[20:32, 20:280] = fork[20:232, 140:152] = 1
    for labels, length in ((ring, 300 * np.pi), (fork, 460)):
        sp, _ = measure_layers(np.ones(labels.shape), labels, dark_cells=True).layers
        assert sp["length_px"] == pytest.approx(length, rel=0.05)


@pytest.mark.parametrize("exposure", [1, 200])
def test_stain_is_density_over_background_and_counts_unstained_stretches(exposure):
    labels, angle = half_ring(100, 14)
    image = exposure * np.where((labels > 0) & (angle < np.pi / 2), 20, 200)
    measured = measure_layers(image, labels, dark_cells=True)
    assert measured.layers[0]["mean_stain"] == pytest.approx(0.5)
    assert measured.layers[0]["background"] == 200 * exposure
    position, stain = np.transpose([(row["position_px"], row["stain"]) for row in measured.profile])
    assert stain[position < 145] == pytest.approx(1) and stain[position > 170] == pytest.approx(0)


def test_fluorescence_is_intensity_over_background_beside_the_other_layer():
    labels = np.zeros((100, 200), np.uint8)
    labels[30:40, 20:180], labels[42:62, 20:180] = 1, 2
    image = np.array([100, 400, 5000], np.uint16)[labels]
    sp, sg = measure_layers(image, labels, dark_cells=False).layers
    assert (sp["mean_stain"], sg["mean_stain"]) == (300, 4900)
    assert sp["length_px"] == pytest.approx(160, abs=2) and "length_um" not in sp


def test_pieces_add_up_and_are_numbered_from_the_top():
    labels = np.zeros((200, 200), np.uint8)
    labels[150:160, 20:70], labels[30:40, 20:120] = 2, 2
    measured = measure_layers(np.ones(labels.shape), labels, dark_cells=True)
    assert measured.layers[1]["length_px"] == pytest.approx(150, abs=3)
    ends = {row["piece"]: row["position_px"] for row in measured.profile}
    assert ends == pytest.approx({1: 98, 2: 48}, abs=3)


small_labels = arrays(np.uint8, (7, 9), elements=st.sampled_from([0, 1, 2, 255]))


@given(small_labels, st.sampled_from([0, 9, np.nan]))
def test_any_scribble_is_measured(labels, value):
    rows = measure_layers(np.full(labels.shape, value), labels, dark_cells=True).layers
    assert [row["area_px"] for row in rows] == [(labels == 1).sum(), (labels == 2).sum()]


def test_scores_leave_out_uncertain_pixels():
    scores = layer_scores(np.array([[1, 1, 1, 2, 2, 0, 1]]), np.array([[1, 1, 0, 2, 1, 2, 255]]))
    assert scores == pytest.approx({"tp": 0.8, "fp": 0.2, "dice_sp": 2 / 3, "dice_sg": 0.5})


@given(small_labels, small_labels)
def test_tp_one_way_is_precision_the_other(first, second):
    there, back = layer_scores(first, second), layer_scores(second, first)
    assert there["tp"] == pytest.approx(1 - back["fp"], nan_ok=True)


@pytest.mark.parametrize(
    ("reference", "message"), [(np.zeros((3, 4)), "shape"), (np.full((3, 3), 257), "not 257")]
)
def test_foreign_labels_are_refused(reference, message):
    with pytest.raises(NucsegError, match=message):
        layer_scores(np.zeros((3, 3), int), reference)
