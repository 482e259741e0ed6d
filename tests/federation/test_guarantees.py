"""The three rules: rows stay at their site, estimators cannot see the answer, predict once."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from flwr.app import Context, Message, RecordDict

import fedgauge
from fedgauge.estimators.results import FIGURES
from fedgauge.federation import client_app
from fedgauge.federation.images.training import Trained
from fedgauge.federation.messages import Envelope
from fedgauge.federation.runtime.local import LocalGrid
from fedgauge.release.folder import SOURCE, Release
from fedgauge.release.networks import NetworkSummary
from fedgauge.store.spreadsheets import to_csv
from tests import making
from tests.markers import planted, traces
from tools.predictions_file import predictions_file
from tools.studies import layout_of


def run_on(track, folder, copies=1):
    if track == "ehr":
        return making.run_table(
            folder,
            pd.concat([making.patients().query("center != 'tiny'")] * copies),
            one_row_per_patient=True,
        )
    arrays = {key: np.concatenate([array] * copies) for key, array in making.digit_arrays().items()}
    return making.run_images(folder, arrays, images={"rounds": 2})


@pytest.mark.slow
def test_the_same_seed_gives_the_same_file_whatever_the_order_of_replies(
    tmp_path, intercept, ehr_run, image_run
):
    intercept(lambda request, reply: reply, order=reversed)
    assert to_csv(making.run_table(tmp_path, making.patients()).estimates()) == to_csv(
        ehr_run.estimates()
    )
    assert to_csv(making.run_images(tmp_path).estimates()) == to_csv(image_run.estimates())
    other = making.run_table(tmp_path, making.patients(), seed=1).estimates()
    assert not other.estimate.equals(ehr_run.estimates().estimate)


@pytest.mark.long
def test_worker_processes_change_nothing(tmp_path, image_run):
    assert to_csv(making.run_images(tmp_path, runtime={"workers": 2}).estimates()) == to_csv(
        image_run.estimates()
    )


def values_in(body, path=""):
    """How many values a reply holds under each key. Bins are checked, then left out."""
    if isinstance(body, dict) and "counts" in body and ("means" in body or "margins" in body):
        assert min(body["counts"], default=10) >= 10
        return {}
    if isinstance(body, dict) and "directions" in body:  # as few as bins would be
        assert len(body["directions"]) <= sum(body["counts"]) / 10
        body = body | {"directions": body["directions"][0]}
    if isinstance(body, dict):
        return {
            key: n
            for name, item in body.items()
            for key, n in values_in(item, f"{path}/{name}").items()
        }
    return (
        {path: np.size(body)}
        if not (isinstance(body, list) and body and isinstance(body[0], dict))
        else {path: len(body)}
    )


@pytest.mark.parametrize("track", ["ehr", "images"])
def test_no_reply_holds_a_value_for_each_patient(tmp_path, intercept, track):
    """With twice the patients, no part of any reply is longer, but for bins of min_cell or more."""
    sizes = {1: {}, 2: {}}
    for copies, seen in sizes.items():

        def note(request, reply, seen=seen):
            where = f"{reply.sender}/{request.body['step']}"
            seen |= values_in(reply.body, where)
            seen |= {
                f"{where}/{name}": array.size
                for name, array in reply.arrays.items()
                if name != "trees"
            }
            return reply

        intercept(note)
        run_on(track, tmp_path / str(copies), copies)
    assert len(sizes[1]) > 100
    sketches = [key for key in sizes[1] if key.endswith("sketch/sums")]
    assert all(sizes[2].pop(key) <= 100 and sizes[1].pop(key) for key in sketches)
    if track == "images":  # the second copy of each image is a fault, which the site reports once
        assert (sizes[1].pop("west/assess/checks"), sizes[2].pop("west/assess/checks")) == (0, 1)
    assert sizes[1] == {key: sizes[2][key] for key in sizes[1]}
    assert max(size for key, size in sizes[2].items() if key not in sizes[1] or size == 1) == 1


def test_a_marker_in_one_row_reaches_no_message_and_no_file_of_the_coordinator(tmp_path, intercept):
    sent = []
    intercept(
        lambda request, reply: (
            sent.append(
                json.dumps(reply.body).encode()
                + b"".join(a.tobytes() for a in reply.arrays.values())
            )
            or reply
        )
    )
    making.run_table(
        tmp_path,
        planted(making.patients(), ["A", "E"]),
        id_column="id",
        ehr={"max_depth": 8, "min_child_weight": 0, "rounds": 3},
    )
    files = [
        path
        for path in (tmp_path / "out").rglob("*")
        if path.is_file() and "sites" not in path.parts
    ]
    assert traces((tmp_path / "table.csv").read_bytes())
    assert len(sent) > 50 and len(files) > 10
    assert not traces(b"".join(sent))
    assert not [path for path in files if traces(path.read_bytes())]


def test_a_late_round_of_boosting_sends_and_stores_one_rounds_trees(tmp_path, intercept):
    sent = {}

    def note(request, reply):
        if request.body["step"] == "boost":
            sent[request.body["round"]] = list(request.arrays)
        return reply

    intercept(note)
    run = making.run_table(tmp_path, making.patients())
    assert sent == {1: [], 2: ["round-0001"], 3: ["round-0002"], 4: ["round-0003"]}
    assert list(layout_of(run.study, "ehr").checkpoints["round-0004-global"]) == ["round-0004"]


def test_an_outside_sites_labels_move_only_what_uses_eta(tmp_path, ehr_run):
    rows = making.patients()
    rows.loc[rows.center == "E", "label"] = 1 - rows.label
    before, after = (
        run.estimates().query("site == 'E'") for run in (ehr_run, making.run_table(tmp_path, rows))
    )
    figures, uses_eta = (
        [figure for figure in FIGURES if figure != "truth"],
        before.estimator.str.startswith("ofa"),
    )
    pd.testing.assert_frame_equal(
        before[~uses_eta][figures], after[~uses_eta][figures], check_exact=True
    )
    assert (before[uses_eta].estimate != after[uses_eta].estimate).all()
    assert making.pick(after).truth == pytest.approx(1 - making.pick(before).truth)


def test_an_outside_sites_image_labels_move_nothing(tmp_path, image_run):
    arrays = making.digit_arrays()
    run = making.run_images(
        tmp_path, arrays | {"labels": np.where(arrays["site"] == "west", -1, arrays["labels"])}
    )
    pd.testing.assert_frame_equal(
        run.estimates().drop(columns="truth"), image_run.estimates().drop(columns="truth")
    )
    assert run.estimates().truth.isna().all()


def test_the_pipeline_agrees_with_estimate_on_its_predictions(image_run):
    trained = Trained(**image_run.content("federated_training")["trained"])
    layout = layout_of(image_run.study, "images")
    (opinion,) = Release.open(layout.release).read(NetworkSummary, SOURCE).opinions
    arrays = predictions_file(layout.sites, image_run.roster, trained, "west", opinion)
    keys = ["model", "metric", "estimator"]
    gaps = (
        image_run.estimates().set_index(keys).estimate
        - fedgauge.estimate(arrays).set_index(keys).estimate
    ).abs()
    binned = gaps.index.get_level_values("estimator").isin(
        ["atc", "cott"]
    )  # their thresholds come from bins
    assert gaps[~binned].max() < 1e-6
    assert gaps[binned].max() < 0.05


def test_resampling_reuses_the_cached_predictions(tmp_path):
    making.run_images(tmp_path, images={"rounds": 2})
    written = {
        path: path.stat().st_mtime_ns
        for path in tmp_path.rglob("round-*.safetensors")
        if "release" not in path.parts
    }
    run = making.run_images(tmp_path, images={"rounds": 2, "resample_classes": True})
    assert written and written == {path: path.stat().st_mtime_ns for path in written}
    assert run.estimates().note.str.contains("resampled").all()
    assert 400 < run.estimates().n.max() < 599


def test_a_site_under_min_cell_returns_only_a_note(ehr_run):
    rows = ehr_run.estimates().query("site == 'tiny'")
    assert rows[[*FIGURES, "n"]].isna().all(axis=None)
    assert "min_cell" in rows.note.item()


def asked(run, site, config, step, **body):
    """One message to a node that is configured as a deployed one is."""
    LocalGrid({})
    header = {"track": run.track, "step": step, "key": run.roster.key, "study": {}}
    config = {run.track: str(layout_of(run.study, run.track).sites[site].path), **config}
    message = Message(Envelope(header | body).content(), 2, "query")
    return Envelope.of(
        client_app.app(message, Context(1, 2, config, RecordDict(), {})).content
    ).body


def test_the_coordinator_cannot_lower_a_sites_min_cell(ehr_run, tmp_path):
    digest, config = (
        ehr_run.content("federated_training")["trained"]["digest"],
        {"min-cell": 40, "log": str(tmp_path / "sent.log")},
    )
    reply = asked(ehr_run, "A", config, "predict", digest=digest, study={"min_cell": 1})
    assert min(reply["counts"]) >= 40
    logged = r"\S+\tehr.predict\t\d+ bytes\tcounts, means, deviations\n"
    assert re.fullmatch(logged, (tmp_path / "sent.log").read_text())


def test_a_message_cannot_name_a_path_a_module_or_another_role(image_run, tmp_path):
    for step, body, refusal in (
        (
            "agree",
            {"checkpoints": [["../../prepared", "x"]], "resample_to": None},
            "not a checkpoint's name",
        ),
        (
            "hello",
            {"details": True, "study": {"images": {"network": "this:s"}}},
            "has not allowed the network",
        ),
        ("train", {"round": 1}, "only evaluates"),
        ("scores_at", {}, "knows no step"),
    ):
        assert refusal in asked(image_run, "west", {}, step, **body)["error"]
    elsewhere = {"out": str(tmp_path / "out"), "image_data": str(tmp_path / "other.npz")}
    assert asked(image_run, "west", {}, "hello", details=True, study=elsewhere)["n"] == 599
    assert not list(tmp_path.iterdir())


def test_an_error_that_quotes_a_patient_stays_at_a_deployed_site(ehr_run):
    error = asked(ehr_run, "A", {}, "hello", details=True, study={"label_column": "lab"})["error"]
    assert "A continuous outcome" in error
    assert not re.search(r"\d\.\d", error)
