"""The studies and steps that a site's operator allows."""

import importlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

from flwr.app import UserConfig

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.private.mechanism import PrivateStep
from fedgauge.federation.step import Step
from fedgauge.records import Record
from fedgauge.store.ledger import Budget

_REQUIRED_STEP = "hello"  # a site cannot join an ordinary study without it
_PACKAGES = {"ehr": ("ehr", "private"), "images": ("images",)}  # those with each track's steps


def steps_of(tracks: Iterable[str]) -> dict[str, Step[Any, Any]]:
    """Return the steps of these tracks, by full names such as "ehr.boost"."""
    return {
        f"{track}.{step.name}": step
        for track in tracks
        for package in _PACKAGES[track]
        for step in importlib.import_module(f"fedgauge.federation.{package}.stages").STEPS
    }


def is_private(name: str) -> bool:
    """Say whether this is the full name of a step of a private study."""
    return isinstance(steps_of(["ehr"]).get(name), PrivateStep)


class Permissions(Record):
    """The names of the studies and steps that a site answers. An empty list allows all.

    A site with a `budget` answers only the steps of private studies.
    """

    studies: list[str] = []
    steps: list[str] = []
    budget: Budget | None = None

    @classmethod
    def choose(
        cls,
        tracks: Sequence[str],
        studies: Sequence[str],
        only: Sequence[str],
        refused: Sequence[str],
        budget: Budget | None = None,
    ) -> Self:
        """Build the permissions from the options of `fedgauge site`.

        Parameters
        ----------
        tracks : sequence of str
            The tracks for which the site has data.
        studies, only, refused : sequence of str
            The values of --study, --step and --refuse-step. A value of the last two may list
            several steps with commas, and a step without a track applies to every track.
        budget : Budget, optional
            The values of --epsilon-budget and --delta-budget.
        """
        if not all(name.strip() for name in studies):
            raise InputError("--study is empty. Give the name that the coordinator has told you.")
        if not only and not refused:
            return cls(studies=list(studies), budget=budget)
        known = steps_of(tracks)
        required = {f"{track}.{_REQUIRED_STEP}" for track in tracks}
        barred = _resolve_steps(refused, known, "--refuse-step")
        if required & barred:
            raise InputError(f'--refuse-step names "{_REQUIRED_STEP}", which every study needs.')
        allowed = _resolve_steps(only, known, "--step") if only else set(known)
        steps = sorted((allowed | required) - barred)
        return cls(studies=list(studies), steps=steps, budget=budget)

    @classmethod
    def of(cls, config: UserConfig) -> Self:
        """Read the permissions from a node's configuration."""
        return cls.model_validate_json(str(config.get("permissions", "{}")))

    def as_config(self) -> UserConfig:
        """Return the entry to add to a node's configuration."""
        return {"permissions": self.model_dump_json()}

    def allows_step(self, name: str) -> bool:
        """Say whether the step with this full name is answered."""
        return (not self.steps or name in self.steps) and (not self.budget or is_private(name))

    def refusal(self, study: str, step: str) -> str | None:
        """Return why a request is refused, or None. The reason never names the allowed studies."""
        if self.studies and study not in self.studies:
            what = f"the study {study[:60]!a}" if study else "a study without a name"
            return f'its operator has not allowed {what} (see "runtime.study")'
        if self.budget and not is_private(step):
            return 'it has a privacy budget, and answers only a study with "privacy.epsilon"'
        if not self.allows_step(step):
            return f"its operator has not allowed the step {step[:60]!a}"
        return None


def _resolve_steps(values: Sequence[str], known: Collection[str], flag: str) -> set[str]:
    """Return the full names of the steps that an option's values refer to."""
    found = set()
    for name in (part.strip() for value in values for part in value.split(",")):
        matches = {step for step in known if name in (step, step.partition(".")[2])}
        if not matches:
            raise InputError(
                f'{flag} names "{name}", which is not a step for this site\'s data.'
                f"{suggestion(name, known)} The steps are {listing(known, len(known))}."
            )
        found |= matches
    return found
