"""The tensors of a state_dict, and the `Sharding` and `LocalShards` that stand for them in Java."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from viceroy._arguments import text
from viceroy._arrays import Form, locate, stream_of
from viceroy._boxes import Box, Place, is_dtensor, local_part, whole
from viceroy._dtypes import BY_JAVA_NAME, DType
from viceroy._errors import MisuseError
from viceroy._jvm import java_class

if TYPE_CHECKING:
    from viceroy._node import Node

_MAX_LISTED = 32

Span = tuple[str, int, int]
"""A device, and the addresses at which some of its bytes start and end."""


class Entry(NamedTuple):
    """A local tensor, and the boxes of a named global tensor that it holds."""

    name: str
    tensor: object
    form: Form
    address: int
    keeper: object
    """Keeps the memory allocated."""
    place: Place

    def memory_key(self) -> Hashable:
        """Equal for tied weights."""
        form = self.form
        return form.device, self.address, form.dtype, form.shape, form.strides, self.place

    def span(self) -> Span:
        """Returns where the elements lie, with the gaps between them."""
        start, end = self.form.span
        return self.form.device, self.address + start, self.address + end

    def wrap(self, node: Node) -> Any:
        """Returns a Java tensor that does not keep the memory allocated. The caller closes it."""
        return node._calls.wrap(self.form.java, self.address)


class Part(NamedTuple):
    """What Java holds under one local name: one box of an entry, with the names of all entries that are tied to it."""

    entry: int
    dtype: DType
    global_shape: tuple[int, ...]
    box: Box
    names: tuple[str, ...]


def entry_of(name: str, tensor: object, place: Place | None = None) -> Entry:
    form, address, keeper = locate(tensor)
    return Entry(name, tensor, form, address, keeper, place or whole(form.shape))


def entries_of(state_dict: Mapping[str, object]) -> list[Entry]:
    if not isinstance(state_dict, Mapping):
        raise MisuseError(f"a state_dict maps names to tensors, and this is a {type(state_dict).__name__}")
    if not state_dict:
        raise MisuseError("the state_dict is empty")
    entries, problems = [], []
    for name, value in state_dict.items():
        try:
            text(name, "a name")
            entries.append(entry_of(name, *local_part(value)) if is_dtensor(value) else entry_of(name, value))
        except MisuseError as error:
            problems.append(f"{name!r}: {error}")
    refuse("the state_dict has entries that cannot be used", problems)
    return entries


def refuse(summary: str, problems: Iterable[str]) -> None:
    """Raises an error that lists the problems, if there are any."""
    listed = sorted(problems)
    if len(listed) > _MAX_LISTED:
        listed[_MAX_LISTED:] = [f"and {len(listed) - _MAX_LISTED} more"]
    if listed:
        raise MisuseError("\n  ".join([f"{summary}:", *listed]))


def parts_of(entries: Sequence[Entry]) -> dict[str, Part]:
    """Returns the parts by their local names, which do not depend on the order of the entries."""
    tied: dict[Hashable, list[int]] = {}
    for index, entry in enumerate(entries):
        # Empty tensors share an address, and nothing else.
        tied.setdefault(entry.memory_key() if entry.form.nbytes else index, []).append(index)
    parts: dict[str, Part] = {}
    for names, first in sorted((sorted({entries[each].name for each in group}), group[0]) for group in tied.values()):
        entry = entries[first]
        for box in entry.place.boxes:
            local_name = names[0]
            while local_name in parts:
                local_name += str(list(box.start))
            parts[local_name] = Part(first, entry.form.dtype, entry.place.global_shape, box, tuple(names))
    return parts


def sharding_of(parts: Mapping[str, Part]) -> Any:
    """Returns the `Sharding` that has each part under all of its names."""
    shards, global_names = java_class("java.util.HashMap")(), java_class("java.util.HashMap")()
    for local_name, part in parts.items():
        shards.put(local_name, _shard(part.dtype, part.global_shape, part.box))
        if part.names != (local_name,):
            global_names.put(local_name, java_class("java.util.ArrayList")(list(part.names)))
    return java_class("io.viceroy.shard.Sharding").of(shards).withGlobalNames(global_names)


@functools.lru_cache(maxsize=4096)
def _shard(dtype: DType, global_shape: tuple[int, ...], box: Box) -> Any:
    java_dtype = java_class("io.viceroy.wire.DType").valueOf(dtype.java_name)
    return java_class("io.viceroy.shard.Shard").of(java_dtype, list(global_shape), list(box.start), list(box.shape))


def part_of_model(sharding: Any, names: Iterable[str]) -> Any:
    """Returns the sharding of a rank that knows the names of the whole model. Only the names count."""
    shards = java_class("java.util.HashMap")()
    anything = _shard(BY_JAVA_NAME["U8"], (), Box((), (), ()))
    for name in names:
        shards.put(name, anything)
    return sharding.partOf(java_class("io.viceroy.shard.Sharding").of(shards))


def local_shards(node: Node, sharding: Any, parts: Mapping[str, Part], tensors: Mapping[int, Any]) -> Any:
    """Returns `LocalShards` over Java tensors, which are given by the indexes of their entries."""
    views = java_class("java.util.HashMap")()
    split = {part.entry for part in parts.values() if any(part.box.local_start)}
    for local_name, part in parts.items():
        view = tensors[part.entry]
        if part.entry in split:
            for dimension, (start, size) in enumerate(zip(part.box.local_start, part.box.shape, strict=True)):
                view = view.slice(dimension, start, start + size)
        views.put(local_name, view)
    return java_class("io.viceroy.shard.LocalShards").of(node._java, sharding, views)


def wrap_all(parts: Mapping[str, Part], wrap: Callable[[int], Any], tensors: dict[int, Any]) -> None:
    """Wraps each entry that has parts, into a dict of the caller's, who can so close them after a failure too."""
    for part in parts.values():
        if part.entry not in tensors:
            tensors[part.entry] = wrap(part.entry)


def await_kernels(entries: Sequence[Entry], tensors: Mapping[int, Any]) -> None:
    """Waits for the work that is queued on the entries' CUDA streams."""
    on_devices = ((entries[index], tensor) for index, tensor in tensors.items() if entries[index].form.on_device)
    streams = {(entry.form.device, stream_of(entry.tensor, entry.form)): tensor for entry, tensor in on_devices}
    for (_, stream), tensor in streams.items():
        tensor.awaitStream(stream)


def described(dtype: DType, shape: Sequence[int]) -> str:
    return f"{dtype.name}{list(shape)}"
