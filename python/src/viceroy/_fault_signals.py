"""Keeps the JVM's handlers for SIGSEGV and the other fault signals in place.

HotSpot stops its threads for a collection by making them fault, so a handler that replaces its own ends the process
at the next collection. A handler that was there first is safe: HotSpot passes it every fault that is not its own.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import logging
import os
import signal
import threading
from collections.abc import Iterator
from typing import Any

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_CHECK_SECONDS = 0.02

_log = logging.getLogger("viceroy")
# These calls do not block, so they keep the GIL.
_libc = ctypes.PyDLL(None)
_enable, _disable, _is_enabled = faulthandler.enable, faulthandler.disable, faulthandler.is_enabled


class _Action(ctypes.Structure):
    """Linux's `struct sigaction`."""

    _fields_ = (("handler", ctypes.c_size_t), ("rest", ctypes.c_char * 144))


class _Symbol(ctypes.Structure):
    """Linux's `Dl_info`."""

    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def keep_ray_away() -> None:
    """Asks Ray to install no fault handler. Its own would replace the JVM's, and `ray.shutdown` would remove both."""
    os.environ.setdefault("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", "1")


class FaultSignals:
    """Made before the JVM starts, and told when it has."""

    def __init__(self) -> None:
        self._nowhere = os.open(os.devnull, os.O_WRONLY)
        self._dumps_tracebacks = _is_enabled()
        self._stopped = threading.Event()

    @contextlib.contextmanager
    def starting_jvm(self) -> Iterator[None]:
        # With libjsig preloaded, later handlers go behind the JVM's by themselves.
        if hasattr(_libc, "JVM_begin_signal_setting"):
            yield
            return
        self._pin_faulthandler()
        yield
        actions = {number: _action(number) for number in _FAULTS}
        threading.Thread(target=self._guard, args=(actions,), name="viceroy-signals", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def _pin_faulthandler(self) -> None:
        """Leaves faulthandler installed behind the JVM for good. From then on, `enable` only changes its file."""

        def enable(*args: Any, **kwargs: Any) -> None:
            _enable(*args, **kwargs)
            self._dumps_tracebacks = True

        def disable() -> bool:
            _enable(self._nowhere)
            was_enabled, self._dumps_tracebacks = self._dumps_tracebacks, False
            return was_enabled

        if not _is_enabled():
            _enable(self._nowhere)
        vars(faulthandler).update(enable=enable, disable=disable, is_enabled=lambda: self._dumps_tracebacks)

    def _guard(self, actions: dict[signal.Signals, _Action]) -> None:
        while not self._stopped.wait(_CHECK_SECONDS):
            replaced = {n: found for n in actions if (found := _action(n).handler) != actions[n].handler}
            if not replaced:
                continue
            if not _is_enabled():
                # The JVM passes real faults to faulthandler, which ignores them while it is off.
                _enable(self._nowhere)
                self._dumps_tracebacks = False
            for number, action in actions.items():
                _libc.sigaction(number, ctypes.byref(action), None)
            number, handler = next(iter(replaced.items()))
            _log.warning(
                "The JVM's handler for %s was replaced by %s, and has been put back. The process could have crashed "
                "meanwhile: set that handler before Viceroy's first use, or preload the runtime's libjsig.so",
                number.name,
                _describe(handler),
            )


def _action(number: int) -> _Action:
    action = _Action()
    _libc.sigaction(number, None, ctypes.byref(action))
    return action


def _describe(handler: int) -> str:
    if handler in (signal.SIG_DFL, signal.SIG_IGN):
        return signal.Handlers(handler).name
    symbol = _Symbol()
    if _libc.dladdr(ctypes.c_void_p(handler), ctypes.byref(symbol)) and symbol.file:
        return f"one in {os.fsdecode(symbol.file)}"
    return "another"
