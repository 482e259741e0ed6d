"""One task at the coordinator: what it was given, and the sites that it can ask."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

from fedgauge.estimators.results import Estimate
from fedgauge.federation.connection import Sites
from fedgauge.federation.messages import Estimates
from fedgauge.federation.roster import Roster
from fedgauge.federation.step import Q, Step
from fedgauge.parameters.study import Study
from fedgauge.records import Json
from fedgauge.store.layout import Layout


@dataclass(frozen=True)
class Task:
    """What a task's function at the coordinator works with.

    Attributes
    ----------
    sites : Sites
        The connection through which it runs steps at the sites.
    study : Study
        The parameters.
    layout : Layout
        Where the track's files are, in the output folder.
    given : dict
        The content of earlier stages, by the stage's name.
    """

    sites: Sites
    study: Study
    layout: Layout
    given: Json

    @cached_property
    def roster(self) -> Roster:
        """The sites of the study, as data_prep recorded them."""
        return Roster(**self.given["data_prep"]["roster"])

    @property
    def least(self) -> int | None:
        """The fewest federation sites that must answer a step, or None if all must."""
        return self.least_of(self.roster.federation)

    def least_of(self, sites: Collection[str]) -> int | None:
        """The fewest of these sites that must answer a step, or None if all must."""
        wanted = self.study.runtime.min_sites
        return None if wanted is None else min(wanted, len(sites))

    def size(self, site: str) -> int:
        """Return how many cases an outside site's estimates cover, after any resampling."""
        sizes = self.given["federated_training"].get("sizes", {})
        return int(sizes.get(site, self.roster.sites[site].n))

    def largest_first(self, sites: Iterable[str], *splits: str) -> list[str]:
        """Sort sites by their number of cases in these splits, in descending order.

        Local workers then start the longest jobs first, and so finish sooner.
        """
        counts = {row["site"]: row for row in self.given["data_prep"]["splits"]}
        return sorted(sites, key=lambda site: -sum(counts[site][split] for split in splits))

    def estimates_at_sites(self, step: Step[Q, Estimates], request: Q | Callable[[str], Q]) -> Json:
        """Run a step at every outside site, and return the rows of "estimates" and of "checks"."""
        rows = []
        checks = []
        for site, reply in self.sites.ask_outside(step, self.roster.outside, request).items():
            rows += self.site_rows(site, reply.estimates)
            checks += [{"site": site, **check.model_dump()} for check in reply.checks]
        return {"estimates": rows, "checks": checks}

    def site_rows(self, site: str, estimates: list[Estimate]) -> list[Json]:
        """Return a site's estimates as rows of the results table."""
        return [{"site": site, "n": self.size(site), **estimate.row()} for estimate in estimates]
