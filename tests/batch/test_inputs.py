import imageio.v3 as iio
import numpy as np
import pytest
import tifffile

from napari_nucseg.batch.inputs import expanded


@pytest.mark.parametrize(
    ("files", "inputs"),
    [
        ("f1.png f2.png", "."),
        ("f1.png f2.png masks/f1.png", "."),
        ("z1/f.png z2/f.png", "."),
        ("a.tif", "."),
        ("a.tif b.tif", "a.tif b.tif"),
        ("a.tif wt/b.tif", "a.tif wt/b.tif"),
        ("ko/a.tif wt/b.tif", "ko/a.tif wt/b.tif"),
        ("wt/m1/a.tif wt/m2/s/f1.png wt/m2/s/f2.png", "wt/m1/a.tif wt/m2/s"),
        ("wt/m1/f.png wt/m2/f.png", "wt/m1/f.png wt/m2/f.png"),
        ("wt/site/8um/f.png wt/site/24um/f.png", "wt/site"),
        ("wt/m1/a.tif study.xlsx paper/study.xlsx paper/report.html paper/f.png", "wt/m1/a.tif"),
        ("wt/m1/a.tif out/a/labels.tif out/a/provenance.csv .trash/b.tif", "wt/m1/a.tif"),
    ],
)
def test_a_folder_is_one_input_or_stands_for_all_that_it_holds(tmp_path, files, inputs):
    for path in (tmp_path / name for name in files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".png":
            iio.imwrite(path, np.zeros((8, 8), np.uint8))
        else:
            tifffile.imwrite(path, np.zeros((2, 8, 8), np.uint8), metadata={"axes": "ZYX"})
    assert expanded(tmp_path) == [tmp_path / name for name in inputs.split()]
