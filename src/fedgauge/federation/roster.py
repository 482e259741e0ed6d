"""Choosing which sites train the model (the federation), and which only evaluate it."""

import logging
from collections.abc import Mapping
from typing import Protocol, Self

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.federation.site import Hello
from fedgauge.parameters.groups import Criteria
from fedgauge.parameters.study import Study
from fedgauge.records import Record, fingerprint

logger = logging.getLogger(__name__)


class Roster(Record):
    """The sites of a study, and the part that each plays."""

    key: str  # a fingerprint of every site's data, and of the settings that prepared them
    federation: list[str]  # the sites that train; a site's index here is its client number
    outside: list[str]  # the sites that only evaluate
    too_small: list[str]  # the sites with fewer than min_cell patients, which take no part
    sites: dict[str, Hello]  # every site's introduction

    @classmethod
    def of(cls, sites: Mapping[str, Hello], study: Study, prepared_with: object) -> Self:
        """Assign the sites, given their introductions by name.

        `prepared_with` holds the settings of data_prep, which become part of `key`.
        """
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
        """The sites that take part: the federation, and then the outside sites."""
        return [*self.federation, *self.outside]


def _by_criteria(sites: Mapping[str, Hello], study: Study) -> list[str]:
    """Return the sites that meet `study.criteria`, or an empty list if those do not apply."""
    criteria = study.criteria
    if study.federation is not None or criteria == Criteria():
        return []
    if all(site.events is None for site in sites.values()):  # as on the images track
        return []
    meeting: dict[str, set[str]] = {criterion: set() for criterion in Criteria.model_fields}
    for name, site in sites.items():
        if site.role != "outside" and site.labelled:
            for criterion, is_met in _criteria_met(site, criteria).items():
                if is_met:
                    meeting[criterion].add(name)
    chosen = sorted(set.intersection(*meeting.values()))
    if not chosen:
        counts = ", ".join(f"criteria.{name}: {len(names)}" for name, names in meeting.items())
        raise InputError(
            f"None of the {len(sites)} sites meets all the criteria. Those meeting each: "
            f"{counts}. Relax them."
        )
    return chosen


def _criteria_met(site: Hello, criteria: Criteria) -> dict[str, bool]:
    """Say whether the site meets each criterion. One that is not set is met."""
    events = site.events or 0
    missing = site.missing or 0
    return {
        "patients_above": site.labelled > (criteria.patients_above or 0),
        "min_events": events >= (criteria.min_events or 0),
        "min_prevalence": events >= site.labelled * (criteria.min_prevalence or 0),
        "missing_below": criteria.missing_below is None or missing < criteria.missing_below,
    }


class Candidate(Protocol):
    """What `choose_federation` needs to know about a site."""

    @property
    def role(self) -> str | None: ...
    @property
    def labelled(self) -> int: ...


def choose_federation(sites: Mapping[str, Candidate], study: Study) -> list[str]:
    """Return the sorted names of the sites that train.

    They are the sites that `study.federation` lists, or else those that were started as trainers.
    Failing both, they are the `study.federation_size` sites with the most labelled cases, with at
    least one site left outside, unless the study leaves out each site in turn.
    """
    if not sites:
        raise InputError("No site has data for this track. Start the sites, or run data_prep.")
    if study.federation is not None:
        return _validate_names(study.federation, sites)
    trainers = sorted(name for name, site in sites.items() if site.role == "trainer")
    if trainers:
        return _validate_names(trainers, sites)
    eligible = [name for name, site in sites.items() if site.role is None and site.labelled]
    if not eligible:
        raise InputError(
            "No site has enough labelled cases to train on. Tables need the outcome column "
            f'"{study.label_column}" (set "label_column"); images need labels or class folders.'
        )
    if len(sites) < 2:
        raise InputError(
            f"There is only one site, {listing(sites)}, so none is left to estimate for. Check "
            '"site_column", add sites, or name this one in "federation" to train there alone.'
        )
    size = min(study.federation_size, len(sites) if study.leave_one_site_out else len(sites) - 1)
    if size < min(study.federation_size, len(eligible)):
        logger.warning(
            "There are only %d sites, so the smallest stays outside. For a table, "
            '"leave_one_site_out: true" lets it train too',
            len(sites),
        )
    largest_first = sorted(eligible, key=lambda name: (-sites[name].labelled, name))
    return sorted(largest_first[:size])


def _validate_names(names: list[str], sites: Mapping[str, Candidate]) -> list[str]:
    """Check that each name is a site with labelled cases, and return the names sorted."""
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
