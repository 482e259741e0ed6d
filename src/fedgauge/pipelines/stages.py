"""Running a node's task at the sites, and stamping its result with what it was made from."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import joblib

from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.local import LocalRuntime
from fedgauge.parameters import Study, Track
from fedgauge.records import Json
from fedgauge.store.layout import Layout
from fedgauge.store.sites import SiteStores
from fedgauge.store.stages import Stage, is_simulated, recorded_settings, settings_behind

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class StageRun:
    """One node's work. It sees the node's `parameters` and those of `earlier` stages, no others."""

    name: str  # of the pipeline, and of the ServerApp's task
    track: Track
    parameters: Json
    earlier: Sequence[Stage] = ()

    @cached_property
    def study(self) -> Study:
        settings = settings_behind(self.earlier) | self.parameters
        return Study.from_flat(settings | {"simulated": is_simulated(self.track, settings)})

    @property
    def layout(self) -> Layout:
        return Layout(Path(self.study.out), self.track)

    def run(self, stores: SiteStores, study: Study | None = None) -> Json:
        """Locally, each of `stores` is a site. Deployed, there are none."""
        given: Json = {stage.name: stage.content | {"estimates": []} for stage in self.earlier}
        given["settings"] = recorded_settings(self.parameters)
        request = {"study": study or self.study, "given": given}
        content = self._runtime(stores).run(f"{self.track}.{self.name}", request, self.layout.out)
        for warning in content.get("warnings", []):
            logger.warning("%s", warning)
        return content

    def stamp(self, content: Json) -> Stage:
        parent = self.earlier[-1].fingerprint if self.earlier else ""
        return Stage.of(self.name, self.track, recorded_settings(self.parameters), parent, content)

    def stage(self, stores: SiteStores) -> Stage:
        return self.stamp(self.run(stores))

    def _runtime(self, stores: SiteStores) -> Runtime:
        runtime, images = self.study.runtime, self.study.images
        if runtime.kind == "deployed":
            from fedgauge.federation.runtime.deployed import DeployedRuntime

            return DeployedRuntime(runtime)
        workers = 1  # XGBoost has its own threads, and a GPU is best left to one process
        heavy = self.name == "federated_training" or (
            self.name == "assessment" and images.auxiliary
        )
        if self.track == "images" and heavy and images.threads == 1:
            from fedgauge.models.hardware import choose_hardware

            if choose_hardware(images).device.type == "cpu":
                workers = runtime.workers or min(joblib.cpu_count(), 8)
        return LocalRuntime(self.track, stores, workers)
