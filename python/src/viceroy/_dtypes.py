"""The dtypes that Viceroy knows, under the names of Python, Java and DLPack."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from viceroy._errors import MisuseError
from viceroy._jvm import java_class


class DType(NamedTuple):
    name: str
    """As PyTorch and NumPy spell it."""
    java_name: str
    dlpack_code: int
    bits: int


_ALL = (
    DType("bool", "BOOL", 6, 8),
    *(DType(f"int{bits}", f"I{bits}", 0, bits) for bits in (8, 16, 32, 64)),
    *(DType(f"uint{bits}", f"U{bits}", 1, bits) for bits in (8, 16, 32, 64)),
    *(DType(f"float{bits}", f"F{bits}", 2, bits) for bits in (16, 32, 64)),
    DType("bfloat16", "BF16", 4, 16),
    DType("complex64", "C64", 5, 64),
    DType("float8_e4m3fn", "F8_E4M3", 10, 8),
    DType("float8_e4m3fnuz", "F8_E4M3FNUZ", 11, 8),
    DType("float8_e5m2", "F8_E5M2", 12, 8),
    DType("float8_e5m2fnuz", "F8_E5M2FNUZ", 13, 8),
    DType("float8_e8m0fnu", "F8_E8M0", 14, 8),
    DType("float6_e2m3fn", "F6_E2M3", 15, 6),
    DType("float6_e3m2fn", "F6_E3M2", 16, 6),
    DType("float4_e2m1fn", "F4", 17, 4),
)

BY_JAVA_NAME = {dtype.java_name: dtype for dtype in _ALL}
BY_DLPACK = {(dtype.dlpack_code, dtype.bits): dtype for dtype in _ALL}
F4 = BY_JAVA_NAME["F4"]
_BY_NAME = {dtype.name: dtype for dtype in _ALL} | BY_JAVA_NAME | {"float4_e2m1fn_x2": F4}


def dtype_of(dtype: object) -> DType:
    """Returns what a dtype of PyTorch or NumPy, or the name of one, stands for."""
    if isinstance(dtype, str) or type(dtype).__module__ == "torch":
        known = _BY_NAME.get(str(dtype).removeprefix("torch."))
    else:
        known = _of_numpy(dtype)
    if known is None:
        raise MisuseError(f"Viceroy has no dtype {dtype}. It has, little-endian: {', '.join(d.name for d in _ALL)}")
    return known


def java_dtype(dtype: object) -> Any:
    """Returns Java's `DType` for a dtype of PyTorch or NumPy, or for a name."""
    return java_class("io.viceroy.wire.DType").valueOf(dtype_of(dtype).java_name)


def _of_numpy(dtype: Any) -> DType | None:
    try:
        # NumPy takes None for float64.
        found = None if dtype is None else np.dtype(dtype)
    except (TypeError, ValueError):
        return None
    known = _BY_NAME.get(found.name) if found is not None and found.isnative else None
    # The package ml_dtypes pads its narrowest floats to a byte each, and Viceroy packs them.
    return known if found is not None and known is not None and known.bits == 8 * found.itemsize else None
