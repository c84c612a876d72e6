"""Running jobs in worker threads, so that batches neither starve single queries nor outlive their clients."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from http import HTTPStatus
from typing import Any

import anyio.to_thread
from fastapi import Request
from starlette.requests import ClientDisconnect

from coldlink.server.errors import RequestRejectedError
from coldlink.utils.threads import get_thread_count

MAX_RUNNING_BATCHES = 2
MAX_WAITING_BATCHES = 100

# A request above any of these limits is a batch. The explorer's requests are within them.
_MAX_INTERACTIVE_QUERIES = 50
_MAX_INTERACTIVE_ANSWERS = 1_000
_MAX_INTERACTIVE_EXPLAINED_ANSWERS = 20
_MAX_INTERACTIVE_ROWS = 2_000

_MAX_PAUSE_SECONDS = 0.25

type Checkpoint = Callable[[], None]
"""What a batch calls between groups of queries. It pauses the batch, or raises `ClientDisconnect`."""


def is_batch(query_count: int, top: int = 1, explain: bool = False, row_count: int = 0) -> bool:
    """Return whether a request is too large to share the threads of single queries.

    Args:
        query_count: The number of queries or pairs.
        top: The number of answers for each query.
        explain: Whether each answer has reasons.
        row_count: The number of rows and labels in the request's body.
    """
    max_answers = _MAX_INTERACTIVE_EXPLAINED_ANSWERS if explain else _MAX_INTERACTIVE_ANSWERS
    return (
        query_count > _MAX_INTERACTIVE_QUERIES
        or query_count * top > max_answers
        or row_count > _MAX_INTERACTIVE_ROWS
    )


class Scheduler:
    """Runs interactive jobs in the default thread pool, and batches in threads of their own."""

    def __init__(self) -> None:
        self._batch_limiter = anyio.CapacityLimiter(MAX_RUNNING_BATCHES)
        # Only the event loop modifies the counts, which include waiting jobs.
        self._batch_count = 0
        self._interactive_count = 0
        # The event loop needs a core too.
        self._group_limiter = anyio.CapacityLimiter(max(1, get_thread_count() - 1))
        self._waiting_groups: dict[Hashable, tuple[list[Any], asyncio.Task[Sequence[Any]]]] = {}

    async def run_job[T](self, request: Request, job: Callable[[Checkpoint | None], T], as_batch: bool) -> T:
        """Return the result of `job`, which gets a checkpoint if it runs as a batch.

        Raises:
            ClientDisconnect: The client of `request` disconnected before the job started, or during a batch.
            RequestRejectedError: Too many batches are waiting.
        """
        disconnected = threading.Event()
        watcher = asyncio.create_task(_wait_for_disconnect(request, disconnected))
        try:
            if as_batch:
                return await self._run_batch(job, watcher, disconnected)
            return await self._run_interactive_job(job, disconnected)
        finally:
            watcher.cancel()

    async def run_coalesced_job[I, T](
        self, key: Hashable, item: I, job: Callable[[list[I]], Sequence[T]]
    ) -> T:
        """Return the result for `item` of `job`, which maps a list of items to their results.

        The items with the same `key` that arrive until a thread is free share one call. None waits longer.
        """

        async def run_group(items: list[I]) -> Sequence[T]:
            self._interactive_count += 1
            try:
                async with self._group_limiter:
                    if key in self._waiting_groups and self._waiting_groups[key][0] is items:
                        del self._waiting_groups[key]
                    return await anyio.to_thread.run_sync(job, items)
            finally:
                self._interactive_count -= 1

        items, task = self._waiting_groups.get(key, ([], None))
        if task is None or len(items) == _MAX_INTERACTIVE_QUERIES:
            items = []
            task = asyncio.create_task(run_group(items))
            self._waiting_groups[key] = items, task
        index = len(items)
        items.append(item)
        return (await asyncio.shield(task))[index]

    async def _run_interactive_job[T](self, job: Callable[[None], T], disconnected: threading.Event) -> T:
        def run_unless_disconnected() -> T:
            if disconnected.is_set():
                raise ClientDisconnect
            return job(None)

        self._interactive_count += 1
        try:
            return await anyio.to_thread.run_sync(run_unless_disconnected)
        finally:
            self._interactive_count -= 1

    async def _run_batch[T](
        self, job: Callable[[Checkpoint], T], watcher: asyncio.Task[None], disconnected: threading.Event
    ) -> T:
        if self._batch_count >= MAX_RUNNING_BATCHES + MAX_WAITING_BATCHES:
            message = "The server is busy with other batches. Retry later."
            raise RequestRejectedError(HTTPStatus.SERVICE_UNAVAILABLE, message)
        self._batch_count += 1
        try:
            # The scope ends a wait for a thread at once. `run_sync` shields a job that has started.
            with anyio.CancelScope() as scope:
                watcher.add_done_callback(lambda _: scope.cancel())
                return await anyio.to_thread.run_sync(
                    lambda: job(self._create_checkpoint(disconnected)), limiter=self._batch_limiter
                )
            raise ClientDisconnect
        finally:
            self._batch_count -= 1

    def _create_checkpoint(self, disconnected: threading.Event) -> Checkpoint:
        """Return a function that, while interactive jobs arrive, pauses a batch for as long as it has run."""
        resume_time = time.monotonic()

        def pause_or_cancel() -> None:
            nonlocal resume_time
            run_seconds = time.monotonic() - resume_time
            pause_seconds = min(run_seconds, _MAX_PAUSE_SECONDS) if self._interactive_count else 0
            if disconnected.wait(pause_seconds):
                raise ClientDisconnect
            resume_time = time.monotonic()

        return pause_or_cancel


async def _wait_for_disconnect(request: Request, disconnected: threading.Event) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    disconnected.set()
