"""Small data, and runs on them, for the tests."""

import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from PIL import Image
from scipy import special

from fedgauge.cli.main import main
from fedgauge.inputs.images.digits import optdigits
from fedgauge.parameters.study import Study
from tools import studies
from tools.studies import layout_of, run_stage

STORED = Path(__file__).parent / "stored" / "format_1"
SIZES = {
    "A": 700,
    "B": 600,
    "C": 500,
    "D": 400,
    "E": 300,
    "F": 250,
    "G": 200,
    "H": 150,
    "I": 120,
    "tiny": 6,
}
QUICK = {"federation_size": 3, "ehr": {"rounds": 4}, "ofa": {"rounds": 1, "epochs": 1}}


def patients(sizes=SIZES, seed=0):
    """Simulated patients whose outcome depends on age, a grade and a laboratory value."""
    rng, sites = np.random.default_rng(seed), []
    for number, (site, n) in enumerate(sizes.items()):
        age = rng.normal(64 + number % 3, 11, n).round()
        grade = rng.choice(["mild", "moderate", "severe"], n, p=[0.65, 0.25, 0.1])
        lab = rng.lognormal(1, 0.4, n).round(2)
        log_odds = 0.07 * (age - 65) + 1.2 * (grade != "mild") + 1.3 * (np.log(lab) - 1) - 1
        columns = {
            "center": site,
            "label": (rng.random(n) < special.expit(log_odds)).astype(int),
            "age": age,
        }
        columns |= {"grade": grade, "lab": np.where(rng.random(n) < 0.1, np.nan, lab)}
        sites.append(
            pd.DataFrame(
                columns | {"sex": rng.choice(["F", "M"], n), "noise": rng.normal(50, 9, n).round(1)}
            )
        )
    return pd.concat(sites, ignore_index=True)


def new_site(n=400, seed=1):
    """A site that no release has seen: its predictors with ids, and its labels apart."""
    rows = patients({"new": n}, seed).drop(columns="center")
    return rows.drop(columns="label").assign(id=[f"P{i:04d}" for i in range(n)]), rows.label


def scored(n, seed=0, level=0.0, slope=1.0):
    """Simulated patients with related columns, and a vendor's risk that is right unless moved."""
    rng = np.random.default_rng(seed)
    unseen = rng.normal(size=(n, 1)) + rng.normal(size=(n, 3))
    rows = pd.DataFrame(unseen * [8, 10, 1] + [70, 85, 7], columns=["age", "pulse", "urea"]).round(
        1
    )
    log_odds = unseen @ [0.3, 0.4, 0.5]
    label = rng.random(n) < special.expit(slope * log_odds - 1 + level)
    return rows.assign(score=special.expit(log_odds - 1), label=label.astype(int))


def prepare(study, track):
    return run_stage("data_prep", track, study)


def run_track(study, track):
    """The run, with the whole of its `study`: stages record neither its folder nor its data's."""
    run = studies.run_track(study, track)
    vars(run)["study"] = study
    return run


def table_study(folder, rows, **parameters):
    folder.mkdir(parents=True, exist_ok=True)
    rows.to_csv(folder / "table.csv", index=False)
    return Study.parse(
        QUICK | {"table": str(folder / "table.csv"), "out": str(folder / "out")} | parameters
    )


def run_table(folder, rows, **parameters):
    return run_track(table_study(folder, rows, **parameters), "ehr")


@cache
def digit_arrays():
    images, labels = optdigits()
    site = np.array(["north", "south", "west"])[np.arange(len(labels)) % 3]
    return {"images": images, "labels": labels, "site": site}


def image_study(folder, arrays=None, images=None, **parameters):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "images.npz", **(arrays or digit_arrays()))
    own = {
        "image_data": str(folder / "images.npz"),
        "out": str(folder / "out"),
        "federation": ["north", "south"],
    }
    return Study.parse(
        own | {"images": {"rounds": 4} | (images or {}), "runtime": {"workers": 1}} | parameters
    )


def run_images(folder, arrays=None, **parameters):
    return run_track(image_study(folder, arrays, **parameters), "images")


def release_of(run):
    return layout_of(run.study, run.track).release


def write_pngs(folder, images, labels=None):
    for number, image in enumerate(images):
        path = folder / ("" if labels is None else str(labels[number])) / f"{number:04d}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[..., 0] if image.shape[2] == 1 else image).save(path)
    return folder


def predictions(seed=0, clients=3, rounds=4, classes=4, n=300, blur=0.0, mix=None):
    """A simulated predictions file: checkpoints that see the label through less and less noise."""
    rng = np.random.default_rng(seed)
    client = np.append(np.tile(np.arange(clients), rounds), -1)
    number = np.append(np.repeat(np.arange(1, rounds + 1), clients), rounds)
    arrays = {"client": client, "round": number, "id_client": np.arange(n) % clients}
    for side, strength, shares in (("id", 3, None), ("ood", 3 - blur, mix)):
        labels = arrays[f"{side}_labels"] = rng.choice(classes, n, p=shares)
        shared = strength * np.eye(classes)[labels] + rng.normal(0, 1.2, (n, classes))
        arrays[f"{side}_logits"] = (
            shared
            + rng.normal(0, 1, (len(client), n, classes)) * 2 / np.sqrt(number)[:, None, None]
        )
    return arrays


def command(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def new_project(folder):
    assert command("init", folder).exit_code == 0
    return folder


def kedro_run(project, *arguments, status=0):
    done = subprocess.run(
        [sys.executable, "-m", "kedro", "run", *map(str, arguments)],
        cwd=project,
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stderr[-3000:]
    return done.stderr + done.stdout


def pick(results, estimator="auto", metric="auc", model="global"):
    rows = results[
        (results.estimator == estimator) & (results.metric == metric) & (results.model == model)
    ]
    return rows.iloc[0]
