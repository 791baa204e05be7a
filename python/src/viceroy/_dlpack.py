"""DLPack's capsules.

Viceroy calls no deleter and defines none, as one written in Python could be called after the interpreter has ended. It
leaves a capsule that it takes unconsumed, so that the capsule's own destructor ends the loan, and it has NumPy make the
capsules that it gives.
"""

from __future__ import annotations

import ctypes
from typing import Any

CPU, CUDA, CUDA_HOST, CUDA_MANAGED = 1, 2, 3, 13
READ_ONLY, COPIED, PADDED = 1, 2, 4
LEGACY_STREAM = 1


class Header(ctypes.Structure):
    """A `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("header", Header),
    )


# Prototypes of our own, as other libraries change those of ctypes.pythonapi.
_is_valid = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def capsule_of(producer: Any, stream: int | None) -> object:
    """Asks a producer for its memory. It orders its queued work before the stream."""
    try:
        return producer.__dlpack__(stream=stream, max_version=(1, 1))
    except TypeError:
        return producer.__dlpack__(stream=stream)


def opened(capsule: object) -> tuple[Header, int]:
    """Returns a capsule's header, which is valid while the capsule lives, and its flags."""
    if _is_valid(capsule, b"dltensor"):
        return Header.from_address(_pointer(capsule, b"dltensor")), 0
    if not _is_valid(capsule, b"dltensor_versioned"):
        raise BufferError("__dlpack__ gave no unused DLPack capsule")
    managed = _Versioned.from_address(_pointer(capsule, b"dltensor_versioned"))
    if managed.major != 1:
        raise BufferError(f"Viceroy knows DLPack 1, and not {managed.major}")
    return managed.header, managed.flags
