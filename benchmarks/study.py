"""Error rates and times of a study: python -m benchmarks.study [proof] [speed] [window]"""

import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
from typer.testing import CliRunner

from napari_nucseg import compare_groups, run_batch
from napari_nucseg.cli import app
from napari_nucseg.study.study import Study
from tools.simulated_studies import copy_result, simulated_planes, usual_ncr

from .stacks import write_stack

STUDIES = 1000
SPREAD = 0.25
DESIGNS = {
    "5 against 5": {},
    "4 against 10": {"subjects": (4, 10)},
    "6 paired": {"subjects": 6, "paired": True},
    "three groups of 5": {"factors": (1, 1, 1)},
    "5 against 5, doubled": {"factors": (1, 2)},
}


def proof(folder):
    # The mean of a log-normal factor: that of the subject, its stack and its plane.
    lift = np.exp((SPREAD**2 + 0.1**2 + 0.1**2) / 2)
    print("design: significant overall, at any depth; covered: the effect, by depth, the means")
    for seed, (name, design) in enumerate(DESIGNS.items()):
        rng, truth, rows = np.random.default_rng(seed), design.get("factors", (1, 1))[1], []
        for _ in range(STUDIES):
            study = compare_groups(simulated_planes(rng, spread=SPREAD, **design))
            means = study.means.query("group == 'group 0'").dropna()
            rows.append(
                [(table["p"] < 0.05).any() for table in (study.overall, study.by_depth)]
                + [_covered(table, truth) for table in (study.overall, study.by_depth)]
                + [_covered(means, lift * usual_ncr(means["depth_um"]))]
            )
        print(f"{name}:", *(f"{share:.1%}" for share in pd.DataFrame(rows).mean()), flush=True)


def speed(folder):
    for stacks in (50, 500):
        results = _results(folder, stacks)
        with _timed(f"{stacks} stacks, read, compared and drawn"):
            compared = Study().with_results([results]).comparison
            compared.save_figure(folder / "figure.pdf")
        with _timed(f"{stacks} stacks, compare_groups"):
            _ = compare_groups(compared.planes).by_depth
        with _timed(f"{stacks} stacks of {compared.planes['count'].sum():,} nuclei, nucseg study"):
            words = ["study", str(results), "--out", str(folder / f"study {stacks}")]
            assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0


def window(folder):
    import napari
    from qtpy.QtWidgets import QApplication

    from napari_nucseg.study.design import Edit

    def settle():
        while not widget.comparison:
            QApplication.processEvents()
            time.sleep(0.005)
        widget.chart.draw()

    viewer = napari.Viewer()
    for stacks in (50, 500):
        results = _results(folder, stacks)
        dock, widget = viewer.window.add_plugin_dock_widget("napari-nucseg", "Study")
        with _timed(f"{stacks} stacks, from the drop to the chart"):
            widget.take([results])
            settle()
        with _timed(f"{stacks} stacks, from an edit to the chart"):
            widget.edit({results / "0": Edit(left_out="a bubble")})
            settle()
        viewer.window.remove_dock_widget(dock)
    viewer.close()


def _results(folder, stacks):
    """Copies of the result of four real frames, in two groups, with five stacks a subject."""
    model, out = folder / "model" / "four", folder / f"results {stacks}"
    if not model.exists():
        run_batch("nuclei", write_stack(folder / "four.tif", 4), model.parent)
    shutil.rmtree(out, ignore_errors=True)
    factors = np.exp(np.random.default_rng(0).normal(0, SPREAD, stacks))
    for i, factor in enumerate(factors):
        source = folder / f"group {i // 5 % 2}" / f"animal {i // 5}" / f"{i}.tif"
        copy_result(model, out / str(i), source, factor)
    return out


def _covered(table, truth):
    tested = table["ci_low"].notna()
    return ((table["ci_low"] < truth) & (table["ci_high"] > truth))[tested].mean()


@contextmanager
def _timed(name):
    wall, processor = time.perf_counter(), time.process_time()
    yield
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{name}: {wall:.2f} s, of which {processor:.2f} s on the processor", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (proof, speed, window)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
