"""Closes a forked child's copies of Viceroy's descriptors, which would keep a dead parent's ports and links open."""

from __future__ import annotations

import contextlib
import ctypes
import os
from socket import SO_RCVTIMEO, SOL_SOCKET

# Java marks each of its sockets with this receive timeout, which is nearly 40 years.
_MARK_SECONDS = 1_234_567_891

JAVA_OPTIONS = (
    f"-Dio.viceroy.socketMark={_MARK_SECONDS}",
    "-Djava.nio.channels.spi.SelectorProvider=io.viceroy.internal.python.MarkingProvider",
    "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED",
)

# A socket object could change whether the descriptor blocks, for the parent too.
_getsockopt = ctypes.PyDLL(None).getsockopt

# What /proc calls further descriptors of ours.
also_ours: set[str] = set()


def close_inherited_descriptors() -> None:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        # One of them was the listing's own.
        with contextlib.suppress(OSError):
            if _is_marked_socket(descriptor) or _has_our_name(descriptor):
                os.close(descriptor)


def _is_marked_socket(descriptor: int) -> bool:
    timeval = (ctypes.c_long * 2)()
    _getsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, timeval, ctypes.byref(ctypes.c_uint(ctypes.sizeof(timeval))))
    return list(timeval) == [_MARK_SECONDS, 0]


def _has_our_name(descriptor: int) -> bool:
    name = os.readlink(f"/proc/self/fd/{descriptor}")
    return name.startswith("/memfd:viceroy-") or name in also_ours
