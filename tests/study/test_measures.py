"""Each kind of measure, from a real batch to the files of its study."""

import imageio.v3 as iio
import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_nucseg import NucsegError, run_batch
from napari_nucseg.hippocampus import synthetic_section
from napari_nucseg.study import figures
from napari_nucseg.study.output import write_study
from napari_nucseg.study.settings import StudySettings
from napari_nucseg.study.study import Study


def compared(results, **settings):
    return Study(settings=StudySettings(**settings)).with_results([results]).comparison


def test_channels_the_positive_share_and_regions(tmp_path, tissue):
    about = {"axes": "ZCYX", "Channel": {"Name": ["nuclei", "mCherry"]}, "PhysicalSizeZ": 4}
    for group, level, z in (("wt", 10, 2), ("ko", 90, 4)):
        nuclei = tissue[z : z + 2]
        marker = np.where(np.arange(192) < 96, level, 10) * np.ones_like(nuclei)
        (path := tmp_path / "in" / group / f"{group}.ome.tif").parent.mkdir(parents=True)
        tifffile.imwrite(path, np.stack([nuclei, marker.astype("u1")], 1), metadata=about)
    tifffile.imwrite(
        halves := tmp_path / "halves.tif", np.tile(np.repeat([1, 2], 96), (192, 1)).astype("u1")
    )
    options = {"positive": "mCherry_mean", "positive_above": 50, "regions": str(halves)}
    out = run_batch(
        "nuclei", tmp_path / "in", tmp_path / "out", channel=0, pixel_size=0.75, **options
    ).out

    def own(name):
        return pd.read_csv(out / f"{name}_channel0" / "regions.csv")["mCherry_mean"].to_numpy()

    marker = compared(out, measure="mcherry_mean", by="region")
    assert marker.findings[0].startswith("mCherry mean, ko against wt: difference")
    assert marker.by_depth["effect"].tolist() == pytest.approx(own("ko") - own("wt"))
    share = compared(out, measure="positive share", by="nothing").overall
    assert share["effect"][0] == pytest.approx(
        pd.read_csv(out / "ko_channel0/stack.csv")["positive_share"][0]
    )
    shape = compared(out, measure="solidity", by="region").means.query("group == 'wt'")
    whole = pd.read_csv(out / "wt_channel0/nuclei.csv").query("not on_edge")
    assert shape["mean"].tolist() == pytest.approx(
        whole.groupby("region")["solidity"].mean().tolist()
    )


def test_the_hippocampus(tmp_path, batch, monkeypatch):
    monkeypatch.setattr(figures, "DPI", 50)
    section = synthetic_section(pixel_size=4.2)[0]
    for group, picture in (("wt", section), ("ko", section[:, ::-1])):
        (folder := tmp_path / "in" / group / f"{group} brain").mkdir(parents=True)
        iio.imwrite(folder / "s1.png", picture)
        iio.imwrite(folder / "s2.png", np.full_like(picture, 200))
    out = run_batch("hippocampus", tmp_path / "in", batch("a.tif"), pixel_size=4.2).out
    with pytest.raises(NucsegError, match="Give the summary of one"):
        compared(out)
    layers = compared(out / "hippocampus.csv", by="layer")
    own = pd.read_csv(out / "wt brain" / "layers.csv").query("section == 's1'").set_index("layer")
    means = layers.means.query("group == 'wt'").set_index("layer")["mean"]
    assert means.to_dict() == pytest.approx(own["area_um2"].to_dict())
    assert "not found" in layers.notes[0] and "each brain is counted as one" in layers.notes[1]
    write_study(Study().with_results([out / "hippocampus.csv"]), tmp_path / "paper")
    report = (tmp_path / "paper" / "report.html").read_text("utf-8")
    assert report.count("data:image/jpeg") == 2 and "Mesejo" in report
