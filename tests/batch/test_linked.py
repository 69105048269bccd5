"""A batch in 3-D."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import tifffile
from distributed import Client, LocalCluster
from numpy.testing import assert_array_equal

from napari_nucseg import run_batch, segment_nuclei
from napari_nucseg.cores import cores
from napari_nucseg.image import read_labels
from napari_nucseg.image.pairs import LABELS_FILE
from napari_nucseg.nuclei.volume import maps, method, search
from napari_nucseg.nuclei.volume.simulate import simulate_volume

GIVEN = {"pixel_size": 0.5, "z_step": 1.5, "link": True, "nucleus_size": 7}


def local_cluster():
    return LocalCluster(
        n_workers=2,
        processes=False,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
    )


@pytest.mark.parametrize("where", ["threads", "cluster"])
def test_each_block_is_searched_once_and_the_labels_are_pythons(where, tmp_path, monkeypatch):
    monkeypatch.setattr(method, "BLOCK_LEVELS", 30)
    pixels, _ = simulate_volume(range(0, 270, 3), 32)
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    expected, searched, block = segment_nuclei(pixels, **GIVEN), [], search.search_block
    monkeypatch.setattr(search, "search_block", lambda *a: searched.append(a[3]) or block(*a))
    if where == "threads":
        report = run_batch("nuclei", tmp_path / "a.tif", tmp_path / "out", threads=2, **GIVEN)
    else:
        with local_cluster() as cluster:
            address = cluster.scheduler_address
            report = run_batch(
                "nuclei", tmp_path / "a.tif", tmp_path / "out", scheduler=address, **GIVEN
            )
    assert not report.problems and len(searched) == len(set(searched)) == 3
    (folder,) = report.written
    assert_array_equal(read_labels(folder / LABELS_FILE).data, expected)
    assert sorted(pd.read_csv(folder / "objects.csv")["object"]) == np.unique(expected)[1:].tolist()


def test_lazy_labels_are_the_same_on_a_cluster(monkeypatch):
    monkeypatch.setattr(method, "BLOCK_LEVELS", 30)
    pixels, _ = simulate_volume(range(0, 180, 3), 32)
    lazy = segment_nuclei(da.from_array(pixels, (1, -1, -1)), **GIVEN)
    with local_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        assert_array_equal(client.compute(lazy).result(), segment_nuclei(pixels, **GIVEN))


def test_stacks_in_3d_are_pooled_apart_from_those_plane_by_plane(lab):
    lab.run(lab.stack("a.tif", 1), **GIVEN)
    report = lab.run(lab.stack("b.tif", 2), **GIVEN | {"link": False})
    assert lab.table()["settings"].nunique() == 2 and "in_3d" in report.notes[0]


@pytest.mark.parametrize("z_step", [1.5, 6], ids=["by the network", "by linking sections"])
def test_one_block_is_shared_among_the_cores_with_the_same_labels(lab, monkeypatch, z_step):
    monkeypatch.setattr(maps, "_PIECE", 12)
    shared, block = set(), method.VolumeMethod.block
    monkeypatch.setattr(method.VolumeMethod, "block", lambda *a: shared.add(cores()) or block(*a))
    path, labels = lab.stack("a.tif", simulate_volume(range(0, 36, 3), 48)[0]), []
    for threads in (1, 3):
        out, given = lab.folder / str(threads), GIVEN | {"z_step": z_step}
        (folder,) = run_batch("nuclei", path, out, threads=threads, **given).written
        labels.append(tifffile.imread(folder / LABELS_FILE))
    assert shared == {1, 3} and labels[0].any()
    assert_array_equal(*labels)
