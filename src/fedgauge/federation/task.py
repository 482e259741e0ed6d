"""One task at the coordinator: what it was given, and the sites that it can ask."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from fedgauge.estimators.results import Estimate
from fedgauge.federation.connection import Sites
from fedgauge.federation.messages import Estimates
from fedgauge.federation.roster import Roster
from fedgauge.federation.step import Q, Step
from fedgauge.parameters import Study
from fedgauge.records import Json
from fedgauge.store.layout import Layout


@dataclass(frozen=True)
class Task:
    """`given` holds the content of earlier stages, by the stage's name."""

    sites: Sites
    study: Study
    layout: Layout
    given: Json

    @cached_property
    def roster(self) -> Roster:
        return Roster(**self.given["data_prep"]["roster"])

    @property
    def least(self) -> int | None:
        """How many federation sites must answer; None means all."""
        wanted = self.study.runtime.min_sites
        return None if wanted is None else min(wanted, len(self.roster.federation))

    def size(self, site: str) -> int:
        """How many cases an outside site's estimates are for: fewer, if it was resampled."""
        sizes = self.given["federated_training"].get("sizes", {})
        return int(sizes.get(site, self.roster.sites[site].n))

    def largest_first(self, sites: Iterable[str], *splits: str) -> list[str]:
        """By their cases in these splits, so that no local worker starts a long job last."""
        counts = {row["site"]: row for row in self.given["data_prep"]["splits"]}
        return sorted(sites, key=lambda site: -sum(counts[site][split] for split in splits))

    def estimates_at_sites(self, step: Step[Q, Estimates], request: Q | Callable[[str], Q]) -> Json:
        """Have each outside site estimate for itself."""
        replies = self.sites.ask_outside(step, self.roster.outside, request).items()
        rows = [row for site, reply in replies for row in self.site_rows(site, reply.estimates)]
        return {"estimates": rows}

    def site_rows(self, site: str, estimates: list[Estimate]) -> list[Json]:
        """A site's estimates, as rows of the results table."""
        return [{"site": site, "n": self.size(site), **estimate.row()} for estimate in estimates]
