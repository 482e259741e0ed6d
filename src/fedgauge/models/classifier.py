"""Training a network for one round at one site, and running it over images."""

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.errors import InputError
from fedgauge.inputs.image_schema import ImageSchema
from fedgauge.inputs.pixels import ArrayImages, ImageSource, batch_size_for, batches
from fedgauge.models.catalogue import build_network, load_weights, weights_of
from fedgauge.models.hardware import choose_hardware, seeded
from fedgauge.parameters import Network
from fedgauge.records import Arrays, FloatArray, IntArray

_DECODED_BYTES = 1 << 28  # a set this small is decoded once; a larger one streams


class Classifier:
    """One network on one device, into which any checkpoint can be loaded."""

    def __init__(self, schema: ImageSchema, settings: Network) -> None:
        self.schema, self.settings = schema, settings
        self.hardware = choose_hardware(settings)
        device = self.hardware.device
        with seeded(0, settings.threads):
            network = build_network(settings.network, schema)
        self.network: nn.Module = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._mean = 255 * torch.tensor(schema.mean, device=device)
        self._std = 255 * torch.tensor(schema.std, device=device)

    def decoded(self, source: ImageSource, rows: IntArray) -> tuple[ImageSource, IntArray]:
        """The same images, held in memory if they are few, for work that reads them again."""
        if len(rows) * np.prod(self.schema.shape) > _DECODED_BYTES:
            return source, rows
        return ArrayImages(source.batch(rows, self.schema.shape)), np.arange(len(rows))

    def train(
        self, weights: Arrays, source: ImageSource, rows: IntArray, labels: IntArray, seed: int
    ) -> tuple[Arrays, float]:
        """SGD from the given weights, on `rows` and their `labels`. Returns the mean loss too."""
        settings, device = self.settings, self.hardware.device
        load_weights(self.network, weights)
        self.network.train()
        parameters = [p for p in self.network.parameters() if p.requires_grad]
        anchors = [p.detach().clone() for p in parameters] if settings.proximal_mu else []
        optimiser = torch.optim.SGD(
            parameters,
            lr=settings.learning_rate,
            momentum=settings.momentum,
            weight_decay=settings.weight_decay,
            foreach=True,
        )
        source, rows = self.decoded(source, rows)
        rng, total = np.random.default_rng(seed), torch.zeros((), device=device)
        steps = max(round(len(rows) / settings.batch_size), 1)  # even, so BatchNorm never gets one
        with seeded(seed, settings.threads):
            for _ in range(settings.local_epochs):
                for batch in np.array_split(rng.permutation(len(rows)), steps):
                    with self.hardware.autocast():
                        logits = self.network(self._inputs(source, rows[batch]))
                    wanted = torch.as_tensor(labels[batch], dtype=torch.long, device=device)
                    loss = nn.functional.cross_entropy(logits.float(), wanted)
                    optimiser.zero_grad()
                    loss.backward()  # type: ignore[no-untyped-call]
                    for parameter, anchor in zip(parameters, anchors, strict=False):
                        if parameter.grad is not None:  # FedProx: the gradient of μ/2 ‖w − w₀‖²
                            parameter.grad.add_(
                                parameter.detach() - anchor, alpha=settings.proximal_mu
                            )
                    optimiser.step()
                    total += loss.detach()
        return weights_of(self.network), total.item() / steps / settings.local_epochs

    def logits(self, weights: Arrays, source: ImageSource, rows: IntArray) -> FloatArray:
        load_weights(self.network, weights)
        self.network.eval()
        logits = np.empty((len(rows), len(self.schema.class_names)), dtype=np.float32)
        with seeded(0, self.settings.threads), torch.inference_mode(), self.hardware.autocast():
            for batch in batches(np.arange(len(rows)), batch_size_for(self.schema.shape)):
                logits[batch] = (
                    self.network(self._inputs(source, rows[batch])).float().cpu().numpy()
                )
        if not np.isfinite(logits).all():
            raise InputError("A checkpoint gives NaN logits. Train with a lower learning rate.")
        return logits

    def _inputs(self, source: ImageSource, rows: IntArray) -> Tensor:
        pixels = torch.tensor(source.batch(rows, self.schema.shape), device=self.hardware.device)
        return ((pixels - self._mean) / self._std).permute(0, 3, 1, 2)
