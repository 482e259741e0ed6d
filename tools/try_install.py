"""`make test-install`: install fedgauge into a new environment, and use it outside the checkout."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from fedgauge.inputs.tables.simulated import simulated_cohort

ROOT = Path(__file__).parents[1]


def main(source: str = "wheel") -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        scripts = folder / "venv" / "bin"

        def run(*command: object, cwd: Path = folder) -> str:
            done = subprocess.run(
                list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True
            )
            if done.returncode:
                words = " ".join(map(str, command))
                sys.exit(f"{words} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
            return done.stdout

        package: object = f"git+{ROOT.as_uri()}"
        if source == "wheel":
            run(sys.executable, "-m", "build", "--outdir", folder, ROOT)  # by way of an sdist
            (package,) = folder.glob("*.whl")
        run(sys.executable, "-m", "venv", "venv")
        run(
            scripts / "pip",
            "install",
            "--no-compile",
            "--constraint",
            ROOT / "constraints.txt",
            package,
        )
        run(scripts / "fedgauge", "init", "study")
        short = ["--env", "smoke"] if source == "wheel" else []  # CI tries the wheel
        run(scripts / "kedro", "run", *short, cwd=folder / "study")
        cohort, version = simulated_cohort(), run(scripts / "fedgauge", "--version").strip()
        patients = cohort[cohort.center == "simulated-13"].drop(columns=["center", "label"])
        patients.to_csv(folder / "patients.csv", index=False)
        cases = {"ehr": "patients.csv", "images": ROOT / "tests/stored/format_1/digits.npz"}
        for track, data in cases.items():
            release = folder / "study/data/06_models" / track / "release"
            shown = run(scripts / "fedgauge", "assess", release, data, "--report", f"{track}.html")
            if "check_data" in shown:
                sys.exit(f"Sound data were taken for broken:\n{shown}")
            print(f"{version} from {source}, {track}: {shown.splitlines()[0]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
