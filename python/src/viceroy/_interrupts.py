"""Turns Ctrl-C into an interrupt of the Java call that the main thread is making.

Python runs a signal's handler only once such a call has returned, but it writes the signal's number to its wake-up
descriptor at once. So each call borrows that descriptor, and a thread waits at the other end. No handler is replaced.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from viceroy._errors import is_java
from viceroy._sigaction import action_of, set_action


@contextlib.contextmanager
def deferring_ctrl_c() -> Iterator[None]:
    """Runs the program's handler for Ctrl-C only once the block has ended."""
    handler = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    arrivals: list[FrameType | None] = []
    # A native library may have put its own handler in front of Python's.
    action = action_of(signal.SIGINT)
    signal.signal(signal.SIGINT, lambda _, frame: arrivals.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        set_action(signal.SIGINT, action)
        if arrivals:
            handler(signal.SIGINT, arrivals[0])


class Interrupts:
    """Belongs to the main thread, which makes it."""

    def __init__(self, thread_class: Any) -> None:
        self._java_thread = thread_class.currentThread()
        self._clear_interrupt = thread_class.interrupted
        self._signals, wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._wakeup = (wakeup,)
        self._lock = threading.Lock()
        self._calling = False
        self._displaced: list[int] = []
        threading.Thread(target=self._watch, name="viceroy-interrupts", daemon=True).start()

    def call(self, function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
        if self._calling:
            return function(*args)
        displaced: list[int] = []
        try:
            try:
                self._displaced = displaced
                self._calling = True
                # A handler may raise after any call. Here none can run between the swap and the storing of its result.
                displaced.extend(map(signal.set_wakeup_fd, self._wakeup))
                return function(*args)
            finally:
                self._calling = False
                if displaced:
                    signal.set_wakeup_fd(displaced[0])
        except BaseException as failure:
            # Neither a signal that the watcher has yet to see nor its interrupt may reach the next call.
            with self._lock:
                self._take_signals()
                self._clear_interrupt()
            if failure.__context__ is not None and is_java(failure.__context__):
                failure.__context__ = None
            raise

    def leave_to_parent(self) -> None:
        """In a child that another thread forked during a call, gives the wake-up descriptor back."""
        if self._calling and self._displaced:
            signal.set_wakeup_fd(self._displaced[0])

    def _watch(self) -> None:
        readable = select.poll()
        readable.register(self._signals, select.POLLIN)
        while readable.poll():
            with self._lock:
                pressed = signal.SIGINT in self._take_signals()
                # Another handler may only set a flag, and expect the call to finish.
                if pressed and self._calling and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                    self._java_thread.interrupt()

    def _take_signals(self) -> bytes:
        try:
            numbers = os.read(self._signals, 4096)
        except BlockingIOError:
            return b""
        # An event loop learns of its signals from the descriptor that the call displaced.
        for descriptor in self._displaced:
            with contextlib.suppress(OSError):
                os.write(descriptor, numbers)
        return numbers
