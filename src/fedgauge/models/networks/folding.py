"""Folding each BatchNorm into the convolution before it, which makes inference faster."""

import copy
from itertools import pairwise

from torch import nn
from torch.nn.utils import fuse_conv_bn_eval, fuse_conv_bn_weights


class FoldedCopy:
    """A copy of a network for inference, which is built once and serves every checkpoint.

    Pairs of layers are found by their order of declaration. That is safe only for the built-in
    networks, which apply each such BatchNorm directly to the output of its convolution.
    """

    def __init__(self, network: nn.Module) -> None:
        self._original = network
        self._copy = copy.deepcopy(network).eval()
        self._pairs: list[tuple[str, str, float]] = []  # the layers' key prefixes, and the epsilon
        for path, module in list(self._copy.named_modules()):
            prefix = f"{path}." if path else ""
            for (name, first), (next_name, second) in pairwise(list(module.named_children())):
                if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                    setattr(module, name, fuse_conv_bn_eval(first, second))
                    setattr(module, next_name, nn.Identity())
                    self._pairs.append((f"{prefix}{name}.", f"{prefix}{next_name}.", second.eps))

    def updated(self) -> nn.Module:
        """Return the copy, with the weights that the original network has now."""
        state = self._original.state_dict()
        for convolution, norm, epsilon in self._pairs:
            state[convolution + "weight"], state[convolution + "bias"] = fuse_conv_bn_weights(
                state[convolution + "weight"],
                state.get(convolution + "bias"),
                state.pop(norm + "running_mean"),
                state.pop(norm + "running_var"),
                epsilon,
                state.pop(norm + "weight"),
                state.pop(norm + "bias"),
            )
            del state[norm + "num_batches_tracked"]
        self._copy.load_state_dict(state)
        return self._copy
