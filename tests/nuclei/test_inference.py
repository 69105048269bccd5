import cv2
import imageio.v3 as iio
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_nucseg import NucleiSettings, measure_nuclei, segment_nuclei
from napari_nucseg.image.image import Image
from napari_nucseg.nuclei import inference
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.simulate import image_model, tissue_frame


def found_for(data, **typed):
    return NucleiMethod(Image(data), NucleiSettings(**typed)).complete_settings


@settings(max_examples=20)
@given(st.floats(0.6, 9), st.booleans(), st.integers(0, 99))
def test_size_and_polarity_are_found(zoom, dark, seed):
    image = cv2.resize(image_model(3, seed=seed, size=160, count=20)[0], None, fx=zoom, fy=zoom)
    found = found_for(255 - image if dark else image)
    assert found.nucleus_size == pytest.approx(11.1 * zoom, rel=0.3)
    assert found.dark_nuclei == dark


def test_the_size_is_in_micrometres_and_a_wrong_calibration_does_no_harm(tissue):
    assert found_for(tissue, pixel_size=40).nucleus_size == pytest.approx(40 * 10.67, rel=0.01)
    assert np.array_equal(segment_nuclei(tissue[:2], pixel_size=40), segment_nuclei(tissue[:2]))


def test_enlarged_nuclei_in_reflectance_leave_the_size_as_usual():
    image, _ = tissue_frame(np.ones((400, 400), bool), 0.5, np.random.default_rng(3), 0.7)
    assert found_for(image).nucleus_size > 14
    assert found_for(image, pixel_size=0.75).nucleus_size == 8


def test_what_is_typed_stands(tissue):
    typed = {"nucleus_size": 30, "dark_nuclei": True, "reflectance": False, "field": "frame"}
    assert typed.items() <= found_for(tissue, **typed).to_dict().items()


def test_the_paper_method_keeps_its_published_size_and_polarity(tissue):
    found = found_for(255 - tissue.repeat(2, 1).repeat(2, 2), method="paper", pixel_size=0.5)
    assert (found.nucleus_size, found.dark_nuclei) == (8, False)


def test_debris_at_the_surface_does_not_set_the_size(data):
    frame = iio.imread(data / "rcm/test/images/site33_7.93um.png")
    for plane in (frame, frame[::-1], frame.T):
        assert found_for(plane).nucleus_size == pytest.approx(10.67)
    assert found_for(255 - frame).dark_nuclei


@pytest.mark.parametrize("site", [26, 48])
def test_small_nuclei_at_the_surface_outweigh_the_usual_size_and_the_round_field(data, site):
    frame = iio.imread(data / f"rcm/train/images/site{site}_7.93um.png")
    binned = cv2.resize(frame, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    assert 4 < found_for(binned).nucleus_size < 7


@settings(max_examples=10)
@given(st.sets(st.integers(0, 8), min_size=1, max_size=3))
def test_blank_planes_have_no_say(tissue, shown):
    stack = np.zeros((9, 384, 384), np.uint16)
    stack[list(shown)] = 4095 - tissue[5].repeat(2, 0).repeat(2, 1) * np.uint16(15)
    found = found_for(stack)
    assert (found.full_scale, found.dark_nuclei, found.field) == (4095, True, "tissue")
    assert found.nucleus_size == pytest.approx(22, rel=0.15)


def test_a_16_bit_stack_with_blank_planes_is_not_called_saturated(tissue):
    stack = tissue[:5] * np.uint16(200)
    stack[::2] = 0
    flags = measure_nuclei(stack, segment_nuclei(stack)).planes["flag"].tolist()
    assert flags == ["no tissue", "", "no tissue", "", "no tissue"]


def test_a_long_stack_is_judged_from_a_few_planes(tissue):
    read = []
    inference.complete(NucleiSettings(), lambda z: read.append(z) or tissue[z % 10], 5000)
    assert len(read) == 3


def test_a_mosaic_is_judged_from_several_places():
    small = image_model(3, size=600, count=300)[0]
    mosaic = cv2.resize(np.tile(small, (2, 2)), None, fx=2.5, fy=2.5)
    # The busiest place of all has nuclei of another size and polarity.
    mosaic[:130, :130] = (255 - 2.0 * image_model(5, size=130, count=40)[0]).clip(0)
    found = found_for(mosaic)
    assert found.nucleus_size == pytest.approx(28, rel=0.25) and not found.dark_nuclei


def test_what_was_found_is_stored_apart_and_not_found_again(tissue, monkeypatch):
    method = NucleiMethod(Image(tissue), NucleiSettings(threshold=0.4))
    stored = method.stored_settings()
    assert stored["nucleus_size"] is None
    stored["inferred"]["nucleus_size"] = 12.5
    monkeypatch.delattr(inference, "scouted")
    opened = NucleiMethod.from_stored(method.image, stored, None)
    assert opened.settings == method.settings and opened.stored_settings() == stored
    changed = opened.configured(opened.settings.replace(threshold=0.6), None)
    assert changed.complete_settings.nucleus_size == 12.5


@pytest.mark.parametrize("name", ["Emb1_t351", "Emb1_t501", "Emb2_t501"])
def test_an_embryo_that_passes_for_tissue_on_some_planes_is_measured_in_the_frame(data, name):
    assert (
        found_for(iio.imread(data / f"nuclei_sets/bbbc050_3d/images/{name}.tif")).field == "frame"
    )


def test_a_stack_of_fluorescent_tissue_beside_glass_keeps_its_tissue(data):
    tissue = iio.imread(min(data.glob("nuclei_sets/tissue_dapi/images/*18128_21684*")))
    stack = np.stack([np.pad(np.roll(tissue, 3 * z, 0), ((0, 0), (0, 200))) for z in range(20)])
    stack[:2] = 0
    assert found_for(stack).field == "tissue"
