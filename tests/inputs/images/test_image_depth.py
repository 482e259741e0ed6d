"""Images of over 8 bits: DICOM's greyscale pipeline, deep colour, and each image's own scale.

The expected values come from the formulas in part 3 of the DICOM standard, section C.11.
"""

import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from PIL import ExifTags, Image
from pydicom import uid

from fedgauge import InputError
from fedgauge.inputs.images.image_sets import read_image_site
from fedgauge.inputs.images.survey import survey
from tests.inputs.exports import write_dicom

SHADES = np.arange(256, dtype=np.uint16).reshape(16, 16)
COLOURS = np.dstack([SHADES, SHADES.T, 255 - SHADES])


def shown(path):
    pixels = survey(path.parent, [path.name]).source.original(0)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def lookup_table(entries, bits, first=0, form="US"):
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first % 2**16, bits])
    if form == "US":
        table.add_new("LUTData", "US", [int(entry) for entry in entries])
    else:
        table.add_new("LUTData", "OW", np.asarray(entries).astype(form).tobytes())
    return [table]


def without_explicit_types(path):
    file = pydicom.dcmread(path)
    file.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    file.save_as(path, enforce_file_format=True)
    return path


@pytest.mark.parametrize("sequence", ["ModalityLUTSequence", "VOILUTSequence"])
@pytest.mark.parametrize(
    ("bits", "form"), [(8, "US"), (8, "u1"), (8, "<u2"), (9, "US"), (12, "<u2"), (16, "US")]
)
def test_lookup_tables_of_any_depth(tmp_path, sequence, bits, form):
    falling = (255 - np.arange(4096) // 16) << (bits - 8)
    fields = {sequence: lookup_table(falling, bits, form=form)}
    path = write_dicom(tmp_path / "a.dcm", SHADES * 16, bits=12, **fields)
    np.testing.assert_array_equal(shown(path), 255 - SHADES)
    np.testing.assert_array_equal(shown(without_explicit_types(path)), 255 - SHADES)


@pytest.mark.parametrize(("stated", "used"), [(16, 12), (16, 8), (16, 14), (12, 8), (8, 12)])
def test_a_table_whose_entries_have_another_depth_than_it_states(tmp_path, stated, used):
    table = lookup_table(np.arange(256) << (used - 8), stated)
    path = write_dicom(tmp_path / "a.dcm", SHADES, VOILUTSequence=table)
    np.testing.assert_array_equal(shown(path), SHADES)


def test_a_table_of_65536_entries(tmp_path):
    table = lookup_table(np.arange(2**16)[::-1], 16, form="<u2")
    path = write_dicom(tmp_path / "a.dcm", SHADES * 257, VOILUTSequence=table)
    np.testing.assert_array_equal(shown(path), 255 - SHADES)


def test_a_voi_table_that_starts_below_zero_follows_the_rescale(tmp_path):
    table = lookup_table(np.arange(50, 150), 8, first=-1000)
    fields = {"RescaleSlope": 1, "RescaleIntercept": -1024, "VOILUTSequence": table}
    path = write_dicom(tmp_path / "a.dcm", SHADES, bits=12, **fields)
    np.testing.assert_array_equal(shown(path), (SHADES.astype(int) + 26).clip(50, 149))


def test_a_window_follows_a_modality_table(tmp_path):
    table = lookup_table(np.arange(256) + 1000, 12)
    fields = {"ModalityLUTSequence": table, "WindowCenter": 1128, "WindowWidth": 256}
    np.testing.assert_array_equal(shown(write_dicom(tmp_path / "a.dcm", SHADES, **fields)), SHADES)


def test_a_table_that_was_cut_short_is_named(tmp_path):
    table = lookup_table(np.arange(100), 12)
    table[0].LUTDescriptor = [4096, 0, 12]
    with pytest.raises(InputError, match=r"a\.dcm: not a readable image"):
        shown(write_dicom(tmp_path / "a.dcm", SHADES, VOILUTSequence=table))


@pytest.mark.parametrize(
    ("slope", "centre", "width", "function", "fraction"),
    [
        (0.001, 0.1, 0.2, "LINEAR", lambda x: x / 0.2),
        (0.001, 0.1, 0.2, "LINEAR_EXACT", lambda x: x / 0.2),
        (1, 100, 1, "LINEAR", lambda x: x > 99.5),
        (1, 100, 3, "LINEAR", lambda x: (x - 99.5) / 2 + 0.5),
        (-1, -100, 101, "LINEAR", lambda x: (x + 100.5) / 100 + 0.5),
        (1, 100, 50, "SIGMOID", lambda x: 1 / (1 + np.exp(-4 * (x - 100) / 50))),
    ],
)
def test_windows(tmp_path, slope, centre, width, function, fraction):
    fields = {"WindowCenter": [centre, 7], "WindowWidth": [width, 9], "VOILUTFunction": function}
    path = write_dicom(tmp_path / "a.dcm", SHADES, RescaleSlope=slope, RescaleIntercept=0, **fields)
    expected = 255 * np.clip(fraction(SHADES * float(slope)).astype(float), 0, 1)
    np.testing.assert_allclose(shown(path), expected, atol=1)


@pytest.mark.parametrize(
    ("dtype", "padding", "limit", "vr", "photometric"),
    [
        (np.int16, -32768, None, "SS", "MONOCHROME2"),
        (np.int16, -2000, None, "US", "MONOCHROME2"),
        (np.uint16, 65535, 65000, "US", "MONOCHROME2"),
        (np.uint16, 0, None, "US", "MONOCHROME1"),
    ],
)
def test_padding_is_black_and_does_not_set_the_scale(
    tmp_path, dtype, padding, limit, vr, photometric
):
    stored = (SHADES * 16 + 1).astype(dtype)
    stored[:, :2] = [padding, limit or padding]
    path = write_dicom(tmp_path / "a.dcm", stored, photometric)
    file = pydicom.dcmread(path)
    file.add_new("PixelPaddingValue", vr, padding if vr == "SS" else padding % 2**16)
    if limit:
        file.add_new("PixelPaddingRangeLimit", vr, limit)
    file.save_as(path)
    expected = SHADES.copy() if photometric == "MONOCHROME2" else 255 - SHADES
    expected[:, :2] = 0
    np.testing.assert_array_equal(shown(path), expected)
    np.testing.assert_array_equal(shown(without_explicit_types(path)), expected)


def jp2(values, **options):
    return imagecodecs.jpeg2k_encode(values, codecformat="jp2", **options)


def pnm(values, maxval=65535):
    kind = b"P6" if values.ndim == 3 else b"P5"
    return kind + b" 16 16 %d\n" % maxval + values.astype(">u2").tobytes()


def plain_ppm(values):
    return b"P3 16 16 65535\n" + " ".join(map(str, values.ravel())).encode()


@pytest.mark.parametrize("factor", [1, 16, 257])
@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("a.png", imagecodecs.png_encode),
        ("a.tif", imagecodecs.tiff_encode),
        ("a.jp2", jp2),
        ("a.ppm", pnm),
        ("a.ppm", plain_ppm),
    ],
)
def test_colour_of_16_bits_keeps_its_depth(tmp_path, name, encode, factor):
    (tmp_path / name).write_bytes(encode(COLOURS * factor))
    np.testing.assert_array_equal(shown(tmp_path / name), COLOURS)


@pytest.mark.parametrize("values", [SHADES, COLOURS], ids=["grey", "colour"])
@pytest.mark.parametrize(
    ("name", "encode"),
    [("a.jp2", lambda v: jp2(v, bitspersample=12)), ("a.pnm", lambda v: pnm(v, 4095))],
)
def test_a_dark_image_stays_dark_if_its_file_states_12_bits(tmp_path, name, encode, values):
    (tmp_path / name).write_bytes(encode(values // 8 * 16))
    np.testing.assert_allclose(shown(tmp_path / name), values // 8, atol=1)


def test_deep_colour_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    shallow = io.BytesIO()
    Image.fromarray(COLOURS.astype(np.uint8)).save(shallow, "png", exif=exif)
    start = shallow.getvalue().index(b"eXIf") - 4
    chunk = shallow.getvalue()[start : shallow.getvalue().index(b"IDAT") - 4]
    deep = imagecodecs.png_encode(COLOURS * 16)
    after_header = 33
    (tmp_path / "a.png").write_bytes(deep[:after_header] + chunk + deep[after_header:])
    np.testing.assert_array_equal(shown(tmp_path / "a.png"), np.rot90(COLOURS, -1))


@pytest.mark.parametrize("values", [SHADES, COLOURS], ids=["grey", "colour"])
def test_a_hot_pixel_does_not_darken_its_image(tmp_path, values):
    deep = values * 16
    deep[0, 0] = 65535
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(deep))
    expected = values.copy()
    expected[0, 0] = 255
    np.testing.assert_array_equal(shown(tmp_path / "a.png"), expected)


def test_each_image_has_its_own_scale_and_the_odd_one_is_named(tmp_path):
    deep = np.stack([SHADES * 16] * 20 + [SHADES * 257])
    (tmp_path / "files").mkdir()
    for number, image in enumerate(deep, 1):
        Image.fromarray(image).save(tmp_path / "files" / f"{number}.png")
    np.savez(tmp_path / "a.npz", images=deep)
    for name, odd in (("files", "21.png"), ("a.npz", "21")):
        images = read_image_site(tmp_path / name)
        assert (images.source.batch(np.arange(21), (16, 16, 1))[..., 0] == SHADES).all()
        found = {entry.code: (entry.severity, entry.files) for entry in images.account}
        assert found == {"scaled": ("note", ()), "mixed_depths": ("caution", (odd,))}
