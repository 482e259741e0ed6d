"""Where, and in which precision, a network runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from fedgauge.errors import InputError
from fedgauge.parameters.groups import Network

# The pixels in one batch for inference: enough to fill a GPU, or few enough for a core's cache.
_GPU_BATCH_PIXELS = 2**21
_CORE_BATCH_PIXELS = 2**14
_MIN_BATCH_IMAGES = 4


@dataclass(frozen=True)
class Hardware:
    """A device, and whether to use mixed precision on it."""

    device: torch.device
    bfloat16: bool

    def autocast(self, cached: bool = True) -> torch.autocast:
        """Return the context for a forward pass. CUDA graphs need `cached` to be off."""
        return torch.autocast(
            self.device.type, dtype=torch.bfloat16, enabled=self.bfloat16, cache_enabled=cached
        )

    def batch_size(self, height: int, width: int) -> int:
        """Return how many images of this size to put in one batch for inference."""
        if self.device.type == "cuda":
            pixels = _GPU_BATCH_PIXELS
        else:
            pixels = _CORE_BATCH_PIXELS * torch.get_num_threads()
        return max(pixels // (height * width), _MIN_BATCH_IMAGES)

    def __str__(self) -> str:
        return f"{self.device.type}, {'bfloat16' if self.bfloat16 else 'float32'}"


def choose_hardware(settings: Network) -> Hardware:
    """Return the hardware that `settings.device` and `settings.precision` ask for on this machine.

    With no precision set, a GPU uses bfloat16 if it supports that, and a CPU uses float32.
    """
    cuda = settings.device != "cpu" and torch.cuda.is_available()
    if settings.device == "cuda" and not cuda:
        raise InputError('images.device is "cuda", but torch finds no GPU. Set it to "auto".')
    bfloat16 = settings.precision == "bfloat16"
    if settings.precision == "auto" or (settings.precision is None and cuda):
        bfloat16 = torch.cuda.is_bf16_supported(False) if cuda else _cpu_has_bfloat16()
    return Hardware(torch.device("cuda" if cuda else "cpu"), bfloat16)


def _cpu_has_bfloat16() -> bool:
    """Check for native support. Emulated bfloat16 is slower than float32."""
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


@contextmanager
def seeded(seed: int, threads: int) -> Iterator[None]:
    """Seed torch and set its thread count within the block. With 0 threads, the count is kept."""
    previous_threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        torch.set_num_threads(threads or previous_threads)
        try:
            yield
        finally:
            torch.set_num_threads(previous_threads)
