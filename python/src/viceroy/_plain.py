"""Converts the values in a mesh's messages between Java and Python."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

from viceroy._errors import MisuseError
from viceroy._handle import Handle, java_handle
from viceroy._jvm import java_class

# Java's Boolean arrives as an int, so the order matters.
_SCALARS = (("java.lang.Boolean", bool), ("[B", bytes), ("io.viceroy.wire.RemoteTensor", Handle._of))


def from_java(value: Any) -> Any:
    if value is None:
        return None
    for name, convert in _SCALARS:
        if isinstance(value, java_class(name)):
            return convert(value)
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    if isinstance(value, java_class("java.util.Map")):
        return {str(entry.getKey()): from_java(entry.getValue()) for entry in value.entrySet()}
    return [from_java(each) for each in value]


def to_java(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return _text(value)
    if isinstance(value, int):
        if not -(2**63) <= value < 2**63:
            raise MisuseError("an int has more than 64 bits")
        return java_class("java.lang.Integer" if -(2**31) <= value < 2**31 else "java.lang.Long")(int(value))
    if isinstance(value, float):
        return float(value)
    if isinstance(value, bytes | bytearray):
        return java_class("[B")(bytes(value))
    if isinstance(value, Handle):
        return java_handle(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _java_map({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return _java_map(value._asdict())
    if isinstance(value, Mapping):
        return _java_map(value)
    if isinstance(value, list | tuple | set | frozenset):
        items = java_class("java.util.ArrayList")()
        for each in value:
            items.add(to_java(each))
        return items
    # A scalar of NumPy or PyTorch, such as a loss.
    if getattr(value, "shape", None) == () and hasattr(value, "item") and isinstance(value.item(), int | float):
        return to_java(value.item())
    advice = ": export it, and return the handle" if hasattr(value, "__dlpack__") else ""
    raise MisuseError(f"a message holds no {type(value).__name__}{advice}")


def _java_map(mapping: Mapping[object, object]) -> Any:
    entries = java_class("java.util.LinkedHashMap")()
    for key, value in mapping.items():
        if not isinstance(key, str):
            raise MisuseError(f"a dict's keys must be strings, and one is {key!r}")
        entries.put(_text(key), to_java(value))
    return entries


def _text(text: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeEncodeError:
        raise MisuseError("a str holds half of a surrogate pair") from None
