"""The private part of `make deployment-demo`: the sites' ledgers and budgets, on simulated data."""

import subprocess
import sys
from pathlib import Path

from fedgauge.store.ledger import LEDGER, Ledger
from tools.deployment import FEDGAUGE, Deployment, wait_until

_CODEBOOK = """\
age: {low: 18, high: 110}
sex: {categories: [F, M]}
years_with_diabetes: {low: 0, high: 80}
condition_01: {low: 0, high: 1}
lab_11: {low: 0, high: 300}
"""
_STUDY = "simulated=true,ehr.model=logistic,privacy.epsilon=4,privacy.codebook=codebook.yml"
_DELTA = 1e-5
_KILLED_AFTER = 8  # replies, which is in mid-training


def _require(is_so: object, what: str) -> None:
    if not is_so:
        sys.exit(f"FAILED: {what}")
    print(f"private: {what}")


def demonstrate_privacy(folder: Path, tables: Path, roles: dict[str, str]) -> None:
    """Run private studies in `folder`, and exit if a site's ledger or budget fails.

    Each site in `roles` has a file in `tables`. The first has a budget for only one study.
    """
    project = folder / "coordinator"
    subprocess.run([*FEDGAUGE, "init", project], check=True, stdout=subprocess.DEVNULL)
    (project / "codebook.yml").write_text(_CODEBOOK)
    first = next(iter(roles))

    with Deployment(folder) as deployment:

        def start_site(site: str) -> None:
            budget = ["--epsilon-budget", 5 if site == first else 10, "--one-row-per-patient"]
            deployment.start_site(site, roles[site], "--table", tables / f"{site}.csv", *budget)

        def start_study(name: str, settings: str) -> subprocess.Popen:
            parameters = f"{settings},{deployment.parameters}"
            arguments = ["--env", "deployed", "--pipeline", "ehr", "--params", parameters]
            return deployment.start(
                name, [sys.executable, "-m", "kedro", "run", *arguments], project
            )

        def ledger(site: str = first) -> Ledger:
            return Ledger.read(deployment.store(site) / LEDGER)

        def requests(site: str = first) -> list[str]:
            return [charge.request for charge in ledger(site).charges]

        for site in roles:
            start_site(site)
        deployment.wait_for(*roles)
        study = start_study("study", _STUDY)
        wait_until(
            lambda: len(requests()) >= _KILLED_AFTER or study.poll() is not None,
            "Training",
            pause=0.01,
        )
        deployment.kill(first)
        before, spent = requests(), ledger().spent(_DELTA)
        start_site(first)
        _require(
            study.wait() == 0,
            f"{first} was killed after {len(before)} replies, and the study finished",
        )
        _require(
            f"it has spent {spent:.2f}" in deployment.log(first) and len(before) < len(requests()),
            f"{first} restarted with its ledger, at ε = {spent:.2f}",
        )
        after = requests()
        _require(
            after[: len(before)] == before and after == requests(list(roles)[1]),
            f"{first} was charged for the same {len(after)} replies as a site that kept running",
        )
        totals = [ledger(site).spent(_DELTA) for site in roles]
        _require(
            all(3.99 < total <= 4 for total in totals), "every site has spent ε = 4, and no more"
        )

        reasons = {
            f"{_STUDY},seed=1": f'Site "{first}", at step "count_patients": Its privacy budget is',
            "simulated=true": "takes no part: it has a privacy budget",
        }
        for number, (settings, reason) in enumerate(reasons.items()):
            name = f"refused-{number}"
            status = start_study(name, f"{settings},out={name}").wait()
            said = next((line for line in deployment.log(name).splitlines() if reason in line), "")
            _require(status == 2 and said and requests() == after, f"a study was refused: {said}")
