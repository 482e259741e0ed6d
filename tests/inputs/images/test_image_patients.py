"""Which images belong to one patient, and what identifies each case."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fedgauge.inputs.cases.images import SiteImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.plans.options import Plan
from tests.inputs.exports import write_dicom

IMAGES = np.random.default_rng(0).integers(256, size=(6, 8, 8), dtype=np.uint8)
SCHEMA = ImageSchema(
    class_names=["a", "b"],
    height=8,
    width=8,
    channels=1,
    mean=[0.5],
    std=[0.3],
    contrast=0,
    original=(8, 8, 1),
)


def listed(folder, images=IMAGES, **columns):
    files = [f"{number}.png" for number in range(len(images))]
    for name, image in zip(files, images, strict=True):
        Image.fromarray(image).save(folder / name)
    pd.DataFrame({"file": files, **columns}).to_csv(folder / "list.csv", index=False)
    return folder / "list.csv"


def test_the_id_column_names_the_patient_before_the_column_patient(tmp_path):
    path = listed(tmp_path, mrn=["007", "7", "007", "", "", "7"], patient=list("xxxyyy"))
    cases = SiteImages(path, SCHEMA, Plan(id_column="mrn")).as_cases()
    assert cases.patients.tolist() == [0, 1, 0, 2, 3, 1]
    assert cases.patient_column == "mrn"
    assert (cases.id_name, cases.ids.iloc[2]) == ("file", "2.png")
    cases = SiteImages(path, SCHEMA, Plan()).as_cases()
    assert cases.patients.tolist() == [0, 0, 0, 1, 1, 1]
    assert cases.patient_column == "patient"


def test_an_id_column_that_does_not_repeat_identifies_the_cases(tmp_path):
    cases = SiteImages(
        listed(tmp_path, mrn=list("uvwxyz")), SCHEMA, Plan(id_column="mrn")
    ).as_cases()
    assert (cases.id_name, cases.ids.tolist()) == ("mrn", list("uvwxyz"))


def test_copies_are_one_patient_but_flat_images_are_not_copies(tmp_path):
    black = np.zeros((8, 8), np.uint8)
    images = [IMAGES[0], IMAGES[1], IMAGES[0], IMAGES[2], black, black]
    cases = SiteImages(listed(tmp_path, images), SCHEMA, Plan()).as_cases()
    assert (cases.patients.tolist(), cases.patient_column) == ([0, 1, 0, 2, 3, 4], None)
    cases = SiteImages(listed(tmp_path, images, patient=list("uvwwxy")), SCHEMA, Plan()).as_cases()
    assert cases.patients.tolist() == [0, 1, 0, 0, 2, 3]


def test_an_unreadable_file_is_no_case(tmp_path):
    path = listed(tmp_path, patient=list("xyyzzx"))
    (tmp_path / "0.png").write_text("cut short")
    cases = SiteImages(path, SCHEMA, Plan()).as_cases()
    assert (cases.patients.tolist(), len(cases)) == ([0, 0, 1, 1, 2], 5)


@pytest.mark.parametrize("patient", ["p1", ""])
def test_the_frames_of_a_file_are_one_patient(tmp_path, patient):
    write_dicom(tmp_path / "a.dcm", IMAGES[:3])
    frame = pd.DataFrame({"file": [str(tmp_path / "a.dcm")], "mrn": patient})
    cases = SiteImages(frame, SCHEMA, Plan(id_column="mrn")).as_cases()
    assert cases.patients.tolist() == [0, 0, 0]
    assert cases.ids.is_unique


def test_without_a_column_the_files_say_who_the_patient_is(tmp_path):
    for number, patient in enumerate("xyx"):
        write_dicom(tmp_path / "dicom" / f"{number}.dcm", IMAGES[number], PatientID=patient)
    assert SiteImages(tmp_path / "dicom", SCHEMA, Plan()).as_cases().patients.tolist() == [0, 1, 0]
    np.savez(tmp_path / "a.npz", images=IMAGES, group=[9, 9, 4, 4, 9, 5])
    assert SiteImages(tmp_path / "a.npz", SCHEMA, Plan()).as_cases().patients.tolist() == [
        0,
        0,
        1,
        1,
        0,
        2,
    ]
