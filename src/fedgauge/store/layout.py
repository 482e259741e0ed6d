"""The folders under OUT that the ServerApp and the sites write. The catalog names the same ones."""

from dataclasses import dataclass
from pathlib import Path

from fedgauge.parameters import Track
from fedgauge.store.checkpoints import CheckpointFolder
from fedgauge.store.sites import SiteStores


@dataclass(frozen=True)
class Layout:
    out: Path
    track: Track

    @property
    def sites(self) -> SiteStores:
        return SiteStores(self.out / "sites" / self.track)

    @property
    def models(self) -> Path:
        return self.out / "06_models" / self.track

    @property
    def checkpoints(self) -> CheckpointFolder:
        return CheckpointFolder(self.models / "checkpoints")

    @property
    def autoencoder(self) -> CheckpointFolder:
        return CheckpointFolder(self.models / "autoencoder")

    @property
    def release(self) -> Path:
        return self.models / "release"
