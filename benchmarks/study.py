"""Error rates of a study: python -m benchmarks.study"""

import shutil

import numpy as np
import pandas as pd

from napari_nucseg import compare_groups, run_batch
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


def proof():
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


def copied_results(folder, stacks):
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


if __name__ == "__main__":
    proof()
