"""Lends Python's memory to Java."""

from __future__ import annotations

import contextlib
import ctypes
import weakref
from typing import TYPE_CHECKING, Any

from viceroy._arrays import Memory, forbid_resizing, locate, note_change, stream_of
from viceroy._errors import ClosedError, Error, MisuseError, translating
from viceroy._interrupts import deferring_ctrl_c
from viceroy._jvm import java_class

if TYPE_CHECKING:
    from viceroy._node import Node

READ_ONLY = "the tensor is read-only, and this call would change it"
_SHARED_BLOCKS = "io.viceroy.internal.python.SharedBlocks"


class Borrowed:
    """A Java tensor over Python's memory. The node keeps both until this, or the node, is closed.

    Attributes:
        java: The Java `Tensor`.
        on_device: Whether kernels may use the memory, so that `await_stream` matters.
    """

    def __init__(self, node: Node, tensor: object, memory: Memory) -> None:
        form, address, _ = memory
        self.on_device = form.on_device
        self._form = form
        self._node = node
        self._held: tuple[object, Memory] | None = (tensor, memory)
        self.java: Any = node._calls.wrap(form.java, address)
        node._borrowed.add(self)

    def memory(self) -> Memory:
        """Returns the memory, which the caller may keep for longer than Java does."""
        if self._held is None:
            raise ClosedError("the node is closed")
        return self._held[1]

    def stream(self) -> int:
        """Returns the CUDA stream that has the work which is queued so far on the memory."""
        held = self._held
        return stream_of(held[0], self._form) if self.on_device and held else 0

    @translating
    def await_stream(self) -> None:
        """Waits for the kernels that are queued so far. Call it before each use by Java."""
        if self.on_device:
            self.java.awaitStream(self.stream())

    def note_change(self) -> None:
        """Tells autograd that Java changes the memory."""
        if held := self._held:
            note_change(held[0])

    @translating
    def close(self) -> None:
        """Ends Java's use of the memory, and then lets it go. If a frozen peer holds it, this raises and keeps it."""
        if self._held is not None and self._node._is_ours():
            self.java.close()
            self._held = None
            self._node._borrowed.discard(self)

    def abandon(self) -> None:
        """Keeps the memory for as long as the process lives, since Java's use of it would not end."""
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._held))

    def __enter__(self) -> Borrowed:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


@translating
def borrow(node: Node, tensor: object, *, writable: bool) -> Borrowed:
    """Returns a Java view of a tensor, with no copy. Kernels may still be queued on it."""
    node._check_open()
    memory = locate(tensor)
    if writable and not memory[0].writable:
        raise MisuseError(READ_ONLY)
    forbid_resizing(tensor, memory)
    return Borrowed(node, tensor, memory)


def close_when_collected(owner: object, borrowed: list[Borrowed]) -> None:
    """Ends Java's use of some memory once nothing refers to its owner. At the program's end the node does that."""
    weakref.finalize(owner, _close_quietly, borrowed).atexit = False


def _close_quietly(borrowed: list[Borrowed]) -> None:
    for each in borrowed:
        # What will not close stays with its node.
        with contextlib.suppress(Error):
            each.close()


class SharedBlock:
    """Zeros that peers on this host can reach by `shm`. They belong to no node, and are freed with this object."""

    def __init__(self, nbytes: int) -> None:
        # Otherwise Ctrl-C would leave memory that nothing can free.
        with deferring_ctrl_c():
            self.address = int(java_class(_SHARED_BLOCKS).allocate(nbytes))
            weakref.finalize(self, _free, self.address).atexit = False


def _free(address: int) -> None:
    # A forked child is refused, and must be: it shares these pages with its parent.
    with contextlib.suppress(Error):
        java_class(_SHARED_BLOCKS).free(address)
