"""The studies and steps that a site's operator allows."""

import importlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Self

from flwr.app import UserConfig

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.step import Step
from fedgauge.records import Record

_ALWAYS = "hello"  # without it, a site could be in no study


def steps_of(tracks: Iterable[str]) -> dict[str, Step[Any, Any]]:
    """By names such as "ehr.boost"."""
    return {
        f"{track}.{step.name}": step
        for track in tracks
        for step in importlib.import_module(f"fedgauge.federation.{track}.stages").STEPS
    }


class Permissions(Record):
    """An empty list sets no limit."""

    studies: list[str] = []
    steps: list[str] = []

    @classmethod
    def choose(
        cls,
        tracks: Sequence[str],
        studies: Sequence[str],
        only: Sequence[str],
        refused: Sequence[str],
    ) -> Self:
        """From the command line, where a step without a track stands for that of every track."""
        if not all(name.strip() for name in studies):
            raise InputError("--study is empty. Give the name that the coordinator has told you.")
        if not only and not refused:
            return cls(studies=list(studies))
        known = steps_of(tracks)
        always, barred = _named([_ALWAYS], known, ""), _named(refused, known, "--refuse-step")
        if always & barred:
            raise InputError(f'--refuse-step names "{_ALWAYS}", which every study needs.')
        allowed = _named(only, known, "--step") | always if only else set(known)
        return cls(studies=list(studies), steps=sorted(allowed - barred))

    @classmethod
    def of(cls, config: UserConfig) -> Self:
        return cls.model_validate_json(str(config.get("permissions", "{}")))

    def as_config(self) -> UserConfig:
        return {"permissions": self.model_dump_json()}

    def allows_step(self, name: str) -> bool:
        return not self.steps or name in self.steps

    def refusal(self, study: str, step: str) -> str | None:
        """Why a request is not answered, if it is not. It names none of the site's studies."""
        if self.studies and study not in self.studies:
            what = f"the study {study[:60]!a}" if study else "a study without a name"
            return f'its operator has not allowed {what} (see "runtime.study")'
        if not self.allows_step(step):
            return f"its operator has not allowed the step {step[:60]!a}"
        return None


def _named(given: Sequence[str], known: Collection[str], flag: str) -> set[str]:
    found = set()
    for name in (part.strip() for item in given for part in item.split(",")):
        matches = {step for step in known if name in (step, step.partition(".")[2])}
        if not matches:
            raise InputError(
                f'{flag} names "{name}", which is no step for this site\'s data.'
                f"{suggestion(name, known)} The steps are {listing(known, len(known))}."
            )
        found |= matches
    return found
