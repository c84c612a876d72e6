"""The thread count that kernels and PyTorch share, and a parallel map."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from coldlink.exceptions import ColdlinkError


def get_thread_count() -> int:
    """Return `COLDLINK_THREADS`, or else the number of usable cores; and 1 inside a Dask task.

    A Dask worker already runs one task on each of its threads.

    Raises:
        ColdlinkError: `COLDLINK_THREADS` is not a positive integer.
    """
    if _is_dask_task():
        return 1
    setting = os.environ.get("COLDLINK_THREADS")
    if not setting:
        return os.process_cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ColdlinkError(f"COLDLINK_THREADS must be an integer of at least 1, not {setting!r}.")
    return int(setting)


def map_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield `function(item)` in order, computed on all threads with at most two pending results each."""
    if len(items) <= 1 or (thread_count := get_thread_count()) == 1:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(thread_count) as executor:
        yield from executor.map(function, items, buffersize=2 * thread_count)


@contextmanager
def use_single_blas_thread() -> Iterator[None]:
    """Run NumPy's matrix products on the calling thread during a block.

    BLAS's own threads gain nothing on small matrices, stall on busy cores, and can change the rounding.
    """
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, user_api="blas"):
        yield


@contextmanager
def limit_openmp_spin_count() -> Iterator[None]:
    """Set `GOMP_SPINCOUNT` during a block that may import PyTorch, unless the user has set it.

    OpenMP reads the variable once, as it loads, and has no function to change it. With the default, a
    hundred times this value, an idle thread on busy cores keeps the core that a working one needs.
    """
    if "GOMP_SPINCOUNT" in os.environ or "torch" in sys.modules:
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        os.environ.pop("GOMP_SPINCOUNT", None)


def _is_dask_task() -> bool:
    if (worker_module := sys.modules.get("distributed.worker")) is None:
        return False
    try:
        worker_module.get_worker()
    except ValueError:
        return False
    return True
