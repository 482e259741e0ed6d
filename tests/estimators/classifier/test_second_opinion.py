"""Probes, features and the unknown class mix, on simulated cases where the answer is known."""

import numpy as np
import pytest
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import confusion_matrix, precision_score, recall_score

import fedgauge
from fedgauge import InputError
from fedgauge.disclosure.metrics import confusion_for_sending
from fedgauge.estimators.classifier import probe
from fedgauge.estimators.classifier.mixes import class_factors, plausible_mixes, rescaled
from fedgauge.estimators.classifier.probe import FeatureSums, Probe
from fedgauge.inputs.images.descriptors import describe
from fedgauge.inputs.images.pixels import ArrayImages
from fedgauge.metrics.confusion import Confusion
from fedgauge.patients import Patients
from fedgauge.scores import Decisions
from tests import making


def clusters(rng, n, width=6):
    labels = rng.integers(3, size=n)
    return np.eye(3, width)[labels] + rng.normal(size=(n, width)) @ np.triu(
        np.ones((width, width))
    ), labels


def test_a_probe_from_the_sites_sums_is_scikit_learns_on_the_pooled_cases(monkeypatch):
    monkeypatch.setattr(probe, "_RIDGE", 0)
    monkeypatch.setattr(probe, "_FEW_CASES", 0)
    features, labels = clusters(np.random.default_rng(0), 3000)
    features[:1000] += 0.5  # the first site differs
    parts = np.split(np.arange(3000), 3)
    ours = Probe.of([FeatureSums.of(features[p], labels[p], 3, 10) for p in parts])
    theirs = LinearDiscriminantAnalysis(solver="lsqr").fit(features, labels)
    np.testing.assert_allclose(
        special.softmax(ours.logits(features), axis=-1), theirs.predict_proba(features), atol=1e-3
    )


def test_a_sites_sums_hold_nothing_of_a_rare_class_and_do_not_span_its_cases():
    features, labels = (
        np.random.default_rng(0).normal(size=(43, 200)),
        np.repeat([0, 1, 2], [20, 20, 3]),
    )
    sums = FeatureSums.of(features, labels, 3, 10)
    without = FeatureSums.of(features[:40], labels[:40], 3, 10)
    for name, array in sums:
        np.testing.assert_array_equal(array, getattr(without, name))
    sent = np.vstack([sums.sums, sums.directions]).T
    missed = features[0] - sent @ np.linalg.lstsq(sent, features[0])[0]
    assert len(sums.directions) == 4
    assert np.linalg.norm(missed) > 0.7 * np.linalg.norm(features[0])
    assert Probe.of([FeatureSums.of(features[15:25], labels[15:25], 3, 10)]) is None


def test_descriptors_hardly_change_with_brightness_and_do_with_shape():
    images = (making.digit_arrays()["images"][:30] * 0.7).astype(np.uint8)
    original, lighter = (describe(ArrayImages(images + k), np.arange(30)) for k in (0, 60))
    assert original.shape == (30, 500)
    assert np.abs(original - lighter).mean() < 0.05 * np.abs(original - original[::-1]).mean()
    assert np.isfinite(describe(ArrayImages(0 * images), np.arange(2))).all()


def test_sinkhorns_factors_agree_with_the_convex_solution():
    logits, shares = np.random.default_rng(0).normal(0, 2, (400, 3)), np.array([0.6, 0.3, 0.1])
    mixes = plausible_mixes(shares, shares, 0.8)
    for mix, factors in zip(
        mixes.reshape(-1, 3),
        class_factors(special.softmax(logits, axis=-1), mixes).reshape(-1, 3),
        strict=True,
    ):
        np.testing.assert_allclose(
            special.softmax(logits + np.log(factors), axis=-1), rescaled(logits, mix), atol=0.02
        )


def with_extras(arrays, look=0.0, seed=1):
    """A second opinion with noise of its own, and features that a new look moves."""
    rng, extras, classes = np.random.default_rng(seed), {}, arrays["id_logits"].shape[2]
    for side, moved in (("id", 0), ("ood", look)):
        truth = np.eye(classes, 20)[arrays[f"{side}_labels"]]
        extras[f"{side}_auxiliary_logits"] = 3 * truth[:, :classes] + rng.normal(
            size=(len(truth), classes)
        )
        extras[f"{side}_features"] = 2 * truth + rng.normal(moved, 1, truth.shape)
    return arrays | extras


def accuracy(arrays, **options):
    return making.pick(fedgauge.estimate(arrays, **options), metric="accuracy")


def test_a_second_opinion_shows_mistakes_that_all_checkpoints_share():
    arrays = with_extras(making.predictions(n=2000), look=1)
    arrays["ood_logits"][:, :600] = arrays["ood_logits"][:, :600, ::-1]
    alone = {key: array for key, array in arrays.items() if "auxiliary" not in key}
    helped, unhelped = (accuracy(a, class_prior=[1, 1, 1, 1]) for a in (arrays, alone))
    assert unhelped.estimate - unhelped.truth > 0.15
    assert abs(helped.estimate - helped.truth) < 0.6 * (unhelped.estimate - unhelped.truth)


def test_features_tell_a_new_look_from_a_new_mix():
    arrays = making.predictions(n=1500, mix=[0.6, 0.2, 0.1, 0.1])
    mixed, new = (accuracy(with_extras(arrays, look)) for look in (0, 0.7))
    assert ("unlike" in mixed.note, "unlike" in new.note) == (False, True)
    assert mixed.low <= mixed.truth <= mixed.high < mixed.low + 0.1
    assert new.high - new.low > 0.25
    stated = accuracy(with_extras(arrays, 0.7), class_prior=[0.6, 0.2, 0.1, 0.1])
    assert stated.high - stated.low < new.high - new.low
    assert stated.low < 0.6**2 + 0.2**2 + 2 * 0.1**2  # it still reaches the accuracy of chance


def test_the_form_of_the_extras_does_not_matter():
    arrays = with_extras(making.predictions(), look=0.5)
    changed = {
        f"{s}_auxiliary_logits": special.softmax(arrays[f"{s}_auxiliary_logits"], axis=-1)
        for s in ("id", "ood")
    }
    changed |= {f"{s}_features": 1e4 * arrays[f"{s}_features"][:, ::-1] + 7 for s in ("id", "ood")}
    one, other = (
        fedgauge.estimate(a)[["estimate", "low", "high"]] for a in (arrays, arrays | changed)
    )
    np.testing.assert_allclose(one, other, atol=1e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ood_features": None}, 'holds "id_features" alone'),
        ({"ood_features": np.zeros((300, 3))}, r"needs \(300, 20\)"),
        ({"id_auxiliary_logits": np.zeros((1, 300, 4))}, r"needs \(300, 4\)"),
        ({"ood_auxiliary_logits": np.full((300, 4), np.nan)}, "NaN"),
    ],
)
def test_unusable_extras_are_named(change, message):
    with pytest.raises(InputError, match=message):
        fedgauge.estimate(with_extras(making.predictions()) | change)


@pytest.mark.parametrize(("threshold", "positive"), [(None, None), (0.2, "0"), (0.8, "1")])
def test_two_classes_at_a_threshold(threshold, positive):
    arrays = with_extras(making.predictions(classes=2, n=3000))
    results = fedgauge.estimate(arrays, threshold=threshold, positive_class=positive)
    rows = results.query("estimator == 'auto' and model == 'global'").set_index("metric")
    c = int(positive or 1)
    ill, odds = arrays["ood_labels"] == c, np.diff(arrays["ood_logits"][-1]).ravel() * (2 * c - 1)
    flagged = odds >= np.sort(odds)[-round(3000 * rows.estimate["flagged"])]
    assert ill[np.argsort(np.abs(odds - odds[flagged].min()))[:300]].mean() == pytest.approx(
        threshold or 0.5, abs=0.08
    )
    for metric, score, side in (
        *(("sensitivity", recall_score, True), ("specificity", recall_score, False)),
        *(("ppv", precision_score, True), ("npv", precision_score, False)),
    ):
        assert rows.truth[metric] == pytest.approx(score(ill, flagged, pos_label=side))
        assert rows.estimate[metric] == pytest.approx(rows.truth[metric], abs=0.025)
    assert f"positive class is {c}" in rows.note["ppv"]


@pytest.mark.parametrize(("metric", "mix"), [("ppv", [0.995, 0.005]), ("npv", [0.005, 0.995])])
def test_predictive_values_at_a_new_source_need_the_prevalence(metric, mix):
    arrays = making.predictions(classes=2, n=3000, mix=mix)
    unknown, stated, familiar = (
        making.pick(fedgauge.estimate(with_extras(arrays, look), class_prior=prior), metric=metric)
        for look, prior in ((1, None), (1, mix), (0, None))
    )
    assert np.isnan([unknown.estimate, unknown.low, unknown.future_high]).all()
    assert "without the prevalence" in unknown.note
    for row in (stated, familiar):
        assert row.low <= row.truth <= row.high < 0.6
        assert "without the prevalence" not in row.note


def test_a_threshold_is_refused_for_more_classes():
    with pytest.raises(InputError, match="for two classes"):
        fedgauge.estimate(making.predictions(), threshold=0.3)


def test_a_confusion_matrix_is_scikit_learns_less_its_small_cells():
    whole = np.array([[50, 30, 12, 2], [0, 40, 0, 15], [1, 1, 20, 0], [0, 2, 0, 1]])
    labels, predicted = np.divmod(np.repeat(np.arange(16), whole.ravel()), 4)
    decisions = Decisions(predicted, None, 4)
    every = Confusion.of(decisions, labels)
    sent = confusion_for_sending(decisions, labels, Patients(len(labels)), 10)
    np.testing.assert_array_equal(every.counts, confusion_matrix(labels, predicted))
    np.testing.assert_allclose(every.precision, precision_score(labels, predicted, average=None))
    np.testing.assert_allclose(every.recall, recall_score(labels, predicted, average=None))
    shown = [[50, 30, -1, -1], [-1, 40, -1, 15], [-1] * 4, [-1] * 4]
    assert np.nan_to_num(sent.counts, nan=-1).tolist() == shown


@pytest.mark.parametrize(("n_predicted", "is_sent"), [(8, False), (15, True)])
def test_two_classes_matrix_is_withheld_if_few_are_given_one_class(n_predicted, is_sent):
    labels = np.arange(100) % 2
    decisions = Decisions(np.arange(100) < n_predicted, None)
    assert (confusion_for_sending(decisions, labels, Patients(100), 10) is not None) == is_sent
