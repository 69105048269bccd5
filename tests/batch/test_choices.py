"""What the user typed is never dropped, and goes no further than it should."""

import numpy as np
import pandas as pd
import pytest

from napari_nucseg import NucleiSettings, NucsegError, save_outlines
from napari_nucseg.batch.again import measure_again
from napari_nucseg.files.settings import load_settings, save_settings
from napari_nucseg.labels.sketches import Sketch
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.progress import unwatched

CALIBRATED = {"PhysicalSizeX": 1.0, "PhysicalSizeY": 1.0, "PhysicalSizeZ": 2.0}


@pytest.mark.parametrize(
    "typed",
    [{}, {"pixel_size": 0.75, "z_step": 5, "surface": 1}, {"pixel_aspect": 1.5, "full_scale": 255}],
)
def test_a_results_settings_repeat_its_run(lab, typed):
    image = lab.stack("a.ome.tif", lab.pixels(1) * np.uint16(2), **CALIBRATED)
    lab.run(image, **typed)
    report = lab.run(image, out=lab.out / "again", settings=lab.out / "a/settings.toml")
    assert not report.notes
    for name in ("planes", "nuclei", "provenance"):
        pd.testing.assert_frame_equal(lab.table(f"again/a/{name}"), lab.table(f"a/{name}"))


def test_a_corrected_stack_keeps_its_batchs_regions_and_outlines(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    save_outlines(np.ones((64, 64), int), "drawn.geojson", names={1: "given"})
    lab.run(image := lab.stack("a.tif", 1), regions="drawn.geojson", qupath=True)
    monkeypatch.chdir(lab.out)
    assert not measure_again(lab.out / "a", lab.correct(image), unwatched).problems
    assert lab.table("summary_by_region")[["region", "hand_corrected"]].values.tolist() == [
        ["given", True]
    ]
    assert (lab.out / "a/nuclei.geojson").exists()


def test_an_analysis_regions_come_before_stored_ones_and_after_the_option(lab):
    save_outlines(np.ones((64, 64), int), file := lab.folder / "drawn.geojson", names={1: "given"})
    corners = (-0.5, -0.5), (-0.5, 29.5), (39.5, 29.5), (39.5, -0.5)
    lab.correct(image := lab.stack("a.tif", 1), regions=(Sketch("own", "rectangle", corners),))
    lab.run(image, out=lab.out / "first", regions=str(file))
    assert lab.table("first/a/regions")["region"].tolist() == ["given"]
    lab.run(image, settings=lab.out / "first/a/settings.toml")
    assert lab.table("summary_by_region")["region"].tolist() == ["own"]
    assert lab.table("a/region_planes")["region_area_px"].tolist() == [1200, 1200]


def test_a_surface_plane_stays_with_its_stack(lab):
    lab.run(lab.stack("control/a.tif", 1), out=lab.folder / "first", surface=1)
    lab.stack("treated/a.tif", 2)
    settings = lab.folder / "first/a/settings.toml"
    report = lab.run("control/*", "treated/*", settings=settings)
    assert lab.table()["depth_planes"].tolist() == [-1, 0, 0, 1]
    assert report.notes[0].startswith("The settings' surface, plane 1, is another stack's")
    lab.run(lab.stack("b.tif", 3), settings=settings)
    assert lab.table("b/planes")["depth_planes"].tolist() == [0, 1]


def test_a_stored_calibration_yields_to_a_files_own_but_not_in_silence(lab):
    save_settings(lab.folder / "my.toml", NucleiSettings(pixel_size=0.75), DepthSettings(z_step=4))
    inputs = lab.stack("a.ome.tif", 1, **CALIBRATED), lab.stack("b.tif", 2)
    report = lab.run(*inputs, settings=lab.folder / "my.toml")
    assert lab.table()["depth_um"].tolist() == [0, 2, 0, 4]
    assert "pixel size, 0.75 µm" in report.notes[0] and "z step, 4 µm" in report.notes[1]
    assert all(note.endswith(": a.") for note in report.notes)


@pytest.mark.parametrize("own", [{}, CALIBRATED])
@pytest.mark.parametrize("how", ["options", "file"])
def test_typed_values_reach_an_analysis(lab, own, how):
    saved = lab.correct(lab.stack("a.ome.tif", 1, **own))
    typed = {"pixel_size": 0.75, "z_step": 3, "link": True}
    if how == "file":
        lab.run(lab.stack("b.ome.tif", 2, **own), **typed)
        typed = {"settings": lab.out / "b/settings.toml"}
    report = lab.run(saved, **typed)
    assert not report.problems and not report.notes
    assert lab.table("a/nuclei").query("corrected")["area_um2"].tolist() == [20**2 * 0.75**2]
    assert lab.table("a/planes")["depth_um"].tolist() == [0, 3] and len(lab.table("a/objects"))


def test_an_analysis_keeps_its_own_method_unless_that_is_typed_over(lab):
    lab.correct(lab.stack("a.tif", 1), threshold=0.2)
    lab.stack("b.tif", 2)
    assert lab.run("?.tif").notes[0].endswith("not pooled together: threshold.")
    assert lab.table()["settings"].nunique() == 2
    assert not lab.run("?.tif", threshold=0.3, overwrite=True).notes
    assert lab.table()["settings"].nunique() == 1 and lab.counted()[0][2] == 1


def test_inferred_values_are_kept_apart_and_do_not_stop_pooling(lab):
    lab.correct(lab.stack("a.tif", lab.pixels(1) * np.uint16(4)))
    lab.stack("b.tif", lab.pixels(2) * np.uint16(16))
    assert not lab.run("?.tif").notes
    assert lab.table("summary_inputs")["inferred_full_scale"].nunique(dropna=False) == 2
    assert set(lab.table("summary_by_depth")["stacks"]) == {2}
    assert load_settings(lab.out / "b/settings.toml", NucleiSettings).values["full_scale"] is None
    assert "full_scale" in lab.table("b/provenance").set_index("setting")["value"]["inferred"]


@pytest.mark.parametrize("stored", [{}, {"nucleus_size": 10}])
def test_a_stack_whose_size_was_put_right_by_hand_pools_with_the_others(lab, stored):
    lab.correct(lab.stack("a.tif", 1), nucleus_size=12, dark_nuclei=False)
    lab.stack("b.tif", 2)
    save_settings(lab.folder / "my.toml", NucleiSettings(**stored))
    assert not lab.run("?.tif", settings=lab.folder / "my.toml").notes
    assert lab.table()["settings"].nunique() == 1
    assert lab.run(lab.stack("c.tif", 3), nucleus_size=9).notes[0].count("nucleus_size")


def test_the_ncr_of_tissue_is_not_pooled_with_that_of_a_frame(lab):
    for number, field in enumerate(["tissue", "frame", "tissue"]):
        lab.correct(lab.stack(f"{'abc'[number]}.tif", number + 1), field=field)
    (note,) = lab.run("?.tif").notes
    assert note.endswith("NCR is of the frame are pooled apart from those of the tissue: b.")
    pooled = lab.table("summary_by_depth").query("depth_planes == 0")
    assert pooled[["field", "stacks"]].to_numpy().tolist() == [["frame", 1], ["tissue", 2]]
    assert not lab.run("?.tif", field="tissue", overwrite=True).notes
    assert set(lab.table("summary_by_depth")["stacks"]) == {3}


@pytest.mark.parametrize(
    "line", ['overrules = "z_step"', 'overrules = ["z_step"]', "overrules = [[]]"]
)
def test_a_settings_file_cannot_overrule_with_what_it_lacks(lab, line):
    (lab.folder / "my.toml").write_text(f"version = 2\n{line}\n[nuclei]\n")
    with pytest.raises(NucsegError, match="overrules must list"):
        lab.run("a.tif", settings=lab.folder / "my.toml")


def test_a_mistyped_setting_is_refused_at_once(lab):
    with pytest.raises(NucsegError, match="Unknown setting pixelsize"):
        lab.run("a.tif", pixelsize=1)
    with pytest.raises(NucsegError, match="threshold must be"):
        lab.run("a.tif", threshold=2)
    with pytest.raises(NucsegError, match="path of a settings file"):
        lab.run("a.tif", settings={"threshold": 0.5})
    with pytest.raises(NucsegError, match="not images"):
        lab.run(lab.pixels(0))
