import dataclasses

import numpy as np
import pytest

from fedgauge import InputError
from tests import making
from tools.studies import layout_of, run_stage


def with_arrays(change):
    return lambda reply: dataclasses.replace(
        reply, arrays={name: change(array) for name, array in reply.arrays.items()}
    )


def failing(site, number, fault):
    return lambda request, reply: (
        fault(reply) if (reply.sender, request.body.get("round")) == (site, number) else reply
    )


def last_digest(run):
    return layout_of(run.study, run.track).checkpoints.about("round-0004-global").digest


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda reply: None, "did not answer"),
        (with_arrays(lambda a: np.full_like(a, np.nan) if a.dtype.kind == "f" else a), "NaN"),
        (with_arrays(lambda a: a.reshape(-1)[:1]), r"not float32 \("),
        (lambda reply: dataclasses.replace(reply, body={}), "lacks what was asked"),
    ],
)
def test_a_bad_site_is_named_and_the_rerun_ends_with_the_same_network(
    tmp_path, intercept, image_run, fault, reason
):
    study = making.image_study(tmp_path)
    making.prepare(study, "images")
    hasty = study.model_copy(update={"runtime": study.runtime.model_copy(update={"timeout": 0.01})})
    intercept(failing("south", 3, fault))
    with pytest.raises(InputError, match=f'(?s)"south".*{reason}.*Round 3'):
        run_stage("federated_training", "images", hasty)
    folder = layout_of(study, "images").checkpoints
    assert max(folder) == "round-0002-global"
    trained = []
    intercept(lambda request, reply: trained.append(request.body.get("round")) or reply)
    run_stage("federated_training", "images", study)
    assert set(trained) == {None, 3, 4}
    assert folder.about("round-0004-global").digest == last_digest(image_run)


def test_bad_trees_are_refused_and_the_rerun_ends_with_the_same_forest(
    tmp_path, intercept, ehr_run
):
    intercept(failing("B", 3, with_arrays(lambda a: a[:-50])))
    with pytest.raises(InputError, match='"B".*trees are unreadable'):
        making.run_table(tmp_path, making.patients())
    intercept(lambda request, reply: reply)
    assert last_digest(making.run_table(tmp_path, making.patients())) == last_digest(ehr_run)


@pytest.mark.parametrize("track", ["ehr", "images"])
def test_min_sites_goes_on_and_the_results_say_who_was_missing(tmp_path, intercept, track):
    lost, runtime = (
        "B" if track == "ehr" else "south",
        {"min_sites": 1, "timeout": 0.01, "workers": 1},
    )
    intercept(failing(lost, 3, lambda reply: None))
    run = (
        making.run_table(tmp_path, making.patients(), runtime=runtime)
        if track == "ehr"
        else making.run_images(tmp_path, runtime=runtime)
    )
    assert [(gap["site"], gap["round"]) for gap in run.rows("absences")] == [(lost, 3), (lost, 4)]
    row = making.pick(run.estimates(), metric="auc" if track == "ehr" else "accuracy")
    assert 0.5 < row.estimate < 1
    assert f'without "{lost}" in round 3, 4' in row.note
    assert "missing from round 3" in (making.release_of(run) / "MODEL_CARD.md").read_text()


def test_no_replies_is_never_a_success(tmp_path, intercept):
    intercept(lambda request, reply: None if request.body["step"] == "boost" else reply)
    with pytest.raises(InputError, match="did not answer"):
        making.run_table(tmp_path, making.patients(), runtime={"min_sites": 1, "timeout": 0.01})
