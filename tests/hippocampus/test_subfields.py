"""Subfields, sides and parts: in the result, in the tables and in the files."""

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from napari_nucseg import Image, measure_nuclei, segment_hippocampus
from napari_nucseg.cli import app
from napari_nucseg.hippocampus import coronal_section, measure_sections
from napari_nucseg.hippocampus.steps.landmarks import Landmarks
from napari_nucseg.hippocampus.study import STUDIED
from napari_nucseg.image.references import read_reference

LAYER_OF = np.array([0, 1, 1, 1, 2], np.uint8)
NAMES = ["CA1", "CA2", "CA3", "DG"]


def test_subfields_part_the_labels_as_the_atlas_does(coronal):
    _, truth, result = coronal
    assert np.array_equal(LAYER_OF[result.subfields], result.labels)
    both = (LAYER_OF[truth] == 1) & (result.labels == 1)
    assert np.mean(result.subfields[both] == truth[both]) > 0.9


def test_on_an_allen_plate_that_the_model_has_not_seen(real):
    section, model = real("ara_plate81")
    result, truth = segment_hippocampus(section.image(), model=model), section.subfields()
    both = np.isin(truth, (1, 2, 3)) & (result.labels == 1)
    assert np.mean(result.subfields[both] == truth[both]) > 0.9
    assert result.localization.atlas_slice == pytest.approx(section.number, abs=6)


@pytest.mark.parametrize(
    ("step", "image_left", "bright", "side_of"),
    [
        (1, "unknown", "left", "image"),
        (-1, "unknown", "right", "image"),
        (1, "right", "right", "animal"),
    ],
)
def test_sides_are_the_images_unless_the_user_says(coronal, step, image_left, bright, side_of):
    """With a step of -1 the section lies upside down."""
    marker = np.where((coronal[1] > 0) & (np.arange(950) < 475), 200, 10).astype(np.uint8)
    both = np.stack([coronal[0], marker])[:, ::step, ::step]
    image = Image.from_array(both, channel_axis=0, channel=0, channel_names=["DAPI", "GFP"])
    tables = measure_sections(image, pixel_size=12, image_left=image_left)
    rows = tables.subfields
    assert rows["subfield"].tolist() == NAMES * 2 and set(rows["side_of"]) == {side_of}
    assert rows["side"][rows["stain_in_GFP"] > 100].tolist() == [bright] * 4
    assert set(rows["part"]) == {"dorsal"} and set(rows["cut"]) == {"coronal"}
    for size in ("area_um2", "length_um"):
        assert rows.groupby("layer", sort=False)[size].sum().tolist() == pytest.approx(
            tables.layers[size].tolist()
        )


def test_painted_layers_get_subfields_and_parts_from_their_shape_alone():
    _, truth = coronal_section(-3.0, pixel_size=16)
    blank = Image(np.zeros_like(truth))
    rows = measure_sections(blank, LAYER_OF[truth], pixel_size=16).subfields
    assert rows["level_mm"][0] == pytest.approx(-3.0, abs=0.1)
    ca1 = rows.query("subfield == 'CA1' and side == 'left'").set_index("part")["area_um2"] / 16**2
    left = truth[:, : truth.shape[1] // 2] == 1
    assert ca1["dorsal"] == pytest.approx(left[: 3750 // 16].sum(), rel=0.1)
    assert ca1["ventral"] == pytest.approx(left[3750 // 16 :].sum(), rel=0.1)


def test_a_scribble_is_given_no_ca_field():
    labels = np.zeros((200, 300), np.uint8)
    labels[20:30, 10:290], labels[10:190, 140:150] = 1, 2
    rows = measure_sections(Image(labels), labels, pixel_size=10).subfields
    assert rows["subfield"].tolist() == ["CA", "DG"] and rows["level_mm"].isna().all()


def test_a_dentate_gyrus_painted_alone_is_on_its_side_of_the_midline(coronal):
    image, labels = (np.pad(one, [(0, 0), (700, 0)]) for one in (coronal[0], coronal[1] == 4))
    labels[:, 700 + 475 :] = 0
    # With so high a bar nothing is found, so the atlas gives no side.
    rows = measure_sections(Image(image), 2 * labels, min_confidence=1, cells="dark").subfields
    assert rows[["subfield", "side"]].values.tolist() == [["DG", "left"]]
    assert rows["cut"].isna().all()


@given(st.integers(0, 1), st.floats(-20, 60), st.floats(-20, 20))
def test_a_border_slides_along_its_layer_and_never_past_the_next(border, x, y):
    points, zeros = np.c_[np.zeros(30), np.arange(30.0)], np.zeros(30, int)
    before = Landmarks(points, np.repeat([1, 2, 3], 10), zeros, zeros > 0, zeros)
    after = before.with_border_at(border, np.array([y, x]))
    assert (np.diff(after.subfields) >= 0).all() and set(after.subfields) == {1, 2, 3}
    least, most = ((0.5, 18.5), (10.5, 28.5))[border]
    assert after.border_points[border, 1] == pytest.approx(np.clip(x, least, most), abs=0.5001)
    assert after.border_points[1 - border, 1] == before.border_points[1 - border, 1]


def test_nuclei_are_counted_by_subfield(coronal):
    image, _, result = coronal
    nuclei = np.zeros(image.shape, np.int32)
    nuclei[*np.argwhere(result.subfields == 4)[[100, 900]].T] = 1, 2
    regions = measure_nuclei(image, nuclei, pixel_size=12, regions=result).regions
    assert regions.set_index("region")["count"].to_dict() == {"CA1": 0, "CA2": 0, "CA3": 0, "DG": 2}


def test_the_command_gives_volumes_by_subfield_and_names_what_is_missing(tmp_path):
    (brain := tmp_path / "brain").mkdir()
    truths = {}
    for number, level in ((1, -1.8), (2, -2.0), (4, -2.4)):
        image, truths[number] = coronal_section(level, seed=number, pixel_size=16)
        iio.imwrite(brain / f"s{number}.png", image)
    iio.imwrite(brain / "s5.png", np.zeros((50, 50), np.uint8))
    words = [
        "--pixel-size",
        "16",
        "--section-spacing",
        "200",
        "--out",
        str(out := tmp_path / "out"),
    ]
    assert CliRunner().invoke(app, ["hippocampus", str(brain), *words]).exit_code == 0

    rows = pd.read_csv(out / "hippocampus_subfields.csv")
    assert rows.query("section == 's5'")["status"].tolist() == ["not found"]
    assert rows.groupby("section")["level_mm"].first()[:3].tolist() == pytest.approx(
        [-1.8, -2.0, -2.4], abs=0.1
    )
    volumes = pd.read_csv(out / "hippocampus_subfields_volumes.csv").set_index(["subfield", "side"])
    dg, areas = (
        volumes.loc["DG", "left"],
        [(one == 4).sum() * 0.016**2 / 2 for one in truths.values()],
    )
    assert dg["volume_mm3"] == pytest.approx(
        0.2 * np.interp([1, 2, 3, 4], [1, 2, 4], areas).sum(), rel=0.15
    )
    assert (dg["estimated"], dg["outside"]) == ("s3 (missing)", "s5 (not found)")
    own = pd.read_csv(out / "brain" / "subfield_volumes.csv")
    assert own["volume_mm3"].tolist() == pytest.approx(volumes["volume_mm3"].tolist(), rel=1e-4)

    layers = STUDIED.rows(out / "brain", (out / "brain" / "layers.csv").read_text("utf-8-sig"))
    studied = STUDIED.rows_by("subfield", out / "brain", layers)
    assert studied["area_um2"].sum() == pytest.approx(layers["area_um2"].sum())
    assert studied.query("flag != ''")["section"].tolist() == ["s5"]

    subfields = tifffile.imread(out / "brain" / "subfields" / "s2.ome.tif")
    for suffix in (".zip", ".geojson"):
        outlines = read_reference(out / "brain" / "outlines" / f"s2{suffix}", subfields.shape)
        assert np.array_equal(np.asarray(outlines), subfields)
