import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_nucseg import NucsegError
from napari_nucseg.nuclei import pipeline, search
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.pipeline import score_objects, segment_plane
from napari_nucseg.nuclei.settings import INFERRED, NucleiSettings
from napari_nucseg.nuclei.simulate import simulate_stack
from napari_nucseg.nuclei.steps import grid

PLANE = simulate_stack(planes=3, size=200)[0][1]
METHODS = ["adaptive", "paper"]
CHANGES = {
    "method": "paper",
    "pixel_size": 0.6,
    "nucleus_size": 13,
    "threshold": 0.999,
    "dark_nuclei": True,
    "reflectance": False,
    "field": "frame",
    "full_scale": 200,
    "pixel_aspect": 1.3,
    "f": 0.6,
    "g": 0.9,
    "h": 1.0,
    "linking": 0.3,
    "iterations": 4,
    "min_area": 70,
    "max_area": 100,
    "max_eccentricity": 0.5,
    "background_area": 10,
    "hole_area": 10,
    "filter_passes": 1,
    "filter_decay": 0.2,
    "filter_linking": 0.1,
    "filter_min_area": 100,
    "filter_eccentricity": 0.3,
    "growth_area": 80,
    "growth_eccentricity": 0.4,
}


@functools.cache
def result(method):
    return segment_plane(PLANE, NucleiSettings(method=method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", NucleiSettings.descriptions())
def test_a_rerun_from_a_previous_result_equals_a_fresh_one(method, name):
    settings = NucleiSettings(method=method).replace(**{name: CHANGES[name]})
    fresh = segment_plane(PLANE, settings)
    again = segment_plane(PLANE, settings, previous=result(method))
    for part in ("field", "time_matrix", "candidates", "scores", "labels"):
        assert np.array_equal(getattr(again, part), getattr(fresh, part)), part


@pytest.mark.parametrize(
    ("method", "name", "spared"),
    [
        ("adaptive", "threshold", "find_candidates"),
        ("adaptive", "min_area", "time_matrix"),
        ("adaptive", "h", "window_maps"),
        ("paper", "f", "filtered_stimulus"),
        ("paper", "filter_passes", "field"),
    ],
)
def test_earlier_stages_are_not_run_again(method, name, spared, monkeypatch):
    previous = result(method)
    monkeypatch.delattr(pipeline.CleanPlane if spared == "field" else search, spared)
    settings = previous.settings.replace(**{name: CHANGES[name]})
    assert not np.array_equal(
        segment_plane(PLANE, settings, previous=previous).labels, previous.labels
    )


@pytest.mark.parametrize("method", METHODS)
def test_kept_and_rejected_make_up_the_candidates(method):
    found = result(method)
    assert np.array_equal(found.labels + found.rejected, found.candidates)
    assert (found.scores[found.labels[found.labels > 0]] >= 0.5).all()
    assert found.labels.any() and not found.labels[~found.field].any()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tile", [grid.TILE, 120])
def test_any_labels_get_the_scores_of_equal_candidates(method, tile, monkeypatch):
    found = result(method)
    monkeypatch.setattr(grid, "TILE", tile)
    scores = score_objects(PLANE, found.candidates * np.int64(2**34), found.settings)
    assert list(scores) == [i * 2**34 for i in range(1, len(found.scores))]
    assert list(scores.values()) == pytest.approx(found.scores[1:], abs=0.01)


def test_the_linking_and_the_ann_each_change_the_default_result():
    found = result("adaptive")
    for change in ({"linking": 0}, {"threshold": 0}):
        other = segment_plane(PLANE, found.settings.replace(**change))
        assert not np.array_equal(other.labels, found.labels)


@given(st.sampled_from(METHODS), st.none() | st.floats(0.2, 2), st.none() | st.floats(6, 30))
def test_writing_out_the_defaults_changes_nothing(method, pixel_size, nucleus_size):
    settings = NucleiSettings(method=method, pixel_size=pixel_size, nucleus_size=nucleus_size)
    resolved = settings.resolved()
    assert resolved.zoom == settings.zoom
    for name in CHANGES.keys() - {"pixel_size", *INFERRED}:
        assert getattr(resolved, name) is not None
        assert resolved.working(name) == settings.working(name)


def test_a_model_of_the_other_method_is_refused():
    with pytest.raises(NucsegError, match="trained for the paper method"):
        segment_plane(PLANE, NucleiSettings(), shipped_model("paper"))
