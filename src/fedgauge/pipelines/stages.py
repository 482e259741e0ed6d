"""Running one stage's task at the sites."""

import inspect
import logging
from collections.abc import Callable
from functools import partial, update_wrapper
from pathlib import Path
from typing import Any

import joblib

from fedgauge.federation.runtime.base import Runtime
from fedgauge.federation.runtime.local import LocalRuntime
from fedgauge.parameters import Study, Track
from fedgauge.project.staleness import require_fresh, settings_of
from fedgauge.records import Json
from fedgauge.store.layout import Layout
from fedgauge.store.stages import Stage

logger = logging.getLogger(__name__)

STUDY = "params:study"
"""The validated parameters, which `config.StudyContext` puts in the catalog."""


def layout_of(study: Study, track: Track) -> Layout:
    return Layout(Path(study.out), track)


def runtime_for(study: Study, track: Track) -> Runtime:
    if study.runtime.kind == "deployed":
        from fedgauge.federation.runtime.deployed import DeployedRuntime

        return DeployedRuntime(study.runtime)
    workers = 1  # XGBoost has its own threads, and a GPU is best left to one process
    if track == "images" and study.images.threads == 1:
        from fedgauge.models.hardware import choose_hardware

        if choose_hardware(study.images).device.type == "cpu":
            workers = study.runtime.workers or min(joblib.cpu_count(), 8)
    return LocalRuntime(layout_of(study, track), workers)


def run_stage(name: str, track: Track, study: Study, *earlier: Stage) -> Stage:
    """Refuse stale inputs, run the task, and stamp its results."""
    require_fresh(study, *earlier)
    settings = settings_of(name, track, study)
    given: Json = {stage.name: stage.content | {"estimates": []} for stage in earlier} | {
        "settings": settings
    }
    request = {"study": study_for(study, track), "given": given}
    content = runtime_for(study, track).run(f"{track}.{name}", request, Path(study.out))
    for warning in content.get("warnings", []):
        logger.warning("%s", warning)
    parent = earlier[:2][-1].fingerprint if earlier else ""
    return Stage.of(name, track, settings, parent, content)


def study_for(study: Study, track: Track) -> Study:
    """`federation` names sites of the user's data, so it is not for a track that has none."""
    dealt = track == "images" and study.runtime.kind == "local"  # its stores say who trains
    other = study.table is None and study.image_data is not None
    update: Json = {"simulated": study.is_simulated(track)}
    update |= {"federation": None} if dealt or other else {}
    return study.model_copy(update=update)


def for_track(function: Callable[..., Any], track: Track) -> Callable[..., Any]:
    """A node's function for one track, still under its own name in logs and kedro-viz."""
    bound = update_wrapper(partial(function, track=track), function)
    bound.__signature__ = inspect.signature(bound, follow_wrapped=False)  # type: ignore[attr-defined]
    return bound
