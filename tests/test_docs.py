"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import doctest
import re
import shlex
from pathlib import Path

import imageio.v3 as iio
import napari
import pytest
import tifffile
from npe2 import PluginManifest
from typer.testing import CliRunner

import napari_nucseg
from napari_nucseg import NucleiSettings
from napari_nucseg.cli import app
from napari_nucseg.files.settings import save_settings
from napari_nucseg.hippocampus import HippocampusSettings, synthetic_section
from napari_nucseg.measure.settings import DepthSettings, MeasureSettings, ReportSettings
from napari_nucseg.nuclei.simulate import simulate_stack

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


def text(page):
    return PAGES[page].read_text("utf-8")


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", text(page), re.M | re.S)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """What the examples speak of."""
    monkeypatch.chdir(tmp_path)
    for folder in ("study", "references", "brain1", "layers"):
        Path(folder).mkdir()
    stack, truth = simulate_stack(planes=2, size=256)
    truth[truth % 5 == 0] = 0
    for name in ("stack.tif", "study/a.tif", "study/b.tif"):
        tifffile.imwrite(name, stack)
    for name in ("reference.tif", "references/a.tif", "references/b.tif"):
        tifffile.imwrite(name, truth)
    section, layers = synthetic_section(pixel_size=4.2)
    for name in ("section.tif", "brain1/a.png", "brain1/b.png"):
        iio.imwrite(name, section)
    iio.imwrite("layers/a.png", layers)
    save_settings("tuned.toml", NucleiSettings(pixel_size=0.75))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_examples_run(page, files, make_napari_viewer, npe2pm, monkeypatch):
    npe2pm.register(PluginManifest.from_distribution("napari-nucseg"))
    viewers = [make_napari_viewer()] if "napari.Viewer" in text(page) else []
    monkeypatch.setattr(napari, "Viewer", lambda: viewers[0])
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            _, *words = shlex.split(line)
            words = [str(p) for w in words for p in (Path().glob(w) if "*" in w else [w])]
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
    for viewer in viewers:
        viewer.layers.clear()


@pytest.mark.parametrize("name", ["segment_nuclei", "segment_hippocampus"])
def test_docstring_examples_run(name):
    function = getattr(napari_nucseg, name)
    (example,) = doctest.DocTestFinder().find(function, globs={name: function})
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted and not outcome.failed


def test_links_lead_somewhere():
    for page, path in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text(page)):
            linked = path.parent / target if target else path
            assert linked.is_file(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.M)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings
                ]
    assert all(f"docs/{page}" in text("README.md") for page in PAGES.keys() - {"README.md"})


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("parameters.md", [*NucleiSettings.descriptions(), *DepthSettings.descriptions()]),
        ("parameters.md", [*MeasureSettings.descriptions(), *ReportSettings.descriptions()]),
        ("hippocampus.md", list(HippocampusSettings.descriptions())),
        ("api.md", napari_nucseg.__all__),
        ("commands.md", [f"nucseg {c.callback.__name__}" for c in app.registered_commands]),
    ],
)
def test_the_reference_names_everything(page, names):
    assert not [name for name in names if f"`{name}" not in text(page)]
