"""Channels, thresholds, regions, time and exports, through the commands."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

from napari_nucseg import measure_nuclei, read_labels, read_stack, save_outlines
from napari_nucseg.cli import app
from napari_nucseg.image.references import read_reference
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.nuclei.measuring import Labelled
from napari_nucseg.nuclei.results import StackResult
from napari_nucseg.nuclei.simulate import simulate_stack

RULE = ["--positive", "GFP_mean", "--positive-above", "100"]
QUICK = ["--channel", "DAPI", "--method", "paper"]


def run(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def write(path, pixels, axes):
    about = {"axes": axes, "Channel": {"Name": ["DAPI", "GFP"]}, "TimeIncrement": 600.0}
    about |= {"PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 2.0}
    tifffile.imwrite(path, pixels.astype(np.uint8), metadata=about, photometric="minisblack")


@pytest.fixture
def labels(tmp_path, monkeypatch):
    """Those of a.ome.tif, whose GFP is in the upper half. sides.geojson has left and right."""
    monkeypatch.chdir(tmp_path)
    dapi, labels = simulate_stack(planes=2, size=128)
    rows, columns = np.indices(dapi.shape[1:])
    write("a.ome.tif", np.stack([dapi, np.stack([200 * (rows < 64)] * 2)]), "CZYX")
    tifffile.imwrite("labels.tif", labels)
    save_outlines(1 + columns // 64, "sides.geojson", names={1: "left", 2: "right"})
    return labels


def test_the_command_and_python_agree_and_exports_match_their_tables(labels, tmp_path):
    extras = "--regions", "sides.geojson", "--renumber", "--imagej", "--qupath"
    assert (
        run("measure", "a.ome.tif", "labels.tif", "--out", "out", *QUICK, *RULE, *extras).exit_code
        == 0
    )
    found = measure_nuclei(
        read_stack("a.ome.tif", channel="DAPI"),
        labels,
        regions="sides.geojson",
        method="paper",
        positive="GFP_mean",
        positive_above=100,
    )
    assert_frame_equal(pd.read_csv("out/regions.csv"), found.regions, check_dtype=False)
    assert_frame_equal(pd.read_csv("out/stack.csv"), found.summary, check_dtype=False)
    nuclei, saved = (
        pd.read_csv("out/nuclei.csv"),
        np.asarray(read_labels("out/labels.ome.tif").data),
    )
    assert saved.dtype == np.uint16 and nuclei["label"].tolist() == list(range(1, len(nuclei) + 1))
    assert_array_equal(np.bincount(saved.ravel())[1:] * 0.75**2, nuclei["area_um2"])
    assert_array_equal(saved > 0, labels > 0)
    for name in ("nuclei_rois.zip", "nuclei.geojson"):
        assert_array_equal(read_reference(f"out/{name}", labels.shape), saved)
    features = json.loads((tmp_path / "out/nuclei.geojson").read_text())["features"]
    names = [each["properties"]["classification"]["name"] for each in features]
    assert names[:4] == ["left", "right"] * 2
    classes = [name == "Positive" for name in names[4:]]
    assert classes == nuclei["positive"].tolist() and 0 < sum(classes) < len(classes)
    scored = run("evaluate", "out", "out/nuclei.geojson", "--out", "scores.csv")
    assert scored.exit_code == 0 and pd.read_csv("scores.csv")["f1"].min() == 1


def test_renumbered_labels_have_one_id_for_a_3d_nucleus_and_widen_when_they_must(tmp_path):
    labels = np.zeros((4, 30, 30), np.uint32)
    labels[:, 5:15, 5:15] = 1_000_000 * np.arange(1, 5)[:, None, None]
    options = {"pixel_size": 1, "z_step": 1, "link": True, "renumber": True, "qupath": True}
    found = measure_nuclei(None, labels, out=tmp_path / "a", **options)
    assert_array_equal(read_labels(tmp_path / "a/labels.ome.tif").data, labels > 0)
    assert found.objects["object"].tolist() == [1] and set(found.nuclei["label"]) == {1}
    feature = json.loads((tmp_path / "a/nuclei.geojson").read_text())["features"][0]
    assert feature["properties"]["measurements"]["volume_um3"] == 400

    measure_nuclei(None, (labels > 0) * 700, out=tmp_path / "b", renumber=True)
    assert_array_equal(read_labels(tmp_path / "b/labels.ome.tif").data, labels > 0)

    many = Labelled.from_arrays(np.arange(257 * 256).reshape(257, 256) * 3, None, None, {})
    (runs,) = StackResult.measured(many, DepthSettings(), lambda *_: None).renumbered().labels
    assert runs.values.dtype == np.uint32 and runs.values.max() == 257 * 256 - 1


def test_a_channel_in_a_file_of_its_own(labels):
    tifffile.imwrite("RFP.tif", np.full(labels.shape, 9, np.uint8))
    run("measure", "a.ome.tif", "labels.tif", "--out", "out", "--also", "RFP.tif", *QUICK)
    assert pd.read_csv("out/planes.csv")["RFP_mean"].tolist() == [9, 9]


def test_a_batch_takes_each_images_regions_and_notices_when_they_change(labels, tmp_path):
    (tmp_path / "drawn").mkdir()
    (tmp_path / "sides.geojson").rename("drawn/a.geojson")
    words = "nuclei", "a.ome.tif", "--out", "out", "--regions", "drawn", *QUICK, *RULE
    assert run(*words).exit_code == 0
    regions, stacks = (
        pd.read_csv("out/a_channel0/regions.csv"),
        pd.read_csv("out/summary_by_stack.csv"),
    )
    assert regions["region"].tolist() == ["left", "right"]
    assert regions["count"].sum() == stacks["count"][0] > 10
    assert pd.read_csv("out/summary_by_region.csv")["count"].tolist() == regions["count"].tolist()
    assert 0.2 < stacks["positive_share"][0] < 0.8
    assert run(*words).exit_code == 0
    save_outlines(np.ones(labels.shape[1:], int), "drawn/a.geojson", names={1: "all"})
    assert "regions" in run(*words).output
    (tmp_path / "drawn/a.geojson").rename("drawn/b.geojson")
    assert "no regions that are named like the image a" in run(*words).output


def test_a_time_series_has_a_time_column_and_a_plot(labels, tmp_path):
    dapi = tifffile.imread("a.ome.tif")[0, 0]
    frames = [[dapi, np.full(dapi.shape, 50 * t)] for t in range(3)]
    write("series.ome.tif", np.array(frames), "TCYX")
    series = np.stack([np.where(labels[0] % 3 <= t, labels[0], 0) for t in range(3)])
    tifffile.imwrite(
        "series_labels.tif", series, metadata={"axes": "TYX"}, photometric="minisblack"
    )
    assert (
        run("measure", "series.ome.tif", "series_labels.tif", "--out", "out", *QUICK).exit_code == 0
    )
    summary = pd.read_csv("out/stack.csv")
    assert summary[["time", "time_s", "GFP_mean"]].to_numpy().tolist() == [
        [t, 600 * t, 50 * t] for t in range(3)
    ]
    assert summary["count"].tolist() == [len(np.unique(frame)) - 1 for frame in series]
    assert (tmp_path / "out/time.png").exists()
    assert_array_equal(read_labels("out/time_1/labels.ome.tif").data, series[1])

    stack = read_stack("series.ome.tif", channel="DAPI", time=1)
    for given in (series, list(series), read_labels("series_labels.tif", time=0)):
        found = measure_nuclei(stack, given, method="paper")
        assert_frame_equal(found.summary, summary, check_dtype=False)
    assert set(measure_nuclei(stack, series[1], method="paper").nuclei["time"]) == {1}
    with pytest.raises(ValueError, match="2 time points"):
        measure_nuclei(stack, series[:2])

    assert run("nuclei", "series.ome.tif", "--out", "batch", *QUICK).exit_code == 0
    assert pd.read_csv("batch/summary_by_stack.csv")["time_s"].tolist() == [0, 600, 1200]
    assert (tmp_path / "batch/summary_in_time.png").exists()
