"""Codes that patients share are categories. Names and record numbers are never described."""

import numpy as np
import pandas as pd
import pytest

from fedgauge import InputError
from fedgauge.inputs.tables.column_summary import identifies_people
from fedgauge.patients import Patients
from tests import making

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "record": [f"MRN{7730000 + 37 * i}" for i in range(80)],
        "series": [f"p{i}" for i in range(80)],
        "number": 4400000 + RNG.permutation(900)[:80],
        "word": ["".join(RNG.choice(list("abcdefghik"), 7)) for _ in range(80)],
        "age": RNG.integers(20, 90, 80),
        "sex": RNG.choice(["f", "m"], 80),
    }
)
SPELLINGS = ["record", "series", "number", "word"]
HOURLY = PEOPLE.loc[PEOPLE.index.repeat(48)].assign(pulse=RNG.integers(50, 120, 80 * 48))
SHUFFLED = HOURLY.sample(frac=1, random_state=0)


def identifies(rows, name, beside, patients=None):
    patients = patients or Patients(len(rows))
    return identifies_people(rows[name], patients, 10, table=rows[[name, *beside]])


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_value_whose_rows_are_one_persons_identifies(name):
    assert identifies(HOURLY, name, ["pulse"])
    assert identifies(SHUFFLED, name, ["pulse", "age"])
    assert identifies(SHUFFLED, name, ["pulse", "sex"]) is (name != "word")


@pytest.mark.parametrize("name", ["record", "series", "word"])
def test_text_that_few_patients_share_identifies(name):
    assert identifies(PEOPLE, name, [])
    assert identifies(SHUFFLED, name, ["pulse"], Patients.of(SHUFFLED.index.to_numpy()))


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_code_that_many_share_is_a_category_however_it_is_spelt(name):
    rows = SHUFFLED.assign(age=RNG.permutation(SHUFFLED.age), rare=np.arange(80 * 48) < 3, same=1)
    assert not identifies(rows, name, ["pulse", "age", "rare", "same"])


def test_a_study_trains_on_procedure_codes_and_refuses_record_numbers(tmp_path):
    rows = making.patients({"A": 800, "B": 800})
    codes = np.random.default_rng(0).integers(40, size=len(rows))
    rows["procedure"] = [f"p{30301 + code:06}" for code in codes]
    schema = making.prepare(making.table_study(tmp_path, rows), "ehr").content["schema"]
    assert len(schema["columns"][-1]["categories"]) > 35
    with pytest.raises(InputError, match='"procedure" looks like an identifier'):
        making.prepare(making.table_study(tmp_path, rows.assign(age=30 + codes)), "ehr")
