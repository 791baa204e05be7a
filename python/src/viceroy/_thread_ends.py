"""Detaches each thread from the JVM as it ends.

JPype attaches a thread at its first call and never detaches it, so a server with a thread for each request would leak.
The C library does it here, as the destructor of a thread-specific value, which runs when Python has left the thread.
"""

from __future__ import annotations

import ctypes
import threading
from pathlib import Path

# The place of DetachCurrentThread in JNI's table of invocation functions.
_DETACH_INDEX = 5

_libc = ctypes.PyDLL(None)
_vm = ctypes.c_void_p()
_key: ctypes.c_uint | None = None


class _ThisThread(threading.local):
    is_watched = False


this_thread = _ThisThread()


def start(libjvm: Path) -> None:
    """Begins to watch threads, once the JVM runs."""
    global _key
    ctypes.PyDLL(str(libjvm)).JNI_GetCreatedJavaVMs(ctypes.byref(_vm), 1, None)
    functions = ctypes.cast(_vm, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
    key = ctypes.c_uint()
    if _libc.pthread_key_create(ctypes.byref(key), ctypes.c_void_p(functions[_DETACH_INDEX])) == 0:
        _key = key


def watch() -> None:
    """Has the calling thread detached when it ends."""
    if _key is not None:
        _libc.pthread_setspecific(_key, _vm)
        this_thread.is_watched = True


def stop() -> None:
    """Leaves threads attached from now on. In a forked child, detaching could wait for threads that are not there."""
    global _key
    key, _key = _key, None
    if key is not None:
        _libc.pthread_key_delete(key)
