"""Images as hospitals export them: DICOM, more than 8 bits, pages, and other things in folders."""

import json
import warnings
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import pydicom
import pytest
from kedro.io import DatasetError
from PIL import Image
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut, pixel_array

import fedgauge
from fedgauge import InputError
from fedgauge.inputs.cases.images import SiteImages
from fedgauge.inputs.images.image_sets import read_image_site, read_image_sites
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.survey import survey
from fedgauge.plans.options import Plan
from fedgauge.store.migrations import format_1_to_2
from fedgauge.store.migrations.stored import StoredRelease
from tests import making
from tests.inputs.exports import assessed, predicted, write_dicom
from tools.studies import layout_of

IMAGES, LABELS = (making.digit_arrays()[key][2:180:3] for key in ("images", "labels"))
GREY = IMAGES[..., 0].astype(np.uint16)
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"


@pytest.fixture
def release(image_run):
    return making.release_of(image_run)


def pillow(suffix, change):
    return lambda path, grey: Image.fromarray(change(grey)).save(path.with_suffix(suffix))


def colour(suffix, encode):
    return lambda path, grey: path.with_suffix(suffix).write_bytes(
        encode(np.dstack([grey * 16] * 3))
    )


def dicom(change, suffix=".dcm", **fields):
    return lambda path, grey: write_dicom(path.with_suffix(suffix), change(grey), **fields)


WINDOW = {"RescaleSlope": 0.5, "RescaleIntercept": -100, "WindowCenter": 128, "WindowWidth": 256}
WRITERS = {
    "png 16": pillow(".png", lambda g: g * 257),
    "png 12": pillow(".png", lambda g: g * 16),
    "png 8 in 16": pillow(".png", lambda g: g),
    "tiff 10": pillow(".tif", lambda g: g * 4),
    "tiff 32": pillow(".tif", lambda g: g.astype(np.int32) * 64),
    "tiff float": pillow(".tif", lambda g: g.astype(np.float32) / 255),
    "png colour 12": colour(".png", imagecodecs.png_encode),
    "tiff colour 12": colour(".tif", imagecodecs.tiff_encode),
    "dicom 8, no suffix": dicom(lambda g: g.astype(np.uint8), ""),
    "dicom 12": dicom(lambda g: g * 16, bits=12, compress=pydicom.uid.RLELossless),
    "dicom 12 in 16": dicom(lambda g: g * 16),
    "dicom signed": dicom(lambda g: g.astype(np.int16) * 16 - 2048),
    "dicom rescaled": dicom(lambda g: g * 16, RescaleSlope=1, RescaleIntercept=-1024),
    "dicom window": dicom(lambda g: g * 2 + 200, **WINDOW),
    "dicom monochrome1": dicom(lambda g: 4095 - g * 16, photometric="MONOCHROME1", bits=12),
    "dicom colour": dicom(lambda g: np.dstack([g.astype(np.uint8)] * 3), photometric="RGB"),
}


def exported(folder, form, images=GREY, labels=LABELS):
    for number, (grey, label) in enumerate(zip(images, labels, strict=False)):
        (folder / str(label)).mkdir(parents=True, exist_ok=True)
        WRITERS[form](folder / str(label) / f"{number:04d}", grey)
    return folder


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_the_same_pixels(tmp_path, form):
    source = read_image_site(exported(tmp_path, form, GREY[:3], "aaa")).source
    np.testing.assert_array_equal([source.original(row)[..., 0] for row in range(3)], GREY[:3])


@pytest.mark.parametrize("form", ["dicom 8, no suffix", "dicom 12", "dicom window", "png 8 in 16"])
def test_a_dark_image_stays_dark_if_its_range_is_known(tmp_path, form):
    source = read_image_site(exported(tmp_path, form, GREY[:1] // 5, "a")).source
    np.testing.assert_array_equal(source.original(0)[..., 0], GREY[0] // 5)


@pytest.mark.long
def test_an_image_gets_the_same_prediction_alone_and_among_any_others(release, tmp_path):
    rng = np.random.default_rng(0)
    for number, form in enumerate([*WRITERS] * 2):
        darkness = rng.choice([1, 1, 5, 20])
        WRITERS[form](tmp_path / f"{number:04d}", (GREY[number] // darkness).astype(np.uint16))
    Image.fromarray(np.full((8, 8), 65535, np.uint16)).save(tmp_path / "white.png")
    write_dicom(tmp_path / "negative.dcm", np.full((8, 8), -30000, np.int16))
    files = pd.DataFrame({"file": sorted(map(str, tmp_path.iterdir()))})
    alone = pd.concat(fedgauge.predict(release, files[row : row + 1]) for row in range(len(files)))
    for size in [len(files), *rng.integers(2, len(files), 8)]:
        rows = rng.permutation(len(files))[:size]
        together = fedgauge.predict(release, files.iloc[rows])
        pd.testing.assert_frame_equal(together, alone.iloc[rows].reset_index(drop=True), atol=1e-5)


def test_png_deep_png_and_dicom_give_the_same_accuracy(release, tmp_path):
    def accuracy(folder):
        row = making.pick(fedgauge.assess(release, folder).estimates, metric="accuracy")
        return row.n, row.truth, row.estimate

    plain = accuracy(making.write_pngs(tmp_path / "plain", IMAGES, LABELS))
    assert plain[1] > 0.8
    for form in ("png 12", "dicom window"):
        assert accuracy(exported(tmp_path / form, form)) == pytest.approx(plain)
    assert assessed(release, tmp_path / "png 12")["counts"]["scaled"] == 60


def test_mixed_depths_are_a_problem(release, tmp_path):
    exported(tmp_path / "a", "png 16", GREY[:30])
    exported(tmp_path / "b", "png 12", GREY[30:])
    assert fedgauge.assess(release, tmp_path).reason_codes[0] == "mixed_depths"


def test_a_release_of_format_1_reads_deep_images(tmp_path):
    release, images = (
        making.STORED / "images_release",
        np.load(making.STORED / "digits.npz")["images"],
    )
    plain = predicted(release, making.write_pngs(tmp_path / "plain", images[:9]))
    for form in ("png 16", "png 12"):
        deep = exported(tmp_path / form, form, images[:9, ..., 0].astype(np.uint16), "a" * 9)
        assert predicted(release, deep).iloc[:, 1:].equals(plain.iloc[:, 1:])


@pytest.mark.parametrize(
    ("mean", "divisors"),
    [(0.03, [256, 256, 256]), (0.2, [4, 16, 256]), (0.3, [4, 16, 64])],
)
def test_a_release_of_format_1_sees_images_as_dark_as_it_was_trained_on(tmp_path, mean, divisors):
    stored = json.loads((making.STORED / "images_release" / "schema.json").read_text())
    del stored["format"]
    release = StoredRelease(tmp_path, {"track": "images"}, stored | {"mean": [mean]}, {})
    format_1_to_2.step.apply(release)
    deep = [GREY[0] * 4, GREY[1] * 16, GREY[2] * 64]
    for number, image in enumerate(deep):
        Image.fromarray(image).save(tmp_path / f"{number}.png")
    source = SiteImages(tmp_path, ImageSchema(**release.schema), Plan()).source
    for row, (image, divisor) in enumerate(zip(deep, divisors, strict=True)):
        np.testing.assert_array_equal(source.original(row)[..., 0], image // divisor)


@pytest.mark.parametrize("name", sorted(path.name for path in SAMPLES.glob("*.dcm")))
def test_pydicoms_samples_give_its_pixels_or_are_named(name):
    found = survey(SAMPLES, [name])
    try:
        with warnings.catch_warnings(action="ignore"):
            file = pydicom.dcmread(SAMPLES / name, force=True)
            values = pixel_array(file, index=int(file.get("NumberOfFrames") or 1) - 1)
    except (AttributeError, RuntimeError, ValueError):
        if len(found.source):
            with pytest.raises(InputError, match=f"{name}: not a readable image"):
                found.source.original(0)
        else:
            assert name in found.account[0].text
        return
    if file.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, file)
    elif values.ndim == 2:
        values = apply_voi_lut(apply_modality_lut(values, file), file)
    ours = found.source.original(int(file.get("NumberOfFrames") or 1) - 1).ravel()
    slope, offset = np.polyfit(values := values.ravel().astype(float), ours, 1)
    assert slope > 0
    assert np.abs(slope * values + offset - ours).max() < 1.01  # the same, but for the scale
    assert (
        file.BitsStored != 8
        or "WindowWidth" in file
        or values.max() > 255
        or (ours == values).all()
    )


def test_an_enhanced_files_frames_have_their_own_windows(tmp_path):
    def group(centre):
        item, window = pydicom.Dataset(), pydicom.Dataset()
        window.WindowCenter, window.WindowWidth = centre, 256
        item.FrameVOILUTSequence = [window]
        return item

    frames = np.stack([GREY[0], GREY[1] + 1000])
    write_dicom(
        tmp_path / "a.dcm", frames, PerFrameFunctionalGroupsSequence=[group(128), group(1128)]
    )
    images = read_image_site(tmp_path)
    assert (images.ids, images.groups.tolist()) == (["a.dcm#1", "a.dcm#2"], [0, 0])
    np.testing.assert_array_equal([images.source.original(row) for row in (0, 1)], IMAGES[:2])


def test_a_study_splits_by_patient_and_keeps_headers_to_itself(tmp_path):
    for site in "abc":
        for number, grey in enumerate(GREY):
            path = (
                tmp_path / "data" / site / {"a": "odd", "b": "Odd"}.get(site, "ODD")
                if number % 2
                else tmp_path / "data" / site / "even"
            )
            fields = {"PatientID": f"SECRET{number // 4}", "PatientName": "SECRET^Anna"}
            write_dicom(path / f"1.2.{number}", grey * 16, **fields)
    own = {"image_data": str(tmp_path / "data"), "federation": ["a", "b"], "min_cell": 2}
    run = making.run_images(tmp_path, images={"rounds": 1}, **own)
    store = layout_of(run.study, "images").sites["a"]
    images = store.images()
    numbers = np.array([int(path.rpartition(".")[2]) for path in images.source.paths])
    assert images.class_names == ["even", "odd"]
    assert len(set(zip(numbers // 4, store.prepared()[0]["split"], strict=True))) == 15
    np.testing.assert_array_equal(images.source.original(0), IMAGES[numbers[0]])
    report = tmp_path / "out" / "report.html"
    found = fedgauge.assess(making.release_of(run), tmp_path / "data" / "c", report=report)
    assert making.pick(found.estimates, "measured", "accuracy").n_labelled == 15
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert not [path for path in files if b"SECRET" in path.read_bytes()]


def test_an_anonymisers_one_id_makes_no_group(tmp_path):
    for number in range(20):
        write_dicom(tmp_path / f"{number}.dcm", GREY[number], PatientID="anonymous")
    assert len(set(read_image_site(tmp_path).groups)) == 20


def test_pages_are_cases_and_thumbnails_are_counted(release, tmp_path):
    plain = predicted(release, making.write_pngs(tmp_path / "plain", IMAGES))
    (folder := tmp_path / "pages").mkdir()
    for start in range(0, 60, 4):
        first, *rest = (Image.fromarray(image[..., 0]) for image in IMAGES[start : start + 4])
        first.save(
            folder / f"{start}.tif", save_all=True, append_images=[*rest, first.resize((2, 2))]
        )
    found = predicted(release, folder)
    assert found.file[:2].tolist() == ["0.tif#1", "0.tif#2"]
    assert found.iloc[:, 1:].equals(plain.iloc[:, 1:])
    assert assessed(release, folder)["counts"] == {"pages": 60, "previews": 15, "repeated": None}
    listed = pd.DataFrame({"file": [str(folder / "0.tif")], "id": "x"})
    assert fedgauge.assess(release, listed, id_column="id").estimates.n[0] == 1


def test_a_tiff_that_was_cut_short_does_not_pass_for_its_first_page(tmp_path):
    first, *rest = (Image.fromarray(image[..., 0]) for image in IMAGES[:4])
    first.save(path := tmp_path / "a.tif", save_all=True, append_images=rest)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="a.tif: not a readable image"):
        read_image_site(tmp_path).source.original(0)


def test_everything_in_a_folder_is_read_or_counted(release, tmp_path):
    folder = making.write_pngs(tmp_path / "site", IMAGES[:20])
    exported(folder, "dicom 8, no suffix", GREY[20:40], [""] * 20)
    (folder / "linked").symlink_to(making.write_pngs(tmp_path / "elsewhere", IMAGES[40:]))
    (folder / "none").mkdir()
    (folder / "report.dcm").write_bytes((SAMPLES / "test-SR.dcm").read_bytes())
    for name in ("README", "notes.txt", ".DS_Store", "0001.npy", "scan.heic"):
        (folder / name).write_text("x")
    found = assessed(release, folder)
    counts = {"other_files": 4, "unread_files": 1, "no_pixels": 1, "empty_folders": 1}
    assert (found["n"], found["counts"]) == (60, counts | {"unknown_folders": 1})
    assert found["verdict"] != "check_data"
    for number in range(9):
        (folder / f"{number}.nii.gz").write_text("x")
    assert fedgauge.assess(release, folder).reason_codes[0] == "unread_files"
    with pytest.raises(DatasetError, match="10 files: of a type that is not read"):
        making.prepare(making.image_study(tmp_path, image_data=str(tmp_path)), "images")


def test_an_array_of_16_bits_is_scaled(tmp_path):
    np.savez(tmp_path / "a.npz", images=GREY * 16)
    np.testing.assert_array_equal(read_image_sites(tmp_path / "a.npz")["a"].source.array, IMAGES)
