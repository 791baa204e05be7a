"""One rank's part of a set of versions, made of a state_dict."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from viceroy._arguments import nanos
from viceroy._dtypes import DType
from viceroy._entries import (
    Entry,
    Part,
    await_kernels,
    described,
    local_shards,
    part_of_model,
    parts_of,
    refuse,
    sharding_of,
    wrap_all,
)
from viceroy._errors import ClosedError, MisuseError
from viceroy._jvm import call_interruptibly, java_class
from viceroy._memory import borrow

if TYPE_CHECKING:
    from viceroy._node import Node

_REOPEN = "To publish something else under the name, call close_state_dict first"


class Options(NamedTuple):
    """What stays the same for all versions of a set."""

    lends: bool
    dtype: DType | None = None
    slots: int | None = None
    patience: float | None = None
    part_of: frozenset[str] = frozenset()


class Publication:
    """Thread-safe. With slots, it refers to the caller's memory only during a call."""

    def __init__(self, node: Node, name: str, entries: Sequence[Entry], options: Options) -> None:
        self._node = node
        self._name = name
        self._options = options
        self._parts = parts_of(entries)
        self._sharding = sharding_of(self._parts)
        self._lock = threading.RLock()
        self._is_closed = False
        self._lent: dict[int, Any] = {}
        self._lent_memory = _memory_of(entries) if options.lends else {}
        whole_model = part_of_model(self._sharding, options.part_of | {entry.name for entry in entries})
        with contextlib.ExitStack() as opened:
            self._versions = self._lend(entries, whole_model, opened) if options.lends else self._allocate(whole_model)
            opened.callback(self._versions.close)
            self._opened = opened.pop_all()

    def _allocate(self, sharding: Any) -> Any:
        if self._options.dtype is not None:
            sharding = sharding.casting(java_class("io.viceroy.wire.DType").valueOf(self._options.dtype.java_name))
        return _versions_class().open(self._node._java, self._name, sharding, self._configure)

    def _lend(self, entries: Sequence[Entry], sharding: Any, opened: contextlib.ExitStack) -> Any:
        refuse(
            "only contiguous tensors can be lent, and publish_state_dict takes any",
            (f"{entry.name!r} has gaps, or is in another order" for entry in entries if not entry.form.contiguous),
        )

        def borrowed(index: int) -> Any:
            return opened.enter_context(borrow(self._node, entries[index].tensor, writable=False)).java

        wrap_all(self._parts, borrowed, self._lent)
        shards = local_shards(self._node, sharding, self._parts, self._lent)
        return _versions_class().lending(self._name, shards, self._configure)

    def _configure(self, builder: Any) -> None:
        if self._options.slots is not None:
            builder.slots(self._options.slots)
        if self._options.patience is not None:
            builder.patience(java_class("java.time.Duration").ofNanos(nanos(self._options.patience)))

    def commit(self, step: int, entries: Sequence[Entry], options: Options) -> None:
        parts = parts_of(entries)
        with self._lock:
            if self._is_closed:
                raise ClosedError(f"{self._name!r} has been closed")
            self._check(parts, options)
            if options.lends:
                self._lend_again(step, entries, parts)
            else:
                self._copy(step, entries, parts)

    def _copy(self, step: int, entries: Sequence[Entry], parts: Mapping[str, Part]) -> None:
        tensors: dict[int, Any] = {}
        try:
            wrap_all(parts, lambda index: entries[index].wrap(self._node), tensors)
            await_kernels(entries, tensors)
            call_interruptibly(self._versions.publish, step, local_shards(self._node, self._sharding, parts, tensors))
        finally:
            for tensor in tensors.values():
                tensor.close()

    def _lend_again(self, step: int, entries: Sequence[Entry], parts: Mapping[str, Part]) -> None:
        refuse(
            f"{self._name!r} lends other memory. {_REOPEN}",
            (f"{name!r} has moved" for name, key in _memory_of(entries).items() if self._lent_memory.get(name) != key),
        )
        await_kernels(entries, {part.entry: self._lent[self._parts[name].entry] for name, part in parts.items()})
        call_interruptibly(self._versions.lend, step)

    def _check(self, parts: Mapping[str, Part], options: Options) -> None:
        if options.lends != self._options.lends:
            raise MisuseError(f"{self._name!r} is {'lent' if self._options.lends else 'copied into slots'}. {_REOPEN}")
        if options != self._options:
            changed = [name for name in Options._fields if getattr(options, name) != getattr(self._options, name)]
            raise MisuseError(f"{self._name!r} was first published with another {' and '.join(changed)}. {_REOPEN}")
        if parts == self._parts:
            return
        before, now = _descriptions(self._parts), _descriptions(parts)
        refuse(
            f"the state_dict differs from the earlier versions of {self._name!r}, and was not published. {_REOPEN}",
            (
                f"{name!r} was {before.get(name, 'absent')}, and is {now.get(name, 'absent')}"
                for name in before.keys() | now.keys()
                if before.get(name) != now.get(name)
            ),
        )

    def reclaim(self) -> None:
        with self._lock:
            if self._options.lends and not self._is_closed:
                call_interruptibly(self._versions.reclaim)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._opened.close()


def _versions_class() -> Any:
    return java_class("io.viceroy.shard.ShardedVersions")


def _memory_of(entries: Sequence[Entry]) -> dict[str, Hashable]:
    return {entry.name: entry.memory_key() for entry in entries if entry.form.nbytes}


def _descriptions(parts: Mapping[str, Part]) -> dict[str, str]:
    pieces: dict[str, list[str]] = {}
    for part in parts.values():
        words = described(part.dtype, part.global_shape)
        if part.box.shape != part.global_shape:
            ranges = (f"{start}:{start + size}" for start, size in zip(part.box.start, part.box.shape, strict=True))
            words = f"[{', '.join(ranges)}] of {words}"
        for name in part.names:
            pieces.setdefault(name, []).append(words if name == part.names[0] else f"tied to {part.names[0]!r}")
    return {name: " and ".join(words) for name, words in pieces.items()}
