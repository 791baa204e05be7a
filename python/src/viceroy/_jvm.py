"""The JVM inside this process, from its first use to the program's exit. Java's strings arrive as `str`."""

from __future__ import annotations

import atexit
import contextlib
import functools
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from threading import get_ident
from types import FrameType
from typing import Any

from viceroy import _fault_signals, _forks, _launch
from viceroy._errors import ClosedError, Error, MisuseError
from viceroy._interrupts import Interrupts
from viceroy._logs import LogRelay

_FORKED = (
    "Viceroy cannot be used in a process that was forked after its first use: "
    "start the process with the method 'spawn', or fork before that use"
)
_STRAGGLER_SECONDS = 0.5

_start_lock = threading.Lock()
_closers: dict[object, Callable[[], None]] = {}
_shutdown = contextlib.ExitStack()
_refusal: Callable[[], Error] | None = None
_start_began = False
_detach: Callable[[], None] | None = None
_interrupts: Interrupts | None = None
_main_thread = threading.main_thread().ident


def check_usable() -> None:
    """Raises in a child that was forked after the JVM had started, and once the program's exit has closed the nodes."""
    if _refusal is not None:
        raise _refusal()


def java_class(name: str) -> Any:
    """Returns a Java class, and starts the JVM if this is its first use."""
    if _refusal is not None:
        raise _refusal()
    return _loaded(name)


def on_exit(close: Callable[[], None]) -> Callable[[], None]:
    """Has `close` called when the program exits, and returns a function that takes this back."""
    key = object()
    _closers[key] = close

    def unregister() -> None:
        _closers.pop(key, None)

    return unregister


def call_interruptibly(function: Callable[..., Any], *args: Any) -> Any:
    """Makes a blocking Java call. On the main thread, Ctrl-C interrupts the call and is handled once it has ended."""
    global _interrupts
    if _refusal is not None:
        raise _refusal()
    if get_ident() != _main_thread:
        return function(*args)
    if _interrupts is None:
        _interrupts = Interrupts(_loaded("java.lang.Thread"))
    return _interrupts.call(function, args)


@functools.cache
def _loaded(name: str) -> Any:
    with _start_lock:
        check_usable()
        if not _start_began:
            _start()
    return sys.modules["jpype"].JClass(name)


def _start() -> None:
    global _start_began, _detach, _refusal
    _launch.check_possible()
    with _holding_back_ctrl_c():
        _start_began = True
        try:
            signals = _fault_signals.FaultSignals()
            with signals.starting_jvm():
                _detach = _launch.start()
            _shutdown.callback(signals.stop)
            _shutdown.callback(_wait_for_stragglers)
            _shutdown.callback(_detach)
            _shutdown.callback(LogRelay(sys.modules["jpype"].JClass("io.viceroy.internal.logging.LogQueue")).stop)
        except Exception as failure:
            # A process has only one try.
            _refusal = functools.partial(Error, f"Viceroy could not start: {failure}")
            raise _refusal() from None


@contextlib.contextmanager
def _holding_back_ctrl_c() -> Iterator[None]:
    """A start that is cut short cannot be made again."""
    handler = signal.getsignal(signal.SIGINT)
    if get_ident() != _main_thread or not callable(handler):
        yield
        return
    arrivals: list[FrameType | None] = []
    signal.signal(signal.SIGINT, lambda _, frame: arrivals.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrivals:
            handler(signal.SIGINT, arrivals[0])


def _after_fork() -> None:
    global _refusal, _main_thread, _start_lock
    _main_thread = get_ident()
    _start_lock = threading.Lock()
    if not _start_began or _refusal is _forked:
        return
    _refusal = _forked
    if _interrupts is not None:
        _interrupts.leave_to_parent()
    if _detach is not None:
        _detach()
    _forks.close_inherited_descriptors()


def _forked() -> Error:
    return MisuseError(_FORKED)


def _at_exit() -> None:
    global _refusal
    if _refusal is _forked:
        return
    with _start_lock:
        started = _start_began
    if not started:
        return
    with _shutdown:
        try:
            _close_nodes()
        finally:
            _refusal = functools.partial(ClosedError, "the program is exiting, and its nodes have been closed")


def _close_nodes() -> None:
    while _closers:
        try:
            _closers.popitem()[1]()
        except Exception:
            logging.getLogger("viceroy").exception("A node failed to close at exit")


def _wait_for_stragglers() -> None:
    """Lets daemon threads leave Java. Python ends one that returns later, which JPype turns into an abort."""
    package = os.path.dirname(__file__)
    deadline = time.monotonic() + _STRAGGLER_SECONDS
    while time.monotonic() < deadline:
        ours = {thread.ident for thread in threading.enumerate() if thread.name.startswith("viceroy-")} | {get_ident()}
        files = [frame.f_code.co_filename for ident, frame in sys._current_frames().items() if ident not in ours]
        if not any(file.startswith(package) for file in files):
            return
        time.sleep(0.005)


_fault_signals.keep_ray_away()
# Registered at import, so that the program's own exit functions run first and can still use their nodes.
atexit.register(_at_exit)
os.register_at_fork(after_in_child=_after_fork)
