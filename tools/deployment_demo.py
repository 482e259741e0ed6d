"""`make deployment-demo`: run a study deployed and locally, and fail if the results differ."""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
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

KEDRO = [sys.executable, "-m", "kedro", "run"]
ROLES = {"north": "trainer", "east": "trainer", "south": "trainer", "west": "outside"}
_COUNTRIES = dict.fromkeys(["UK", "ITAL", "SWIT", "POLA", "NETH"], "trainer") | dict.fromkeys(
    ["SWED", "AUSL", "ARGE"], "outside"
)


def write_built_in_data(folder: Path) -> None:
    """A table (simulated) and a folder of real digits for each site. Trainers are the largest."""
    cohort, digits, rng = simulated_cohort(), digit_sites(), np.random.default_rng(0)
    (folder / "tables").mkdir(parents=True)
    order = {name: iter(rng.permutation(len(site.labels))) for name, site in digits.items()}
    for number, (site, role) in enumerate(ROLES.items()):
        rows = cohort[cohort.center == f"simulated-{13 + number}"].drop(columns="center")
        rows.to_csv(folder / "tables" / f"{site}.csv", index=False)
        source, count = ("mnist", 400) if role == "trainer" else ("optdigits", 200)
        for _, row in zip(range(count), order[source], strict=False):
            path = folder / "images" / site / str(digits[source].labels[row]) / f"{row}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(digits[source].source.original(row)[..., 0]).save(path)


def _numbers(checkpoint: Arrays) -> np.ndarray:
    """A network's weights, or the splits and leaves of a forest."""
    parts = [
        np.concatenate([tree["split_conditions"] for tree in forest.trees_of(array.tobytes())])
        if array.dtype == np.uint8
        else array.ravel()
        for _, array in sorted(checkpoint.items())
    ]
    return np.concatenate(parts)


def largest_difference(one: Path, other: Path, track: str, estimates: bool) -> float:
    folders = [CheckpointFolder(out / "06_models" / track / "checkpoints") for out in (one, other)]
    if not folders[0] or list(folders[0]) != list(folders[1]):
        return np.inf
    gaps = [
        np.abs(_numbers(folders[0][name]) - _numbers(folders[1][name])).max() for name in folders[0]
    ]
    if estimates:
        tables = [
            pd.read_csv(out / "08_reporting" / track / "estimates.csv") for out in (one, other)
        ]
        figures = [table.select_dtypes("number") for table in tables]
        if not tables[0].estimator.equals(tables[1].estimator) or not figures[0].isna().equals(
            figures[1].isna()
        ):
            return np.inf
        gaps.append((figures[0] - figures[1]).abs().max().max())
    return float(max(gaps))


def demonstrate(folder: Path, short: bool, countries: Path | None) -> bool:
    data, project, roles = folder / "data", folder / "coordinator", ROLES
    subprocess.run([*FEDGAUGE, "init", project], check=True, stdout=subprocess.DEVNULL)
    settings = "simulated=true,ehr.rounds=2,ofa.rounds=1,ofa.epochs=2,images.rounds=2"
    if countries:
        (data / "tables").mkdir(parents=True)
        roles, settings, rows = _COUNTRIES, "ofa.rounds=2", pd.read_csv(countries, dtype="str")
        for site in roles:
            rows[rows.center == site].drop(columns="center").to_csv(
                data / "tables" / f"{site}.csv", index=False
            )
    else:
        write_built_in_data(data)
    trainers = list(roles.values()).count("trainer")
    settings += f",images.threads=1,images.device=cpu,federation_size={trainers}"
    tracks = ["ehr"] if short or countries else ["ehr", "images"]
    chosen = (
        ["--pipelines", "data_prep,federated_training", "--namespaces", "ehr"]
        if short
        else ["--pipelines", ",".join(tracks)]
    )

    with Deployment(folder) as deployment:
        for site, role in roles.items():
            images = ["--images", data / "images" / site] if "images" in tracks else []
            deployment.start_site(site, role, "--table", data / "tables" / f"{site}.csv", *images)
        began, parameters = time.monotonic(), f"{settings},{deployment.parameters},out=deployed"
        deployment.wait_for(*roles)
        subprocess.run(
            [*KEDRO, "--env", "deployed", *chosen, "--params", parameters], cwd=project, check=True
        )
        print(f"The deployed run took {time.monotonic() - began:.0f} s.")
    parameters = (
        f"{settings},table={data / 'tables'},image_data={data / 'images'},out={folder / 'local'}"
    )
    subprocess.run([*KEDRO, *chosen, "--params", parameters], cwd=project, check=True)
    gaps = {
        track: largest_difference(project / "deployed", folder / "local", track, not short)
        for track in tracks
    }
    for track, gap in gaps.items():
        print(f"{track}: deployed and local differ by at most {gap:.1e}")
    return all(gap == 0 for gap in gaps.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="only train the ehr track")
    parser.add_argument(
        "--countries",
        type=Path,
        metavar="ist_country.csv.gz",
        help="eight real countries, ehr track",
    )
    arguments, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="fedgauge-demo-"))
    print(f"Working in {folder}. It is kept, with every process's log, if anything fails.")
    if not demonstrate(folder, arguments.short, arguments.countries):
        sys.exit("The runtimes differ.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
