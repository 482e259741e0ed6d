"""One small result of each kind that has a report. All the patients are simulated."""

import numpy as np
import pandas as pd
from scipy import special

import fedgauge
from tests import making

LONG_NAMES = [
    "Actinic_keratosis_or_intraepithelial_carcinoma",
    "Basal cell carcinoma of the skin",
    "Benign keratosis-like lesions",
    "Dermatofibroma and related tumours",
    "Melanoma, invasive or in situ",
]


def classes(names, n=400, seed=0):
    rng = np.random.default_rng(seed)
    label = rng.choice(len(names), n)
    logits = 2 * np.eye(len(names))[label] + rng.normal(size=(n, len(names)))
    rows = pd.DataFrame(special.softmax(logits, axis=1), columns=[f"score_{c}" for c in names])
    return rows.assign(label=np.array(names)[label])


def findings(count, n=300):
    columns = {}
    for number in range(count):
        rows = making.scored(n, seed=number, slope=0.2 if number == 1 else 1)
        name = f"Pleural effusion of kind {number + 1}"
        columns |= {f"score_{name}": rows.score, f"label_{name}": rows.label}
    return pd.DataFrame(columns)


def patients(n=900, **change):
    rows = making.scored(n, seed=1, **change)
    wards = np.array(["Acute medical admissions", "Surgery", "Care of the elderly"])
    return rows.assign(id=rows.index, ward=wards[rows.index % 3])


def rare(n=40_000):
    rows = making.scored(n)
    risk = special.expit(special.logit(rows.score) - 7.5)
    return pd.DataFrame({"score": risk, "label": 1 * (np.random.default_rng(1).random(n) < risk)})


def followed_up(competes):
    rows = making.scored(900)
    rng = np.random.default_rng(1)
    times = [rng.uniform(2, 15, 900), rng.exponential(-5 / np.log1p(-rows.score))]
    if competes:
        times.append(rng.exponential(20, 900))
    return rows[["score"]].assign(years=np.min(times, axis=0), event=np.argmin(times, axis=0))


def hourly(n=400):
    rng = np.random.default_rng(0)
    length = rng.integers(10, 60, n)
    stay = np.repeat(np.arange(n), length)
    hour = pd.Series(stay).groupby(stay).cumcount()
    onset = np.where(rng.random(n) < 0.2, length - 3, np.nan)[stay]
    illness = np.nan_to_num(1 - (onset - hour) / 20).clip(0, 1)
    score = special.expit(-4 + 2.2 * illness + rng.normal(0, 0.7, len(stay)))
    return pd.DataFrame({"id": stay, "hour": hour, "onset": onset, "score": score})


def in_use():
    rows, worse = making.scored(2400, seed=5), making.scored(2400, seed=5, slope=0.2)
    month = 1 + rows.index // 300
    return rows.assign(
        day=[f"2024-{m:02d}-{1 + i % 28:02d}" for i, m in enumerate(month)],
        label=rows.label.mask(month >= 5, worse.label),
        urea=rows.urea.mask(month == 3, 2.8 * rows.urea),
    )


def failing_in_one_ward():
    """A year of patients. From its middle the scores mean nothing in one small ward."""
    rows = making.scored(9000, seed=5)
    is_small = rows.index % 5 == 0
    shuffled = np.random.default_rng(0).permutation(rows.label)
    return rows.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(rows.index * 364 // 9000, "D"),
        ward=np.where(is_small, "Surgery", "Medicine"),
        label=rows.label.mask(is_small & (rows.index >= 4500), shuffled),
    )


def estimated(folder, n_classes):
    """The page of `estimate` for a shifted target, which has no labels."""
    arrays = making.predictions(classes=n_classes, blur=2.5, n=200)
    del arrays["ood_labels"]
    fedgauge.estimate(arrays, report=folder / "estimate.html", force=True)
    return (folder / "estimate.html").read_text("utf-8")


def audit(release):
    rows = patients()
    sheet = fedgauge.sample(release, rows.drop(columns="label"), id_column="id", n=200)
    sheet["label"] = rows.label.to_numpy()[sheet["id"].astype(int)]
    return fedgauge.assess(release, rows.drop(columns="label"), id_column="id", labels=sheet)


def with_gaps():
    rows = patients()
    return rows.assign(
        score=rows.score.mask(rows.index % 40 == 0), label=rows.label.mask(rows.index % 9 == 0)
    )


def two_models():
    rows = patients()
    return rows.assign(early_warning_points=((rows.age + rows.pulse - 110) // 10).clip(0, 9))


MODELS = {"score_column": ["early_warning_points", "score"], "id_column": "id"}
MINIMUMS = ["auc=0.7", "sensitivity=0.6", "specificity=0.5", "ppv=0.3"]
YEARS = {"time_column": "years", "horizon": 5}

# Each takes a release of `making.scored`.
KINDS = {
    "no_labels": lambda release: fedgauge.assess(release, patients().drop(columns="label")),
    "audit": audit,
    "groups": lambda release: fedgauge.assess(
        release, patients(level=0.7), group_by="ward", minimum=MINIMUMS
    ),
    "broken": lambda release: fedgauge.assess(
        release, patients().drop(columns="label").eval("urea = 2.8 * urea")
    ),
    "missing": lambda _: fedgauge.validate(with_gaps(), id_column="id", threshold=0.3),
    "rare": lambda _: fedgauge.validate(rare()),
    "models": lambda _: fedgauge.validate(two_models(), group_by="ward", **MODELS),
    "findings": lambda _: fedgauge.validate(findings(3)),
    "two_classes": lambda _: fedgauge.validate(classes(LONG_NAMES[:2])),
    "five_classes": lambda _: fedgauge.validate(classes(LONG_NAMES)),
    "twelve_classes": lambda _: fedgauge.validate(
        classes([f"{LONG_NAMES[c % 5]} {c}" for c in range(12)], n=1200)
    ),
    "time_to_event": lambda _: fedgauge.validate(followed_up(False), **YEARS),
    "competing_risks": lambda _: fedgauge.validate(followed_up(True), competing_label="2", **YEARS),
    "early_warning": lambda _: fedgauge.validate(
        hourly(), id_column="id", score_time_column="hour", event_time_column="onset", window=12
    ),
    "timeline": lambda release: fedgauge.monitor(release, in_use(), date_column="day"),
    "timeline_by_group": lambda release: fedgauge.monitor(
        release, failing_in_one_ward(), date_column="day", group_by="ward"
    ),
    "network": lambda _: fedgauge.validate(
        patients(2400).assign(
            hospital=lambda rows: "St Bartholomew's " + (rows.id % 4).astype(str)
        ),
        site_column="hospital",
        group_by="ward",
        threshold=0.3,
    ),
}
