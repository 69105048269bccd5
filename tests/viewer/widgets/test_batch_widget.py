import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.measure.settings import DepthSettings
from napari_nucseg.viewer import add_hippocampus, add_nuclei


@pytest.fixture
def study(tmp_path, tissue):
    (folder := tmp_path / "study").mkdir()
    about = {"axes": "ZYX", "PhysicalSizeX": 1, "PhysicalSizeY": 1, "PhysicalSizeZ": 2}
    for name, planes in (("a", tissue[4:6]), ("b", tissue[6:8])):
        tifffile.imwrite(folder / f"{name}.ome.tif", planes, metadata=about)
    return folder


def test_a_batch_takes_what_was_typed_and_the_corrections(
    user, viewer, study, tmp_path, set_threshold, messages
):
    (study / "bad.tif").write_text("no image")
    image = viewer.open(study / "a.ome.tif", plugin="napari-nucseg")[0]
    layer = add_nuclei(viewer, image, pixel_size=0.75)
    set_threshold(layer, 0.9)
    analysis = layer.data.analysis
    analysis.depth = DepthSettings(z_step=5, surface=1)
    layer.data[0, 10:40, 10:40] = 9999
    analysis.store.commit()
    widget = user.dock("Batch")
    user.will_choose(study)
    user.push(widget.study_button)
    widget.out.value = str(out := tmp_path / "out")
    user.will_answer(False)
    user.push(widget.run_button)
    assert "Save the analysis of a nuclei first" in messages[-1] and not out.exists()

    user.will_answer(True)
    user.will_choose(tmp_path / "not beside its image.nucseg")
    user.push(widget.run_button)
    user.until(lambda: "Written: 2" in widget.status.value)
    assert all(part in widget.status.value for part in ("bad.tif", "corrections: 1", "surface"))
    np.testing.assert_array_equal(tifffile.imread(out / "a/labels.ome.tif"), layer.data)
    summary = pd.read_csv(out / "summary.csv")
    assert summary["depth_um"].tolist() == [-5, 0, 0, 5]
    assert summary["hand_corrected"].tolist() == [True, True, False, False]
    assert summary["settings"].nunique() == 1
    assert "pixel_size = 0.75" in (out / "b/settings.toml").read_text()

    save_analysis(analysis, study / "a.nucseg")
    user.will_choose(study)
    user.push(widget.study_button)
    assert widget.inputs.count() == 4
    user.push(widget.run_button)
    user.until(lambda: "Done earlier" in widget.status.value)
    assert pd.read_csv(out / "summary.csv").equals(summary)


def test_unsaved_work_is_noticed_inside_a_folder_that_is_one_input(user, viewer, study, messages):
    layer = add_nuclei(viewer, viewer.open(study / "a.ome.tif", plugin="napari-nucseg")[0])
    layer.data[0, 10:40, 10:40] = 9999
    layer.data.store.commit()
    widget = user.dock("Batch")
    user.will_choose(study)
    user.push(widget.folder_button)
    widget.out.value = str(study / "out")
    user.will_answer(False)
    user.push(widget.run_button)
    assert "Save the analysis" in messages[-1] and not widget.tasks.task


def test_sections_of_any_sizes_open_by_channel_and_a_batch_goes_by_its_name(user, viewer, tmp_path):
    for brain, names in (("m1", ["GFP", "DAPI"]), ("m2", ["DAPI", "GFP"])):
        (tmp_path / "study" / brain).mkdir(parents=True)
        for n in (1, 2):
            pixels = np.full((2, 20, 30 + n), int(brain[1]), np.uint8)
            about = {"axes": "CYX", "Channel": {"Name": names}}
            tifffile.imwrite(tmp_path / "study" / brain / f"s{n}.ome.tif", pixels, metadata=about)
    gfp, dapi = viewer.open(tmp_path / "study" / "m1", plugin="napari-nucseg")
    assert (gfp.name, dapi.name) == ("m1 GFP", "m1 DAPI")
    add_hippocampus(viewer, dapi, section_spacing=240)
    widget = user.dock("Batch")
    user.will_choose(tmp_path / "study")
    user.push(widget.study_button)
    widget.out.value = str(out := tmp_path / "out")
    user.push(widget.run_button)
    user.until(lambda: widget.status.value)
    volumes = pd.read_csv(out / "hippocampus_volumes.csv")
    assert set(volumes["folder"]) == {"m1_channel1", "m2_channel0"}
    assert set(volumes["section_spacing_um"]) == {240}
