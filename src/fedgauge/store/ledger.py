"""A site's ledger: every reply that it gave in a private study, and what that reply cost."""

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from pydantic import ValidationError

from fedgauge.disclosure.gaussian import cost_of, epsilon_of
from fedgauge.errors import InputError
from fedgauge.records import Floats, Record, to_json
from fedgauge.store.files import FORMAT, checked_format, writing

LEDGER = "ledger.jsonl"

Part = Literal["all", "training", "validation", "test"]
"""The patients whom a sum covers. In one study, each patient is in just one of the last three."""

_ROUNDING = 1 + 1e-9  # of a sum of costs; `cost_of` leaves a thousand times as much to spare


class Charge(Record):
    """One line of the ledger.

    Attributes
    ----------
    study, request, data : str
        Fingerprints of the study's settings, of the request, and of the site's data.
    study_name : str
        The name that the coordinator gave the study, if any.
    split_seed : str
        The random number, in hexadecimal, that decided each patient's part in this study.
    cost : float
        One over the variance of the noise.
    sums : ndarray
        The reply, with its noise.
    """

    format: int = FORMAT
    time: str
    study_name: str
    step: str
    part: Part
    cost: float
    study: str
    request: str
    data: str
    split_seed: str
    sums: Floats


def total_cost(charges: Iterable[tuple[str, Part, float]]) -> float:
    """Return the most that any one patient bears of these charges: (study, part, cost) each."""
    by_study: dict[str, dict[Part, float]] = {}
    for study, part, cost in charges:
        by_study.setdefault(study, defaultdict(float))[part] += cost
    return sum(
        costs["all"] + max(costs["training"], costs["validation"], costs["test"])
        for costs in by_study.values()
    )


@dataclass(frozen=True)
class Budget:
    """The most that a site's patients may bear, over all its studies."""

    epsilon: float
    delta: float


@dataclass(frozen=True)
class Ledger:
    """A file with one `Charge` on each line. Only the process that has locked its folder writes."""

    path: Path
    charges: list[Charge]

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read the ledger. A last line that was cut short is of a reply that was never sent."""
        *lines, _ = path.read_bytes().split(b"\n") if path.exists() else [b""]
        charges = []
        for number, line in enumerate(lines, start=1):
            try:
                charges.append(Charge.model_validate_json(line))
            except ValidationError:
                raise InputError(
                    f"Line {number} of the site's {path.name} is damaged, so what has been spent "
                    "is not known. Restore the file from a backup."
                ) from None
            checked_format(charges[-1].format, path)
        return cls(path, charges)

    def of_study(self, study: str) -> list[Charge]:
        """Return the charges of one study."""
        return [charge for charge in self.charges if charge.study == study]

    def spent(self, delta: float) -> float:
        """Return the ε of all the replies together."""
        return epsilon_of(total_cost((c.study, c.part, c.cost) for c in self.charges), delta)

    def require_room(
        self, study: str, part: Part, cost: float, allowed: float, budget: Budget | None
    ) -> None:
        """Raise `InputError` unless a new charge fits.

        The `study` may cost `allowed` in all. That whole amount must fit in the site's `budget`,
        so that a study which could not be finished is refused before it spends anything.
        """
        others = total_cost((c.study, c.part, c.cost) for c in self.charges if c.study != study)
        if budget and others + allowed > cost_of(budget.epsilon, budget.delta) * _ROUNDING:
            before, after = (epsilon_of(x, budget.delta) for x in (others, others + allowed))
            raise InputError(
                f"Its privacy budget is ε = {budget.epsilon:g}. Other studies have spent "
                f"{before:.2f}, and this one would bring the total to {after:.2f}. Lower "
                '"privacy.epsilon", or have the site stop so that the study can run without it.'
            )
        charged = [(study, c.part, c.cost) for c in self.of_study(study)]
        if total_cost([*charged, (study, part, cost)]) > allowed * _ROUNDING:
            raise InputError(
                'This study has spent its "privacy.epsilon" here, and the request differs from '
                "those that were answered, as when a setting or the sites have changed. Restore "
                'them, or change "seed" to begin another study, which spends that much again.'
            )

    def record(self, charge: Charge) -> None:
        """Add a charge, and return only when it is safely on the disk."""
        with writing(self.path), self.path.open("a+b") as file:
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)
            file.write(to_json(charge).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
        if not self.charges and os.name == "posix":  # a new file's name must last too
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)
        self.charges.append(charge)
