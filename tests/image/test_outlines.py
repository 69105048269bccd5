import gzip
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal
from roifile import ImagejRoi, roiread, roiwrite

from napari_nucseg import Image, NucsegError, save_outlines
from napari_nucseg.image.outlines import files
from napari_nucseg.image.references import read_reference
from napari_nucseg.image.regions import as_regions

SUFFIXES = [".zip", ".geojson"]
# Few values on few pixels: holes, islands in holes, and pixels that meet at a corner.
TANGLES = arrays(np.uint32, (2, 6, 7), elements=st.sampled_from([0, 7, 3_000_000_001]), fill=None)


def square(left, top, side):
    right, bottom = left + side, top + side
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(ring, kind="annotation", z=0, **about):
    plane = {"plane": {"c": -1, "z": z, "t": 0}} if z else {}
    geometry = {"type": "Polygon", "coordinates": [ring]} | plane
    return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind, **about}}


def areas(path, shape, z=0):
    regions = as_regions(path, Image(np.zeros(shape)))
    return {area.name: area.inside.sum() for area in regions.on_plane(z, shape)}


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=40)
@given(labels=TANGLES, names=st.sampled_from([None, {7: "CA1/2"}]))
def test_a_round_trip_gives_the_same_pixels_and_ids(tmp_path_factory, suffix, labels, names):
    path = tmp_path_factory.getbasetemp() / f"round{suffix}"
    save_outlines(labels, path, names=names)
    assert_array_equal(read_reference(path, labels.shape), labels)


@settings(max_examples=40)
@given(TANGLES)
def test_polygons_are_valid_by_the_rules_that_qupath_applies(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "valid.geojson"
    save_outlines(labels[0], path)
    for each in json.loads(path.read_text())["features"]:
        polygon = shapely.geometry.shape(each["geometry"])
        assert polygon.is_valid, shapely.is_valid_reason(polygon)
        assert polygon.area == (labels[0] == int(each["properties"]["name"])).sum()


def test_measurements_and_classes_go_with_the_outlines(tmp_path):
    labels = np.zeros((2, 8, 8), int)
    labels[:, 1:4, 1:4] = 5
    columns = {"plane": [0, 1], "label": 5, "α tub: mean": [1.5, np.nan], "region": "CA1"}
    table = pd.DataFrame(columns | {"positive": pd.array([True, None])})
    for suffix in SUFFIXES:
        save_outlines(labels, tmp_path / f"a{suffix}", table=table)
    first, second = json.loads((tmp_path / "a.geojson").read_text())["features"]
    about = first["properties"]
    assert about["measurements"] == {"plane": 0, "label": 5, "α tub: mean": 1.5, "positive": 1}
    assert (about["objectType"], about["classification"]["name"]) == ("detection", "Positive")
    assert second["geometry"]["plane"]["z"] == 1 and "classification" not in second["properties"]
    rois = roiread(tmp_path / "a.zip")
    assert [roi.z_position for roi in rois] == [1, 2]
    assert rois[0].properties["\\u03b1_tub__mean"] == 1.5 and rois[0].properties["positive"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_regions_come_back_by_name(tmp_path, suffix):
    labels = np.zeros((2, 8, 8), np.uint8)
    labels[0, :2], labels[1, :3], labels[1, 6:] = 1, 1, 4
    save_outlines(labels, tmp_path / f"a{suffix}", names={1: "CA1", 4: "../gyrus denté"})
    assert areas(tmp_path / f"a{suffix}", labels.shape) == {"CA1": 16}
    assert areas(tmp_path / f"a{suffix}", labels.shape, 1) == {"CA1": 24, "../gyrus denté": 16}


@pytest.mark.parametrize("packing", ["list", "collection", "gz", "zip", "utf-16", "hierarchy"])
def test_qupaths_export_has_regions_and_the_nuclei_of_its_cells(tmp_path, packing):
    cell = feature(square(0, 0, 6), "cell")
    cell["nucleusGeometry"] = {"type": "Polygon", "coordinates": [square(2, 2, 2)]}
    point = feature([])
    point["geometry"] = {"type": "Point", "coordinates": [1, 1]}
    regions = [
        feature(square(0, 0, 10), classification={"name": "Tumor", "color": [200, 0, 0]}),
        feature(square(8, 8, 4), classification={"name": "Tumor\xa0"}),
        feature(square(1, 1, 3), name="hot spot", classification={"name": "Tumor"}),
        point,
        feature(square(12, 12, 9)),
    ]
    found = [*regions, cell]
    if packing == "hierarchy":
        regions[0]["properties"]["childObjects"], found = [cell], regions
    text = json.dumps(found if packing == "list" else {"features": found})
    path = tmp_path / {"gz": "a.geojson.gz", "zip": "a.zip"}.get(packing, "a.geojson")
    if packing == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("a.geojson", text)
    else:
        content = text.encode("utf-16" if packing == "utf-16" else "utf-8-sig")
        path.write_bytes(gzip.compress(content) if packing == "gz" else content)
    assert areas(path, (16, 16)) == {"Tumor": 112, "hot spot": 9, "region 4": 16}
    assert np.argwhere(np.asarray(read_reference(path, (16, 16)))).tolist() == [
        [2, 2],
        [2, 3],
        [3, 2],
        [3, 3],
    ]


def test_regions_on_one_plane_reach_through_the_stack(tmp_path):
    roiwrite(tmp_path / "a.zip", [ImagejRoi.frompoints(square(0, 0, 3), name="a", z=1)])
    assert [areas(tmp_path / "a.zip", (3, 8, 8), z) for z in range(3)] == [{"a": 9}] * 3


def test_a_nucleus_that_was_copied_or_drawn_in_imagej_gets_an_id_of_its_own(tmp_path):
    save_outlines(np.pad(np.full((2, 2), 9), (0, 10)), tmp_path / "a.zip")
    copy = ImagejRoi.frompoints(square(4, 4, 2), name="9-1")
    copy.props = roiread(tmp_path / "a.zip")[0].props
    roiwrite(tmp_path / "a.zip", [copy, ImagejRoi.frompoints(square(8, 8, 2))])
    assert np.asarray(read_reference(tmp_path / "a.zip", (12, 12))).diagonal()[::4].tolist() == [
        9,
        10,
        11,
    ]


def test_a_time_point_takes_its_own_outlines_or_labels(tmp_path):
    rois = [ImagejRoi.frompoints(square(0, 0, 2 + t), t=t, name=str(t)) for t in (0, 1)]
    roiwrite(tmp_path / "a.zip", rois)
    series = np.stack([np.asarray(read_reference(tmp_path / "a.zip", (8, 8), t)) for t in (0, 1)])
    assert series.sum(axis=(1, 2)).tolist() == [4, 9]
    for about in ({"axes": "TYX"}, {}):
        tifffile.imwrite(tmp_path / "a.tif", series, metadata=about)
        assert_array_equal(read_reference(tmp_path / "a.tif", (8, 8), 1), series[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not GeoJSON"),
        ('{"exposure": 20}', "JSON, but not GeoJSON"),
        ('{"type": "Polygon", "coordinates": [[1, 2]]}', "damaged"),
        ('{"type": "Polygon", "coordinates": [[[NaN, 2]]]}', "no number"),
        ('{"type": "LineString", "coordinates": [[1, 2], [3, 4]]}', "no outline of an area"),
        (json.dumps(feature(square(50, 50, 3))), "drawn on another"),
        (json.dumps([feature(square(0, 0, 3), z=z) for z in (0, 5)]), "on plane 5"),
        (" " * 2000, "GB of outlines"),
    ],
    ids=range(8),
)
def test_bad_regions_get_a_message(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    (tmp_path / "a.json").write_text(content)
    with pytest.raises(NucsegError, match=message):
        areas(tmp_path / "a.json", (2, 8, 8))


def test_what_cannot_be_written_leaves_no_file(tmp_path):
    with pytest.raises(NucsegError, match="must end in"):
        save_outlines(np.ones((4, 4), int), tmp_path / "a.roi")
    with pytest.raises(NucsegError, match="whole numbers"):
        save_outlines(np.ones((4, 4)), tmp_path / "a.zip")
    assert not list(tmp_path.iterdir())


def test_outlines_get_the_measurements_of_their_own_nuclei(tmp_path):
    def areas_in(labels, table):
        save_outlines(labels, path := tmp_path / "a.geojson", table=table)
        features = json.loads(path.read_text())["features"]
        return [each["properties"]["measurements"]["area_px"] for each in features]

    mask = np.array([[255, 0, 255, 255, 0]], np.uint8)
    assert areas_in(mask, pd.DataFrame({"label": [1, 2], "area_px": [1, 2]})) == [1, 2]
    labels, series = np.array([[0, 5]]), pd.DataFrame({"time": [0, 1], "area_px": [1, 9]})
    assert areas_in(Image(labels, time_points=2), series.assign(label=5)) == [1]
    with pytest.raises(NucsegError, match="several time points"):
        areas_in(labels, series.assign(label=5))
    with pytest.raises(NucsegError, match="by their values"):
        save_outlines(labels, tmp_path / "a.zip", names=["cortex"])
