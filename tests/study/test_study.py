import base64
import html
import io
import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import imageio.v3 as iio
import numpy as np
import openpyxl
import pandas as pd
import pytest
import tifffile
from matplotlib.text import Text
from scipy import ndimage
from typer.testing import CliRunner

from napari_nucseg import NucsegError, compare_groups, run_batch
from napari_nucseg.batch.records import read_record, write_record
from napari_nucseg.cli import app
from napari_nucseg.nuclei.study import STUDIED
from napari_nucseg.study import figures, workbook
from napari_nucseg.study.design import Edit
from napari_nucseg.study.output import write_study
from napari_nucseg.study.settings import StudySettings
from napari_nucseg.study.study import Study
from tools.simulated_studies import simulated_planes


def nucseg(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def study_of(*folders, **settings):
    return Study(settings=StudySettings(**settings)).with_results(folders)


def texts_in(svg):
    return [element.text for element in ElementTree.parse(svg).iterfind(".//{*}text")]


def pictures_in(report):
    found = re.findall(r"data:image/jpeg;base64,([^\"]+)", report)
    return [iio.imread(io.BytesIO(base64.b64decode(text))) for text in found]


@pytest.fixture(autouse=True)
def small_pngs(monkeypatch):
    monkeypatch.setattr(figures, "DPI", 50)


def test_the_command_writes_all_that_a_paper_needs(two_groups, tmp_path, measured):
    odd = '=1+1 <b>$x$ & "y"'
    rows = [f"m{m};{odd if m > 3 else 'control'};" for m in range(1, 7)]
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("\n".join(["name;group;left out", *rows, "s1b;;a bubble"]))
    done = nucseg("study", tmp_path, "--out", out := tmp_path / "out", "--design", sheet)
    assert done.exit_code == 0 and f"NCR, {odd} against control: ratio 2.0" in done.output
    drawn = {f"{name}.{kind}" for name in ("figure", "sizes") for kind in ("pdf", "svg", "png")}
    assert {p.name for p in out.iterdir()} == {*drawn, "study.xlsx", "report.html", "design.csv"}

    assert {"NCR", "Depth (µm)", f"{odd} (n\xa0=\xa03)"} <= set(texts_in(out / "figure.svg"))
    assert "Nuclear area (µm²)" in texts_in(out / "sizes.svg")
    pdf = (out / "figure.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf

    tables = pd.read_excel(out / "study.xlsx", sheet_name=None)
    own = pd.read_csv(measured / "nuclei.csv")
    sizes = [len(tables[name]) for name in ("subjects", "stacks", "planes", "nuclei")]
    assert sizes == [6, 11, 11 * 6, 11 * len(own)]
    last = tables["nuclei"].query("name == 's6b'")
    assert set(last["group"]) == {odd} and last["area_um2"].tolist() == own["area_um2"].tolist()
    assert last["depth_um"].tolist() == (own["depth_um"] - 8).tolist()
    assert tables["for Prism"][odd].tolist() == tables["subjects"]["ncr"][3:].tolist()
    again = compare_groups(tables["planes"]).overall
    assert again["p"][0] == pytest.approx(tables["overall"]["p"][0], rel=1e-6)
    cells = [
        cell for page in openpyxl.load_workbook(out / "study.xlsx") for r in page for cell in r
    ]
    assert "f" not in {cell.data_type for cell in cells}

    report = (out / "report.html").read_text("utf-8")
    assert "<b>$x" not in report and not re.search(r'(src|href)="(?!data:)', report)
    said = (
        "Left out: a bubble",
        "Above the surface: planes 0–1",
        "Surface at plane 2, found from the",
    )
    said += ("pixel size 0.75 µm", "Welch's t-test", "journal.pone.0122368", "SciPy 1.", odd)
    assert not [text for text in said if text not in html.unescape(report)]
    assert len(pictures_in(report)) == 12

    design = (out / "design.csv").read_bytes()
    assert "exists already" in nucseg("study", two_groups, "--out", out).output
    reread = study_of(two_groups).with_sheet(out / "design.csv")
    assert reread.comparison.overall["p"][0] == pytest.approx(again["p"][0], rel=1e-6)
    assert not reread.sheet_notes and design == (out / "design.csv").read_bytes()


def test_from_real_frames_to_the_figure(data, tmp_path):
    """The middles of three sites, against the same with nuclei 1.3 times as wide."""
    for site in (26, 28, 33):
        for depth in ("23.78um", "39.63um"):
            (path,) = data.glob(f"rcm/*/images/site{site}_{depth}.png")
            frame = iio.imread(path)
            (labels,) = data.glob(f"rcm/*/labels/site{site}_{depth}*")
            for group, picture in (
                ("normal", frame),
                ("enlarged", enlarged(frame, iio.imread(labels))),
            ):
                (folder := tmp_path / "study" / f"pig {site}" / group / "stack").mkdir(
                    parents=True, exist_ok=True
                )
                iio.imwrite(folder / f"{depth}.png", picture[300:700, 300:700])
    results = tmp_path / "study" / "results"
    assert (
        nucseg("nuclei", tmp_path / "study", "--out", results, "--pixel-size", 0.75).exit_code == 0
    )
    assert nucseg("study", tmp_path / "study", "--out", tmp_path / "out").exit_code == 0
    (row,) = pd.read_excel(tmp_path / "out" / "study.xlsx").itertuples()
    assert (row.group, row.test, row.subjects) == ("enlarged", "paired t-test", 3)
    assert 1.3 < row.effect < 2.1 and row.p < 0.05
    assert any(
        text.startswith(f"ratio {row.effect:.2f}")
        for text in texts_in(tmp_path / "out" / "figure.svg")
    )


def enlarged(frame, labels, factor=1.3):
    """The surroundings of each nucleus are magnified about its centre. The cells stay as many."""
    y, x = np.indices(frame.shape, np.float32)
    ids = np.unique(labels)[1:]
    centres = np.array(ndimage.center_of_mass(labels > 0, labels, ids)).round().astype(int)
    free = np.ones(frame.shape, bool)
    free[*centres.T] = False
    distance, (cy, cx) = ndimage.distance_transform_edt(free, return_indices=True)
    pull = (1 - 1 / factor) * np.clip((20 - distance) / 10, 0, 1)
    from_x, from_y = (x - pull * (x - cx)).astype("f4"), (y - pull * (y - cy)).astype("f4")
    return cv2.remap(frame, from_x, from_y, cv2.INTER_LINEAR)


def test_results_of_the_first_release(data, batch, tmp_path):
    old = shutil.copytree(data.parent / "released/0.1.0/results", tmp_path / "old")
    assert nucseg("study", old, "--out", tmp_path / "out").exit_code == 0
    tables = pd.read_excel(tmp_path / "out" / "study.xlsx", sheet_name=None)
    assert tables["subjects"]["ncr"][0] == pytest.approx(0.068678, abs=1e-6)
    assert len(tables["nuclei"]) == 164 and len(tables["nuclei in 3-D"]) > 100
    (picture,) = pictures_in((tmp_path / "out" / "report.html").read_text("utf-8"))
    assert (picture[..., 0] > picture[..., 1].astype(int) + 100).sum() > 300

    objects = pd.read_csv(old / "stack/objects.csv").query(
        "not on_edge and first_plane + last_plane in (4, 5)"
    )
    volumes = study_of(old, measure="volume").comparison.means.set_index("depth_um")
    assert volumes.loc[4, "mean"] == pytest.approx(objects["volume_um3"].mean())
    assert re.search(
        "differ in .*threshold .0.4, 0.5", str(study_of(old, batch("a.tif")).comparison)
    )


def test_each_stack_has_its_own_surface(two_groups):
    study = study_of(two_groups)
    assert {(e.surface, e.surface_from) for e in study.entries} == {(2, "found from the image")}
    assert study.comparison.by_depth["depth_um"].tolist() == [0, 4, 8, 12]
    moved = study.edited({two_groups / "r0": Edit(surface=3)})
    depths = moved.comparison.planes.groupby("name")["depth_um"].min()
    assert (depths["s1a"], depths["s1b"]) == (-12, -8)
    moved.keep_edits(study)
    (two_groups / "r0").rename(two_groups / "renamed as its input was")
    assert study_of(two_groups).entries[0][-3:-1] == (3, "set by hand")
    with pytest.raises(NucsegError, match="s1a cannot be plane 6: its planes are 0 to 5"):
        study.edited({two_groups / "r0": Edit(surface=6)})


@pytest.mark.parametrize(
    ("flags", "light", "field", "surface"),
    [
        ("....", [5, 6, 7, 9], "tissue", None),
        ("nnuu..", [0, 0, 8, 9, 9, 9], "tissue", 2),  # A horny layer has no nuclei.
        ("uu...", [1, 3, 9, 9, 9], "tissue", 2),  # Haze above the tissue.
        ("un...", [30, 0, 9, 9, 9], "tissue", 2),  # The cover glass.
        ("n....", [0, 2, 9, 9, 9], "tissue", 2),
        ("uu..u", [9, 9, 9, 9, 9], "frame", 2),
        ("nn", [0, 0], "tissue", None),
    ],
)
def test_the_surface_is_where_the_tissue_begins(flags, light, field, surface):
    words = [{"n": "no tissue", "u": "unresolved", ".": ""}[flag] for flag in flags]
    planes = pd.DataFrame({"flag": words, "field_intensity": light, "field": field})
    planes = planes.assign(plane=planes.index, depth_um=4 * planes.index, field_area_um2=100)
    assert STUDIED.surface(planes) == surface
    upwards = planes.assign(plane=planes.index[::-1])[::-1]
    assert STUDIED.surface(upwards) == (surface and len(planes) - 1 - surface)


def test_a_second_sheet_brings_back_what_the_first_lacked(two_groups, tmp_path):
    (tmp_path / "1.csv").write_text("name,group\nm1,a\n")
    (tmp_path / "2.csv").write_text("name,group\nm1,a\nm2,b\n")
    first = study_of(two_groups / "r0", two_groups).with_sheet(tmp_path / "1.csv")
    assert (len(first.counted), len(first.with_sheet(tmp_path / "2.csv").counted)) == (2, 4)


def test_a_measure_of_single_nuclei(batch, measured):
    whole = pd.read_csv(measured / "nuclei.csv").query("not on_edge")
    study = study_of(batch("a.tif"), measure="eccentricity")
    assert {"ncr", "eccentricity"} <= set(study.measures) and "label" not in study.measures
    expected = whole.groupby("plane")["eccentricity"].mean().tolist()
    assert study.comparison.means["mean"].tolist() == pytest.approx(expected)


def test_other_settings_are_named_everywhere(two_groups, batch, measured, tmp_path):
    batch("treated/m7/s7.tif", settings=read_record(measured).settings | {"threshold": 0.9})
    write_study(study_of(two_groups), tmp_path / "out")
    warning = "The results differ in threshold (0.5, 0.9)."
    assert f"Warning: {warning}" in texts_in(tmp_path / "out" / "figure.svg")
    assert (tmp_path / "out" / "report.html").read_text("utf-8").count(warning) == 2
    assert "the rest: s7." in pd.read_excel(tmp_path / "out" / "study.xlsx")["note"][0]


def test_one_image_in_two_groups_counts_once(two_groups):
    record, twin = read_record(two_groups / "r11"), read_record(two_groups / "r0").specimen
    specimen = replace(record.specimen, checksums=twin.checksums)
    write_record(replace(record, specimen=specimen), two_groups / "r11")
    study = study_of(two_groups)
    assert study.entries[11].left_out == "the same image as s1a"
    assert "two groups: s1a in control, and s6b in treated" in study.comparison.warnings[0]
    other = study.edited({two_groups / "r0": Edit(left_out="misfiled")})
    assert not other.entries[11].left_out and not other.comparison.warnings


def test_time_points_of_a_file_are_one_subject(tmp_path, tissue):
    for name, z in (("wt/a", 0), ("ko/b", 4)):
        (path := tmp_path / f"in/{name}.ome.tif").parent.mkdir(parents=True)
        tifffile.imwrite(path, tissue[z : z + 2, 48:144, 48:144], metadata={"axes": "TYX"})
    run_batch("nuclei", tmp_path / "in", tmp_path / "out", threads=1)
    compared = study_of(tmp_path / "out").comparison
    assert compared.subjects["subject"].tolist() == ["a", "b"] and len(compared.planes) == 4


def test_a_damaged_result_is_named_and_the_others_go_on(two_groups, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS", 100)
    (two_groups / "r0" / "run.json").write_text("{")
    (two_groups / "r1" / "nuclei.csv").unlink()
    done = nucseg("study", two_groups, "--out", tmp_path / "out")
    assert done.exit_code == 1 and done.output.count("Error: ") == 2 and "ratio" in done.output
    assert pd.read_csv(tmp_path / "out" / "all nuclei.csv")["name"].nunique() == 10
    assert "holds no results" in nucseg("study", tmp_path / "out", "--out", tmp_path / "x").output


@pytest.mark.parametrize("groups", [1, 2, 6])
def test_long_names_stay_on_the_figure_and_apart(groups):
    planes = simulated_planes(np.random.default_rng(0), [1] * groups, 3)
    planes["group"] = "Littermates_given_4-NQO in their water for sixteen weeks, " + planes["group"]
    figure = figures.comparison_figure(compare_groups(planes))
    figure.draw_without_rendering()
    texts = [t for t in figure.findobj(Text) if "Litter" in t.get_text() or "n = " in t.get_text()]
    boxes = [text.get_window_extent() for text in texts if text.get_visible()]
    assert len(boxes) == 3 * groups
    assert all(figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
