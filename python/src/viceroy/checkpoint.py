"""Storage for `torch.distributed.checkpoint` in the memory of the ranks that save. Importing it needs PyTorch.

Example:
    >>> dcp.save(state, storage_writer=MemoryWriter(node, "trainer", step))
    >>> dcp.load(state, storage_reader=MemoryReader(client, address, "trainer"))
"""

from __future__ import annotations

import dataclasses
import io
import json
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch.distributed.checkpoint import StorageReader, StorageWriter
from torch.distributed.checkpoint.metadata import (
    BytesStorageMetadata,
    ChunkStorageMetadata,
    Metadata,
    TensorProperties,
    TensorStorageMetadata,
)
from torch.distributed.checkpoint.planner import LoadItemType, WriteItemType
from torch.distributed.checkpoint.storage import WriteResult

from viceroy import _job_directory
from viceroy._arguments import int64, text
from viceroy._boxes import one_box
from viceroy._destination import Source, Wish
from viceroy._dtypes import dtype_of
from viceroy._entries import entry_of
from viceroy._errors import MisuseError, translating
from viceroy._models import OBJECTS_PREFIX, Deadline, Global, fetch_model
from viceroy._node import Node
from viceroy._publication import Options
from viceroy._state_dicts import LOAD_SECONDS

__all__ = ["MemoryReader", "MemoryWriter"]

_LENGTH = struct.Struct("<Q")
_NO_OBJECTS_BYTES = 16


class _NoPaths:
    def reset(self, checkpoint_id: object = None) -> None:
        if checkpoint_id is not None:
            raise MisuseError("a checkpoint in memory has a name and a step, and takes no checkpoint_id")

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: object) -> bool:
        return False


class MemoryWriter(_NoPaths, StorageWriter):  # type: ignore[misc]
    """Makes `dcp.save` publish a version, as `Node.publish_state_dict` does. It lasts as long as the ranks' nodes.

    Args:
        dtype: What floating-point tensors are cast to.
        object_bytes: The room that each rank has for the pickles of values that are not tensors.
    """

    def __init__(self, node: Node, name: str, step: int, *, dtype: object = None, object_bytes: int = 1 << 20) -> None:
        self._node = node
        self._name = text(name, "a name")
        self._step = int64(step, "a step")
        self._dtype = None if dtype is None else dtype_of(dtype)
        self._object_bytes = int64(object_bytes, "object_bytes")

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if not kwargs.get("use_collectives", True):
            raise MisuseError("a checkpoint in memory needs use_collectives=True")

    def prepare_local_plan(self, plan: Any) -> Any:
        return plan

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        tensors = {item.index.fqn for plan in plans for item in plan.items if item.type != WriteItemType.BYTE_IO}
        names = frozenset(tensors | {f"{OBJECTS_PREFIX}{rank}" for rank in range(len(plans))})
        return [dataclasses.replace(plan, storage_data=(rank, names)) for rank, plan in enumerate(plans)]

    def write_data(self, plan: Any, planner: Any) -> Any:
        rank, names = plan.storage_data
        entries, objects, results = [], {}, []
        for item in plan.items:
            data = planner.resolve_data(item)
            if item.type == WriteItemType.BYTE_IO:
                objects[item.index.fqn] = data.getvalue()
                size = len(objects[item.index.fqn])
            else:
                chunk = item.tensor_data.chunk
                place = one_box(tuple(item.tensor_data.size), tuple(chunk.offsets), tuple(chunk.sizes))
                entries.append(entry_of(item.index.fqn, data, place))
                size = entries[-1].form.nbytes
            results.append(WriteResult(item.index, size, None))
        # Every rank has this tensor, so whoever reads them all finds a step that all ranks have saved.
        packed = _packed(objects, self._object_bytes if objects else _NO_OBJECTS_BYTES)
        entries.append(entry_of(f"{OBJECTS_PREFIX}{rank}", packed))
        options = Options(lends=False, dtype=self._dtype, part_of=names)
        self._node._state_dicts.publish_entries(self._name, self._step, entries, options)
        return _done(results)

    def finish(self, metadata: Any, results: Any) -> None:
        """Readers see a version as soon as all of its parts are there, so nothing is left to commit."""


class MemoryReader(_NoPaths, StorageReader):  # type: ignore[misc]
    """Makes `dcp.load` read one version on all of its ranks, straight into their tensors.

    The arguments are those of `Node.load_state_dict`, but the set must exist already. `dcp.load` unpickles the values
    that are not tensors, so load only from nodes that you trust.

    Attributes:
        step: The step that was last loaded, or None before the first load.
    """

    def __init__(
        self,
        node: Node,
        address: str | None,
        name: str,
        *,
        step: int | None = None,
        cast: bool = False,
        timeout: float | None = LOAD_SECONDS,
    ) -> None:
        self.step: int | None = None
        self._node = node
        self._address = None if address is None else text(address, "an address")
        self._name = text(name, "a name")
        self._wish = Wish(step=None if step is None else int64(step, "a step"))
        self._cast = cast
        self._timeout = timeout

    @translating
    def read_metadata(self) -> Any:
        self._deadline = Deadline(self._timeout)
        address = self._address or _job_directory.find(self._node, self._deadline, waits=False)
        self._source = Source(address, self._name, cast=self._cast, strict=False)
        self._model = fetch_model(self._node, address, self._name, self._deadline)
        self._found, self._objects = self._read_objects(self._wish)
        tensors = {name: _as_one_chunk(whole) for name, whole in self._model.items() if not _has_objects(name)}
        return Metadata(tensors | {name: BytesStorageMetadata() for name in self._objects})

    def _read_objects(self, wish: Wish) -> tuple[int, dict[str, bytes]]:
        arrays = {name: np.zeros(whole.shape, np.uint8) for name, whole in self._model.items() if _has_objects(name)}
        if not arrays:
            if wish.step is None:
                raise MisuseError(f"{self._name!r} was not saved by dcp.save, so the reader needs step=")
            return wish.step, {}
        entries = [entry_of(name, array) for name, array in arrays.items()]
        step = self._node._state_dicts.load_entries(self._source, entries, wish, self._deadline)
        return step, {name: value for array in arrays.values() for name, value in _unpacked(array.tobytes()).items()}

    def set_up_storage_reader(self, metadata: Any, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        """`read_metadata` has done this on every rank."""

    def prepare_local_plan(self, plan: Any) -> Any:
        return dataclasses.replace(plan, storage_data=self._found)

    def prepare_global_plan(self, plans: list[Any]) -> list[Any]:
        # A save may have ended while the ranks were looking.
        step = max(plan.storage_data for plan in plans)
        return [dataclasses.replace(plan, storage_data=step) for plan in plans]

    def read_data(self, plan: Any, planner: Any) -> Any:
        wish = Wish(step=plan.storage_data)
        objects = self._objects if wish.step == self._found else self._read_objects(wish)[1]
        items = [item for item in plan.items if item.type == LoadItemType.TENSOR]
        entries = []
        for item in items:
            name = item.storage_index.fqn
            place = one_box(self._model[name].shape, tuple(item.storage_offsets), tuple(item.lengths))
            entries.append(entry_of(name, planner.resolve_tensor(item).detach(), place))
        if entries:
            self._node._state_dicts.load_entries(self._source, entries, wish, self._deadline)
        for item, entry in zip(items, entries, strict=True):
            planner.commit_tensor(item, entry.tensor)
        for item in plan.items:
            if item.type == LoadItemType.BYTE_IO:
                planner.load_bytes(item, io.BytesIO(objects[item.storage_index.fqn]))
        self.step = wish.step
        return _done(None)


def _has_objects(name: str) -> bool:
    return name.startswith(OBJECTS_PREFIX)


def _as_one_chunk(whole: Global) -> Any:
    """Viceroy does the resharding, so PyTorch's planner is told of no shards."""
    size = torch.Size(whole.shape)
    chunk = ChunkStorageMetadata(torch.Size([0] * len(size)), size)
    return TensorStorageMetadata(TensorProperties(dtype=getattr(torch, whole.dtype.name)), size, [chunk])


def _packed(objects: Mapping[str, bytes], capacity: int) -> object:
    """The size is fixed, since the tensors of a set keep their shapes and pickles do not."""
    index = json.dumps({name: len(value) for name, value in objects.items()}).encode()
    data = b"".join([_LENGTH.pack(len(index)), index, *objects.values()])
    if len(data) > capacity:
        raise MisuseError(f"the values that are not tensors take {len(data)} bytes, and object_bytes is {capacity}")
    return np.frombuffer(data.ljust(capacity, b"\0"), np.uint8)


def _unpacked(data: bytes) -> dict[str, bytes]:
    stream = io.BytesIO(data)
    index = json.loads(stream.read(*_LENGTH.unpack(stream.read(_LENGTH.size))))
    return {name: stream.read(size) for name, size in index.items()}


def _done(result: object) -> Any:
    future = torch.futures.Future()
    future.set_result(result)
    return future
