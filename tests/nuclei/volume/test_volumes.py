"""Nuclei in 3-D, from the public function."""

from functools import cache
from weakref import WeakSet

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from napari_nucseg import NucsegError, evaluate, measure_nuclei, segment_nuclei
from napari_nucseg.image.image import Image
from napari_nucseg.nuclei.volume import method, search
from napari_nucseg.nuclei.volume.levels import Levels
from napari_nucseg.nuclei.volume.simulate import (
    Microscope,
    Nuclei,
    simulate_epithelium,
    simulate_volume,
)
from napari_nucseg.nuclei.volume.solids import Cut, Solids
from tools.nuclei.data import WEIGHTS, set_frames

KNOWN = {"nucleus_size": 14, "dark_nuclei": False, "reflectance": False, "field": "frame"}


def linked(image, step=2.5, **settings):
    return segment_nuclei(image, **{"pixel_size": 1, "z_step": step, "link": True} | settings)


def in_3d(labels, reference):
    return evaluate(labels, reference).iloc[-1]


@cache
def packed():
    return simulate_volume(np.arange(60) * 2.5, 72, 1, Nuclei(packing=0.4))


@pytest.mark.parametrize(
    ("depths", "nuclei", "microscope"),
    [
        (range(0, 60, 2), Nuclei(packing=0.6, seams=0), Microscope()),
        (range(70), Nuclei(diameter=22), Microscope(fading=0.85, photons=15)),
        (range(0, 80, 6), Nuclei(), Microscope()),
        ([0, 2, 3, 7, 9, 13, 14, 16, 20, 23, 27, 28, 32, 35, 37, 41], Nuclei(), Microscope()),
        (range(0, 60, 3), Nuclei(packing=0.1), Microscope(section=5)),
        (
            range(0, 60, 2),
            Nuclei(diameter=18, packing=0.12, height=0.65),
            Microscope(blur=0.5, section=0.8, photons=2000, haze=0.5),
        ),
    ],
    ids=["packed", "fine and fading", "coarse", "uneven", "out-of-focus light", "spinning disc"],
)
def test_simulated_nuclei_are_found_whole_with_only_the_calibration(depths, nuclei, microscope):
    pixels, truth = simulate_volume(depths, 96, 3, nuclei, microscope)
    labels = segment_nuclei(Image(pixels, 0.5, tuple(0.5 * d for d in depths)), link=True)
    scores = in_3d(labels, truth)
    assert scores["f1_3d"] > 0.88
    assert scores["volume_ratio"] == pytest.approx(1, abs=0.15 if microscope.section < 5 else 0.3)


@pytest.mark.parametrize("name", ["general", "reflectance", "paper"])
def test_a_shipped_model_holds_no_copy_of_the_networks_that_all_share(name):
    stored = np.load(WEIGHTS / f"{name}.npz")
    assert "output_bias" in stored and not {"volume_network", "tissue_network"} & set(stored)


def test_the_embryos_that_are_kept_for_scoring(data):
    frames = set_frames("bbbc050_3d", "test")
    found = [linked(frame.image, 2, pixel_size=0.8) for frame in frames]
    scores = pd.DataFrame(map(in_3d, found, (frame.labels for frame in frames), strict=True))
    objects = scores.filter(like="objects_3d").sum(axis=1)
    assert np.average(scores["f1_3d"], weights=objects) > 0.85
    voxels = [np.count_nonzero(frame.labels) for frame in frames]
    assert np.average(scores["volume_ratio"], weights=voxels) == pytest.approx(1, abs=0.1)


def test_dark_and_coloured_nuclei_are_found_too():
    pixels, truth = (array[:20] for array in packed())
    grey = 230 - 200 * (pixels / pixels.max())
    colour = np.uint8(np.stack([0.8 * grey, 0.8 * grey, 60 + 0.7 * grey], axis=-1))
    assert in_3d(linked(colour, channel_axis=-1), truth)["f1_3d"] > 0.85


def test_no_nucleus_is_cut_or_doubled_at_a_seam(monkeypatch):
    pixels, _ = packed()
    whole = linked(pixels, **KNOWN)
    monkeypatch.setattr(method, "BLOCK_LEVELS", 30)
    monkeypatch.setattr(search, "_TILE", 40)
    scores = in_3d(linked(pixels, **KNOWN), whole)
    assert scores["f1_3d"] > 0.99
    assert scores["volume_ratio"] == pytest.approx(1, abs=0.005)


def test_a_nucleus_that_two_blocks_see_on_either_side_of_their_seam_counts_once():
    def block(middle, other):
        runs = [(z, 4, 2, 9, 0) for z in range(middle - 2, middle + 3)] + [(other, 20, 0, 5, 1)]
        places = np.array([[middle / 6, 0.3, 0.4], [other / 6, 1.4, 0.2]])
        return Solids.of(
            np.array(runs), np.ones(2), np.array([middle, other]), places, np.ones((2, 0))
        )

    blocks, shape = [block(9, 5), block(10, 9)], (20, 32, 32)
    cuts = [Cut.through(blocks, z, shape) for z in range(20)]
    labels = np.array([cut.labels(cut.scores > 0, shape[1:]).decode() for cut in cuts])
    assert labels[:, 4, 4].tolist() == [0] * 7 + [9001] * 5 + [0] * 8
    assert (labels[5, 20, 0], labels[9, 20, 0]) == (5001, 9002)


def test_a_lazy_stack_reads_only_the_blocks_of_the_planes_asked_for(monkeypatch):
    monkeypatch.setattr(method, "BLOCK_LEVELS", 30)
    pixels, read = np.concatenate([packed()[0][:, :40, :40]] * 2), set()

    def plane(block, block_id=None):
        read.add(block_id[0])
        return block

    lazy = da.from_array(pixels, (1, -1, -1)).map_blocks(plane, meta=pixels[:0])
    labels = linked(lazy, **KNOWN, full_scale=4095)
    assert isinstance(labels, da.Array) and not read
    first = labels[3].compute()
    assert max(read) < 45
    assert_array_equal(first, linked(pixels, **KNOWN, full_scale=4095)[3])


def test_blocks_are_let_go_as_their_planes_are_done(monkeypatch):
    alive, most, nothing = WeakSet(), [], np.empty((0, 5), int)

    def block(*_):
        alive.add(made := Solids.of(nothing, nothing[:, 0], nothing[:, 0], nothing[:, :3], nothing))
        most.append(len(alive))
        return made

    monkeypatch.setattr(method, "BLOCK_LEVELS", 30)
    monkeypatch.setattr(search, "search_block", block)
    linked(da.zeros((360, 8, 8)), **KNOWN, full_scale=1).max().compute(scheduler="sync")
    assert len(most) == 12 and max(most) <= 4


def test_in_reflectance_linking_leaves_each_plane_as_it_was(monkeypatch):
    pixels, truth = simulate_epithelium(range(0, 100, 2), 128)
    flat, solid = segment_nuclei(pixels, pixel_size=0.75), linked(pixels, 1.5, pixel_size=0.75)
    assert_array_equal(solid > 0, flat > 0)
    assert_array_equal(*(evaluate(labels, truth)["f1"] for labels in (solid, flat)))
    assert in_3d(solid, truth)["f1_3d"] > 0.7
    monkeypatch.setattr(method, "BLOCK_LEVELS", 14)
    assert_array_equal(linked(pixels, 1.5, pixel_size=0.75), solid)


def test_a_column_that_runs_through_every_block_is_cut_at_the_same_places_in_each(monkeypatch):
    pixels = np.repeat(simulate_epithelium([0], 64, 2)[0], 40, axis=0)
    whole = linked(pixels, 4, pixel_size=0.75)
    monkeypatch.setattr(method, "BLOCK_LEVELS", 7)
    assert_array_equal(linked(pixels, 4, pixel_size=0.75), whole)
    assert whole.any() and (whole.astype(bool) == whole[0].astype(bool)).all()


def test_planes_that_are_far_apart_share_no_nucleus_and_give_no_volume(tissue):
    pixels = np.repeat(tissue[:2], 2, axis=0)
    labels = linked(pixels, 16, pixel_size=0.75)
    assert_array_equal(labels > 0, segment_nuclei(pixels, pixel_size=0.75) > 0)
    measured = measure_nuclei(pixels, labels, pixel_size=0.75, z_step=16, link=True)
    assert len(measured.objects) == len(measured.nuclei) == len(np.unique(labels)) - 1
    assert measured.objects["volume_um3"].isna().all()


@pytest.mark.parametrize("fill", ["blank", "noise"])
def test_a_stack_without_nuclei_has_none(fill):
    pixels = np.random.default_rng(0).poisson(20 * (fill == "noise"), (20, 64, 64)).astype("u1")
    assert not linked(pixels, **KNOWN).any()


@pytest.mark.parametrize("shape", [(2, 64, 64), (30, 9, 200), (5, 1, 1)])
def test_any_shape_of_stack_is_taken(shape):
    pixels = np.resize(packed()[0], shape)
    assert linked(pixels, **KNOWN).shape == shape


@pytest.mark.parametrize(
    ("planes", "calibration"),
    [(3, {"pixel_size": 1}), (3, {"z_step": 2}), (1, {"pixel_size": 1, "z_step": 2})],
)
def test_3d_needs_a_calibrated_stack(planes, calibration):
    with pytest.raises(NucsegError, match="pixel size and its z step"):
        segment_nuclei(np.zeros((planes, 32, 32)), link=True, **calibration)


@pytest.mark.parametrize("depths", [np.arange(40) * 0.3, np.arange(9) * 4.0, [0, 1, 4, 5, 5, 9]])
def test_a_level_is_a_mean_of_the_planes_around_it(depths):
    levels = Levels.through(depths, 14)
    for level in range(1, len(levels) - 1):
        planes, shares = zip(*levels.weights(level).items(), strict=True)
        assert sum(shares) == pytest.approx(1)
        assert np.dot(levels.of_planes[list(planes)], shares) == pytest.approx(level, abs=1e-3)


def test_evaluate_scores_3d_objects_only_where_there_are_such():
    truth = np.zeros((8, 20, 20), int)
    truth[:4, 2:8, 2:8], truth[4:, 2:8, 2:8], truth[2:6, 12:18, 12:18] = 5, 9, 7
    labels = np.where(truth == 7, 0, truth)
    labels[2, 12:18, 12:18] = 3
    scores = in_3d(labels, truth)
    assert scores[["objects_3d", "reference_objects_3d", "f1_3d", "volume_ratio"]].tolist() == [
        3, 3, pytest.approx(2 / 3), 0.75
    ]  # fmt: skip
    sections = truth + (truth > 0) * 100 * np.arange(8)[:, None, None]
    assert "f1_3d" not in evaluate(sections, truth)
    assert evaluate(sections, truth, link=True).iloc[-1]["objects_3d"] == 2
    assert "f1_3d" not in evaluate(truth, truth * (np.arange(8) == 3)[:, None, None])
