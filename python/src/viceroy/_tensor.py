"""Viceroy's own tensor, which other libraries view with no copy."""

from __future__ import annotations

from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from viceroy import _dlpack
from viceroy._arrays import HOST, Form, Located, Memory
from viceroy._dtypes import F4
from viceroy._errors import ClosedError, MisuseError

if TYPE_CHECKING:
    from viceroy._memory import Borrowed

# PyTorch's kernels like this alignment, which NumPy's own allocations lack.
_ALIGNMENT = 64


class Tensor(Located):
    """A tensor in this process. Its memory lasts while it, or any array that views it, does, even past its node's end.

    NumPy views BF16 and the 8-bit floats only after `import ml_dtypes`.

    Example:
        >>> part = torch.from_dlpack(client.read(handle))
        >>> rows = np.asarray(client.gather(handle, [3, 1]))
    """

    def __init__(self, memory: Memory, source: object = None, borrowed: Borrowed | None = None) -> None:
        self._memory = memory
        self._source = source
        self._borrowed = borrowed

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._memory[0].shape

    @property
    def dtype(self) -> str:
        """The dtype's name in PyTorch and NumPy, such as `"bfloat16"`."""
        return self._memory[0].dtype.name

    @property
    def device(self) -> str:
        """`"cpu"`, or a name such as `"cuda:0"`."""
        device = self._memory[0].device
        return "cpu" if device == HOST else device

    @property
    def nbytes(self) -> int:
        """The size of the elements."""
        return self._memory[0].nbytes

    def bytes(self) -> npt.NDArray[np.uint8]:
        """Returns a flat view of the bytes of a contiguous host tensor, whatever its dtype."""
        if not self._host_form().contiguous:
            raise MisuseError("this tensor has gaps, so no flat array shows it")
        return self._bits((self.nbytes,), (1,), 1)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is None:
            return np.asarray(self._array(), dtype)
        return np.array(self._array(), dtype, copy=copy)

    def __buffer__(self, flags: int) -> memoryview:
        return self._array().data

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self._memory[0].device
        return (_dlpack.CPU, 0) if device == HOST else (_dlpack.CUDA, int(device.partition(":")[2]))

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        form = self._memory[0]
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError(f"this tensor is on {self.device}, and is not copied to another device")
        if copy and form.device != HOST:
            raise BufferError("a tensor on a GPU is not copied")
        if not copy and min(form.strides, default=0) < 0:
            raise BufferError("this tensor has a negative stride, at which PyTorch ends the process: use np.asarray")
        if stream != -1:
            self._order_before(stream)
        array: Any = (
            self._paired_bits() if form.dtype.bits < 8 else self._bits(form.shape, form.strides, form.dtype.bits // 8)
        )
        if copy:
            array = array.copy()
        knows_versions = np.lib.NumpyVersion(np.__version__) >= "2.1.0"
        capsule = array.__dlpack__(max_version=max_version) if knows_versions else array.__dlpack__()
        header, _ = _dlpack.opened(capsule)
        header.code, header.bits, header.lanes = form.dtype.dlpack_code, form.dtype.bits, 2 if form.dtype is F4 else 1
        header.device_type, header.device_id = self.__dlpack_device__()
        return capsule

    def __reduce__(self) -> Any:
        raise TypeError("a viceroy.Tensor does not pickle: pickle a handle, or an array that views the tensor")

    def __repr__(self) -> str:
        return f"<viceroy.Tensor {self.dtype}{list(self.shape)} on {self.device}>"

    def _order_before(self, stream: int | None) -> None:
        """Lets a consumer's stream see the kernels that are queued on the tensor."""
        try:
            if self._borrowed is not None:
                self._borrowed.await_stream()
        except ClosedError:
            # The tensor outlives its node. PyTorch lends no tensor that requires grad.
            source: Any = self._source
            _dlpack.capsule_of(source.detach() if hasattr(source, "detach") else source, stream)

    def _array(self) -> npt.NDArray[Any]:
        form = self._host_form()
        try:
            dtype = np.dtype(form.dtype.name)
        except TypeError:
            dtype = None
        if dtype is None or form.dtype.bits < 8:
            raise MisuseError(
                f"NumPy has no {self.dtype}: use torch.from_dlpack(tensor) or tensor.bytes(), or import ml_dtypes"
            )
        return self._bits(form.shape, form.strides, dtype.itemsize).view(dtype)

    def _host_form(self) -> Form:
        if self._memory[0].device != HOST:
            raise MisuseError(f"this tensor is on {self.device}: use torch.from_dlpack(tensor)")
        return self._memory[0]

    def _paired_bits(self) -> npt.NDArray[Any]:
        form = self._memory[0]
        if form.dtype is not F4 or not form.shape or form.shape[-1] % 2 or form.strides[-1] != 1:
            raise BufferError(f"other libraries have no dtype for {self!r}: use bytes()")
        return self._bits((*form.shape[:-1], form.shape[-1] // 2), (*(each // 2 for each in form.strides[:-1]), 1), 1)

    def _bits(self, shape: tuple[int, ...], strides: tuple[int, ...], itemsize: int) -> npt.NDArray[Any]:
        """Returns the elements as unsigned integers, in an array that keeps the memory."""
        form, address, keeper = self._memory
        if 0 in shape:
            return np.empty(shape, f"<u{itemsize}")
        interface = {
            "version": 3,
            "data": (address, not form.writable),
            "typestr": f"<u{itemsize}",
            "shape": shape,
            "strides": tuple(stride * itemsize for stride in strides),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface, keeper=keeper))


def allocated(form: Form) -> Tensor:
    """Returns a tensor in NumPy's memory, with undefined contents."""
    room = np.empty(form.nbytes + _ALIGNMENT, np.uint8)
    address = room.ctypes.data
    return Tensor((form, address + -address % _ALIGNMENT, room))
