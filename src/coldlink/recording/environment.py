"""The code, library versions and memory use that a run record stores."""

import os
import platform
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any
lazy import resource

from coldlink.utils.filesystem import compute_source_digest
from coldlink.utils.threads import get_thread_count

_RECORDED_PACKAGES = ("coldlink", "numpy", "numba", "polars", "torch")
_MEGABYTE = 2**20
_CHECKOUT_DIRECTORY = Path(__file__).parents[3]
_COMMIT_LENGTH = 7
_GIT_TIMEOUT_SECONDS = 10


def describe_environment() -> dict[str, str | int]:
    """Return the identity of the code, the library versions, the architecture and the thread count."""
    commit = find_commit(_CHECKOUT_DIRECTORY)
    return {
        **({"commit": commit} if commit else {}),
        "source_digest": compute_source_digest(),
        **{
            package: distribution.version
            for package in _RECORDED_PACKAGES
            if (distribution := next(iter(metadata.distributions(name=package)), None))
        },
        "python": platform.python_version(),
        "machine": platform.machine(),
        "threads": get_thread_count(),
    }


def describe_fit(seconds: float, parameter_count: int) -> dict[str, Any]:
    """Return the costs that `Run.fit_info` stores, for a fit that has just ended."""
    return {
        "seconds": round(seconds, 2),
        "peak_memory_mb": measure_peak_memory_mb(),
        **measure_gpu_usage(),
        "parameters": parameter_count,
    }


def find_commit(checkout_directory: Path) -> str | None:
    """Return the checkout's commit, with "-dirty" if `src/` differs from it, or None if there is none."""
    if not (checkout_directory / ".git").exists() or not (checkout_directory / "src" / "coldlink").is_dir():
        return None

    def run_git(*arguments: str) -> str:
        command = ["git", "-C", str(checkout_directory), *arguments]
        return subprocess.check_output(
            command,
            env=os.environ | {"GIT_OPTIONAL_LOCKS": "0"},
            stderr=subprocess.DEVNULL,
            text=True,
            timeout=_GIT_TIMEOUT_SECONDS,
        ).strip()

    try:
        commit = run_git("rev-parse", "HEAD")[:_COMMIT_LENGTH]
        return f"{commit}-dirty" if run_git("status", "-z", "src") else commit
    except OSError, subprocess.SubprocessError:
        return None


def get_code_label(fit_info: dict[str, Any]) -> str | None:
    """Return the commit that a run was measured on, or else the package's version."""
    environment = fit_info.get("environment", {})
    return environment.get("commit") or environment.get("coldlink")


def measure_peak_memory_mb() -> int | None:
    """Return the peak resident memory of this process so far, or None on Windows, which lacks `resource`."""
    if sys.platform == "win32":
        return None
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / _MEGABYTE)


def measure_gpu_usage() -> dict[str, str | int]:
    """Return the name and peak memory of the GPU that this process has used most; empty if it used none."""
    torch = sys.modules.get("torch")
    if torch is None or not torch.cuda.is_initialized():
        return {}
    device_index = max(range(torch.cuda.device_count()), key=torch.cuda.max_memory_allocated)
    return {
        "gpu": torch.cuda.get_device_name(device_index),
        "peak_gpu_memory_mb": round(torch.cuda.max_memory_allocated(device_index) / _MEGABYTE),
    }
