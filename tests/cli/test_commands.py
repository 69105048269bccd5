import dataclasses
import subprocess
import sys

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from typer.testing import CliRunner

from napari_nucseg import (
    Image,
    NucleiSettings,
    NucsegError,
    load_model,
    segment_nuclei,
    train_nuclei,
)
from napari_nucseg.cli import app
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.files.settings import save_settings
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.nuclei import training
from napari_nucseg.nuclei.method import NucleiMethod
from napari_nucseg.nuclei.model import shipped_model
from napari_nucseg.nuclei.simulate import image_model, simulate_stack


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch, tissue):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", tissue[:2])


def nucseg(line, status=0):
    result = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def test_nuclei_writes_the_documented_files(tmp_path, tissue):
    nucseg("nuclei a.tif --out out --method paper --pixel-size 0.75 --z-step 4 --h 1.5")
    assert {path.name for path in (tmp_path / "out" / "a").iterdir()} == {
        *("labels.ome.tif", "planes.csv", "nuclei.csv", "report.xlsx", "depth.png"),
        *("overlay.jpg", "settings.toml", "provenance.csv", "run.json"),
    }
    planes = pd.read_csv("out/a/planes.csv")
    assert {"plane", "depth_um", "count", "ncr", "mean_area_um2"} <= set(planes)
    expected = segment_nuclei(tissue[:2], method="paper", pixel_size=0.75, h=1.5)
    np.testing.assert_array_equal(tifffile.imread("out/a/labels.ome.tif"), expected)
    nucseg("nuclei a.tif --out again --settings out/a/settings.toml")
    pd.testing.assert_frame_equal(pd.read_csv("again/a/planes.csv"), planes)
    nucseg("measure a.tif out/a/labels.ome.tif --out measured --settings out/a/settings.toml")
    pd.testing.assert_frame_equal(pd.read_csv("measured/planes.csv"), planes)


def test_a_settings_file_brings_its_model(tissue):
    model = dataclasses.replace(shipped_model("reflectance"), outline_odds=3)
    save_settings("tuned/mine.toml", NucleiSettings(), model=model)
    nucseg("nuclei a.tif --out out --settings tuned/mine.toml")
    nucseg("nuclei a.tif --out again --settings out/a/settings.toml")
    labels = tifffile.imread("again/a/labels.ome.tif")
    np.testing.assert_array_equal(labels, segment_nuclei(tissue[:2], model=model))
    assert np.count_nonzero(labels) > np.count_nonzero(segment_nuclei(tissue[:2]))


def test_options_override_a_settings_file(tmp_path):
    save_settings("mine.toml", NucleiSettings(threshold=0.2, method="paper"))
    nucseg("nuclei a.tif --out out --settings mine.toml --threshold 0.7")
    written = (tmp_path / "out" / "a" / "settings.toml").read_text()
    assert "threshold = 0.7" in written and '"paper"' in written


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("nuclei b.tif --out out", "b.tif"),
        ("nuclei a.tif --out out --threshold 2", "threshold must be"),
        ("nuclei a.tif --out out --method best", "'adaptive' or 'paper'"),
        ("nuclei a.tif --out out --model a.tif", "not a napari-nucseg model"),
        ("nuclei a.tif --out out --settings a.tif", "settings"),
        ("nuclei a.tif --out out --link", "z step"),
        ("nuclei a.tif --out out --surface 5", "last is 1"),
        ("nuclei a.tif --out a.tif", "folder of their own"),
        ("hippocampus b.png --out out", "b.png"),
        ("evaluate a.tif b.tif", "b.tif"),
        ("train a.tif b.tif --out a.tif", "exists already"),
    ],
)
def test_bad_input_is_a_message_and_a_status(line, cause):
    assert cause in nucseg(line, status=1)


def test_train_then_use_and_evaluate_on_folders(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    for seed, size in enumerate((400, 448, 416)):
        (image,), (truth,) = simulate_stack(1, size, seed)
        iio.imwrite(f"images/{seed}.png", image)
        tifffile.imwrite(f"labels/{seed}.tif", truth)
    assert "before" in nucseg("train images labels --out mine.npz --method paper")
    assert load_model("mine.npz").method == "paper"
    nucseg(
        "nuclei images/0.png images/1.png images/2.png --out out --method paper --model mine.npz"
    )
    assert "false_objects" in nucseg("evaluate out labels --image images --out scores.csv")
    scores = pd.read_csv("scores.csv")
    assert scores["plane"].tolist() == ["0", "1", "2", "all"]
    assert scores["object_sensitivity"].min() > 0.7


def test_train_on_saved_analyses():
    image, _ = image_model(2.6, size=300, count=60)
    method = NucleiMethod(Image(image), NucleiSettings(method="paper"))
    for name, columns in (("left", np.s_[:150]), ("right", np.s_[150:])):
        analysis = Analysis(State(method))
        analysis.store.keep(0, np.unique(analysis.store.labels(0)[:, columns])[1:6].tolist())
        save_analysis(analysis, f"{name}.nucseg")
    said = nucseg("train left.nucseg right.nucseg --out mine.npz")
    assert (
        "corrections and answers in 2 planes" in said and load_model("mine.npz").method == "paper"
    )
    assert "own settings" in nucseg("train left.nucseg --out b.npz --threshold 0.4", status=1)
    for unpaired in ("left.nucseg a.tif", "a.tif", "a.tif a.tif a.tif"):
        assert "in pairs" in nucseg(f"train {unpaired} --out b.npz", status=1)


def test_the_summary_ranks_the_stacks_that_need_a_look():
    for name, contrast in (("plain", 2.6), ("faint", 1.3)):
        iio.imwrite(f"{name}.png", image_model(contrast, size=256, count=50)[0])
    nucseg("nuclei plain.png faint.png --out out --pixel-size 0.75")
    ranked = pd.read_csv("out/summary_to_review.csv")
    assert ranked["name"].tolist() == ["faint", "plain"]
    scores = pd.read_csv("out/faint/nuclei.csv")["ann_score"]
    assert ranked["likely_false_share"][0] == pytest.approx(1 - scores.mean(), rel=0.01)


def test_evaluate_cell_layers():
    layers = np.zeros((9, 9), np.uint8)
    layers[:2], layers[5:] = 1, 2
    iio.imwrite("ours.png", layers)
    layers[0] = 0
    iio.imwrite("theirs.png", layers)
    nucseg("evaluate ours.png theirs.png --hippocampus --out scores.csv")
    assert pd.read_csv("scores.csv").iloc[-1][["dice_sp", "dice_sg"]].tolist() == pytest.approx(
        [2 / 3, 1]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_view_without_a_display_writes_the_samples_results(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "no display" in nucseg("view")
    planes = pd.read_csv("nucseg-results/simulated epithelium/planes.csv")
    assert planes["depth_um"][1] == 4 and planes["ncr"].iloc[-1] > planes["ncr"][0] > 0


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cli", "numpy"),
        ("viewer.readers", "cv2"),
        ("nuclei.report", "qtpy"),
        ("nuclei.segment", "pandas"),
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(module, unwanted):
    script = f"import sys, napari_nucseg.{module}; sys.exit({unwanted!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_an_eight_bit_mask_may_have_more_nuclei_than_greys():
    mask = np.zeros((2, 120, 120), np.uint8)
    mask[:] = np.tile(np.pad(np.full((2, 2), 255), 2), (20, 20))
    tifffile.imwrite("mask.tif", mask, photometric="minisblack", metadata={"axes": "ZYX"})
    nucseg("measure mask.tif mask.tif --out out --method paper")
    assert pd.read_csv("out/planes.csv")["count"].tolist() == [400, 400]
    assert tifffile.imread("out/labels.ome.tif").max() == 400


@pytest.fixture
def trained_on(monkeypatch):
    """The settings and the first plane that training gets, at which it is stopped."""
    seen = []

    def complete(settings, read, planes):
        seen.extend([settings, np.asarray(read(0))])
        raise NucsegError("Stopped.")

    monkeypatch.setattr(training, "complete", complete)
    return seen


def test_training_sees_the_colours_that_segmenting_will(trained_on):
    picture = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    iio.imwrite("stained.png", picture)
    iio.imwrite("outlines.png", np.eye(40, 50, dtype=np.uint8))
    nucseg("train stained.png outlines.png --out mine.npz", status=1)
    np.testing.assert_array_equal(trained_on[1], picture)


@pytest.mark.parametrize("listed", [False, True])
def test_training_takes_the_images_calibration(trained_on, listed):
    image = Image(np.eye(40), pixel_size=0.5, pixel_aspect=2)
    with pytest.raises(NucsegError, match="Stopped"):
        train_nuclei([image] if listed else image, np.eye(40, dtype=int))
    assert (trained_on[0].pixel_size, trained_on[0].pixel_aspect) == (0.5, 2)


def test_each_training_image_keeps_its_own_calibration(monkeypatch):
    sizes, complete = [], training.complete
    monkeypatch.setattr(
        training,
        "complete",
        lambda given, *rest: sizes.append(given.pixel_size) or complete(given, *rest),
    )
    with pytest.raises(NucsegError, match="Too few labels"):
        train_nuclei([Image(np.eye(40), 0.5), Image(np.eye(40), 1.0)], [np.eye(40, dtype=int)] * 2)
    assert sizes == [0.5, 1.0]


@pytest.mark.parametrize("labels", ["out/a --image a.tif", "a.nucseg"])
def test_evaluate_takes_the_field_that_the_results_were_made_with(labels, tissue):
    nucseg("nuclei a.tif --out out --method paper --field frame")
    method = NucleiMethod(Image(tissue[:2]), NucleiSettings(method="paper", field="tissue"))
    save_analysis(Analysis(State(method)), "a.nucseg")
    nucseg(f"evaluate {labels} out/a --field frame --out scores.csv")
    areas = pd.read_csv("out/a/planes.csv")[["nuclear_area_px", "field_area_px"]].to_numpy().T
    ncr = areas[0] / (areas[1] - areas[0])
    assert pd.read_csv("scores.csv")["reference_ncr"][:2].tolist() == pytest.approx(ncr)


def test_a_result_says_which_channel_it_is_of(tissue):
    iio.imwrite("stained.png", np.dstack(tissue[:3]))
    iio.imwrite("outlines.png", np.eye(*tissue.shape[1:], dtype=np.uint8))
    nucseg("measure stained.png outlines.png --out out --channel blue --method paper")
    assert pd.read_csv("out/provenance.csv", index_col=0)["value"]["channel"] == "2"
