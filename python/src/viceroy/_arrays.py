"""Finds where the elements of other libraries' arrays lie."""

from __future__ import annotations

import ctypes
import functools
import math
import mmap
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from viceroy import _dlpack
from viceroy._dtypes import BY_DLPACK, F4, DType, dtype_of
from viceroy._errors import MisuseError
from viceroy._jvm import java_class
from viceroy._lazy import lazy

HOST = "host"


class Form:
    """All about an array except its address. Strides count elements. Arrays that are alike share one form."""

    def __init__(
        self,
        dtype: DType,
        shape: Sequence[int],
        strides: Sequence[int] | None = None,
        device: str = HOST,
        *,
        writable: bool = True,
        is_file: bool = False,
    ) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.device = device
        self.is_file = is_file
        self.on_device = device != HOST and 0 not in self.shape
        row_major = tuple(math.prod(self.shape[dimension + 1 :]) for dimension in range(len(self.shape)))
        self.contiguous = (
            strides is None
            or 0 in self.shape
            or all(size == 1 or a == b for size, a, b in zip(self.shape, strides, row_major, strict=True))
        )
        self.strides = row_major if strides is None or self.contiguous else tuple(strides)
        self.nbytes = math.prod(self.shape) * dtype.bits // 8
        # The elements of an expanded tensor share memory, and so would overwrite each other.
        is_expanded = any(size > 1 and stride == 0 for size, stride in zip(self.shape, self.strides, strict=True))
        self.writable = writable and (self.contiguous or not is_expanded)

    @lazy
    def java(self) -> Any:
        return java_class("io.viceroy.internal.python.ArrayForm")(
            self.dtype.java_name,
            list(self.shape),
            None if self.contiguous else list(self.strides),
            self.device,
            self.writable,
            self.is_file,
        )

    @lazy
    def span(self) -> tuple[int, int]:
        """Where the elements start and end, in bytes from the first. An empty array has no span to ask for."""
        steps = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        lowest, highest = sum(min(0, step) for step in steps), sum(max(0, step) for step in steps)
        return lowest * self.dtype.bits // 8, (highest + 1) * self.dtype.bits // 8


Memory = tuple[Form, int, object]
"""A form, the address of the first element, and what keeps that memory allocated. A plain tuple is the quickest."""


class Located:
    """The base of Viceroy's own tensors, which know their memory."""

    _memory: Memory
    _source: object


def locate(array: Any) -> Memory:
    """Returns the memory of a tensor of Viceroy or PyTorch, or of anything with `__dlpack__` or a buffer."""
    return _locator(type(array))(array)


def stream_of(array: Any, form: Form) -> int:
    """Returns the CUDA stream that has the work which is queued so far on an array of a device."""
    if isinstance(array, Located):
        return stream_of(array._source, form)
    if _locator(type(array)) is _of_torch:
        return int(sys.modules["torch"].cuda.current_stream(array.device).cuda_stream)
    _dlpack.capsule_of(array, _dlpack.LEGACY_STREAM)
    # The driver's number for that stream.
    return 0


def forbid_resizing(array: Any, memory: Memory) -> None:
    """Makes PyTorch refuse to resize a host tensor's storage, which would free it, as `Tensor.numpy` does."""
    form, _, storage = memory
    if form.device == HOST and form.nbytes and _locator(type(array)) is _of_torch:
        torch = sys.modules["torch"]
        torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage).numpy()


def note_change(array: Any) -> None:
    """Tells autograd that a tensor changes in place, so that it refuses a backward pass that needs the old values."""
    if _locator(type(array)) is _of_torch:
        sys.modules["torch"].autograd.graph.increment_version(array)
    elif isinstance(array, Located) and array._source is not None:
        note_change(array._source)


def _choose_locator(kind: type) -> Callable[[Any], Memory]:
    torch = sys.modules.get("torch")
    if issubclass(kind, Located):
        return _of_located
    if issubclass(kind, np.ndarray):
        return _of_numpy
    if torch is not None and issubclass(kind, torch.Tensor):
        return _of_torch
    return _of_dlpack if hasattr(kind, "__dlpack__") else _of_buffer


_locator: Callable[[type], Callable[[Any], Memory]] = functools.lru_cache(maxsize=256)(_choose_locator)


def _of_located(tensor: Located) -> Memory:
    return tensor._memory


# NumPy's ABI puts the data pointer right after the object's header. Its own ways to ask take five times as long.
_DATA_OFFSET = object.__basicsize__
_word_at = ctypes.c_size_t.from_address


def _of_numpy(array: Any) -> Memory:
    is_file = array.base is not None and _is_mapped(array)
    form = _numpy_form(array.dtype, array.shape, array.strides, array.flags.writeable, is_file)
    return form, _word_at(id(array) + _DATA_OFFSET).value, array


def _is_mapped(owner: Any) -> bool:
    while isinstance(owner, np.ndarray | memoryview):
        owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
    return isinstance(owner, mmap.mmap)


@functools.lru_cache(maxsize=4096)
def _numpy_form(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], writable: bool, is_file: bool) -> Form:
    known = dtype_of(dtype)
    if any(size > 1 and stride % dtype.itemsize for size, stride in zip(shape, strides, strict=True)):
        raise MisuseError(f"the strides {strides} are not whole elements of {dtype}: copy the array")
    return Form(known, shape, [stride // dtype.itemsize for stride in strides], writable=writable, is_file=is_file)


def _of_buffer(value: Any) -> Memory:
    try:
        # The view also keeps a bytearray from being resized, and an mmap from being closed.
        array = np.asarray(memoryview(value))
    except (TypeError, ValueError) as error:
        raise MisuseError(
            f"a tensor needs __dlpack__ or a buffer, and this {type(value).__name__} gives neither"
        ) from error
    return _of_numpy(array)


def _of_torch(tensor: Any) -> Memory:
    try:
        # The storage and not the tensor is kept, since `tensor.data = ...` lets the memory go.
        storage = tensor.untyped_storage()
        form = _torch_form(tensor.dtype, tensor.shape, tensor.stride(), tensor.device)
        start, address = storage.data_ptr(), tensor.data_ptr()
    except RuntimeError as error:
        raise MisuseError(f"this {type(tensor).__name__} is not dense memory of its own: {error}") from error
    if form.nbytes and (not start or address + form.span[1] > start + storage.nbytes()):
        raise MisuseError(f"this {type(tensor).__name__} has no memory of its own, or its storage was freed")
    if tensor.is_neg() or tensor.is_conj():
        raise MisuseError("this tensor's memory does not hold its values: call resolve_conj() and resolve_neg()")
    return form, address, storage


@functools.lru_cache(maxsize=4096)
def _torch_form(dtype: Any, shape: tuple[int, ...], strides: tuple[int, ...], device: Any) -> Form:
    is_cuda = device.type == "cuda" and not sys.modules["torch"].version.hip
    if device.type != "cpu" and not is_cuda:
        raise MisuseError(f"the Python package reaches the host and NVIDIA's GPUs, and this tensor is on {device}")
    if not all(isinstance(size, int) for size in shape):
        raise MisuseError(f"a tensor has one size in each dimension, and this one's shape is {list(shape)}")
    known = dtype_of(dtype)
    layout = _unpaired(shape, strides) if known is F4 else (shape, strides)
    return Form(known, *layout, f"cuda:{device.index}" if is_cuda else HOST)


def _unpaired(shape: Sequence[int], strides: Sequence[int] | None) -> tuple[Sequence[int], Sequence[int] | None]:
    """Others count pairs of 4-bit floats, and Viceroy counts each."""
    if not shape:
        return (2,), None
    if strides is not None and shape[-1] > 1 and strides[-1] != 1:
        raise MisuseError("the last dimension of a tensor of 4-bit floats must have no gaps")
    return (*shape[:-1], 2 * shape[-1]), None if strides is None else (*(2 * each for each in strides[:-1]), 1)


def _of_dlpack(producer: Any) -> Memory:
    kind, index = producer.__dlpack_device__()
    on_cuda = kind in (_dlpack.CUDA, _dlpack.CUDA_MANAGED)
    if not on_cuda and kind not in (_dlpack.CPU, _dlpack.CUDA_HOST):
        raise MisuseError(f"the Python package reaches the host and NVIDIA's GPUs, and not DLPack's device {int(kind)}")
    try:
        capsule = _dlpack.capsule_of(producer, _dlpack.LEGACY_STREAM if on_cuda else None)
        header, flags = _dlpack.opened(capsule)
    except BufferError as error:
        raise MisuseError(f"this {type(producer).__name__} does not lend its memory: {error}") from error
    dtype = BY_DLPACK.get((header.code, header.bits))
    is_paired = dtype is F4 and header.lanes == 2
    if dtype is None or (header.lanes != 1 and not is_paired) or (dtype.bits < 8 and flags & _dlpack.PADDED):
        raise MisuseError(f"Viceroy has no dtype for DLPack's code {header.code}, {header.lanes} x {header.bits} bits")
    shape = tuple(header.shape[: header.ndim])
    strides = tuple(header.strides[: header.ndim]) if header.strides else None
    form = _dlpack_form(
        dtype,
        *(_unpaired(shape, strides) if is_paired else (shape, strides)),
        f"cuda:{index}" if on_cuda else HOST,
        # A write into a copy would be lost.
        writable=not flags & (_dlpack.READ_ONLY | _dlpack.COPIED),
    )
    return form, (header.data or 0) + header.byte_offset, capsule


_dlpack_form = functools.lru_cache(maxsize=4096)(Form)
