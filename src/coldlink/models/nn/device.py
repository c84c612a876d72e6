"""PyTorch's device, and its process-wide settings, which are changed only for the duration of a block."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import torch
from torch.utils import deterministic

from coldlink.exceptions import ColdlinkError
from coldlink.utils.threads import get_thread_count

CPU = torch.device("cpu")

_CUBLAS_VARIABLE = "CUBLAS_WORKSPACE_CONFIG"
_DETERMINISTIC_CUBLAS_WORKSPACE = ":4096:8"


def resolve_device(name: str | None) -> torch.device:
    """Return the device `name`. None means `COLDLINK_DEVICE`, or else "auto": a GPU if there is one.

    Raises:
        ColdlinkError: This machine has no such device.
    """
    name = name or os.environ.get("COLDLINK_DEVICE") or "auto"
    gpu_count = torch.cuda.device_count()
    valid_names = ["auto", "cpu"]
    if gpu_count:
        valid_names += ["cuda", *(f"cuda:{index}" for index in range(gpu_count))]
    if name not in valid_names:
        raise ColdlinkError(f"PyTorch has no device {name!r} here: choose from {', '.join(valid_names)}.")
    if name == "auto":
        return torch.device("cuda") if gpu_count and torch.cuda.is_available() else CPU
    return torch.device(name)


@contextmanager
def configure_torch(device: torch.device) -> Iterator[None]:
    """Run the block on coldlink's thread count and, if `device` is a GPU, with deterministic algorithms.

    By default a GPU sums in no fixed order, so that a seeded fit would not be reproducible.
    """
    needs_determinism = device != CPU and not torch.are_deterministic_algorithms_enabled()
    determinism = _use_deterministic_algorithms() if needs_determinism else nullcontext()
    with use_thread_count(get_thread_count()), determinism:
        yield


@contextmanager
def use_thread_count(thread_count: int) -> Iterator[None]:
    """Run PyTorch on `thread_count` threads inside the block, and restore its setting afterwards."""
    original_count = torch.get_num_threads()
    torch.set_num_threads(thread_count)
    try:
        yield
    finally:
        torch.set_num_threads(original_count)


@contextmanager
def _use_deterministic_algorithms() -> Iterator[None]:
    """Enable deterministic mode, and set the cuBLAS workspace that it requires unless the user has.

    That mode also fills each new tensor with NaN, which costs a kernel launch and changes no result here.
    """
    sets_variable = _CUBLAS_VARIABLE not in os.environ
    if sets_variable:
        os.environ[_CUBLAS_VARIABLE] = _DETERMINISTIC_CUBLAS_WORKSPACE
    fills_memory = deterministic.fill_uninitialized_memory  # type: ignore[attr-defined]
    torch.use_deterministic_algorithms(True)
    deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        deterministic.fill_uninitialized_memory = fills_memory  # type: ignore[attr-defined]
        if sets_variable:
            os.environ.pop(_CUBLAS_VARIABLE, None)
