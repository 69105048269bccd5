"""Every channel, and parts of layers, against shapes whose answers are known."""

import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import ndimage
from typer.testing import CliRunner

from napari_nucseg import Image, NucsegError, read_sections, read_stack
from napari_nucseg.cli import app
from napari_nucseg.hippocampus import Structure, measure_layers, measure_sections
from napari_nucseg.hippocampus.measurements import Part

LABELS = np.zeros((120, 300), np.uint8)
LABELS[20:30, 20:120], LABELS[24:34, 200:260], LABELS[80:100, 20:220] = 1, 1, 2
DAPI, GFP = (np.array(v, np.uint16)[LABELS] for v in ([100, 900, 1500], [50, 350, 20]))


def write(path, **channels):
    metadata = {"axes": "CYX", "Channel": {"Name": list(channels)}}
    tifffile.imwrite(path, np.stack([*channels.values()]), metadata=metadata)
    return path


def test_each_fluorescent_channel_has_its_own_background():
    measured = measure_layers(DAPI, LABELS, dark_cells=False, channels={"DAPI": DAPI, "GFP": GFP})
    sp, sg = measured.layers
    assert [sp[f"{what}_in_GFP"] for what in ("mean", "background", "stain")] == [350, 50, 300]
    assert (sp["stain_in_DAPI"], sp["mean_stain"], sg["stain_in_DAPI"]) == (800, 800, 1400)
    # A layer that is dimmer than its surroundings is not taken for a dark stain.
    assert sg["stain_in_GFP"] == -30
    assert {row["stain_in_GFP"] for row in measured.profile} == {300, -30}


def test_a_dark_stain_has_a_density_in_each_colour():
    rgb = np.array([[200, 250, 100], [20, 25, 100], [2, 250, 10]], np.uint8)[LABELS]
    layers = measure_sections(Image.from_array(rgb, channel_axis=-1), LABELS, cells="dark").layers
    densities = layers[["stain_in_red", "stain_in_green", "stain_in_blue"]].to_numpy()
    assert densities == pytest.approx(np.array([[1, 1, 0], [2, 0, 1]]))
    assert layers["background_in_green"].tolist() == [250, 250]


def test_each_part_has_its_own_size_and_background():
    uneven, sp = GFP + np.where(np.arange(300) > 160, 1000, 0), np.argwhere(LABELS == 1)
    halves = [Part(sp[(sp[:, 1] > 160) == right], {"right": right}) for right in (False, True)]
    measured = measure_layers(
        DAPI, LABELS, dark_cells=False, pixel_size=2, channels={"G": uneven}, parts=halves
    )
    parts = pd.DataFrame(measured.parts).to_dict("list")
    assert parts["right"] == [False, True] and parts["area_um2"] == [4000, 2400]
    assert parts["length_um"] == pytest.approx([200, 120], abs=4)
    assert parts["background_in_G"] == [50, 1050] and parts["stain_in_G"] == [300, 300]


@given(arrays(np.uint8, (6, 8), elements=st.sampled_from([0, 0, 1, 2, 255])), st.integers(1, 7))
def test_the_parts_of_any_scribble_add_up_to_its_layer(labels, border):
    values, sg = np.arange(48.0).reshape(6, 8) ** 2, np.argwhere(labels == 2)
    halves = [half for half in (sg[sg[:, 1] < border], sg[sg[:, 1] >= border]) if len(half)]
    measured = measure_layers(
        values,
        labels,
        dark_cells=False,
        channels={"a": values},
        parts=[Part(h, {}) for h in halves],
    )
    found = [(part["area_px"], part["mean_in_a"]) for part in measured.parts]
    assert found == [(len(half), values[*half.T].mean()) for half in halves]
    total = sum(part["length_px"] for part in measured.parts)
    assert total == pytest.approx(measured.layers[1]["length_px"])


def test_any_structures_are_measured():
    labels = np.where((LABELS == 1) & (np.arange(300) > 160), 3, LABELS)
    structures = [Structure(1, "CA1"), Structure(3, "CA3"), Structure(2, "DG")]
    rows = measure_layers(DAPI, labels, dark_cells=False, structures=structures).layers
    assert {row["layer"]: row["area_px"] for row in rows} == {"CA1": 1000, "CA3": 600, "DG": 4000}


def test_channels_go_by_name_whatever_their_order_in_each_file(tmp_path):
    write(tmp_path / "s1.ome.tif", DAPI=DAPI, GFP=GFP)
    write(tmp_path / "s2.ome.tif", GFP=GFP, Cy5=2 * GFP, DAPI=DAPI)
    write(tmp_path / "s3.ome.tif", Hoechst=DAPI, Cy5=2 * GFP)
    sections = read_sections(tmp_path, channel="dapi")
    assert sections.source.channel == 0
    layers = (
        measure_sections(sections, [LABELS] * 3, cells="bright")
        .layers.query("layer == 'sp'")
        .fillna(0)
    )
    assert layers["mean_stain"].tolist() == [800] * 3
    assert layers["stain_in_GFP"].tolist() == [300, 300, 0]
    assert layers["stain_in_Cy5"].tolist() == [0, 600, 600]

    write(tmp_path / "s4.ome.tif", GFP=GFP, Cy5=GFP)
    with pytest.raises(NucsegError, match=r"s4.ome.tif has no channel 'DAPI'.*0 \(GFP\)"):
        read_sections(tmp_path, channel="DAPI").section(3)


def test_a_stack_takes_a_channel_by_name_too(tmp_path):
    gfp = read_stack(write(tmp_path / "a.ome.tif", DAPI=DAPI, GFP=GFP), channel="GFP")
    assert gfp.channel == 1 and (np.asarray(gfp.at(channel="DAPI").plane(0)) == DAPI).all()
    assert measure_sections(gfp, LABELS, cells="bright").layers["stain_in_DAPI"][0] == 800


def test_no_channel_is_lost_for_its_name():
    names = ["stain", "", "GFP", "GFP", "channel 1"]
    stack = np.stack([DAPI * (n + 1) for n in range(5)])
    image = Image.from_array(stack, channel_axis=0, channel=0, channel_names=names)
    sp = measure_sections(image, LABELS, cells="bright").layers.iloc[0]
    assert sp.filter(like="stain_in_").tolist() == [800, 1600, 2400, 3200, 4000]
    assert sp["mean_stain"] == 800


def test_the_command_finds_on_a_named_channel_and_measures_all(tmp_path, synthetic):
    image, truth = synthetic
    dapi = (255 - image.mean(axis=2)).astype(np.uint16)
    gfp = np.where(ndimage.binary_dilation(truth == 2, iterations=3), 700, 200).astype(np.uint16)
    path = write(tmp_path / "a.ome.tif", GFP=gfp, DAPI=dapi)
    words = ["hippocampus", str(path), "--out", str(tmp_path / "out"), "--channel"]
    refused = CliRunner().invoke(app, [*words, "Cy5"])
    assert refused.exit_code == 1 and "0 (GFP), 1 (DAPI)" in refused.output
    assert CliRunner().invoke(app, [*words, "DAPI", "--pixel-size", "4.2"]).exit_code == 0
    layers = pd.read_csv(tmp_path / "out" / "hippocampus.csv")
    assert layers["stain_in_GFP"].tolist() == pytest.approx([0, 500], abs=15)
    assert layers["background_in_GFP"].tolist() == [200, 200]
    parts = pd.read_csv(tmp_path / "out" / "a_channel1" / "subfields.csv")
    assert parts["area_um2"].sum() == pytest.approx(layers["area_um2"].sum())
    again = CliRunner().invoke(app, [*words, "1", "--pixel-size", "4.2"])
    assert "Done earlier: 1" in again.output


def test_what_does_not_fit_is_refused():
    with pytest.raises(NucsegError, match="Channel GFP has the shape"):
        measure_layers(DAPI, LABELS, dark_cells=False, channels={"GFP": GFP[1:]})
    with pytest.raises(NucsegError, match="1 sections, and labels for 2"):
        measure_sections(Image(DAPI), [LABELS, LABELS])
    with pytest.raises(NucsegError, match="read_sections"):
        measure_sections(DAPI, LABELS)
