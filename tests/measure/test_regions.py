from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from pandas.testing import assert_frame_equal

from napari_nucseg import NucsegError, Regions, measure_nuclei, save_outlines

PIXELS = {"pixel_size": 0.5, "pixel_aspect": 2}
NAMES = {1: "CA1", 2: "CA3", 7: "empty"}


@pytest.fixture
def labels():
    """Squares of 100 pixels: two at the left, one at the right, and one mostly at the right."""
    labels = np.zeros((2, 100, 100), np.uint8)
    for label, (y, x) in enumerate([(10, 10), (30, 10), (10, 70), (50, 47)], 1):
        labels[0, y : y + 10, x : x + 10] = label
    labels[1, 10:20, 10:20], labels[1, 85:95, 60:70] = 5, 6
    return labels


@pytest.fixture
def parts():
    parts = np.zeros((100, 100), np.uint8)
    parts[:80, :50], parts[:80, 50:], parts[90:, :20] = 1, 2, 7
    return parts


def test_each_region_has_its_count_density_ncr_and_positive_share(labels, parts):
    rule = {"positive": "y_um", "positive_below": 20}
    found = measure_nuclei(None, labels[0], regions=Regions(parts, NAMES), **rule, **PIXELS)
    regions = found.regions.set_index("region")
    assert regions["count"].to_dict() == {"CA1": 2, "CA3": 2, "empty": 0}
    assert regions["region_area_um2"].tolist() == [2000, 2000, 100]
    assert regions["density_per_mm2"].tolist() == [1000, 1000, 0]
    assert regions["ncr"].tolist() == pytest.approx([230 / 3770, 170 / 3830, 0])
    assert regions["positive_share"].tolist() == pytest.approx([0.5, 0.5, np.nan], nan_ok=True)
    assert found.nuclei["region"].tolist() == ["CA1", "CA1", "CA3", "CA3"]


def test_a_plane_of_regions_holds_through_a_stack(labels, parts):
    found = measure_nuclei(None, labels, regions=parts, **PIXELS)
    assert found.regions.set_index("region")["count"].to_dict() == {1: 3, 2: 2, 7: 0}
    assert found.region_planes.query("region == 1")["count"].tolist() == [2, 1]
    assert found.regions["ncr"][0] == pytest.approx(330 / 7670)
    assert found.nuclei["region"].isna().tolist() == [False] * 5 + [True]


def test_a_region_within_another_counts_in_both(labels, parts):
    spot = np.zeros(parts.shape, bool)
    spot[5:25, 5:25] = True
    found = measure_nuclei(None, labels[0], regions={"all": parts, "spot": spot})
    assert found.regions["count"].tolist() == [4, 1]
    assert found.nuclei["region"].tolist() == ["spot", "all", "all", "all"]


def test_values_of_one_name_are_one_region(labels, parts):
    regions = Regions(parts, {1: "CA", 2: "CA"})
    found = measure_nuclei(None, labels[0], regions=regions).regions
    assert found.set_index("region")["count"].to_dict() == {"7": 0, "CA": 4}


def test_files_and_the_hippocampus_give_the_same_regions(labels, parts, tmp_path):
    expected = measure_nuclei(None, labels, regions=Regions(parts, NAMES)).regions
    for name in ("a.zip", "a.geojson"):
        save_outlines(parts, tmp_path / name, names=NAMES)
    tifffile.imwrite(tmp_path / "a.tif", parts)
    section = SimpleNamespace(regions=Regions(parts, NAMES))
    for given in (tmp_path / "a.zip", str(tmp_path / "a.geojson"), section, tmp_path / "a.tif"):
        found = measure_nuclei(None, labels, regions=given).regions
        assert_frame_equal(found.drop(columns="region"), expected.drop(columns="region"))


def test_a_region_is_measured_within_the_field_and_not_on_a_flagged_plane(tissue):
    image = np.stack([np.pad(tissue[4], ((0, 0), (0, 200)))] * 2)
    labels, parts = np.zeros(image.shape, int), np.ones(image.shape[1:], int)
    labels[0, 70:110, 70:110], parts[:, -100:] = 1, 2
    found = measure_nuclei(image, labels, regions=parts, method="paper", field="tissue")
    assert found.region_planes["flag"].tolist() == ["", "unresolved", "no tissue", "unresolved"]
    assert found.regions["ncr"].tolist() == pytest.approx(
        [found.planes["ncr"][0], np.nan], nan_ok=True
    )


def test_no_region_and_no_nucleus_give_empty_tables(labels, parts):
    assert measure_nuclei(None, labels, regions=0 * parts).regions.empty
    assert not measure_nuclei(None, 0 * labels, regions=parts).regions["count"].any()


@pytest.mark.parametrize(
    ("regions", "message"),
    [
        (np.ones((50, 50), int), "shape"),
        ({"a": np.ones((50, 50))}, "region a has the shape"),
        (np.ones((100, 100)), "whole numbers"),
        ("nowhere.zip", "do not exist"),
        (3, "shape"),
        (SimpleNamespace(data_to_world=None), "regions_of"),
    ],
)
def test_bad_regions_get_a_message(labels, regions, message):
    with pytest.raises(NucsegError, match=message):
        measure_nuclei(None, labels, regions=regions)
