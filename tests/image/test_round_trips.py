"""Random arrangements of axes, types and calibrations, in each format that can be written."""

import itertools
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import liffile
import numpy as np
import psutil
import pytest
import tifffile
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from napari_nucseg import read_labels, read_stack
from napari_nucseg.image.label_files import Spacing, write_labels
from napari_nucseg.image.reading import holds_labels
from tests.image.czi import COMPRESSIONS, Tile, write_czi
from tests.image.lif import write_lif

UNITS = {"nm": 1e-3, "µm": 1, "mm": 1e3, "Å": 1e-4, "pm": 1e-6}
SPELLED = {"nm": "nano", "µm": "micro", "mm": "milli", "pm": "pico"}


@dataclass
class Made:
    data: np.ndarray
    """TCZYXS."""
    order: str
    """Of T, C and Z in the file."""
    steps: dict[str, float]
    unit: str
    rng: np.random.Generator

    @property
    def colour(self):
        return self.data.shape[-1] == 3

    def arranged(self, axes):
        """Without S if there is no colour."""
        array = self.data.transpose(["TCZYXS".index(axis) for axis in axes])
        return (
            (array, axes)
            if self.colour
            else (array.squeeze(axes.index("S")), axes.replace("S", ""))
        )

    def step(self, axis):
        return self.steps[axis] / UNITS[self.unit]

    def shuffled(self, axes):
        return "".join(self.rng.permutation(list(axes)))


def ome_tiff(folder, made):
    array, axes = made.arranged(made.order + made.rng.choice(["YXS", "SYX"]))
    about = {f"PhysicalSize{a}": made.step(a) for a in "ZYX"}
    about |= {f"PhysicalSize{a}Unit": made.unit for a in "ZYX"}
    options = [
        {},
        {"compression": "zlib"},
        {"tile": (16, 16)},
        {"byteorder": ">"},
        {"bigtiff": True},
    ]
    tifffile.imwrite(
        folder / "a.ome.tif",
        array,
        photometric="rgb" if made.colour else "minisblack",
        planarconfig=("contig" if axes[-1] == "S" else "separate") if made.colour else None,
        metadata={"axes": axes} | about,
        **made.rng.choice(options),
    )
    return folder / "a.ome.tif", None


def imagej(folder, made):
    array, axes = made.arranged("TZCYXS")
    unit = made.unit.replace("µ", "\\u00B5").replace("Å", "\\u00C5")
    tifffile.imwrite(
        folder / "a.tif",
        array,
        imagej=True,
        truncate=bool(made.rng.integers(2)),
        resolution=(1 / made.step("X"), 1 / made.step("Y")),
        metadata={"axes": axes, "unit": unit, "spacing": made.step("Z")},
    )
    return folder / "a.tif", None


def named_tiff(folder, made):
    """tifffile's own note of the axes, in any order at all."""
    array, axes = made.arranged(made.shuffled("TCZYX") + "S")
    kind = "rgb" if made.colour else "minisblack"
    tifffile.imwrite(folder / "a.tif", array, photometric=kind, metadata={"axes": axes})
    return folder / "a.tif", None


def bare_tiff(folder, made):
    """No note of the axes: the user gives them."""
    array, axes = made.arranged(made.shuffled("TCZYXS"))
    axes = "".join(axis for axis, size in zip(axes, array.shape, strict=True) if size > 1)
    tifffile.imwrite(folder / "a.tif", array.squeeze())
    return folder / "a.tif", axes


def ome_zarr(folder, made):
    array, axes = made.arranged(made.shuffled("TCZYX") + "S")
    unit = f"{SPELLED[made.unit]}meter" if made.unit in SPELLED else "angstrom"
    kinds = {"T": {"type": "time"}, "C": {"type": "channel"}}
    listed = [{"name": a.lower()} | kinds.get(a, {"type": "space", "unit": unit}) for a in axes]
    halves = [
        {"type": "scale", "scale": [math.sqrt(made.step(a)) if a in "ZYX" else 1 for a in axes]}
    ]
    image = {"axes": listed, "coordinateTransformations": halves}
    about = {
        "multiscales": [image | {"datasets": [{"path": "s0", "coordinateTransformations": halves}]}]
    }
    version = int(made.rng.integers(2, 4))
    group = zarr.create_group(
        folder / "a.zarr", zarr_format=version, attributes={"ome": about} if version == 3 else about
    )
    group.create_array("s0", data=array, chunks=array.shape)
    return folder / "a.zarr", None


def zeiss(folder, made):
    first = dict(zip("TCZ", made.rng.integers(0, 3, 3).tolist(), strict=True))
    exact = [name for name in COMPRESSIONS if name != "jpegxr" or made.data.dtype.kind == "u"]
    compression, tiles = made.rng.choice(exact), []
    for index in np.ndindex(made.data.shape[:3]):
        at = {axis: first[axis] * (axis != "C") + i for axis, i in zip("TCZ", index, strict=True)}
        tiles.append(Tile(made.data[index], at | {"X": -7, "Y": 30}, compression))
    write_czi(folder / "a.czi", tiles, steps=made.steps)
    return folder / "a.czi", None


def leica(folder, made):
    array, axes = made.arranged(made.shuffled("TCZY") + "XS")
    write_lif(folder / "a.lif", array, axes, made.steps)
    # The library vouches for this writer.
    assert_array_equal(liffile.imread(folder / "a.lif"), array.squeeze())
    return folder / "a.lif", None


def frames(folder, made):
    labels = {"T": ["t", "time", "T"], "C": ["ch", "C", "w", "channel"], "Z": ["z", "Z", "slice"]}
    label = {axis: made.rng.choice(words) for axis, words in labels.items()}
    suffix = made.rng.choice([".png", ".tif"]) if made.data.dtype == np.uint8 else ".tif"
    for index in np.ndindex(made.data.shape[:3]):
        at = dict(zip("TCZ", index, strict=True))
        name = "_".join(["a", *(f"{label[axis]}{at[axis] + 9}" for axis in made.order)])
        iio.imwrite(folder / f"{name}{suffix}", made.data[index].squeeze())
    return folder, None


COMMON = ["uint8", "uint16", "float32"]
ALL = [*COMMON, "int8", "int16", "int32", "uint32", "float64"]
# The writer, its types, those that may be in colour, and whether it keeps a calibration.
FORMATS = [
    (ome_tiff, ALL, COMMON, True),
    (imagej, COMMON, ["uint8"], True),
    (named_tiff, ALL, COMMON, False),
    (bare_tiff, ALL, COMMON, False),
    (ome_zarr, ALL, [], True),
    (zeiss, COMMON, ["uint8", "uint16"], True),
    (leica, COMMON, ["uint8", "uint16"], True),
    (frames, COMMON, ["uint8", "uint16"], False),
]


@pytest.mark.filterwarnings("ignore:.*stored as RGB")
@pytest.mark.parametrize(("write", "types", "coloured", "calibrated"), FORMATS)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
def test_what_is_written_is_read(write, types, coloured, calibrated, seed):
    rng = np.random.default_rng(seed)
    dtype = str(rng.choice(types))
    counts = [int(rng.choice(sizes)) for sizes in ([1, 1, 2], [1, 2, 3, 4], [1, 2, 3, 4])]
    samples = 3 if dtype in coloured and rng.random() < 0.3 else 1
    data = rng.uniform(0, 127, (*counts, *rng.integers(5, 20, 2), samples)).astype(dtype)
    steps = dict(zip("ZYX", rng.uniform(0.1, 5, 3).round(2).tolist(), strict=True))
    made = Made(data, "".join(rng.permutation(list("TCZ"))), steps, rng.choice(list(UNITS)), rng)
    with tempfile.TemporaryDirectory() as folder:
        path, axes = write(Path(folder), made)
        first = read_stack(path, channel=0 if counts[1] > 1 else None, time=0, axes=axes)
        assert (first.time_points, first.planes) == (counts[0], counts[2])
        for t, c in itertools.product(*map(range, counts[:2])):
            image = first.at(time=t, channel=c if counts[1] > 1 else None)
            assert (image.coloured, image.data.dtype) == (made.colour, dtype)
            assert_array_equal(image.picture.compute(scheduler="sync"), data[t, c].squeeze())
        assert not [f for f in psutil.Process().open_files() if f.path.startswith(folder)]
    if calibrated:
        sizes = first.pixel_size, first.pixel_size * first.pixel_aspect
        assert sizes == pytest.approx((steps["X"], steps["Y"]), rel=1e-3)
        assert (first.depths or (0,)) == pytest.approx(np.arange(counts[2]) * steps["Z"])
    else:
        assert first.pixel_size is first.depths is None


@pytest.mark.parametrize("name", ["a.ome.tif", "a.ome.zarr"])
@settings(max_examples=8)
@given(
    planes=st.integers(1, 4),
    even=st.booleans(),
    start=st.sampled_from([0, 7.93]),
    origin=st.sampled_from([(0, 0, 0), (-3.5, 120.25, 0), (2, 0, -8)]),
)
def test_our_labels_come_back_as_labels_in_their_place(name, planes, even, start, origin):
    labels = np.arange(planes * 30, dtype=np.uint16).reshape(planes, 5, 6) + 300
    depths = tuple(start + z * (2 if even else z) for z in range(planes)) if planes > 1 else None
    origin = (origin[0] * (planes > 1), *origin[1:])
    with tempfile.TemporaryDirectory() as folder:
        path, shape = Path(folder, name), labels.squeeze().shape
        write_labels(path, labels, shape, labels.dtype, Spacing(0.5, 2, depths, origin))
        again = read_labels(path)
        assert_array_equal(again.data, labels.squeeze())
        assert Spacing.of(again) == Spacing(0.5, 2, depths, origin)
        assert holds_labels(path)
