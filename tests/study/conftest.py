import numpy as np
import pytest
import tifffile

from napari_nucseg import run_batch
from tools.simulated_studies import copy_result


@pytest.fixture(scope="session")
def measured(tmp_path_factory, tissue):
    """The result of one stack: two planes above the tissue, then four in it, 4 µm apart."""
    folder = tmp_path_factory.mktemp("measured")
    medium = np.random.default_rng(0).normal(8, 3, (2, 192, 192)).clip(0).astype(np.uint8)
    about = {"axes": "ZYX", "PhysicalSizeX": 0.75, "PhysicalSizeY": 0.75, "PhysicalSizeZ": 4}
    tifffile.imwrite(folder / "a.ome.tif", np.concatenate([medium, tissue[2:6]]), metadata=about)
    return run_batch("nuclei", [folder / "a.ome.tif"], folder / "out", threads=1).written[0]


@pytest.fixture
def batch(tmp_path, measured):
    """Adds results to `tmp_path / "results"`, as if of stacks at these paths."""

    def add(*paths, factor=1.0, **changes):
        out = tmp_path / "results"
        for path in paths:
            number = len(list(out.glob("*/run.json")))
            own = factor * (1 + 0.02 * (number % 5))
            copy_result(measured, out / f"r{number}", tmp_path / "images" / path, own, **changes)
        return out

    return add


@pytest.fixture
def two_groups(batch):
    """Three mice a group with two stacks each, and twice the NCR in the treated."""
    batch(*(f"control/m{m}/s{m}{k}.tif" for m in (1, 2, 3) for k in "ab"))
    return batch(*(f"treated/m{m}/s{m}{k}.tif" for m in (4, 5, 6) for k in "ab"), factor=2)
