"""Runs a node's calls in the background, for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import threading
from typing import Any

from viceroy._errors import ClosedError, translated, translating
from viceroy._jvm import java_class


class Background:
    """Starts calls on Java's virtual threads. One thread of Python's hands their outcomes to the event loops."""

    def __init__(self, calls: Any) -> None:
        self._java = java_class("io.viceroy.internal.python.BackgroundCalls")(calls)
        self._ids = itertools.count(1)
        self._lock = threading.RLock()
        self._closed = False
        # Holds each call's memory until Java is done with it, even if the task or its loop is gone by then.
        self._running: dict[int, tuple[asyncio.Future[Any], object]] = {}
        self._interrupted: list[object] = []
        self._taker = threading.Thread(target=self._deliver, name="viceroy-outcomes", daemon=True)
        self._taker.start()

    async def call(self, name: str, arguments: tuple[Any, ...], held: object) -> Any:
        """Runs a method of `NodeCalls`. A task that is cancelled goes on only once the call has ended."""
        ended = asyncio.get_running_loop().create_future()
        call_id = self._start(name, arguments, (ended, held))
        cancellation = None
        while not ended.done():
            try:
                await asyncio.shield(ended)
            except asyncio.CancelledError as error:
                cancellation = error
                self._java.cancel(call_id)
        try:
            if cancellation is not None:
                raise cancellation
            if ended.result().failure() is not None:
                raise translated(ended.result().failure())
        finally:
            del cancellation
        return ended.result().result()

    def close(self) -> None:
        """Waits for the calls, which the closing of their node has ended."""
        with self._lock:
            self._closed = True
        self._java.wake()
        if threading.current_thread() is not self._taker:
            self._taker.join()

    @translating
    def _start(self, name: str, arguments: tuple[Any, ...], waiting: tuple[asyncio.Future[Any], object]) -> int:
        boxed = java_class("[Ljava.lang.Object;")(arguments)
        with self._lock:
            if self._closed:
                raise ClosedError("the node is closed")
            call_id = next(self._ids)
            self._running[call_id] = waiting
            try:
                self._java.start(call_id, name, boxed)
            except KeyboardInterrupt:
                # The call may have started or not, so its memory stays and nothing waits for it.
                self._interrupted.append(self._running.pop(call_id))
                self._java.cancel(call_id)
                raise
            except Exception:
                del self._running[call_id]
                raise
        return call_id

    def _deliver(self) -> None:
        while not self._is_finished():
            self._hand_over(self._java.take())

    def _is_finished(self) -> bool:
        with self._lock:
            return self._closed and not self._running

    def _hand_over(self, outcome: Any) -> None:
        ended = self._running.pop(int(outcome.id()), (None, None))[0]
        if ended is not None:
            # The loop may be closed.
            with contextlib.suppress(RuntimeError):
                ended.get_loop().call_soon_threadsafe(ended.set_result, outcome)
