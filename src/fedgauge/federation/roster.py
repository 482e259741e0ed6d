"""Who federates, and who is outside."""

import logging
from collections.abc import Mapping
from typing import Protocol, Self

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.site import Hello
from fedgauge.parameters import Criteria, Study
from fedgauge.records import Record, fingerprint

logger = logging.getLogger(__name__)


class Roster(Record):
    """A federation site's place in `federation` is its client number."""

    key: str  # a fingerprint of every site's data, and of the settings that prepared them
    federation: list[str]
    outside: list[str]
    too_small: list[str]
    sites: dict[str, Hello]

    @classmethod
    def of(cls, sites: Mapping[str, Hello], study: Study, prepared_with: object) -> Self:
        federation = _by_criteria(sites, study) or choose_federation(sites, study)
        others = [name for name in sites if name not in federation]
        return cls(
            key=fingerprint(prepared_with, federation, dict(sites)),
            federation=federation,
            outside=[name for name in others if sites[name].n is not None],
            too_small=[name for name in others if sites[name].n is None],
            sites=dict(sites),
        )

    @property
    def everyone(self) -> list[str]:
        return [*self.federation, *self.outside]


def _by_criteria(sites: Mapping[str, Hello], study: Study) -> list[str]:
    """Every site that meets the criteria that are set. Nothing if none is set."""
    wanted = study.criteria
    if (
        study.federation is not None
        or wanted == Criteria()
        or all(s.events is None for s in sites.values())
    ):
        return []
    able = {name: site for name, site in sites.items() if site.role != "outside" and site.labelled}
    meeting = {
        "patients_above": {n for n, s in able.items() if s.labelled > (wanted.patients_above or 0)},
        "min_events": {n for n, s in able.items() if (s.events or 0) >= (wanted.min_events or 0)},
        "min_prevalence": {
            n
            for n, s in able.items()
            if (s.events or 0) >= s.labelled * (wanted.min_prevalence or 0)
        },
        "missing_below": {
            n for n, s in able.items() if (s.missing or 0) < (wanted.missing_below or 2)
        },
    }
    chosen = sorted(set.intersection(*meeting.values()))
    if not chosen:
        counts = ", ".join(f"criteria.{name}: {len(names)}" for name, names in meeting.items())
        raise InputError(
            f"None of the {len(sites)} sites meets all the criteria. Those meeting each: "
            f"{counts}. Relax them."
        )
    return chosen


class Candidate(Protocol):
    @property
    def role(self) -> str | None: ...
    @property
    def labelled(self) -> int: ...


def choose_federation(sites: Mapping[str, Candidate], study: Study) -> list[str]:
    """The sites named in `federation`; else those that say they train; else the largest."""
    if not sites:
        raise InputError("No site has data for this track. Start the sites, or run data_prep.")
    if study.federation is not None:
        return _named(study.federation, sites)
    trainers = sorted(name for name, site in sites.items() if site.role == "trainer")
    if trainers:
        return _named(trainers, sites)
    able = [name for name, site in sites.items() if site.role is None and site.labelled]
    if not able:
        raise InputError(
            "No site has enough labelled cases to train on. Tables need the outcome column "
            f'"{study.label_column}" (set "label_column"); images need labels or class folders.'
        )
    if len(sites) < 2:
        raise InputError(
            f"There is only one site, {listing(sites)}, so none is left to estimate for. Check "
            '"site_column", add sites, or name this one in "federation" to train there alone.'
        )
    size = min(study.federation_size, len(sites) - 1)
    if size < min(study.federation_size, len(able)):
        logger.warning("There are only %d sites, so the smallest stays outside", len(sites))
    return sorted(sorted(able, key=lambda name: (-sites[name].labelled, name))[:size])


def _named(names: list[str], sites: Mapping[str, Candidate]) -> list[str]:
    if not names:
        raise InputError('"federation" is empty. List sites in it, or set it to null.')
    for name in names:
        if name not in sites:
            raise InputError(
                f'"federation" names "{name}", which is no site.{suggestion(name, sites)} '
                f"The sites are {listing(sites)}."
            )
        if not sites[name].labelled:
            raise InputError(f'Site "{name}" has too few labelled cases to be in the federation.')
    return sorted(set(names))
