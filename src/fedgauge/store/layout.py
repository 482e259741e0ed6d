"""The folders under OUT that the ServerApp and the sites write. The catalog names the same ones."""

from dataclasses import dataclass
from pathlib import Path

from fedgauge.parameters.study import Track
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.sites import SiteStores


@dataclass(frozen=True)
class Layout:
    """Where one track of a study keeps its files, under the study's folder `out`."""

    out: Path
    track: Track

    @property
    def sites(self) -> SiteStores:
        """The sites' stores, in a local run."""
        return SiteStores(self.out / "sites" / self.track)

    @property
    def models(self) -> Path:
        """The folder of the checkpoints and the release."""
        return self.out / "06_models" / self.track

    @property
    def checkpoints(self) -> CheckpointFolder:
        """The model's checkpoints."""
        return CheckpointFolder(self.models / "checkpoints")

    def checkpoints_without(self, client: int) -> CheckpointFolder:
        """The checkpoints of the model that is trained without one of the federation's sites."""
        return CheckpointFolder(self.models / "left_out" / f"client-{client:03d}")

    @property
    def autoencoder(self) -> CheckpointFolder:
        """The checkpoints of OFA's autoencoder."""
        return CheckpointFolder(self.models / "autoencoder")

    @property
    def release(self) -> Path:
        """The release's folder."""
        return self.models / "release"
