import numpy as np
import pandas as pd
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import distance_transform_edt
from skimage.color import hed2rgb, rgb2hed
from skimage.draw import disk, ellipse
from skimage.measure import regionprops
from skimage.segmentation import expand_labels

from napari_nucseg import Image, NucsegError, measure_nuclei, read_stack
from napari_nucseg.measure.intensities import Channel, Pixels, channel_columns, rings
from napari_nucseg.measure.positive import proposed_threshold
from napari_nucseg.measure.settings import MeasureSettings
from napari_nucseg.measure.shapes import row_runs

KNOWN = {"method": "paper", "field": "frame"}
"""Nothing is left for a network to find, which keeps these tests quick."""


@pytest.fixture
def labels():
    labels = np.zeros((90, 120), np.uint16)
    for label, at in [(3, (20, 20, 6, 12)), (40, (20, 47, 7, 9)), (41, (60, 80, 9, 25))]:
        labels[ellipse(*at, rotation=0.3)] = label
    return labels


@pytest.fixture
def dyes(labels):
    """GFP is in nucleus 3 alone. Around the nuclei it is 50."""
    rng = np.random.default_rng(0)
    dapi = np.where(labels, 900, 100) + rng.integers(0, 200, labels.shape)
    gfp = np.select([labels == 3, labels > 0], [400, 25], 50)
    return np.stack([dapi, gfp]).astype(np.uint16)


def named(dyes, *names):
    return Image.from_array(dyes, channel_axis=0, channel=0, channel_names=names)


def test_each_channel_of_a_file_is_measured_by_its_name(dyes, labels, tmp_path):
    about = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    about |= {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.8}
    tifffile.imwrite(tmp_path / "a.ome.tif", dyes, metadata=about)
    stack = read_stack(tmp_path / "a.ome.tif", channel="DAPI")
    found = measure_nuclei(stack, labels, ring_width=2.1, **KNOWN)
    around = np.where(labels, 0, expand_labels(labels, 2.1, spacing=(0.8, 0.5)))
    for row, theirs, ring in zip(
        found.nuclei.itertuples(),
        regionprops(labels, dyes[0]),
        regionprops(around, dyes[0]),
        strict=True,
    ):
        values = theirs.image_intensity[theirs.image]
        assert (row.DAPI_median, row.DAPI_total) == (np.median(values), values.sum())
        assert row.DAPI_mean == pytest.approx(theirs.intensity_mean)
        assert row.DAPI_ring_mean == pytest.approx(ring.intensity_mean)
    assert found.nuclei["GFP_ratio"].tolist() == [8, 0.5, 0.5]
    assert found.planes["GFP_mean"][0] == found.summary["GFP_mean"][0] == 150


@given(
    arrays(np.int32, (9, 11), elements=st.sampled_from([0] * 12 + [1, 2]), fill=st.nothing()),
    st.integers(20, 120).map(lambda tenths: tenths / 10),
    st.sampled_from([0.5, 1, 1.7]),
)
def test_a_ring_has_the_pixels_that_are_nearest_to_its_nucleus(labels, width, aspect):
    labels[0, 0], labels[-1, -1] = 1, 2
    apart = np.stack([distance_transform_edt(labels != i, (aspect, 1)) for i in (1, 2)])
    ring = rings(row_runs(labels.astype(np.int32)), np.ones(labels.shape, bool), width, aspect)
    assert_array_equal(ring > 0, (labels == 0) & (apart.min(axis=0) <= width + 1e-9))
    assert_allclose(np.choose((ring - 1).clip(0), apart)[ring > 0], apart.min(axis=0)[ring > 0])


def test_a_ring_keeps_to_the_field_and_has_a_pixel_however_narrow():
    labels, field = np.pad([[1]], 2).astype(np.int32), np.indices((5, 5))[1] >= 2
    assert np.argwhere(rings(row_runs(labels.astype(np.int32)), field, 0.1, 1)).tolist() == [
        [1, 2],
        [2, 3],
        [3, 2],
    ]


@pytest.mark.parametrize("scale", [255, 65535])
@pytest.mark.parametrize("channel", [None, 0])
def test_a_stained_section_gives_optical_densities(labels, scale, channel):
    amounts = np.dstack([np.where(labels, 0.5, 0.1), 0 * labels, np.where(labels == 40, 0.7, 0)])
    rgb = np.rint(hed2rgb(amounts / 6) * scale).astype(np.min_scalar_type(scale))
    image = Image.from_array(rgb, channel_axis=-1)
    image = image if channel is None else image.at(channel=channel)
    nuclei = measure_nuclei(image, labels, dark_nuclei=True, **KNOWN).nuclei
    assert_allclose(nuclei["haematoxylin_mean"], 0.5, atol=0.01)
    assert_allclose(nuclei["haematoxylin_ratio"], 5, rtol=0.03)
    assert_allclose(nuclei["DAB_mean"], [0, 0.7, 0], atol=0.01)
    theirs = [6 * own.intensity_mean for own in regionprops(labels, rgb2hed(rgb))]
    assert_allclose(nuclei[["haematoxylin_mean", "eosin_mean", "DAB_mean"]], theirs, atol=1e-5)


def test_a_real_section_is_taken_for_stained_with_nothing_set(data):
    folder = data / "nuclei_sets/ihc_tma"
    image, labels = (sorted((folder / kind).iterdir())[0] for kind in ("images", "labels"))
    nuclei = measure_nuclei(read_stack(image), read_stack(labels).data).nuclei
    assert (nuclei["haematoxylin_mean"] + nuclei["DAB_mean"]).median() > 0.2


def test_channels_get_plain_and_distinct_names(dyes, labels):
    def names(image, **options):
        nuclei = measure_nuclei(image, labels, **options, **KNOWN).nuclei
        return [name.removesuffix("_total") for name in nuclei.filter(regex="_total$")]

    grey = np.dstack([dyes[0]] * 3)
    grey[-5:, :, 0] = 0  # A banner.
    assert names(dyes[0]) == names(grey, channel_axis=-1) == ["intensity"]
    assert names(dyes[[0, 1, 1]], channel_axis=0) == ["red", "green", "blue"]
    assert names(dyes, channel_axis=0) == ["channel_0", "channel_1"]
    assert len(names(dyes[[0, 1, 1, 0]], channel_axis=0)) == 4
    with pytest.raises(NucsegError, match="by name"):
        names(dyes[0], channels=[dyes[1]])
    assert names(named(dyes[[0, 1, 1, 1]], "a", "A", "", "a_ring")) == [
        "a",
        "A_2",
        "channel_2",
        "a_ring_2",
    ]
    assert names(dyes[0], channels={"GFP": dyes[1]}) == ["intensity", "GFP"]
    assert names(None) == [] and names(None, channels={"GFP": dyes[1]}) == ["GFP"]
    with pytest.raises(NucsegError, match="channel GFP has"):
        names(dyes[0], channels={"GFP": dyes[1, 1:]})


def test_a_channel_that_cannot_be_read_is_blank_and_spares_the_rest(dyes, labels, tmp_path):
    for name, dye in zip(("DAPI", "GFP"), dyes, strict=True):
        for z in range(2):
            tifffile.imwrite(tmp_path / f"z{z}_{name}.tif", dye)
    stack = read_stack(tmp_path, channel="DAPI")
    (tmp_path / "z1_GFP.tif").write_bytes(b"II")
    rule = {"positive": "GFP_mean", "positive_above": 100}
    planes = measure_nuclei(stack, np.stack([labels] * 2), **rule, **KNOWN).planes
    assert planes["ncr"].notna().all() and planes["DAPI_mean"].notna().all()
    assert_allclose(planes["positive_share"], [1 / 3, np.nan])


def test_pixels_that_are_no_number_are_left_out(dyes, labels):
    gfp = dyes[1].astype(np.float32)
    gfp[20] = np.nan
    nucleus = measure_nuclei(None, labels, channels={"GFP": gfp}).nuclei.iloc[0]
    assert (nucleus.GFP_mean, nucleus.GFP_median, nucleus.GFP_ring_mean) == (400, 400, 50)


def test_axes_perimeter_and_neighbours_agree_with_scikit_image(labels):
    nuclei = measure_nuclei(None, labels, pixel_size=0.5, pixel_aspect=1.6).nuclei
    theirs = regionprops(labels, spacing=(0.8, 0.5))
    assert_allclose(nuclei["major_axis_um"], [own.axis_major_length for own in theirs])
    assert_allclose(nuclei["minor_axis_um"], [own.axis_minor_length for own in theirs])
    assert_allclose(nuclei["nearest_neighbour_um"], [13.5, 13.5, np.hypot(32, 16.5)])
    square = measure_nuclei(None, labels).nuclei["perimeter_px"]
    assert_allclose(square, [own.perimeter_crofton for own in regionprops(labels)])


@pytest.mark.parametrize("aspect", [0.5, 1, 3])
def test_a_disc_is_round_whatever_the_pixels(aspect):
    labels = np.zeros((140, 80), int)
    labels[ellipse(70, 40, 30.3 / aspect, 30.3)] = 1
    nucleus = measure_nuclei(None, labels, pixel_size=0.1, pixel_aspect=aspect).nuclei.iloc[0]
    assert nucleus.perimeter_um == pytest.approx(2 * np.pi * 3.03, rel=0.02)
    assert nucleus.circularity > 0.96 and np.isnan(nucleus.nearest_neighbour_um)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"positive": "gfp_mean", "positive_above": 25}, [True, False, False]),
        ({"positive": "GFP_ratio", "positive_below": 1}, [False, True, True]),
        ({"positive": "x_px", "positive_above": 30, "positive_below": 60}, [False, True, False]),
    ],
)
def test_a_threshold_marks_nuclei_and_gives_their_share(dyes, labels, rule, expected):
    found = measure_nuclei(named(dyes, "DAPI", "GFP"), labels, **rule, **KNOWN)
    assert found.nuclei["positive"].tolist() == expected
    for table in (found.planes, found.summary):
        assert table["positive"][0] == sum(expected) == 3 - table["negative"][0]
        assert table["positive_share"][0] == np.mean(expected)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"positive": "RFP_mean", "positive_above": 1}, "no column RFP_mean.*GFP_mean"),
        ({"positive": "GFP_mean"}, "positive_above"),
        ({"positive_above": 1}, "which column"),
        ({"positive": "GFP_mean", "positive_above": 2, "positive_below": 1}, "No nucleus can"),
        ({"imagej": True}, "with out"),
    ],
)
def test_a_bad_threshold_is_refused_before_any_plane_is_measured(dyes, labels, rule, message):
    seen = []
    with pytest.raises(NucsegError, match=message):
        measure_nuclei(
            named(dyes, "DAPI", "GFP"), labels, progress=lambda *_: seen.append(1), **rule, **KNOWN
        )
    assert not seen


def test_another_column_does_not_inherit_a_threshold():
    stored = MeasureSettings(2, "GFP_mean", 100)
    assert stored.overruled({"positive_above": 5, "z_step": 1}) == MeasureSettings(2, "GFP_mean", 5)
    other = stored.overruled({"positive": "area_um2", "positive_below": 9})
    assert other == MeasureSettings(2, "area_um2", None, 9)


def test_the_proposed_threshold_parts_two_groups_whatever_one_outlier_says():
    rng = np.random.default_rng(0)
    values = np.r_[rng.normal(100, 10, 400), rng.normal(300, 20, 100), 1e6, np.nan]

    def proposed(values):
        return proposed_threshold("GFP_mean", pd.DataFrame({"GFP_mean": values}, dtype=float), None)

    assert 170 < proposed(values) < 210
    assert [proposed(few) for few in ([], [4, 4], [1, 1, 2])] == [0, 4, 1.5]


def share_proposed_as_brown(image, labels, column="DAB_mean"):
    nuclei = measure_nuclei(image, labels, dark_nuclei=True, **KNOWN).nuclei
    return (nuclei[column] > proposed_threshold(column, nuclei, None)).mean()


@pytest.mark.parametrize("column", ["DAB_mean", "DAB_median"])
def test_a_real_section_without_dab_has_hardly_a_positive_nucleus(data, column):
    folder = data / "nuclei_sets/monuseg"
    images, labels = (sorted((folder / kind).iterdir())[:4] for kind in ("images", "labels"))
    shares = [
        share_proposed_as_brown(read_stack(image), read_stack(own).data, column)
        for image, own in zip(images, labels, strict=True)
    ]
    # What is left is black, and colour cannot tell that from dense DAB.
    assert np.mean(shares) < 0.03


@pytest.mark.parametrize(("dab", "share"), [(0.1, 0), (0.4, 1 / 3), (1, 1 / 3)])
def test_brown_nuclei_are_proposed_as_positive_and_a_faint_tinge_is_not(labels, dab, share):
    amounts = np.dstack([np.where(labels, 0.5, 0.1), 0 * labels, np.where(labels == 40, dab, 0)])
    image = Image.from_array(np.rint(hed2rgb(amounts / 6) * 255).astype("u1"), channel_axis=-1)
    assert share_proposed_as_brown(image, labels) == share


def test_names_of_channels_and_regions_stay_text_in_files(dyes, labels, tmp_path):
    whole = np.zeros(labels.shape, bool)
    whole[disk((20, 20), 15)] = True
    image = named(dyes, "DAPI", "α-SMA")
    measure_nuclei(image, labels, regions={"=A1": whole}, out=tmp_path / "out", **KNOWN)
    assert (tmp_path / "out/nuclei.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    regions = pd.read_csv(tmp_path / "out/regions.csv")
    assert (regions["region"][0], regions["α-SMA_mean"][0]) == ("'=A1", 400)


@given(st.lists(st.integers(0, 4).map(float) | st.floats(0, 9) | st.just(np.nan), max_size=40))
def test_a_median_is_that_of_numpy(values):
    plane = np.array([[*values, 1.0]])
    pixels = Pixels.of(np.array([[0, 0, plane.size, 1]], np.int32), 1, plane.shape)
    (median,) = channel_columns([Channel.of("a", plane)], pixels, pixels)["a_median"]
    assert median == np.nanmedian(plane)
