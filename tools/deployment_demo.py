"""`make deployment-demo`: run a study deployed and locally, and fail if the results differ.

It then runs a private study, and fails unless the sites keep their ledgers and their budgets.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from fedgauge.inputs.images.digits import digit_sites
from fedgauge.inputs.tables.simulated import simulated_cohort
from fedgauge.models.trees import forest
from fedgauge.records import Arrays
from fedgauge.store.checkpoints import CheckpointFolder
from tools.deployment import FEDGAUGE, Deployment
from tools.deployment_private import demonstrate_privacy

KEDRO = [sys.executable, "-m", "kedro", "run"]
ROLES = {"north": "trainer", "east": "trainer", "south": "trainer", "west": "outside"}
_COUNTRY_ROLES = {
    "UK": "trainer",
    "ITAL": "trainer",
    "SWIT": "trainer",
    "POLA": "trainer",
    "NETH": "trainer",
    "SWED": "outside",
    "AUSL": "outside",
    "ARGE": "outside",
}
_FIRST_SIMULATED_CENTRE = 13


def write_built_in_data(folder: Path) -> None:
    """Write a table of simulated patients and a folder of real digits for each site in `ROLES`.

    The trainers get the most cases, so that a local study chooses the same federation.
    """
    cohort = simulated_cohort()
    digits = digit_sites()
    rng = np.random.default_rng(0)
    unused_rows = {name: iter(rng.permutation(len(site.labels))) for name, site in digits.items()}
    (folder / "tables").mkdir(parents=True)
    for centre, (site, role) in enumerate(ROLES.items(), start=_FIRST_SIMULATED_CENTRE):
        patients = cohort[cohort.center == f"simulated-{centre}"].drop(columns="center")
        patients.to_csv(folder / "tables" / f"{site}.csv", index=False)
        data_set, count = ("mnist", 400) if role == "trainer" else ("optdigits", 200)
        images = digits[data_set]
        for row in islice(unused_rows[data_set], count):
            path = folder / "images" / site / str(images.labels[row]) / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(images.source.original(row)[..., 0]).save(path)


def write_countries(folder: Path, stroke_trial: Path) -> None:
    """Write a table for each of the stroke trial's countries in `_COUNTRY_ROLES`."""
    patients = pd.read_csv(stroke_trial, dtype="str")
    (folder / "tables").mkdir(parents=True)
    for country in _COUNTRY_ROLES:
        rows = patients[patients.center == country].drop(columns="center")
        rows.to_csv(folder / "tables" / f"{country}.csv", index=False)


def _flatten(checkpoint: Arrays) -> np.ndarray:
    """Return a network's weights, or a forest's splits and leaves, as one vector."""
    parts = []
    for _, array in sorted(checkpoint.items()):
        if array.dtype == np.uint8:  # a forest's JSON
            parts += [tree["split_conditions"] for tree in forest.trees_of(array.tobytes())]
        else:
            parts.append(array.ravel())
    return np.concatenate(parts)


def largest_difference(one: Path, other: Path, track: str, estimates: bool) -> float:
    """Return the largest absolute difference between the results in two output folders.

    All checkpoints of the track are compared and, with `estimates`, the tables of estimates too.
    The difference is infinite if the two do not have the same checkpoints or rows.
    """
    first = CheckpointFolder(one / "06_models" / track / "checkpoints")
    second = CheckpointFolder(other / "06_models" / track / "checkpoints")
    if not first or list(first) != list(second):
        return np.inf
    differences = [np.abs(_flatten(first[name]) - _flatten(second[name])).max() for name in first]
    if estimates:
        table = Path("08_reporting", track, "estimates.csv")
        differences.append(_table_difference(pd.read_csv(one / table), pd.read_csv(other / table)))
    return float(max(differences))


def _table_difference(first: pd.DataFrame, second: pd.DataFrame) -> float:
    if not first.estimator.equals(second.estimator):
        return np.inf
    first, second = first.select_dtypes("number"), second.select_dtypes("number")
    if not first.isna().equals(second.isna()):
        return np.inf
    return (first - second).abs().max().max()


def demonstrate(folder: Path, short: bool, countries: Path | None) -> bool:
    """Run the study both ways in `folder`, and say whether the results are identical."""
    data = folder / "data"
    project = folder / "coordinator"
    subprocess.run([*FEDGAUGE, "init", project], check=True, stdout=subprocess.DEVNULL)
    if countries:
        write_countries(data, countries)
        roles = _COUNTRY_ROLES
        settings = "ofa.rounds=2"
    else:
        write_built_in_data(data)
        roles = ROLES
        settings = "simulated=true,ehr.rounds=2,ofa.rounds=1,ofa.epochs=2,images.rounds=2"
    n_trainers = list(roles.values()).count("trainer")
    settings += f",images.threads=1,images.device=cpu,federation_size={n_trainers}"
    tracks = ["ehr"] if short or countries else ["ehr", "images"]
    if short:
        pipelines = ["--pipelines", "data_prep,federated_training", "--namespaces", "ehr"]
    else:
        pipelines = ["--pipelines", ",".join(tracks)]

    with Deployment(folder) as deployment:
        for site, role in roles.items():
            images = ["--images", data / "images" / site] if "images" in tracks else []
            deployment.start_site(site, role, "--table", data / "tables" / f"{site}.csv", *images)
        started = time.monotonic()
        deployment.wait_for(*roles)
        parameters = f"{settings},{deployment.parameters},out=deployed"
        command = [*KEDRO, "--env", "deployed", *pipelines, "--params", parameters]
        subprocess.run(command, cwd=project, check=True)
        print(f"The deployed run took {time.monotonic() - started:.0f} s.")

    local = folder / "local"
    parameters = f"{settings},table={data / 'tables'},image_data={data / 'images'},out={local}"
    subprocess.run([*KEDRO, *pipelines, "--params", parameters], cwd=project, check=True)

    differences = {
        track: largest_difference(project / "deployed", local, track, estimates=not short)
        for track in tracks
    }
    for track, difference in differences.items():
        print(f"{track}: deployed and local differ by at most {difference:.1e}")
    return all(difference == 0 for difference in differences.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only train the ehr track")
    parser.add_argument("--private", action="store_true", help="only run the private study")
    parser.add_argument(
        "--countries",
        type=Path,
        metavar="ist_country.csv.gz",
        help="run the ehr track on eight countries of the stroke trial",
    )
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fedgauge-demo-"))
    print(f"Working in {folder}. It is kept, with every process's log, if anything fails.")
    if arguments.private:
        write_built_in_data(folder / "data")
    elif not demonstrate(folder, arguments.short, arguments.countries):
        sys.exit("The runtimes differ.")
    if not (arguments.short or arguments.countries):
        (folder / "private").mkdir()
        demonstrate_privacy(folder / "private", folder / "data/tables", ROLES)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
