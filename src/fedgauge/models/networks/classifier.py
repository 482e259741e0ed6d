"""Training a network for one round at one site."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.inputs.images.pixels import ArrayImages, ImageSource
from fedgauge.inputs.images.schema import ImageSchema
from fedgauge.models.hardware import seeded
from fedgauge.models.networks.augmentation import augmented
from fedgauge.models.networks.blueprints import classifier_of
from fedgauge.models.networks.pretrained import Backbone
from fedgauge.models.networks.replay import GraphedStep
from fedgauge.models.networks.runner import Runner
from fedgauge.models.networks.weights import load_weights, weights_of
from fedgauge.parameters import Network
from fedgauge.records import Arrays, IntArray


class Classifier(Runner):
    """A study's network, which can be trained as well as run.

    The arguments are those of `blueprints.classifier_of`.
    """

    def __init__(
        self, schema: ImageSchema, settings: Network, backbone: Backbone | None = None
    ) -> None:
        super().__init__(classifier_of(schema, settings, backbone), settings)

    def train(
        self,
        weights: Arrays,
        source: ImageSource,
        rows: IntArray,
        labels: IntArray,
        seed: int,
        number: int = 1,
    ) -> tuple[Arrays, float]:
        """Train for one federated round.

        Parameters
        ----------
        weights : dict of ndarray
            The global model to start from.
        source : ImageSource
            The site's images.
        rows, labels : ndarray of shape (n_training_images,)
            The indices in `source` of the training images, and their classes.
        seed : int
            Seeds the order of the images, the augmentation and any dropout.
        number : int
            The round's number, from 1, for the learning-rate schedule.

        Returns
        -------
        weights : dict of ndarray
        loss : float
            The mean over the round's batches.
        """
        settings = self.settings
        device = self.hardware.device
        shape = self.blueprint.shape
        load_weights(self.network, weights)
        self.network.train()
        use_graphs = settings.cuda_graphs and device.type == "cuda"
        optimiser = _make_optimiser(self.network, settings, number, capturable=use_graphs)
        class_weights = self._class_weights(labels)
        if settings.local_epochs > 1 and len(rows) <= self._images_held:  # decode them only once
            source = ArrayImages(source.batch(rows, shape))
            rows = np.arange(len(rows))
        rng = np.random.default_rng(seed)
        total_loss = torch.zeros((), device=device)
        # Batches are of nearly equal size, since BatchNorm fails on a last batch of one image.
        n_batches = max(round(len(rows) / settings.batch_size), 1)

        def eager_step(pixels: Tensor, targets: Tensor) -> None:
            optimiser.zero_grad()
            with self.hardware.autocast(cached=not use_graphs):
                logits = self.network(self._standardise(pixels))
            loss = nn.functional.cross_entropy(logits.float(), targets, class_weights)
            loss.backward()  # type: ignore[no-untyped-call]
            optimiser.step()
            total_loss.add_(loss.detach())

        def to_device(array: np.ndarray) -> Tensor:
            if use_graphs:  # an asynchronous copy, so the next batch is made while the GPU works
                return torch.tensor(array).pin_memory().to(device, non_blocking=True)
            return torch.tensor(array, device=device)

        step = GraphedStep(eager_step) if use_graphs else eager_step
        with seeded(seed, settings.threads):
            for _ in range(settings.local_epochs):
                for batch in np.array_split(rng.permutation(len(rows)), n_batches):
                    pixels = source.batch(rows[batch], shape)
                    if settings.augmentation:
                        pixels = augmented(pixels, settings.augmentation, rng)
                    step(to_device(pixels), to_device(labels[batch].astype(np.int64)))
        return weights_of(self.network), total_loss.item() / n_batches / settings.local_epochs

    def _class_weights(self, labels: IntArray) -> Tensor | None:
        """Return each class's inverse frequency, if the settings ask for balanced weights."""
        if not self.settings.class_weights:
            return None
        counts = np.bincount(labels, minlength=self.blueprint.outputs).clip(min=1)
        return torch.tensor(1 / counts, dtype=torch.float32, device=self.hardware.device)


def _make_optimiser(
    network: nn.Module, settings: Network, round_number: int, capturable: bool
) -> torch.optim.Optimizer:
    parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
    rate = settings.learning_rate
    if settings.schedule == "cosine":
        rate *= (1 + math.cos(math.pi * (round_number - 1) / settings.rounds)) / 2
    decay = settings.weight_decay
    optimiser: torch.optim.Optimizer
    if settings.optimizer == "adamw":
        optimiser = torch.optim.AdamW(
            parameters, lr=rate, weight_decay=decay, foreach=True, capturable=capturable
        )
    else:
        optimiser = torch.optim.SGD(
            parameters, lr=rate, momentum=settings.momentum, weight_decay=decay, foreach=True
        )
    if settings.proximal_mu:
        _add_proximal_term(optimiser, parameters, settings.proximal_mu)
    return optimiser


def _add_proximal_term(
    optimiser: torch.optim.Optimizer, parameters: list[nn.Parameter], mu: float
) -> None:
    """Add FedProx's μ/2 ‖w − w₀‖² (Li et al. 2020) to the loss, with w₀ the present weights."""
    anchors = [parameter.detach().clone() for parameter in parameters]

    def add_gradient(*_: object) -> None:
        for parameter, anchor in zip(parameters, anchors, strict=True):
            if parameter.grad is not None:
                parameter.grad.add_(parameter.detach() - anchor, alpha=mu)

    optimiser.register_step_pre_hook(add_gradient)
