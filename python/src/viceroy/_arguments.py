"""Checks plain arguments, and gives them the form that Java takes."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from viceroy._errors import MisuseError
from viceroy._jvm import java_class

Rows: TypeAlias = Sequence[int] | Any
"""Indexes along the first dimension: a sequence, or an array or a tensor of integers."""

_LONGEST_SECONDS = 100 * 365 * 86400


def int64(value: Any, what: str) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise MisuseError(f"{what} is an integer, and not a {type(value).__name__}") from None
    if not -(2**63) <= number < 2**63:
        raise MisuseError(f"{what} has 64 bits, which do not hold {number}")
    return number


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise MisuseError(f"{what} is a str, and not a {type(value).__name__}")
    return value


def nanos(seconds: float | None) -> int:
    """Returns a timeout in nanoseconds, or -1 for none."""
    if seconds is None:
        return -1
    if not isinstance(seconds, numbers.Real) or not seconds >= 0:
        raise MisuseError(f"a time is a number of seconds that is not negative, and not {seconds!r}")
    return int(min(seconds, _LONGEST_SECONDS) * 1e9)


def java_rows(rows: Rows) -> Any:
    """Returns a copy of row indexes as a `long[]`."""
    try:
        indexes = np.asarray(rows.cpu() if hasattr(rows, "cpu") else rows)
    except (TypeError, ValueError, RuntimeError) as error:
        raise MisuseError(f"rows are one dimension of integers: {error}") from error
    if indexes.ndim != 1 or (indexes.size and indexes.dtype.kind not in "iu"):
        raise MisuseError(f"rows are one dimension of integers, and not {indexes.dtype}{list(indexes.shape)}")
    return java_class("[J")(np.ascontiguousarray(indexes, np.int64))
