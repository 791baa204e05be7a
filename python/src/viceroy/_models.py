"""What a published set holds, and whether a reader's tensors fit it."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from viceroy._arguments import nanos
from viceroy._dtypes import BY_JAVA_NAME, DType
from viceroy._entries import Entry, Part, described, refuse
from viceroy._errors import translating
from viceroy._jvm import call_interruptibly, java_class

if TYPE_CHECKING:
    from viceroy._node import Node

OBJECTS_PREFIX = "__dcp_objects__."
"""Begins the names of the tensors in which the ranks of a checkpoint keep what is not a tensor."""


class Global(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]


class Deadline:
    def __init__(self, seconds: float | None) -> None:
        self.seconds = float("inf") if nanos(seconds) < 0 or seconds is None else seconds
        self._end = time.monotonic() + self.seconds

    def remaining(self) -> float:
        return max(0.0, self._end - time.monotonic())

    def java_remaining(self) -> Any:
        return java_class("java.time.Duration").ofNanos(nanos(self.remaining()))

    @translating
    def call(self, function: Callable[..., Any], *args: object) -> Any:
        """Makes a Java call that takes no deadline of its own."""
        deadline = java_class("io.viceroy.Deadline").in_(self.java_remaining())
        return call_interruptibly(deadline.call, lambda: function(*args))


def fetch_model(node: Node, address: str, name: str, deadline: Deadline) -> dict[str, Global]:
    model = deadline.call(java_class("io.viceroy.shard.VersionSync").model, node._java, name, address)
    shards = {str(tensor): model.shard(tensor) for tensor in model.names()}
    return {
        tensor: Global(BY_JAVA_NAME[str(shard.dtype().name())], tuple(map(int, shard.globalShape())))
        for tensor, shard in shards.items()
    }


def check_fit(
    name: str,
    model: Mapping[str, Global],
    entries: Sequence[Entry],
    parts: Mapping[str, Part],
    *,
    cast: bool,
    strict: bool,
) -> None:
    problems = {problem for part in parts.values() for problem in _problems(part, model, cast)}
    if strict:
        extra = model.keys() - {entry.name for entry in entries}
        problems.update(
            f"{tensor!r} is only in the set (strict=False allows that)"
            for tensor in extra
            if not tensor.startswith(OBJECTS_PREFIX)
        )
    refuse(f"the state_dict does not fit {name!r}, and was not changed", problems)


def _problems(part: Part, model: Mapping[str, Global], cast: bool) -> Iterator[str]:
    # Checkpoints often keep a tied weight under only one of its names.
    published = [name for name in part.names if name in model]
    if not published:
        yield from (f"{name!r} is only in the state_dict" for name in part.names)
    for name in published:
        theirs = model[name]
        is_castable = theirs.shape == part.global_shape and _casts(theirs.dtype) and _casts(part.dtype)
        if theirs != (part.dtype, part.global_shape) and not (cast and is_castable):
            hint = " (cast=True allows that)" if is_castable else ""
            mine = described(part.dtype, part.global_shape)
            yield f"{name!r} is {described(*theirs)} in the set, and {mine} here{hint}"


def _casts(dtype: DType) -> bool:
    return "float" in dtype.name and dtype.bits >= 8
