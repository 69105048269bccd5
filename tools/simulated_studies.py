"""Studies whose truth is known, as tables and as result folders, for tests and benchmarks."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from napari_nucseg.batch.records import read_record, write_record
from napari_nucseg.image.image import Source

Z_STEPS = (15.85, 15.9, 16.0)


def simulated_planes(
    rng, factors=(1, 1), subjects=5, *, spread=0.25, paired=False, planes=(3, 8), stacks=(1, 6)
):
    """An NCR that rises with depth, times each group's factor.

    Subjects differ by `spread`, and their stacks and planes by 10% each, as standard deviations of
    logarithms. The numbers of stacks and of planes, and the z steps, differ at random.
    """
    rows, own = [], rng.normal(0, spread, np.max(subjects))
    sizes = np.broadcast_to(subjects, len(factors))
    for g, (factor, size) in enumerate(zip(factors, sizes, strict=True)):
        for s, level in enumerate(own[:size] if paired else rng.normal(0, spread, size)):
            subject = f"animal {s}" if paired else f"animal {g}.{s}"
            for k in range(rng.integers(*stacks)):
                depths = np.arange(rng.integers(*planes)) * rng.choice(Z_STEPS)
                noise = level + rng.normal(0, 0.1) + rng.normal(0, 0.1, len(depths))
                values = factor * usual_ncr(depths) * np.exp(noise)
                about = f"group {g}", subject, f"stack {g}.{s}.{k}"
                rows += [(*about, *pair) for pair in zip(depths, values, strict=True)]
    return pd.DataFrame(rows, columns=["group", "subject", "name", "depth_um", "ncr"])


def usual_ncr(depths):
    return 0.04 + 0.001 * depths


def copy_result(model: Path, folder: Path, source: Path, factor=1.0, **changes):
    """A copy of a real result, as if of another stack at `source`, with its NCR times `factor`."""
    shutil.copytree(model, folder)
    record, planes = read_record(model), pd.read_csv(model / "planes.csv")
    text = planes.assign(ncr=planes["ncr"] * factor).to_csv(index=False, lineterminator="\n")
    checksums = tuple(f"{source} {z}" for z in planes["plane"])
    specimen = replace(record.specimen, source=Source(source), checksums=checksums)
    write_record(replace(record, specimen=specimen, table=text.split("\n"), **changes), folder)
    return folder
