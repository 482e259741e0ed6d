"""Run the smoke study on many sites, and show the memory and CPU that an idle site uses.

The time of each round is in the log.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from fedgauge.inputs.images.digits import digit_sites
from fedgauge.inputs.tables.simulated import simulated_cohort
from tools.deployment import FEDGAUGE, Deployment
from tools.deployment_demo import KEDRO

_IDLE_SECONDS = 20


def write_sites(folder: Path, names: list[str]) -> None:
    """Divide the simulated cohort and the built-in MNIST digits evenly among the sites."""
    cohort = simulated_cohort().drop(columns="center")
    digits = digit_sites()["mnist"]
    for number, name in enumerate(names):
        cohort[number :: len(names)].to_csv(folder / f"{name}.csv", index=False)
        rows = np.arange(number, len(digits.labels), len(names))
        images = np.stack([digits.source.original(row) for row in rows])
        np.savez(folder / f"{name}.npz", images=images, labels=digits.labels[rows])


def show_idle(when: str, sites: list[psutil.Process], superlink: psutil.Process) -> None:
    """Measure the idle processes for a while, and print their memory and CPU use."""
    processes = [superlink, *sites]
    before = _cpu_seconds(processes)
    time.sleep(_IDLE_SECONDS)
    superlink_load, *site_loads = (_cpu_seconds(processes) - before) / _IDLE_SECONDS
    memory = [site.memory_info().rss / 1e6 for site in sites]
    print(
        f"Idle {when}: a site has {statistics.median(memory):.0f} MB resident ({min(memory):.0f} "
        f"to {max(memory):.0f}) and takes {np.mean(site_loads):.1%} of a core; the SuperLink "
        f"{superlink.memory_info().rss / 1e6:.0f} MB and {superlink_load:.1%}."
    )


def _cpu_seconds(processes: list[psutil.Process]) -> np.ndarray:
    times = [process.cpu_times() for process in processes]
    return np.array([used.user + used.system for used in times])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=20, help="every fifth is an outside site")
    count = parser.parse_args().sites
    roles = {f"site-{n:02d}": "trainer" if n % 5 else "outside" for n in range(1, count + 1)}
    with tempfile.TemporaryDirectory() as name, Deployment(Path(name)) as deployment:
        folder = Path(name)
        write_sites(folder, list(roles))
        subprocess.run([*FEDGAUGE, "init", folder / "study"], check=True, capture_output=True)
        for site, role in roles.items():
            data = ("--table", folder / f"{site}.csv", "--images", folder / f"{site}.npz")
            deployment.start_site(site, role, *data)
        deployment.wait_for(*roles)
        superlink = psutil.Process(deployment.processes["superlink"].pid)
        sites = [psutil.Process(deployment.processes[site].pid) for site in roles]
        show_idle("after joining", sites, superlink)
        parameters = f"runtime.kind=deployed,simulated=true,{deployment.parameters}"
        started = time.monotonic()
        subprocess.run(
            [*KEDRO, "--env", "smoke", "--params", parameters], cwd=folder / "study", check=True
        )
        print(f"The smoke study took {time.monotonic() - started:.0f} s on {count} sites.")
        show_idle("after the study", sites, superlink)


if __name__ == "__main__":
    main()
