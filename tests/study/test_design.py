from pathlib import Path

import openpyxl
import pytest

from napari_nucseg import NucsegError
from napari_nucseg.batch.specimens import Specimen
from napari_nucseg.image.image import Source
from napari_nucseg.study.design import Edit, propose
from napari_nucseg.study.sheets import NOT_LISTED, Input, read_design

INPUTS = [
    Input(name, [f"/data/{folder}/{name}", f"/data/{folder}/{name}.ome.tif"], folder[:-3])
    for name, folder in {"a": "wt/m1", "b": "wt/m1", "007": "ko/m2", "dé": "ko/m3"}.items()
]
ROWS = [
    ["name", "group", "subject", "surface", "left out"],
    ["a", "+/+", "m1", "2", ""],
    ["b", "+/+", "m1", "", "a bubble, deep"],
    ["007", "5 µM", "m2", "", ""],
    ["dé", "5 µM", "m3", "0", ""],
]
MEANT = {
    "a": Edit("+/+", "m1", 2, ""),
    "b": Edit("+/+", "m1", None, "a bubble, deep"),
    "007": Edit("5 µM", "m2", None, ""),
    "dé": Edit("5 µM", "m3", 0, ""),
}
TEXT = "".join(";".join(row) + "\n" for row in ROWS)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", inputs=INPUTS):
        (tmp_path / "design.csv").write_bytes(text.encode(encoding))
        return read_design(tmp_path / "design.csv", inputs)

    return read


@pytest.mark.parametrize(
    ("paths", "meant"),
    [
        ("a b", "a,all, b,all,"),
        ("wt/a ko/b", "a,wt, b,ko,"),
        ("wt/raw/x/a wt/raw/x/b ko/raw/y/c", "a,wt,x b,wt,x c,ko,y"),
        ("wt/x/site1/a wt/x/site2/b ko/c", "a,wt,x b,wt,x c,ko,"),
        ("wt/m1/a ko/m1/a", "wt/m1/a,wt,wt/m1 ko/m1/a,ko,ko/m1"),
        ("wt/m1/a wt/m1/b", "a,all,m1 b,all,m1"),
        ("mouse1/a mouse2/b", "a,all,mouse1 b,all,mouse2"),
        ("pt1/tumour/a pt1/normal/b pt2/tumour/c", "a,tumour,pt1 b,normal,pt1 c,tumour,pt2"),
        ("pt1/site1/a pt2/site2/b", "a,all,pt1 b,all,pt2"),
        ("wt/old/m1/a wt/new/m2/b ko/old/m3/c", "a,wt/old,m1 b,wt/new,m2 c,ko/old,m3"),
        ("P7/x/a P14/y/b", "a,P7,x b,P14,y"),
    ],
)
def test_folders_tell_groups_and_subjects(paths, meant):
    specimens = [Specimen(Source(Path("/data", f"{path}.tif"))) for path in paths.split()]
    assert [",".join(proposal) for proposal in propose(specimens)] == meant.split()


def test_namesakes_are_one_subject_in_a_paired_design():
    specimens = [
        Specimen(Source(Path(f"/{when}/m{m}/a.tif"))) for when in ("pre", "post") for m in "12"
    ]
    assert [proposal.subject for proposal in propose(specimens, paired=True)] == ["m1", "m2"] * 2


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8-sig"),
        (TEXT.replace("\n", "\r\n"), "cp1252"),
        (TEXT.replace(";", "\t"), "utf-16"),
        ("".join(",".join(f'"{cell}"' for cell in row) + "\r" for row in ROWS), "utf-8"),
        ("sep=;\nOur study, group by group\n\n" + TEXT.replace("\n", "\n;;;;\n"), "utf-8"),
        (TEXT.replace("name;group;subject", " File Name ;CONDITION;Animal ID"), "utf-8"),
        (
            TEXT.replace("007", "7").replace("\na;", "\nA.ome.TIF ;").replace(";2;", ";2,0;"),
            "utf-8",
        ),
        (TEXT.replace("\nb;+", "\nD:\\lab\\wt\\m1\\b.ome.tif;'+").replace("M;m3", "m;m3"), "utf-8"),
        (TEXT.replace("M;m3", "Ｍ.;m3").replace(";2;", ";2E+00;"), "utf-8"),
        (TEXT.replace("dé", "de\u0301") + TEXT, "utf-8"),
    ],
)
def test_sheets_as_people_save_them(read, text, encoding):
    assert read(text, encoding) == (MEANT, [])


def test_a_workbook_with_a_title_merged_cells_and_another_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet()
    for row in [["Cohort 2"], [], *ROWS]:
        sheet.append([None, *(int(cell) if cell.isdigit() else cell or None for cell in row)])
    sheet.merge_cells("C4:C5")
    book.save(tmp_path / "design.xlsx")
    assert read_design(tmp_path / "design.xlsx", INPUTS) == (MEANT, [])


def test_a_sheet_of_animals_gives_their_stacks_a_group(read):
    edits, notes = read("mouse,genotype,weight\nm1,wt,21\nm2,ko,20\nm3,ko,22\nm4,ko,19\n")
    assert [edit.group for edit in edits.values()] == ["wt", "wt", "ko", "ko"]
    assert "not used: weight" in notes[0] and "among no results: m4" in notes[1]


def test_inputs_that_a_sheet_of_groups_lacks_are_left_out(read):
    assert read("name,group\na,x\n")[0]["b"] == Edit(left_out=NOT_LISTED)
    only_reasons = read("name,exclude,reason\na,yes,blurred\nb,no,\n")[0]
    assert only_reasons == {"a": Edit(left_out="blurred"), "b": Edit(left_out="")}


def test_a_name_that_several_inputs_have(read):
    twins = [Input(f"{group}/a", [f"/data/{group}/a"], group) for group in ("wt", "ko")]
    assert read("name,group,subject\na,KO,2\na,WT,1\n", inputs=twins)[0]["wt/a"].subject == "1"
    with pytest.raises(NucsegError, match="could be any of wt/a, ko/a"):
        read("name,group\na,x\n", inputs=twins)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT + "a;5 µM;m1;;\n", r"a has two groups: \+/\+ in line 2, and 5 µM in line 6"),
        (TEXT.replace("007", "0077"), "0077, in line 4, is no input's name. Is it 007"),
        ("name,left out\nbb,blurred\n", "bb, in line 2, is no input's name"),
        (TEXT.replace("b;+/+;m1;;a bubble, deep", "b;;m1;;"), "b, in line 3, has no group"),
        (TEXT.replace(";2;", ";2.5;"), "in line 2, the surface must be a plane's number"),
        (TEXT.replace(";", ","), "line 3 has more cells"),
        (TEXT.replace("\na;", "\n;"), "line 2 has no name"),
        (TEXT.replace("subject", "Group"), "two columns are called group"),
        (TEXT.partition("\n")[2], "needs a row of headings"),
        (TEXT.partition("\n")[0], "no rows"),
        ("", "needs a row of headings"),
    ],
)
def test_a_faulty_sheet_gets_a_message(read, text, message):
    with pytest.raises(NucsegError, match=f"The design design.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(("name", "message"), [("d.xlsx", "damaged"), ("d.xls", "save it as")])
def test_a_file_that_is_no_sheet(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(NucsegError, match=message):
        read_design(tmp_path / name, INPUTS)
