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
import sys
import threading
from collections.abc import Iterator
from typing import Any

from viceroy._sigaction import Action, action_of, set_action

_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)
_CHECK_SECONDS = 0.02
_RAY_SWITCH = "RAY_DISABLE_FAILURE_SIGNAL_HANDLER"

_log = logging.getLogger("viceroy")
_libc = ctypes.PyDLL(None)
_enable, _disable, _is_enabled = faulthandler.enable, faulthandler.disable, faulthandler.is_enabled


class _Symbol(ctypes.Structure):
    """Linux's `Dl_info`."""

    _fields_ = (("file", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3))


def keep_ray_away() -> None:
    """Asks Ray to install no fault handler. Its own would replace the JVM's, and `ray.shutdown` would remove both."""
    if _RAY_SWITCH in os.environ:
        return
    os.environ[_RAY_SWITCH] = "1"
    # Ray reads the variable as it is imported.
    if constants := sys.modules.get("ray._private.ray_constants"):
        setattr(constants, _RAY_SWITCH, True)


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
        actions = {number: action_of(number) for number in _FAULTS}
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

    def _guard(self, actions: dict[signal.Signals, Action]) -> None:
        while not self._stopped.wait(_CHECK_SECONDS):
            replaced = {n: found for n in actions if (found := action_of(n).handler) != actions[n].handler}
            if not replaced:
                continue
            if not _is_enabled():
                # The JVM passes real faults to faulthandler, which ignores them while it is off.
                _enable(self._nowhere)
                self._dumps_tracebacks = False
            for number, action in actions.items():
                set_action(number, action)
            number, handler = next(iter(replaced.items()))
            _log.warning(
                "The JVM's handler for %s was replaced by %s, and has been put back. The process could have crashed "
                "meanwhile: set that handler before Viceroy's first use, or preload the runtime's libjsig.so",
                number.name,
                _describe(handler),
            )


def _describe(handler: int) -> str:
    if handler in (signal.SIG_DFL, signal.SIG_IGN):
        return signal.Handlers(handler).name
    symbol = _Symbol()
    if _libc.dladdr(ctypes.c_void_p(handler), ctypes.byref(symbol)) and symbol.file:
        return f"one in {os.fsdecode(symbol.file)}"
    return "another"
