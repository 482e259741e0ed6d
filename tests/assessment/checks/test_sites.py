"""A study's site gets the checks of `assess`, and sends only what they are called."""

import numpy as np
import pytest

import fedgauge
from fedgauge.assessment.checks.sites import SiteCheck, check_site
from fedgauge.disclosure.gate import DisclosureError, let_out
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.inputs.images.traits import ImageTraits
from fedgauge.inputs.tables.schema import encode
from fedgauge.inputs.tables.table import table_from_frame
from fedgauge.release.federated import FederatedPredictor
from fedgauge.release.folder import Release
from tests import making

ROWS = making.new_site()[0]
MIN_CELL = 5


def sent(ehr_run, rows, cell=MIN_CELL):
    predictor = FederatedPredictor(Release.open(making.release_of(ehr_run)))
    features = encode(table_from_frame(rows, "rows"), predictor.schema).features
    checks = check_site(predictor.schema, features, predictor.summary, cell)
    return [let_out(check, MIN_CELL).model_dump() for check in checks]


@pytest.mark.parametrize(
    ("change", "code", "column"),
    [
        ({"age": 365 * ROWS.age}, "unit", "age"),
        ({"age": ROWS.age.mask(ROWS.index % 3 == 0, 999)}, "sentinel", "age"),
        ({"lab": np.nan}, "emptied", "lab"),
        ({"grade": ROWS.grade.str[:2]}, "recoded", "grade"),
    ],
)
def test_a_site_finds_what_assess_finds(ehr_run, change, code, column):
    rows = ROWS.assign(**change)
    assert sent(ehr_run, rows)[0] == {"code": code, "columns": [column], "severity": "problem"}
    assert fedgauge.assess(making.release_of(ehr_run), rows).checks[0]["kind"] == code


def test_a_sound_site_has_no_problem(ehr_run):
    assert "problem" not in [check["severity"] for check in sent(ehr_run, ROWS)]


def test_what_few_patients_show_is_not_sent(ehr_run):
    rows = ROWS[:40].assign(age=ROWS.age.mask(ROWS.index < 8, 999))
    assert sent(ehr_run, rows)[0]["code"] == "sentinel"
    assert not [check for check in sent(ehr_run, rows, cell=10) if check["columns"] == ["age"]]


@pytest.mark.parametrize(("n_blank", "codes"), [(0, []), (4, []), (20, ["blank"])])
def test_images(n_blank, codes):
    images = np.random.default_rng(0).integers(0, 255, (60, 16, 16, 1), dtype=np.uint8)
    images[:n_blank] = 128
    size = {"height": 16, "width": 16, "channels": 1, "original": [16, 16, 1]}
    schema = ImageSchema(class_names=["a", "b"], mean=[0.5], std=[0.3], contrast=0, **size)
    checks = check_site(schema, ImageTraits(ArrayImages(images)), None, MIN_CELL)
    assert [let_out(check, MIN_CELL).code for check in checks] == codes


def test_the_gate_refuses_free_text():
    with pytest.raises(DisclosureError):
        let_out(SiteCheck(code="age is 104", columns=[], severity="problem"), MIN_CELL)


def test_the_coordinator_can_word_it():
    message = SiteCheck(code="emptied", columns=["lab"], severity="problem").message()
    assert message.is_problem and message.text.endswith("(lab).")
