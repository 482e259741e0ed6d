"""`make test-install`: install fedgauge into new environments, and use it outside the checkout."""

import io
import json
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pandas as pd

from fedgauge.inputs.tables.simulated import simulated_cohort

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored/format_1"
SMALL = ROOT / "packaging/assess"
# Limits on the small install, fedgauge-assess.
MOST_PACKAGES = 30
MOST_GIGABYTES = 0.61


def run(*command: object, cwd: Path, status: int = 0) -> str:
    """Run a command, and exit unless it ends with `status`.

    Returns its standard output or, if it is meant to fail, its standard error.
    """
    words = list(map(str, command))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode != status:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stderr if status else done.stdout


def lowest_versions(project: Path) -> list[str]:
    """Pin each direct dependency in a project's pyproject.toml to its lower bound."""
    requirements = tomllib.loads((project / "pyproject.toml").read_text())["project"]
    return [line.replace(">=", "==", 1) for line in requirements["dependencies"]]


def install(folder: Path, *arguments: object, pinned: bool = True) -> Path:
    """Run `pip install` in the environment in `folder`, and return its folder of scripts.

    The environment is made if it is not there. If `pinned`, constraints.txt decides the versions.
    """
    scripts = folder / "venv" / "bin"
    if not scripts.exists():
        run(sys.executable, "-m", "venv", "venv", cwd=folder)
    constraints = ["--constraint", ROOT / "constraints.txt"] if pinned else []
    run(scripts / "pip", "install", *constraints, *arguments, cwd=folder)
    return scripts


def assess(scripts: Path, release: Path, data: Path, folder: Path) -> str:
    """Check that valid data get a verdict and a report, and return the first line printed."""
    shown = run(scripts / "fedgauge", "assess", release, data, "--report", "r.html", cwd=folder)
    if "check_data" in shown or "Verdict" not in (folder / "r.html").read_text():
        sys.exit(f"Valid data were reported as faulty, or the report is empty:\n{shown}")
    return shown.splitlines()[0]


def try_full_install(folder: Path, source: str, patients: Path) -> None:
    """Install fedgauge from a `source` of `main`, run a study, and assess with its releases."""
    package: object = f"git+{ROOT.as_uri()}"
    if source != "git":
        run(sys.executable, "-m", "build", "--outdir", folder, ROOT, cwd=folder)  # via an sdist
        (package,) = folder.glob("*.whl")
    lowest = lowest_versions(ROOT) if source == "lowest" else []
    scripts = install(folder, "--no-compile", package, *lowest, pinned=not lowest)
    run(scripts / "fedgauge", "init", "study", cwd=folder)
    short = [] if source == "git" else ["--env", "smoke"]
    run(scripts / "kedro", "run", *short, cwd=folder / "study")
    for track, data in {"ehr": patients, "images": STORED / "digits.npz"}.items():
        release = folder / "study/data/06_models" / track / "release"
        print(f"fedgauge from {source}, {track}: {assess(scripts, release, data, folder)}")


def try_small_install(folder: Path, source: str, patients: Path, release: Path) -> None:
    """Install fedgauge-assess, and check its size, its commands and its refusals."""
    from_git = f"git+{ROOT.as_uri()}#subdirectory=packaging/assess"
    scripts = install(folder, from_git if source == "git" else SMALL)
    packages = json.loads(run(scripts / "pip", "list", "--format", "json", cwd=folder))
    files = (path for path in (folder / "venv").rglob("*") if not path.is_symlink())
    gigabytes = sum(path.stat().st_size for path in files) / 1e9
    verdict = assess(scripts, release, patients, folder)
    print(f"fedgauge-assess, {len(packages)} packages and {gigabytes:.3f} GB: {verdict}")
    if len(packages) > MOST_PACKAGES or gigabytes > MOST_GIGABYTES:
        sys.exit(f"It must stay within {MOST_PACKAGES} packages and {MOST_GIGABYTES} GB.")
    risks = run(scripts / "fedgauge", "predict", release, patients, cwd=folder)
    if len(risks.splitlines()) != len(patients.read_text().splitlines()):
        sys.exit(f"predict did not give a risk for each patient:\n{risks[:500]}")
    scored = simulated_cohort().query("center == 'simulated-13'")[["label"]]
    scored["score"] = [float(line.split(",")[1]) for line in risks.splitlines()[1:]]
    scored.assign(day="2024-05-13").to_csv(folder / "scored.csv", index=False)
    run(scripts / "fedgauge", "release", "scored.csv", "-o", "own", cwd=folder)
    watched = ("own", "scored.csv", "--date-column", "day", "--report", "h.html")
    run(scripts / "fedgauge", "monitor", *watched, cwd=folder)
    images = ("assess", STORED / "images_release", STORED / "digits.npz")
    for command in (images, ("init", "study"), ("sweep", "smoke"), ("keygen", "key")):
        message = run(scripts / "fedgauge", *command, cwd=folder, status=2)
        if "pip install" not in message:
            sys.exit(f"{command[0]} did not say what to install:\n{message}")


def try_small_lowest(folder: Path, patients: Path, release: Path) -> None:
    """Downgrade the small install to its lower bounds, and check each reader's risks."""
    fedgauge = folder / "venv/bin/fedgauge"
    rows = pd.read_csv(patients)
    files = [patients, folder / "a.parquet", folder / "a.xlsx", folder / "a.dta"]
    rows.to_parquet(files[1])
    rows.to_excel(files[2], index=False)
    rows.to_stata(files[3], write_index=False)
    expected = pd.read_csv(io.StringIO(run(fedgauge, "predict", release, patients, cwd=folder)))

    scripts = install(folder, "--no-compile", *lowest_versions(SMALL), pinned=False)
    for file in files:
        risks = pd.read_csv(io.StringIO(run(fedgauge, "predict", release, file, cwd=folder)))
        pd.testing.assert_frame_equal(risks, expected, obj=f"The risks from {file.name}")
    run(fedgauge, "release", "scored.csv", "-o", "lowest", cwd=folder)
    run(fedgauge, "monitor", "lowest", "scored.csv", "--date-column", "day", cwd=folder)
    print(f"fedgauge-assess, lowest versions: {assess(scripts, release, patients, folder)}")


def main(source: str = "wheel") -> None:
    """Try both installs, and then the small one at its lowest versions.

    `source` is "wheel", "git" for the committed tree, or "lowest" for a wheel with the lowest
    allowed version of every direct dependency.
    """
    if source not in ("wheel", "git", "lowest"):
        sys.exit(f'FROM is "{source}". Give wheel, git or lowest.')
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        cohort = simulated_cohort()
        patients = Path(one, "patients.csv")
        rows = cohort[cohort.center == "simulated-13"].drop(columns=["center", "label"])
        rows.to_csv(patients, index=False)
        try_full_install(Path(one), source, patients)
        release = Path(one, "study/data/06_models/ehr/release")
        try_small_install(Path(other), source, patients, release)
        try_small_lowest(Path(other), patients, release)


if __name__ == "__main__":
    main(*sys.argv[1:])
