"""The rules for cells, extremes and identifiers, against slow and obvious versions of them."""

import numpy as np
import pytest

from fedgauge.disclosure import cells, extremes, identifiers
from fedgauge.patients import Patients


def visits(rng, n_patients=40):
    """Each row's patient, in random order. Patient 0 has 30 rows."""
    counts = np.r_[30, rng.integers(1, 5, n_patients - 1)]
    return rng.permutation(np.repeat(np.arange(n_patients), counts))


@pytest.mark.parametrize("seed", range(5))
def test_cells_count_patients(seed):
    rng = np.random.default_rng(seed)
    patient = visits(rng)
    patients = Patients.of(patient)
    cell = np.where(
        patient == 0, rng.choice([0, 3], len(patient)), rng.integers(-1, 3, len(patient))
    )
    expected = [len(set(patient[cell == c])) for c in range(5)]
    assert cells.patients_in(cell, patients, 5).tolist() == expected

    most_frequent_first = sorted(patient, key=lambda p: (-np.sum(patient == p), p))
    size = cells.cases_per_cell(patients, 10)
    assert len(set(most_frequent_first[:size])) == 10
    assert len(set(most_frequent_first[: size - 1])) == 9

    chosen = cells.balanced_cases(cell, patients, 10)
    assert set(cell[chosen]) == {0, 1, 2}
    for c in range(3):
        counts = np.bincount(patient[chosen & (cell == c)])
        assert counts.max() <= counts.sum() / 10
        assert np.count_nonzero(counts) == expected[c]


def test_no_event_and_one_event_cannot_be_told_apart():
    patients = Patients.of(np.repeat(np.arange(11), 3))
    labels = [(patients.numbers < events).astype(int) for events in range(12)]
    given = [cells.may_give_outcomes(own, patients, 10) for own in labels]
    assert given == [False, False, *[True] * 8, False, False]
    shares = [11 * cells.coded_event_share(own, patients, 10) for own in labels]
    assert shares == pytest.approx([0.5, 0.5, *range(2, 10), 10.5, 10.5])
    assert not cells.may_give_outcomes(labels[5], patients, 12)
    assert cells.may_give_outcomes(labels[0], patients, 1)


@pytest.mark.parametrize("seed", range(10))
def test_a_range_does_not_depend_on_how_extreme_the_extreme_patients_are(seed):
    rng = np.random.default_rng(seed)
    patient = visits(rng, 150)
    weight = rng.normal(78, 12, 150).round(1)
    weight[0] = 187
    heaviest = np.argsort(weight)[-9:]
    heavier = weight.copy()
    heavier[heaviest] += rng.uniform(1, 500, 9)
    found = [extremes.usual_range(w[patient], Patients.of(patient), 10) for w in (weight, heavier)]
    assert found[0] == found[1]
    assert found[0][1] < 150
    assert all(bound == round(bound) for bound in found[0])


@pytest.mark.parametrize("n", [100, 300, 5000])
def test_a_range_still_holds_about_98_in_100(n):
    rng = np.random.default_rng(0)
    ranges = [extremes.usual_range(rng.normal(size=n), Patients(n), 10) for _ in range(50)]
    assert np.mean(ranges, axis=0) == pytest.approx([-2.33, 2.33], abs=0.2)


def test_a_range_keeps_the_ends_of_a_scale():
    rng = np.random.default_rng(0)
    patients = Patients(200)
    assert extremes.usual_range(rng.integers(3, 8, 200) * 1.0, patients, 10) == (3, 7)
    assert extremes.usual_range(rng.random(200), patients, 10) == (0, 1)
    assert extremes.usual_range((np.arange(200) < 9) * 1.0, patients, 10) == (0, 0)
    assert np.isnan(
        extremes.usual_range(rng.random(200), Patients.of(np.arange(200) % 12), 10)
    ).all()


def test_identifying_names_are_told_from_predictors():
    for name in ("mrn", "patient_name", "patientid", "nhs_number", "last_name", "email", "name"):
        assert identifiers.name_identifies(name)
    for name in ("drug_name", "ward_id", "patient_age", "pt", "inpatient", "phone_contact", "ptt"):
        assert not identifiers.name_identifies(name)
