"""One step of training, with the optimiser and the other state that a round needs."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from fedgauge.models.hardware import Hardware
from fedgauge.models.networks.runner import Standardiser
from fedgauge.parameters.groups import Network
from fedgauge.records import IntArray


def learning_rate(settings: Network, round_number: int) -> float:
    """Return the learning rate of a round, which is numbered from 1."""
    if settings.schedule == "cosine":
        decay = (1 + math.cos(math.pi * (round_number - 1) / settings.rounds)) / 2
        return settings.learning_rate * decay
    return settings.learning_rate


class TrainingStep:
    """Trains a network on one batch each time that it is called with pixels and labels.

    `start_round` resets its state in place. So a CUDA graph of the step serves every site and
    round that has the same learning rate.

    Parameters
    ----------
    network : Module
    standardise : Standardiser
    hardware : Hardware
    settings : Network
        The optimiser, the class weights and the proximal term.
    n_classes : int
    rate : float
        The learning rate.
    capturable : bool
        Whether the step will be recorded as a CUDA graph.
    """

    def __init__(
        self,
        network: nn.Module,
        standardise: Standardiser,
        hardware: Hardware,
        settings: Network,
        n_classes: int,
        rate: float,
        capturable: bool,
    ) -> None:
        self.rate = rate
        self.total_loss = torch.zeros((), device=hardware.device)
        self._network = network
        self._standardise = standardise
        self._hardware = hardware
        self._capturable = capturable
        self._parameters = [p for p in network.parameters() if p.requires_grad]
        self._optimiser = _make_optimiser(self._parameters, settings, rate, capturable)
        self._mu = settings.proximal_mu
        self._anchors = [torch.empty_like(p) for p in self._parameters] if self._mu else []
        self._class_weights = None
        if settings.class_weights:
            self._class_weights = torch.ones(n_classes, device=hardware.device)

    def start_round(self, labels: IntArray) -> None:
        """Forget earlier rounds, and start from the network's present weights.

        `labels` are the classes of the site's training images, for balanced class weights.
        """
        self.total_loss.zero_()
        for state in self._optimiser.state.values():  # momentum, or Adam's moments and step count
            for tensor in state.values():
                tensor.zero_()
        for anchor, parameter in zip(self._anchors, self._parameters, strict=False):
            anchor.copy_(parameter.detach())
        if self._class_weights is not None:
            counts = np.bincount(labels, minlength=len(self._class_weights)).clip(min=1)
            self._class_weights.copy_(torch.tensor(1 / counts, dtype=torch.float32))

    def __call__(self, pixels: Tensor, labels: Tensor) -> None:
        self._optimiser.zero_grad()
        with self._hardware.autocast(cached=not self._capturable):
            logits = self._network(self._standardise(pixels))
        loss = nn.functional.cross_entropy(logits.float(), labels, self._class_weights)
        loss.backward()  # type: ignore[no-untyped-call]
        if self._mu:
            self._add_proximal_gradient()
        self._optimiser.step()
        self.total_loss.add_(loss.detach())

    def _add_proximal_gradient(self) -> None:
        """Add the gradient of FedProx's μ/2 ‖w − w₀‖² (Li et al. 2020); w₀ is the round's start."""
        for parameter, anchor in zip(self._parameters, self._anchors, strict=True):
            if parameter.grad is not None:
                parameter.grad.add_(parameter.detach() - anchor, alpha=self._mu)


def _make_optimiser(
    parameters: list[nn.Parameter], settings: Network, rate: float, capturable: bool
) -> torch.optim.Optimizer:
    decay = settings.weight_decay
    if settings.optimizer == "adamw":
        return torch.optim.AdamW(
            parameters, lr=rate, weight_decay=decay, foreach=True, capturable=capturable
        )
    return torch.optim.SGD(
        parameters, lr=rate, momentum=settings.momentum, weight_decay=decay, foreach=True
    )
