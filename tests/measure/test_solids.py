import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from skimage.draw import ellipsoid_stats
from skimage.measure import regionprops

from napari_nucseg import Image, measure_nuclei, read_labels

SIZES = ["volume_um3", "surface_um2", "sphericity", "major_axis_um", "minor_axis_um"]


def ellipsoids(depths, pixel, *shapes):
    """Calibrated labels of 40 µm a side, from each shape's centre, radii and turn in degrees."""
    axes = depths, *(np.arange(0, 40, side) for side in pixel)
    places = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
    labels = np.zeros(places.shape[:3], np.uint16)
    for label, (centre, radii, turn) in enumerate(shapes, 1):
        turned = (places - centre) @ Rotation.from_euler("xyz", turn, degrees=True).as_matrix()
        labels[((turned / radii) ** 2).sum(axis=-1) <= 1] = 10 * label
    return Image(labels, pixel[1], tuple(map(float, depths)), pixel[0] / pixel[1])


def ball(centre, radius):
    return centre, (radius,) * 3, (0, 0, 0)


@pytest.mark.parametrize(
    "voxel", [(0.5, 0.5, 0.5), (2, 0.25, 0.25), (1.5, 0.6, 0.3), (0.3, 0.8, 0.8)]
)
@pytest.mark.parametrize(
    ("radii", "turn"), [((7, 7, 7), (0, 0, 0)), ((5, 8, 12), (0, 0, 0)), ((5, 6, 11), (20, 40, 30))]
)
def test_an_ellipsoid_gives_its_known_size_and_shape(voxel, radii, turn):
    labels = ellipsoids(np.arange(0, 26, voxel[0]), voxel[1:], ((12.6, 20.1, 19.9), radii, turn))
    (found,) = measure_nuclei(None, labels, link=True).objects.itertuples()
    volume, surface = ellipsoid_stats(*np.add(radii, (0, 1e-6, 2e-6)))
    assert found.volume_um3 == pytest.approx(volume, rel=0.025)
    assert found.surface_um2 == pytest.approx(surface, rel=0.03)
    assert found.sphericity == pytest.approx(np.cbrt(36 * np.pi * volume**2) / surface, abs=0.025)
    axes = found.minor_axis_um, found.middle_axis_um, found.major_axis_um
    assert_allclose(axes, np.multiply(radii, 2), rtol=0.06)
    (theirs,) = regionprops(labels.data, spacing=voxel)
    assert_allclose(axes[::2], (theirs.axis_minor_length, theirs.axis_major_length))
    assert_allclose((found.depth_um, found.y_um, found.x_um), theirs.centroid)


def test_uneven_steps_give_the_same_ball():
    depths = np.r_[np.arange(0, 10, 0.5), np.arange(10, 30, 1.5)]
    labels = ellipsoids(depths, (0.5, 0.5), ball((5, 8, 8), 4), ball((20, 25, 25), 6))
    objects = measure_nuclei(None, labels, link=True).objects
    assert_allclose(objects["volume_um3"], 4 / 3 * np.pi * np.array([4, 6]) ** 3, rtol=0.03)
    assert_allclose(objects["surface_um2"], 4 * np.pi * np.array([4, 6]) ** 2, rtol=0.03)
    assert_allclose(objects["nearest_neighbour_um"], np.sqrt(15**2 + 2 * 17**2), rtol=0.01)


@pytest.fixture
def three():
    balls = ball((8, 10, 10), 5), ball((11, 10, 28), 6), ball((22, 28, 28), 4)
    return ellipsoids(np.arange(0, 30, 1.5), (0.8, 0.5), *balls)


def test_channels_are_measured_over_the_whole_nucleus(three):
    labels = three.data
    gfp = np.random.default_rng(0).gamma(2, 50, labels.shape) * np.arange(20)[:, None, None]
    gfp = np.where(labels, gfp, 70).astype(np.uint16)
    objects = measure_nuclei(None, three, channels={"GFP": gfp}, link=True).objects
    for row, label in zip(objects.itertuples(), (10, 20, 30), strict=True):
        own = gfp[labels == label]
        assert (row.GFP_median, row.GFP_total) == (np.median(own), own.sum())
        assert_allclose((row.GFP_mean, row.GFP_ring_mean), (own.mean(), 70))
        assert row.GFP_ratio == pytest.approx(own.mean() / 70)


def test_the_summary_counts_each_nucleus_once(three):
    rule = {"positive": "volume_um3", "positive_above": 400}
    left = np.indices(three.shape[1:])[1] < 36
    found = measure_nuclei(None, three, link=True, regions={"left": left, "right": ~left}, **rule)
    summary = found.summary.iloc[0]
    assert summary.count_3d == 3 < summary["count"] == len(found.nuclei)
    assert summary.density_per_mm3 == pytest.approx(3 / (0.03 * 0.04 * 0.04))
    assert summary.mean_volume_um3 == pytest.approx(found.objects["volume_um3"].mean())
    assert summary.positive_share_3d == 2 / 3
    assert found.nuclei.groupby("object")["positive"].all().tolist() == [True, True, False]
    assert found.objects["region"].tolist() == ["left", "right", "right"]
    assert found.regions["count_3d"].tolist() == [1, 2]
    assert found.regions["positive_share_3d"].tolist() == [1, 0.5]
    assert found.regions["density_per_mm3"][0] == pytest.approx(1 / (0.03 * 0.04 * 0.018))


def test_the_adjusted_density_does_not_depend_on_the_stacks_thickness():
    """One ball in each cube of 10 µm, at a depth of its own."""
    z, y, x = np.indices((30, 100, 100))
    z = z + (y // 10 * 3 + x // 10) % 10
    inside = (z % 10 - 4.5) ** 2 + (y % 10 - 4.5) ** 2 + (x % 10 - 4.5) ** 2 < 14
    labels = inside * (7 + z // 10 * 100 + y // 10 * 10 + x // 10)
    for planes in (12, 30):
        summary = measure_nuclei(None, labels[:planes], pixel_size=1, z_step=1, link=True).summary
        assert summary["edge_adjusted_density_per_mm3"][0] == pytest.approx(1e6, rel=0.09)
        assert summary["density_per_mm3"][0] > 1.2e6


def test_a_column_of_slices_judges_a_nucleus_by_its_widest(three):
    found = measure_nuclei(None, three, link=True, positive="diameter_um", positive_above=11)
    assert found.objects["positive"].tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("step", "radii"), [(16, (4, 4, 4)), (6, (4, 4, 4)), (4, (1.5, 8, 8))], ids=str
)
def test_planes_too_far_apart_give_no_volume(step, radii):
    shapes = [((step * z, y, y), radii, (0, 0, 0)) for z, y in ((1, 10), (2, 28))]
    found = measure_nuclei(None, ellipsoids(np.arange(4) * step, (0.5, 0.5), *shapes), link=True)
    assert len(found.objects) == 2 and found.objects[SIZES].isna().all(axis=None)
    assert found.summary[["density_per_mm3", "mean_volume_um3"]].isna().all(axis=None)


def test_a_gap_in_a_stack_blanks_only_the_nuclei_at_it():
    depths = np.r_[np.arange(0, 20.0), 40]
    labels = ellipsoids(depths, (0.5, 0.5), ball((6, 10, 10), 4), ball((18, 28, 28), 4))
    objects = measure_nuclei(None, labels, link=True).objects
    assert objects["volume_um3"].isna().tolist() == [False, True]


def test_the_papers_stack_gives_no_volumes(data):
    frames = sorted((data / "rcm/test/labels").iterdir())[:4]
    labels = np.stack([read_labels(frame).data for frame in frames])
    objects = measure_nuclei(None, labels, pixel_size=0.75, z_step=16, link=True).objects
    assert len(objects) > 100 and objects["volume_um3"].isna().all()


@settings(max_examples=15)
@given(arrays(np.uint16, (3, 4, 5), elements=st.integers(0, 3)))
def test_any_labels_are_measured_in_3d_even_points_and_none(labels):
    labels = np.pad(labels, ((0, 0), (2, 2), (2, 2)))
    found = measure_nuclei(
        None, labels, channels={"a": labels * 0 + 2}, pixel_size=1, z_step=0.5, link=True
    )
    assert found.objects["a_total"].sum() == 2 * np.count_nonzero(labels)
    assert found.summary["count_3d"][0] == len(found.objects)
    assert found.objects["sphericity"].dropna().between(0, 1).all()
