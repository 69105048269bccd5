import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from napari_nucseg import NucsegError, measure_nuclei, read_sections, read_stack, segment_nuclei
from napari_nucseg.image import contents
from napari_nucseg.image.formats.frame_names import parts_of


def write(folder, *names):
    """Each frame's value is its place among the names."""
    for value, name in enumerate(names):
        (folder / name).parent.mkdir(exist_ok=True)
        iio.imwrite(folder / name, np.full((8, 8), value, np.uint8))


def order(stack):
    return stack.data[:, 0, 0].compute().tolist()


def ncr(stack):
    labels = segment_nuclei(stack, pixel_size=0.75)
    return measure_nuclei(stack, labels, pixel_size=0.75).planes["ncr"].tolist()


def test_natural_order_without_litter(tmp_path):
    write(tmp_path, "img1.png", "IMG2.PNG", "Img10.png")
    for litter in ("Thumbs.db", ".DS_Store", "._img1.png", "notes.txt"):
        (tmp_path / litter).write_text("litter")
    assert order(read_stack(tmp_path)) == [0, 1, 2]


def test_depths_in_names_order_the_planes(tmp_path):
    write(tmp_path, "b 7,5 µm/v.png", "c 7.93um_PNG/v.png", "a-0.1mm/v.png")
    stack = read_stack(tmp_path)
    assert (order(stack), stack.depths) == ([0, 1, 2], (7.5, 7.93, 100))


@given(
    st.lists(st.integers(-9999, 9999), min_size=2, unique=True),
    st.sampled_from(["s28_{}um", "0.75um px z{} µm", "{}μm/v01", "d = {} microns"]),
    st.sampled_from(".,"),
)
def test_depths_are_read_however_they_are_written(hundredths, pattern, point):
    names = [pattern.format(f"{n / 100:.2f}".replace(".", point)) for n in hundredths]
    (part,) = parts_of([f"{name}.png" for name in names])
    assert part.depths == tuple(n / 100 for n in hundredths)


def test_channels_and_times_in_names_are_not_depth(tmp_path):
    write(tmp_path, *(f"s_t{t}_z{z}_ch0{c}.tif" for t in (1, 2) for z in (1, 2) for c in (0, 1)))
    with pytest.raises(NucsegError, match="2 channels"):
        read_stack(tmp_path, time=0)
    assert order(read_stack(tmp_path, time=1, channel=1)) == [5, 7]


def test_bad_folders_get_a_message(tmp_path):
    with pytest.raises(NucsegError, match="holds no images"):
        read_stack(tmp_path)
    with pytest.raises(NucsegError, match=r"nowhere.*No such file"):
        read_stack(tmp_path / "nowhere")
    write(tmp_path, "1.png")
    iio.imwrite(tmp_path / "2.png", np.zeros((8, 9), np.uint8))
    with pytest.raises(NucsegError, match=r"2.png is 9×8.*1.png is 8×8"):
        read_stack(tmp_path)
    sections = read_sections(tmp_path)
    assert (sections.shape, sections.section(0).shape) == ((2, 8, 9), (8, 8))
    tifffile.imwrite(tmp_path / "3.tif", np.zeros((5, 8, 8), np.uint8))
    with pytest.raises(NucsegError, match=r"stacks, such as 3\.tif"):
        read_stack(tmp_path)


def test_one_bad_frame_spares_the_others(tmp_path):
    write(tmp_path, "0.png", "1.png", "2.png")
    (tmp_path / "0.png").write_bytes(b"")
    stack = read_stack(tmp_path)
    assert stack.data[2].compute()[0, 0] == 2
    with pytest.raises(NucsegError, match=r"0\.png"):
        stack.data[0].compute()


def test_site_28_as_saved_by_the_lab_or_a_vivascope_gives_the_clean_ncr(data, tmp_path):
    saved = read_stack(data / "rcm" / "as_saved")
    assert (saved.depths, saved.pixel_size) == ((7.93, 23.78, 39.63, 63.4), None)
    paths = [next(data.glob(f"rcm/*/images/site28_{depth:.2f}um.png")) for depth in saved.depths]
    clean = np.stack([iio.imread(path) for path in paths])
    folder = tmp_path / "VivaStack #1"
    folder.mkdir()
    for z, plane in enumerate(clean):
        frame = Image.fromarray(np.pad(plane, ((0, 45), (0, 0))))
        ImageDraw.Draw(frame).text(
            (20, 1012), f"VivaStack  Z: {z}  Laser 4.1 mW", 255, font_size=20
        )
        frame.save(folder / f"v{z:07}.bmp")
    for stack in (saved, read_stack(folder)):
        assert ncr(stack.data.compute()) == pytest.approx(ncr(clean), rel=0.02)


# Each maker's scheme, and the axes that vary in it.
SCHEMES = {
    "img_{t:09}_{dye}_{z:03}.tif": "TCZ",
    "img_channel{c:03}_position{p:03}_time{t:09}_z{z:03}.tif": "PTCZ",
    "exp_w{c}{dye}_s{p}_z{z}.TIF": "PCZ",
    "exp_w{c}{dye}_s{p}_t{t}.TIF": "PTC",
    "r01c01f{p:02}p{z:02}-ch{c}sk{t}fk1fl1.tiff": "PTCZ",
    "r01c{p:02}f01p{z:02}-ch{c}sk1fk1fl1.tiff": "PCZ",
    "P{p}_T{t}.tif": "PT",
    "plate_C{p:02}_s1_w{c}{guid}.tif": "PC",
    "plate_{row}03_z{z}.tif": "PZ",
    "assay_B{p:02}_T{t:04}F001L01A0{c}Z{z:02}C{c:02}.tif": "PTCZ",
    "MFGTMP_150101120000_A{p:02}f00d{c}.tif": "PC",
    "A - {p}(fld 1 wv {dye} - {dye} z {z}).tif": "PCZ",
    "W{p:04}F0001T{t:04}Z{z:03}C{c}.tif": "PTCZ",
    "VID12_B2_{p}_00d{t:02}h00m.tif": "PT",
    "Image_XY{p:02}_Z{z:03}_CH{c}.tif": "PCZ",
    "Series1_t{t}_z{z}_ch0{c}.tif": "TCZ",
    "scan_s{p}t{t}z{z}c{c}_ORG.tif": "PTCZ",
    "xy{p}c{c}.tif": "PC",
    "slide {dye}.tif": "C",
    "slide_{laser}nm_z{z}.tif": "CZ",
    "slide-{laser}.tif": "C",
    "site{p}_{z}.5um_{dye}.tif": "PCZ",
    "{count:04} z{z} ch{c}.tif": "CZ",
    "{guid}_z{z}.tif": "Z",
    "s{z}.tif": "Z",
    "A0{p}.tif": "P",
    "drug {p}0uM_z{z}.tif": "PZ",
    "wound_{t}2h.tif": "T",
    "a - T={t} C={c} Z={z}.tif": "TCZ",
    "frame {z} 2024-03-0{z}_12-5{z}-59.tif": "Z",
}


@pytest.mark.parametrize("scheme", SCHEMES)
def test_positions_channels_and_times_are_told_from_depth(tmp_path, scheme):
    sizes = [2 if axis in SCHEMES[scheme] else 1 for axis in "PTCZ"]
    words = {"dye": ("DAPI", "Texas Red"), "laser": (405, 561)}
    names = [
        scheme.format(
            p=p + 1,
            t=t + 1,
            c=c + 1,
            z=z + 1,
            row="BC"[p],
            count=99 - i,
            **{name: pair[c] for name, pair in words.items()},
            guid=f"{99 - i:08}-C1A2-4F1E-8D2C-0B1A2C3D4E5F",
        )
        for i, (p, t, c, z) in enumerate(np.ndindex(*sizes))
    ]
    write(tmp_path, *names)
    inside = contents(tmp_path)
    assert [len(inside.scenes), inside.times, len(inside.channels)] == sizes[:3]
    for p, t, c in np.ndindex(*sizes[:3]):
        image = read_stack(tmp_path, scene=p, time=t, channel=c)
        wanted = np.arange(len(names)).reshape(sizes)[p, t, c]
        assert image.data[..., 0, 0].compute(scheduler="sync").ravel().tolist() == wanted.tolist()
    assert "{dye}" not in scheme or inside.channels[0].startswith("DAPI")


def test_names_that_are_not_understood_are_named_and_the_user_says(tmp_path):
    write(tmp_path, "ctrl_1.png", "ctrl_2.png", "drug_1.png", "drug_2.png")
    with pytest.raises(NucsegError, match=r"ctrl, drug \(not understood\); 1, 2 \(not.*PZ"):
        read_stack(tmp_path)
    assert order(read_stack(tmp_path, axes="PZ", scene=1)) == [2, 3]
    assert order(read_stack(tmp_path, axes="ZC", channel=1)) == [1, 3]
    assert order(read_stack(tmp_path, axes="Z")) == [0, 1, 2, 3]
    with pytest.raises(NucsegError, match="do not fit the 2 parts"):
        read_stack(tmp_path, axes="TCZ")


@pytest.mark.parametrize(
    "names",
    [
        ["1a1155c2916e", "1c55c3ab67d0", "6ab24e7c1f6c"],
        [f"case-{'ABCDEFGH'[i // 2]}{'KLMNOPQR'[i % 8]}x-{i % 7}" for i in range(14)],
        ["cortex left", "liver", "lung 2"],
    ],
)
def test_unrelated_pictures_are_planes_in_the_order_of_their_names(tmp_path, names):
    write(tmp_path, *(f"{name}.png" for name in sorted(names)))
    assert order(read_stack(tmp_path)) == list(range(len(names)))


def test_sites_whose_frames_state_their_depths_pool_unless_told_apart(tmp_path):
    write(tmp_path, "site1_5um.png", "site1_9um.png", "site2_5um.png")
    assert read_stack(tmp_path).depths == (5, 9, 5)
    assert read_stack(tmp_path, axes="PZ", scene=0).depths == (5, 9)


def test_a_thickness_is_not_a_depth(tmp_path):
    write(tmp_path, "5um_z1.png", "5um_z2.png", "9um_z1.png", "9um_z2.png")
    with pytest.raises(NucsegError, match=r"5um, 9um \(not understood"):
        read_stack(tmp_path)
    assert read_stack(tmp_path, axes="PZ", scene=1).depths is None


def test_a_part_that_some_names_lack_is_asked_about_by_those_that_have_it(tmp_path):
    write(tmp_path, "a_s13.png", "a_s13_extra1.png", "a_s14.png", "a_s15.png")
    with pytest.raises(NucsegError, match=r"\(none\), extra.*extra\S* is a position"):
        read_stack(tmp_path)


def test_planes_below_zero_come_first(tmp_path):
    write(tmp_path, "z-2.png", "z-1.png", "z0.png", "z1.png")
    assert order(read_stack(tmp_path)) == [0, 1, 2, 3]


def test_channels_may_differ_in_type_but_planes_not_in_pixel_size(tmp_path):
    tifffile.imwrite(tmp_path / "a_BF.tif", np.full((8, 8), 200, np.uint8))
    tifffile.imwrite(tmp_path / "a_DAPI.tif", np.full((8, 8), 3000, np.uint16))
    assert read_stack(tmp_path, channel=1).data.max().compute() == 3000
    for z in (1, 2):
        about = {"PhysicalSizeX": z}
        (tmp_path / "zoom").mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / f"zoom/{z}.ome.tif", np.zeros((8, 8)), metadata=about)
    with pytest.raises(NucsegError, match="differ in pixel size"):
        read_stack(tmp_path / "zoom")
