"""Works out which boxes of a global tensor the local part of a DTensor holds."""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from viceroy._errors import MisuseError

Shape = tuple[int, ...]


class Box(NamedTuple):
    start: Shape
    """In the global tensor."""
    shape: Shape
    local_start: Shape


class Place(NamedTuple):
    """Where a local tensor belongs in a global one."""

    global_shape: Shape
    boxes: tuple[Box, ...]


def one_box(global_shape: Shape, start: Shape, shape: Shape) -> Place:
    origin = (0,) * len(shape)
    # PyTorch's offsets of empty shards may lie outside the tensor.
    return Place(global_shape, (Box(origin if 0 in shape else start, shape, origin),))


@functools.lru_cache(maxsize=4096)
def whole(shape: Shape) -> Place:
    return one_box(shape, (0,) * len(shape), shape)


def is_dtensor(value: object) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and isinstance(value, module.DTensor)


def local_part(dtensor: Any) -> tuple[Any, Place]:
    """Returns this rank's tensor and its place. A rank outside the DTensor's mesh has no boxes."""
    torch = sys.modules["torch"]
    with torch.no_grad():
        local = dtensor.to_local()
    if type(local).__name__ == "AsyncCollectiveTensor":
        local = local.wait()
    shape, mesh = tuple(dtensor.shape), dtensor.device_mesh
    cuts = [_cut_of(placement) for placement in dtensor.placements]
    coordinate = mesh.get_coordinate()
    if coordinate is None:
        return local, Place(shape, ())
    steps = zip(cuts, coordinate, mesh.shape, strict=True)
    local_shape, place = _place(shape, tuple((*cut, index, count) for cut, index, count in steps if cut))
    if local_shape != tuple(local.shape):
        raise MisuseError(
            f"the placements {dtensor.placements} give this rank {list(local_shape)} of {list(shape)}, "
            f"but its local tensor is {list(local.shape)}"
        )
    return local, place


def _cut_of(placement: Any) -> tuple[int, int] | None:
    """Returns the dimension that a placement shards, and its split factor."""
    if placement.is_partial():
        raise MisuseError(
            f"a DTensor with the placement {placement!r} has not been reduced, so no rank holds its values: "
            "redistribute it to Shard or Replicate"
        )
    if placement.is_replicate():
        return None
    # _StridedShard is a Shard only in some releases.
    if type(placement).__name__ not in ("Shard", "_StridedShard"):
        raise MisuseError(f"the placement {placement!r} is not supported: redistribute to Shard or Replicate")
    return placement.dim, getattr(placement, "split_factor", 1)


@functools.lru_cache(maxsize=4096)
def _place(shape: Shape, cuts: tuple[tuple[int, int, int, int], ...]) -> tuple[Shape, Place]:
    """PyTorch's own function gives only the first offset, and a strided shard may have several."""
    held = [[range(size)] for size in shape]
    for dimension, factor, index, count in cuts:
        pieces = (_chunk(held[dimension], piece, factor) for piece in range(factor))
        held[dimension] = _joined([run for piece in pieces for run in _chunk(piece, index, count)])
    local_shape = tuple(sum(map(len, runs)) for runs in held)
    if 0 in local_shape:
        return local_shape, one_box(shape, (), local_shape)
    placed = [list(zip(runs, itertools.accumulate(map(len, runs), initial=0), strict=False)) for runs in held]
    boxes = (
        Box(tuple(run.start for run, _ in sides), tuple(len(run) for run, _ in sides), tuple(at for _, at in sides))
        for sides in itertools.product(*placed)
    )
    return local_shape, Place(shape, tuple(boxes))


def _chunk(runs: Sequence[range], index: int, count: int) -> list[range]:
    """Returns the positions that `torch.chunk` gives one part, of those that some runs have together."""
    size = -(-sum(map(len, runs)) // count)
    start = index * size
    taken = []
    for run in runs:
        taken.append(run[max(0, start) : max(0, start + size)])
        start -= len(run)
    return [run for run in taken if run]


def _joined(runs: Sequence[range]) -> list[range]:
    joined: list[range] = []
    for run in runs:
        start = joined.pop().start if joined and joined[-1].stop == run.start else run.start
        joined.append(range(start, run.stop))
    return joined
