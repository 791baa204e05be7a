"""The JVM inside this process, from its first use to the program's exit. Java's strings arrive as `str`."""

from __future__ import annotations

import atexit
import contextlib
import functools
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from threading import get_ident
from typing import Any

from viceroy import _errors, _fault_signals, _forks, _launch
from viceroy._errors import ClosedError, Error, MisuseError
from viceroy._interrupts import Interrupts, deferring_ctrl_c
from viceroy._logs import LogRelay

_FORKED = (
    "Viceroy cannot be used in a process that was forked after its first use: "
    "start the process with the method 'spawn', or fork before that use"
)
_STRAGGLER_SECONDS = 5

_start_lock = threading.Lock()
_closers: dict[object, Callable[[], None]] = {}
_shutdown = contextlib.ExitStack()
_start_began = False
_cut_off: Callable[[], None] | None = None
_interrupts: Interrupts | None = None
_main_thread = threading.main_thread().ident


def check_usable() -> None:
    """Raises in a child that was forked after the JVM had started, and once the program's exit has closed the nodes."""
    if _errors.refusal is not None:
        raise _errors.refusal()


def java_class(name: str) -> Any:
    """Returns a Java class, and starts the JVM if this is its first use."""
    check_usable()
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
    if _errors.refusal is not None:
        raise _errors.refusal()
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
    global _start_began, _cut_off
    _launch.check_possible()
    # A start that is cut short cannot be made again.
    with deferring_ctrl_c():
        _start_began = True
        try:
            signals = _fault_signals.FaultSignals()
            with signals.starting_jvm():
                _cut_off = _launch.start()
            _shutdown.callback(signals.stop)
            # These run from the last to the first. A thread that JPype detached behind a held collection would hang.
            _shutdown.callback(_launch.stop_collections)
            _shutdown.callback(_wait_for_stragglers)
            _shutdown.callback(_cut_off)
            _shutdown.callback(_launch.stop_reference_thread)
            _shutdown.callback(LogRelay(sys.modules["jpype"].JClass("io.viceroy.internal.logging.LogQueue")).stop)
        except Exception as failure:
            # A process has only one try.
            _errors.refusal = functools.partial(Error, f"Viceroy could not start: {failure}")
            raise _errors.refusal() from None


def _after_fork() -> None:
    global _main_thread, _start_lock
    _main_thread = get_ident()
    _start_lock = threading.Lock()
    if not _start_began or _errors.refusal is _forked:
        return
    _errors.refusal = _forked
    if _interrupts is not None:
        _interrupts.leave_to_parent()
    if _cut_off is not None:
        _cut_off()
    _forks.close_inherited_descriptors()


def _forked() -> Error:
    return MisuseError(_FORKED)


def _at_exit() -> None:
    if _errors.refusal is _forked:
        return
    with _start_lock:
        started = _start_began
    if not started:
        return
    with _shutdown:
        try:
            _close_nodes()
        finally:
            _errors.refusal = functools.partial(ClosedError, "the program is exiting, and its nodes have been closed")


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
    ours = {thread.ident for thread in threading.enumerate() if thread.name.startswith("viceroy-")}
    stragglers = sys._current_frames().keys() - ours - {get_ident()}
    while stragglers and time.monotonic() < deadline:
        # A thread that has been seen outside this package cannot enter Java again.
        stragglers &= {
            each for each, top in sys._current_frames().items() if top.f_code.co_filename.startswith(package)
        }
        time.sleep(0.005)


_fault_signals.keep_ray_away()
# Registered at import, so that the program's own exit functions run first and can still use their nodes.
atexit.register(_at_exit)
os.register_at_fork(after_in_child=_after_fork)
