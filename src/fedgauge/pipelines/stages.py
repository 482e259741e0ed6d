"""Running a node's task at the sites, and stamping its result with what it was made from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import joblib

from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.local import LocalRuntime
from fedgauge.parameters.study import Study, Track
from fedgauge.records import Json
from fedgauge.store.layout import Layout
from fedgauge.store.sites import SiteStores
from fedgauge.store.stages import Stage, is_simulated, recorded_settings, settings_behind

logger = logging.getLogger(__name__)

_MOST_DEFAULT_WORKERS = 8  # as conf/base/parameters.yml says of runtime.workers


@dataclass(frozen=True)
class StageRun:
    """One node's work. It sees only its own parameters and those of the stages that it takes.

    Attributes
    ----------
    name : str
        The name of the pipeline, which is also that of the ServerApp's task.
    track : {"ehr", "images"}
    parameters : dict
        The node's parameters, under names such as "ehr.rounds".
    earlier : sequence of Stage
        The stages that the node takes. The last one is recorded as its parent.
    """

    name: str
    track: Track
    parameters: Json
    earlier: Sequence[Stage] = ()

    @cached_property
    def study(self) -> Study:
        """The parameters that the node sees. All others have their defaults."""
        settings = settings_behind(self.earlier) | self.parameters
        return Study.from_flat(settings | {"simulated": is_simulated(self.track, settings)})

    @property
    def layout(self) -> Layout:
        """The track's folders."""
        return Layout(Path(self.study.out), self.track)

    def run(self, stores: SiteStores, study: Study | None = None) -> Json:
        """Run the task at the sites, log its warnings, and return its results.

        In a local run, each of `stores` is a site. `study` replaces the node's own parameters.
        """
        # No task reads earlier estimates, which are large.
        given: Json = {stage.name: stage.content | {"estimates": []} for stage in self.earlier}
        given["settings"] = recorded_settings(self.parameters)
        request = {"study": study or self.study, "given": given}
        content = self._runtime(stores).run(f"{self.track}.{self.name}", request, self.layout.out)
        for warning in content.get("warnings", []):
            logger.warning("%s", warning)
        return content

    def stamp(self, content: Json) -> Stage:
        """Return `content` as a stage, stamped with the node's settings and its parent."""
        parent = self.earlier[-1].fingerprint if self.earlier else ""
        return Stage.of(self.name, self.track, recorded_settings(self.parameters), parent, content)

    def stage(self, stores: SiteStores) -> Stage:
        """Run the task at the sites, and return its stamped results."""
        return self.stamp(self.run(stores))

    def _runtime(self, stores: SiteStores) -> Runtime:
        if self.study.runtime.kind == "deployed":
            from fedgauge.federation.runtime.deployed import DeployedRuntime

            return DeployedRuntime(self.study.runtime)
        return LocalRuntime(self.track, stores, self._local_workers())

    def _local_workers(self) -> int:
        """Only single-threaded networks on a CPU get a process for each core.

        XGBoost has its own threads, and a GPU is best left to one process.
        """
        images = self.study.images
        runs_auxiliary = self.name == "assessment" and bool(images.auxiliary)
        runs_networks = self.name == "federated_training" or runs_auxiliary
        if self.track != "images" or not runs_networks or images.threads != 1:
            return 1
        from fedgauge.models.hardware import choose_hardware

        if choose_hardware(images).device.type != "cpu":
            return 1
        return self.study.runtime.workers or min(joblib.cpu_count(), _MOST_DEFAULT_WORKERS)
