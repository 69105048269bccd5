from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from typer.testing import CliRunner

from napari_nucseg import Image, NucsegError, read_analysis, read_sections, run_batch
from napari_nucseg.cli import app
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.hippocampus import HippocampusSettings, measure_sections, measure_series
from napari_nucseg.hippocampus.method import SectionMethod
from napari_nucseg.hippocampus.numbering import slots_of
from napari_nucseg.hippocampus.report import SectionReporter
from napari_nucseg.hippocampus.series import measure_subfield_series
from napari_nucseg.image.image import Source
from napari_nucseg.jobs import Result
from napari_nucseg.labels.analysis import Analysis, State


def table(**areas):
    """Areas are given in mm²."""
    values = np.array(list(areas.values()), float) * 1e6
    return pd.DataFrame({"section": list(areas), "layer": "sp", "area_um2": values})


@pytest.mark.parametrize(
    ("names", "step", "expected"),
    [
        ("m3_s10 m3_s08 m3_s11", None, "m3_s08 (m3_s09) m3_s10 m3_s11"),
        ("g_s084 g_s089 g_s099 g_s104", None, "g_s084 g_s089 (g_s094) g_s099 g_s104"),
        ("1 7 14 19 31", None, "1 7 14 19 (25) 31"),
        ("S1_10x s2_10x_redo s4_20x", None, "S1_10x s2_10x_redo (s3) s4_20x"),
        ("slide1_s1 slide1_s2 slide2_s4", None, "slide1_s1 slide1_s2 (slide1_s3) slide2_s4"),
        ("img31_s1 img32_s2 img33_s4", None, "img31_s1 img32_s2 (img32_s3) img33_s4"),
        ("b-1.70 b-1.94 b-2.42", None, "b-1.70 b-1.94 (b-2.18) b-2.42"),
        ("b a c", None, "a b c"),
        ("s1 s2 s4 s6", 1, "s1 s2 (s3) s4 (s5) s6"),
        ("x2_1 x1_2 x1_1 x10_1", 0, "x1_1 x1_2 x2_1 x10_1"),
    ],
)
def test_names_give_the_order_and_the_gaps(names, step, expected):
    slots = slots_of(names.split(), step)
    assert " ".join(f"({name})" if i is None else name for name, i in slots) == expected


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("m1_s1 m1_s2 m2_s1 m2_s2", "from m1_s2 to m2_s1"),
        ("m1_s84 m1_s89 m2_s86 m2_s91", "from m1_s89 to m2_s86"),
        ("ctrl_1 ctrl_2 ko_3", "ko_3 is not named like ctrl_1"),
        ("overview s1 s2", "overview is not named like s1"),
        ("s1_DAPI s1_GFP s2_DAPI s2_GFP", "each section once"),
        ("s1 s2 s4 s6", "From s1 to s2 the number rises by 1"),
        ("s5 s10 s15 s16 s20", "From s15 to s16"),
        ("101 102 103 201 202", "most sections are missing"),
        ("a1_b1 a2_b2 a3_b4", "disagree"),
    ],
)
def test_names_that_leave_a_doubt_give_no_volume(names, message):
    volume = measure_series(table(**dict.fromkeys(names.split(), 1)), 100).volumes.iloc[0]
    assert np.isnan(volume["volume_mm3"]) and message in volume["problem"]


WORDS = st.sampled_from(["s", "_", ".", "0", "1", "2", "7", "9" * 30])


@given(st.lists(st.lists(WORDS, max_size=4).map("".join), max_size=4))
def test_any_names_are_placed_once_each_or_refused(names):
    try:
        slots = slots_of(names)
    except NucsegError:
        return
    assert sorted(i for _, i in slots if i is not None) == list(range(len(names)))


def test_an_ellipsoid_has_its_known_volume():
    z, y, x = np.ogrid[-1100:1101:200, -400:401:5, -700:701:5]
    labels = ((z / 1000) ** 2 + (y / 300) ** 2 + (x / 600) ** 2 < 1).astype(np.uint8)
    series = measure_sections(Image(labels), labels, pixel_size=5, section_spacing=200).series
    sp, sg = series.volumes.to_dict("records")
    assert sp["volume_mm3"] == pytest.approx(4 / 3 * np.pi * 0.3 * 0.6, rel=0.01)
    assert (sp["sections"], sp["first"], sp["last"]) == (10, "image_1", "image_10")
    assert sp["outside"] == "image_0 (not found), image_11 (not found)"
    assert np.isnan(sg["volume_mm3"]) and "two sections" in sg["problem"]


def test_the_coefficient_of_error_is_the_spread_over_where_a_series_begins():
    found = []
    for start in np.linspace(0, 0.23, 16, endpoint=False):
        areas = 1 - np.arange(start - 0.999, 1, 0.23) ** 2
        found.append(
            measure_series(table(**{f"s{i}": a for i, a in enumerate(areas)}), 230).volumes
        )
    volumes = pd.concat(found)
    assert volumes["volume_mm3"].mean() == pytest.approx(4 / 3, rel=0.002)
    spread = volumes["volume_mm3"].std() / volumes["volume_mm3"].mean()
    assert volumes["volume_ce"].mean() == pytest.approx(spread, rel=0.35)


def test_sections_without_an_area_are_named_and_never_zero():
    layers = table(s0=None, s1=1, s2=None, s3=3, s5=5, s6=0, s7=None, s8=8)
    layers.loc[6, ["layer", "status"]] = None, "failed"
    series = measure_series(layers, 500)
    sp = series.volumes.iloc[0]
    assert sp["volume_mm3"] == pytest.approx(36 / 2) and sp["outside"] == "s0 (not found)"
    assert sp["estimated"] == "s2 (not found), s4 (missing), s6 (not found), s7 (failed)"
    assert series.sections["position_um"].tolist() == list(range(0, 4001, 500))

    axes = Figure().subplots()
    series.plot([axes])
    drawn = np.concatenate([line.get_xydata() for line in axes.lines])
    assert {*map(tuple, drawn[~np.isnan(drawn[:, 1])])} == {(0.5, 1), (1.5, 3), (2.5, 5), (4, 8)}
    assert "s4 missing" in [text.get_text() for text in axes.texts]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (table(s1=1, s2=1, s3=None, s6=1, s7=1), "s3 (not found), s4 (missing), s5 (missing)"),
        (table(s1=1, s2=1).rename(columns={"area_um2": "area_px"}), "needs the pixel size."),
        (table(s1=1, s2=None, s3=1).assign(area_px=[None, 9, None]), "pixel size of s2."),
    ],
)
def test_no_volume_is_made_up(layers, message, tmp_path):
    series = measure_series(layers, 100)
    assert series.volumes["volume_mm3"].isna().all() and message in series.volumes["problem"][0]
    series.write_plot(tmp_path / "plot.svg")


def test_a_further_column_gives_a_volume_for_each_of_its_values():
    both = pd.concat([table(a=1, b=1).assign(side="left"), table(a=2, b=3).assign(side="right")])
    volumes = measure_series(both, 1000, by=["layer", "side"]).volumes
    assert volumes.set_index("side")["volume_mm3"].to_dict() == {"left": 2, "right": 5}
    with pytest.raises(NucsegError, match="several rows"):
        measure_series(both, 1000)
    with pytest.raises(NucsegError, match="section_spacing must be"):
        measure_series(both, 0.04)


def paint(path, saved_as, widths, **settings):
    """Save an analysis in which sp is a bar 10 pixels high, on each section that has a width."""
    analysis = Analysis(State(SectionMethod(read_sections(path), HippocampusSettings(**settings))))
    for z, width in enumerate(widths):
        analysis.store.write(z, np.s_[20:30, 10 : 10 + width], 1)
    analysis.store.commit()
    save_analysis(analysis, saved_as)


@pytest.fixture
def brains(tmp_path):
    greys = iter(range(100, 200))
    for name, numbers in (("m1", [1, 2, 4, 5]), ("m2", [6, 12])):
        (tmp_path / name).mkdir()
        for n in numbers:
            iio.imwrite(tmp_path / name / f"{n:03}.png", np.full((60, 80), next(greys), np.uint8))
    paint(tmp_path / "m1", tmp_path / "m1.nucseg", [10, 20, 40, 0])
    paint(tmp_path / "m2", tmp_path / "m2.nucseg", [50, 50], section_spacing=300)
    return tmp_path / "m1", tmp_path / "m2"


def test_the_command_gives_each_brain_its_volumes_plot_and_contact_sheet(brains, tmp_path):
    words = ["hippocampus", *map(str, brains), "--out", str(out := tmp_path / "out")]
    result = CliRunner().invoke(app, [*words, "--pixel-size", "10", "--section-spacing", "100"])
    assert result.exit_code == 0, result.output
    volumes = pd.read_csv(out / "hippocampus_volumes.csv").query("layer == 'sp'")
    assert volumes["volume_mm3"].tolist() == pytest.approx([0.01, 0.01])
    assert volumes[["estimated", "outside"]].iloc[0].tolist() == [
        "003 (missing)",
        "005 (not found)",
    ]
    assert pd.read_csv(out / "m1" / "volumes.csv")["volume_mm3"][0] == pytest.approx(0.01)
    assert pd.read_csv(out / "m1" / "series.csv")["status"][2] == "missing"
    assert iio.imread(out / "m1" / "series.png").std() > 0
    # The missing section and the unfound one are framed, and m2 has neither.
    sheets = [iio.imread(out / name / "contact_sheet.png") for name in ("m1", "m2")]
    framed = [(sheet == (255, 170, 40)).all(axis=2).sum() // (4 * 600) for sheet in sheets]
    assert framed == [2, 0]


def test_a_saved_spacing_and_a_section_corrected_by_itself_both_count(brains, tmp_path):
    assert read_analysis(tmp_path / "m2.nucseg").method.settings.section_spacing == 300
    run_batch("hippocampus", brains, out := tmp_path / "out", pixel_size=10)
    volumes = pd.read_csv(out / "hippocampus_volumes.csv").query("layer == 'sp'")
    assert volumes.set_index("folder")["volume_mm3"].to_dict() == {"m2": pytest.approx(0.03)}

    (tmp_path / "m2.nucseg").unlink()
    files = sorted(brains[1].iterdir())
    for file in files:
        paint(file, file.with_suffix(".nucseg"), [20])
    inputs, out = [brains[1], *files], tmp_path / "again"
    run_batch("hippocampus", inputs, out, pixel_size=10, section_spacing=100)
    volumes = (
        pd.read_csv(out / "hippocampus_volumes.csv").query("layer == 'sp'").set_index("folder")
    )
    assert volumes["volume_mm3"].to_dict() == {"m2": pytest.approx(0.004)}
    assert volumes["hand_corrected"].all()
    run_batch("hippocampus", inputs, out, pixel_size=10, overwrite=True)
    assert not (out / "hippocampus_volumes.csv").exists()


def test_a_new_spacing_segments_nothing_again(brains, tmp_path, monkeypatch):
    live = SectionMethod(Image(np.zeros((20, 20), np.uint8)))
    live.outcome(0)
    monkeypatch.delattr(SectionMethod, "_compute")
    spaced = HippocampusSettings(section_spacing=40)
    live.with_settings(spaced).outcome(0)
    store = read_analysis(tmp_path / "m2.nucseg").store
    store.method = store.method.with_settings(spaced)
    assert store.labels(1).sum() == 500


def test_a_section_called_na_keeps_its_name_in_the_summary():
    text = table(NA=1, null=2).assign(plane=[0, 1], section_spacing_um=100).to_csv(index=False)
    tables = SectionReporter.summarise(
        [Result("m", Path("m"), Source(Path("m")), "", False, text, "ab")], print
    )
    assert tables["hippocampus"]["section"].tolist() == ["NA", "null"]
    assert tables["hippocampus_volumes"]["first"].tolist() == ["NA"]


def test_a_section_of_no_known_side_counts_in_a_series_of_one_hemisphere():
    rows = {"plane": [0, 1, 2], "section": ["s1", "s2", "s3"], "side": ["left", "left", ""]}
    table = pd.DataFrame(rows).assign(subfield="DG", area_um2=1e6)
    volumes = measure_subfield_series(table, 100, None).volumes
    assert volumes["side"].tolist() == ["left"] and volumes["volume_mm3"][0] == pytest.approx(0.3)


def test_an_area_that_is_text_is_refused():
    table = pd.DataFrame({"section": ["s1", "s2"], "layer": "sp", "area_um2": [5, "large"]})
    with pytest.raises(NucsegError, match=r"no number.*large"):
        measure_series(table, 100)
