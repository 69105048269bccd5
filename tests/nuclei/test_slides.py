import json
import threading

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from napari_nucseg import evaluate, measure_nuclei, read_labels, run_batch, segment_nuclei
from napari_nucseg.errors import Cancelled
from napari_nucseg.image import lazy_planes
from napari_nucseg.image.image import Image
from napari_nucseg.image.outlines import files, tracing
from napari_nucseg.labels.runs import Runs
from napari_nucseg.measure import planes
from napari_nucseg.nuclei import glass, slides
from napari_nucseg.nuclei.steps import grid

SECTION = np.s_[100:700, 150:750]


@pytest.fixture
def small_limits(monkeypatch):
    """So that 2,000 pixels make a slide, and its section lies across seams."""
    monkeypatch.setattr(planes, "LARGEST_WHOLE", 10**6)
    monkeypatch.setattr(grid, "TILE", 220)
    monkeypatch.setattr(slides, "BAND", 300)
    monkeypatch.setattr(glass, "SAMPLE_SIDE", 400)
    monkeypatch.setattr(files, "PAGE", 16)
    monkeypatch.setattr(tracing, "SQUARE", 400)
    monkeypatch.setattr(lazy_planes, "TILE", 512)


def write_slide(path, pixels):
    options = {"tile": (256, 256), "photometric": "rgb"}
    sizes = {"axes": "YXS", "PhysicalSizeX": 0.25, "PhysicalSizeY": 0.25}
    with tifffile.TiffWriter(path, ome=True) as file:
        file.write(pixels, subifds=1, metadata=sizes, **options)
        file.write(pixels[::4, ::4], subfiletype=1, **options)
    return path


def bare(shape):
    return np.random.default_rng(0).integers(241, 244, (*shape, 3), np.uint8)


def test_many_cores_search_no_more_tiles_than_memory_allows(tmp_path, small_limits, monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 255, (1100, 1000, 3), np.uint8)
    path, threads, segment = write_slide(tmp_path / "s.ome.tif", pixels), [], slides.segment_plane

    def watched(*given):
        threads.append(threading.get_ident())
        return segment(*given)

    monkeypatch.setattr(slides, "segment_plane", watched)
    known = {"nucleus_size": 5, "dark_nuclei": True, "reflectance": False, "field": "frame"}
    assert not run_batch("nuclei", path, tmp_path / "out", threads=16, **known).problems
    assert len(threads) > 3 >= len(set(threads)) > 1


def test_a_slide_in_tiles_is_as_its_section_in_one_piece(data, tmp_path, small_limits, monkeypatch):
    pixels = bare((1900, 2100))
    pixels[SECTION] = iio.imread(min(data.glob("nuclei_sets/monuseg/images/*")))[:600, :600]
    path, searched, segment = write_slide(tmp_path / "s.ome.tif", pixels), [], slides.segment_plane
    monkeypatch.setattr(slides, "segment_plane", lambda *a: searched.append(1) or segment(*a))
    monkeypatch.setattr(Runs, "decode", only_small(Runs.decode))
    report = run_batch("nuclei", path, tmp_path / "out", qupath=True)
    assert not report.problems and len(searched) == 4
    monkeypatch.undo()

    (folder,) = report.written
    labels, nuclei = tifffile.imread(folder / "labels.ome.tif"), pd.read_csv(folder / "nuclei.csv")
    settings = json.loads((folder / "run.json").read_text())["inferred"] | {"pixel_size": 0.25}
    assert (settings["dark_nuclei"], settings["field"]) == (True, "tissue")
    part = np.s_[:900, :900]
    whole = segment_nuclei(pixels[part], channel_axis=-1, **settings)
    assert evaluate(labels[part], whole)["f1"].iloc[-1] > 0.93
    again = measure_nuclei(pixels[part], labels[part], channel_axis=-1, **settings)
    inner = again.nuclei["y_um"].between(40, 160) & again.nuclei["x_um"].between(52, 172)
    same = ["label", "y_um", "x_um", "area_um2", "nearest_neighbour_um", "eosin_ring_mean"]
    assert inner.mean() > 0.5 and len(nuclei) == len(again.nuclei)
    np.testing.assert_allclose(nuclei[same][inner], again.nuclei[same][inner], rtol=1e-5)
    (row,) = pd.read_csv(folder / "planes.csv").itertuples()
    assert row.field_area_um2 == pytest.approx(150**2, rel=0.05)
    assert row.ncr == pytest.approx(again.planes["ncr"][0], rel=0.05)
    outlines = json.loads((folder / "nuclei.geojson").read_text())["features"]
    areas = {each["properties"]["measurements"]["area_um2"] for each in outlines}
    assert len(outlines) == len(nuclei) and areas == set(nuclei["area_um2"])
    assert 0 < row.likely_false < row.count / 2
    (small,) = read_labels(folder / "labels.ome.tif").levels
    np.testing.assert_array_equal(small, labels[::4, ::4])


def only_small(decode):
    def checked(runs):
        assert np.prod(runs.shape) < 3 * 10**6
        return decode(runs)

    return checked


def test_a_bare_slide_can_be_cancelled_and_has_no_tissue(tmp_path, small_limits):
    path = write_slide(tmp_path / "s.ome.tif", bare((1100, 1100)))

    def cancel(done, total):
        if total > 1:  # Of tiles, and not of the one plane.
            raise Cancelled

    with pytest.raises(Cancelled):
        run_batch("nuclei", path, tmp_path / "out", progress=cancel)
    assert not list((tmp_path / "out").iterdir())
    (folder,) = run_batch("nuclei", path, tmp_path / "out").written
    (row,) = pd.read_csv(folder / "planes.csv").itertuples()
    assert (row.count, row.flag) == (0, "no tissue")


@pytest.mark.parametrize(("dtype", "ground", "cell"), [("u1", 240, 215), ("u2", 100, 400)])
def test_a_lone_pale_nucleus_is_not_taken_for_glass(dtype, ground, cell):
    pixels = np.random.default_rng(0).normal(ground, 2, (800, 800)).astype(dtype)
    pixels[500:524, 600:624] = cell
    pixels[:20, :20] = 0 if cell < ground else 60_000  # Dirt.
    found = glass.Glass.of(Image(pixels))
    assert found.covered_in(np.s_[0:400, 400:800]) is None
    rows, columns = found.covered_in(np.s_[400:800, 400:800])
    assert rows.start <= 500 < 524 <= rows.stop < 600 and columns.start <= 600 < 624 <= columns.stop


@given(arrays("u1", (5, 7), elements=st.integers(0, 2)), st.lists(st.integers(0, 9), min_size=4))
def test_a_window_of_runs(plane, ends):
    window = slice(*sorted(ends[:2]), 1 + ends[0] % 3), slice(*sorted(ends[2:4]), 1 + ends[3] % 2)
    np.testing.assert_array_equal(Runs.encode(plane)[window], plane[window])
