"""The nodes of assessment."""

from typing import Any

from fedgauge.datasets.sites import BySite
from fedgauge.federation.ehr import assessment as ehr
from fedgauge.federation.images import release as images
from fedgauge.models.autoencoder.weights import encoder_of
from fedgauge.pipelines.stages import StageRun
from fedgauge.release.folder import ReleaseContents
from fedgauge.store.checkpoints import Checkpoint, CheckpointFolder
from fedgauge.store.stages import Stage


def release_and_assess_tables(
    schema: Stage,
    training: Stage,
    caches: BySite[Any],
    checkpoints: CheckpointFolder,
    ofa: Stage,
    autoencoder: CheckpointFolder,
    **parameters: Any,
) -> tuple[ReleaseContents, Stage]:
    """Return the release of the table model, and the estimates of `auto` at the outside sites."""
    run = StageRun("assessment", "ehr", parameters, [schema, training, ofa])
    encoder = {}
    if not run.study.is_private:
        encoder = encoder_of(autoencoder.checked(Checkpoint(**ofa.content["encoder"])))
    content = run.run(caches.stores)
    parts = content.pop("release")
    release = ehr.release_contents(parts, run.study.ehr, training.content, checkpoints, encoder)
    return release, run.stamp(content)


def release_and_assess_networks(
    schema: Stage,
    training: Stage,
    caches: BySite[Any],
    checkpoints: CheckpointFolder,
    **parameters: Any,
) -> tuple[ReleaseContents, Stage]:
    """Return the release of the image model, and the estimates of `auto` at the outside sites."""
    run = StageRun("assessment", "images", parameters, [schema, training])
    content = run.run(caches.stores)
    release = images.release_contents(content.pop("release"), training.content, checkpoints)
    return release, run.stamp(content)
