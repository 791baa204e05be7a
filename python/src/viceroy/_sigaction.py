"""A signal's handler as the kernel knows it. The module `signal` knows only those that Python has set."""

from __future__ import annotations

import ctypes

# These calls do not block, so they keep the GIL.
_libc = ctypes.PyDLL(None)


class Action(ctypes.Structure):
    """Linux's `struct sigaction`."""

    _fields_ = (("handler", ctypes.c_size_t), ("rest", ctypes.c_char * 144))


def action_of(number: int) -> Action:
    action = Action()
    _libc.sigaction(number, None, ctypes.byref(action))
    return action


def set_action(number: int, action: Action) -> None:
    _libc.sigaction(number, ctypes.byref(action), None)
