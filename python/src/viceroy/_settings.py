"""Turns keyword arguments into the settings of `reference.conf`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

from viceroy._arguments import int64, nanos
from viceroy._errors import MisuseError
from viceroy._jvm import java_class

# Java would take a plain number for milliseconds.
_DURATIONS = frozenset({"timeout", "drain-time", "release-grace", "silence", "spin-time"})
_LISTS = {"token": "tokens", "read-only-token": "read-only-tokens"}


def java_settings(settings: Mapping[str, object], section: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the key and the value of each setting that is not None."""
    for keyword, value in settings.items():
        key = section + str(keyword).replace("_", "-")
        if isinstance(value, Mapping):
            yield from java_settings(value, key + ".")
        elif value is not None and key in _LISTS:
            if settings.get(f"{keyword}s") is not None:
                raise MisuseError(f"give {keyword} or {keyword}s, and not both")
            yield _LISTS[key], _java_value(key, [value])
        elif value is not None:
            yield key, _java_value(key, value)


def _java_value(key: str, value: object) -> Any:
    if isinstance(value, timedelta):
        return f"{nanos(value.total_seconds())}ns"
    if isinstance(value, str | bool):
        return value
    if isinstance(value, int | float):
        return f"{nanos(value)}ns" if key in _DURATIONS else int64(value, key)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, list | tuple):
        values = java_class("java.util.ArrayList")()
        for each in value:
            values.add(_java_value(key, each))
        return values
    raise MisuseError(f"the setting {key} cannot be a {type(value).__name__}")
