from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile

from napari_nucseg import read_stack, run_batch
from napari_nucseg.files.analysis import save_analysis
from napari_nucseg.labels.analysis import Analysis, State
from napari_nucseg.nuclei import results
from napari_nucseg.nuclei.calibration import settings_from
from napari_nucseg.nuclei.method import NucleiMethod


class Lab:
    """What a user does in a folder. Every stack is small, of one size, and unlike the others."""

    def __init__(self, folder, tissue):
        self.folder, self.out, self.tissue = folder, folder / "out", tissue

    def pixels(self, number):
        top, left = (37 * number % 127, 53 * number % 113)
        return self.tissue[6:8, top : top + 64, left : left + 64]

    def stack(self, name, number, **metadata):
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = self.pixels(number) if isinstance(number, int) else number
        tifffile.imwrite(
            path, pixels, photometric="minisblack", metadata={"axes": "ZYX"} | metadata
        )
        return path

    def correct(self, image, to=None, side=20, parts=None, regions=(), **typed):
        """Draw a square nucleus on plane 0, and save the analysis, by default beside its image."""
        stack = read_stack(image, **(parts or {}))
        settings, depth = settings_from(stack, {}, typed)
        analysis = Analysis(State(NucleiMethod(stack, settings), depth=depth, regions=regions))
        analysis.store.write(0, np.s_[4 : 4 + side, 4 : 4 + side], 9999)
        analysis.store.commit()
        path = self.folder / to if to else image.with_name(f"{stack.name}.nucseg")
        path.unlink(missing_ok=True)
        save_analysis(analysis, path)
        return path

    def run(self, *inputs, **options):
        """A string is a pattern, as a shell takes it."""
        paths = [sorted(self.folder.glob(x)) if isinstance(x, str) else [x] for x in inputs]
        paths = [path for each in paths for path in each]
        return run_batch("nuclei", paths, options.pop("out", self.out), threads=1, **options)

    def table(self, name="summary"):
        return pd.read_csv(self.out / f"{name}.csv")

    def counted(self):
        """Each stack in the summary: its name, its group, and whether a drawn nucleus is in."""
        rows = self.table().query("plane == 0")
        return [(row.name, Path(row.folder).name, row.corrected > 0) for row in rows.itertuples()]


@pytest.fixture
def lab(tmp_path, tissue, monkeypatch):
    # Drawing the plot takes most of the time of a stack this small.
    monkeypatch.setattr(results, "write_depth_plot", lambda planes, path: path.touch())
    return Lab(tmp_path, tissue)
