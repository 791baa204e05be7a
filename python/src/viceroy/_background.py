"""Runs a node's calls in the background, for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import threading
from typing import Any

from viceroy._errors import translated, translating
from viceroy._jvm import java_class


class Background:
    """Starts calls on Java's virtual threads. One thread of Python's hands their outcomes to the event loops.

    It has no lock, since a signal's handler may close the node in the middle of any call.
    """

    def __init__(self, calls: Any) -> None:
        self._java = java_class("io.viceroy.internal.python.BackgroundCalls")(calls)
        self._ids = itertools.count(1)
        # Holds each call's memory until Java is done with it, even if the task or its loop is gone by then.
        self._running: dict[int, tuple[asyncio.Future[Any], object]] = {}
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
        self._java.close()
        if threading.current_thread() is not self._taker:
            self._taker.join()

    @translating
    def _start(self, name: str, arguments: tuple[Any, ...], waiting: tuple[asyncio.Future[Any], object]) -> int:
        boxed = java_class("[Ljava.lang.Object;")(arguments)
        call_id = next(self._ids)
        try:
            self._running[call_id] = waiting
            self._java.start(call_id, name, boxed)
        except BaseException:
            # A signal's handler may raise anything, also when the call has started.
            self._java.abort(call_id)
            self._running.pop(call_id, None)
            raise
        return call_id

    def _deliver(self) -> None:
        while (outcome := self._java.take()) is not None:
            self._hand_over(outcome)

    def _hand_over(self, outcome: Any) -> None:
        ended = self._running.pop(int(outcome.id()), (None, None))[0]
        if ended is not None:
            # The loop may be closed.
            with contextlib.suppress(RuntimeError):
                ended.get_loop().call_soon_threadsafe(ended.set_result, outcome)
