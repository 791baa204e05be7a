"""Closes a forked child's copies of Viceroy's descriptors, which would keep a dead parent's ports and links open."""

from __future__ import annotations

import contextlib
import fcntl
import os

# Java marks each of its sockets by naming this signal for asynchronous I/O, which it never turns on.
_SOCKET_MARK = 61

JAVA_OPTIONS = (f"-Dio.viceroy.socketMark={_SOCKET_MARK}", "--add-exports=java.base/sun.nio.ch=ALL-UNNAMED")


def close_inherited_descriptors() -> None:
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        # One of them was the listing's own.
        with contextlib.suppress(OSError):
            if _is_ours(descriptor):
                os.close(descriptor)


def _is_ours(descriptor: int) -> bool:
    target = os.readlink(f"/proc/self/fd/{descriptor}")
    if target.startswith("socket:"):
        return fcntl.fcntl(descriptor, fcntl.F_GETSIG) == _SOCKET_MARK
    return target.startswith("/memfd:viceroy-")
