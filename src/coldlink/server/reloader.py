"""Reloading the served predictor when its file changes."""

import hashlib
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

from coldlink import io
from coldlink.api import Predictor
from coldlink.exceptions import ColdlinkError
from coldlink.utils.logging import capture_warnings, log_info, warn

RELOAD_TIMEOUT_SECONDS = 2.0
"""How long requests wait for a reload. After that, they get the previous predictor until it finishes."""
MIN_RETRY_DELAY_SECONDS = 1.0
"""The delay after the first failed reload of a file. It doubles after each further failure."""
MAX_RETRY_DELAY_SECONDS = 60.0

type ModelStatus = Literal["ok", "reloading", "stale"]


class ServedModel(NamedTuple):
    """A predictor, and an opaque `version` that changes when its file or its number of facts does."""

    predictor: Predictor
    version: str


class _FileSignature(NamedTuple):
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


class _Reload(NamedTuple):
    file_signature: _FileSignature | None
    finished: threading.Event
    deadline: float
    """The value of `time.monotonic` at which requests stop waiting for `finished`."""


class _Failure(NamedTuple):
    file_signature: _FileSignature | None
    retry_delay: float
    retry_time: float
    """The value of `time.monotonic` from which the same file is loaded again."""


class ModelReloader:
    """A thread-safe holder of the served predictor.

    Args:
        load_predictor: Called once here, and in a background thread whenever `path` has changed. A call
            that fails is retried with exponential backoff.
        path: The model file to watch, or None never to reload.
    """

    def __init__(self, load_predictor: Callable[[], Predictor], path: Path | None = None) -> None:
        self._load_predictor = load_predictor
        self._path = path
        self._lock = threading.Lock()  # Guards the next three attributes. It is never held during a load.
        self._active_reload: _Reload | None = None
        self._failure: _Failure | None = None
        self._served_signature = self._read_file_signature()
        self._served_model = self._prepare_model(self._served_signature)

    def get_predictor(self) -> Predictor:
        """Return the predictor of `get_served_model`."""
        return self.get_served_model().predictor

    def get_served_model(self) -> ServedModel:
        """Return the model, after waiting up to `RELOAD_TIMEOUT_SECONDS` for a changed file to load."""
        with self._lock:
            self._start_reload_if_due()
            reload = self._active_reload
        if reload is not None:
            reload.finished.wait(max(0, reload.deadline - time.monotonic()))
        return self._served_model

    def get_status(self) -> ModelStatus:
        """Return whether the predictor is that of the file, and start a reload if not. It never waits."""
        with self._lock:
            self._start_reload_if_due()
            if self._failure is not None:
                return "stale"
            reload = self._active_reload
            is_loading = reload is not None and reload.file_signature != self._served_signature
            return "reloading" if is_loading else "ok"

    def _start_reload_if_due(self) -> None:
        if self._active_reload is not None:
            return
        file_signature = self._read_file_signature()
        if file_signature == self._served_signature:
            self._failure = None
            return
        failure = self._get_failure(file_signature)
        if failure is not None and time.monotonic() < failure.retry_time:
            return
        # Requests do not wait for a retry, which is likely to fail again.
        timeout = RELOAD_TIMEOUT_SECONDS if failure is None else 0
        reload = _Reload(file_signature, threading.Event(), time.monotonic() + timeout)
        try:
            threading.Thread(target=self._run_reload, args=(reload,), daemon=True).start()
            self._active_reload = reload
        except RuntimeError, MemoryError:  # The process cannot start another thread.
            self._schedule_retry(file_signature)

    def _run_reload(self, reload: _Reload) -> None:
        """Load the file, and after a failure start the retry, even if no request arrives."""
        try:
            retry_delay = self._try_reload(reload.file_signature)
        finally:
            with self._lock:
                self._active_reload = None
            reload.finished.set()
        if retry_delay is not None:
            time.sleep(retry_delay)
            self.get_status()

    def _try_reload(self, file_signature: _FileSignature | None) -> float | None:
        """Replace the predictor and return None, or else return the delay before the retry."""
        try:
            self._served_model = self._prepare_model(file_signature)
        except BaseException as error:  # A panic in a Rust library is not an `Exception`.
            with self._lock:
                is_retry = self._get_failure(file_signature) is not None
                retry_delay = self._schedule_retry(file_signature)
            if not is_retry:
                cause = error.message if isinstance(error, ColdlinkError) else f"Loading raised {error!r}."
                warn(t"Still serving the previous model, and retrying. {cause}")
            return retry_delay
        with self._lock:
            self._served_signature = file_signature
            self._failure = None
        log_info(f"Reloaded {self._path}.")
        return None

    def _schedule_retry(self, file_signature: _FileSignature | None) -> float:
        """Record a failure, and return the delay before its retry."""
        previous_failure = self._get_failure(file_signature)
        if previous_failure is None:
            delay = MIN_RETRY_DELAY_SECONDS
        else:
            delay = min(2 * previous_failure.retry_delay, MAX_RETRY_DELAY_SECONDS)
        self._failure = _Failure(file_signature, delay, time.monotonic() + delay)
        return delay

    def _get_failure(self, file_signature: _FileSignature | None) -> _Failure | None:
        """Return the latest failure, if it is that of this version of the file."""
        failure = self._failure
        return failure if failure is not None and failure.file_signature == file_signature else None

    def _prepare_model(self, file_signature: _FileSignature | None) -> ServedModel:
        """Load a predictor and run one query, which builds its indexes, so that no request waits for them."""
        predictor = self._load_predictor()
        if len(predictor.graph.facts):
            with capture_warnings():
                predictor.predict(
                    subject=io.format_entities(predictor.graph.entities.text[:1], predictor.graph)[0]
                )
        # Without the inode and the change time, replicas that serve copies of one file agree on the version.
        file_key = file_signature and (file_signature.size, file_signature.modified_ns)
        key = repr((file_key, len(predictor.graph.facts), len(predictor.graph.entities)))
        return ServedModel(predictor, hashlib.blake2b(key.encode(), digest_size=8).hexdigest())

    def _read_file_signature(self) -> _FileSignature | None:
        """Return what identifies the file's version, or None if there is no readable file."""
        if self._path is None:
            return None
        try:
            status = self._path.stat()
        except OSError:
            return None
        return _FileSignature(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
