"""A node: Python's face of `io.viceroy.Viceroy`."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, overload

from viceroy._arguments import Rows, int64, java_rows, nanos, text
from viceroy._arrays import Form, forbid_resizing, locate, note_change, stream_of
from viceroy._background import Background
from viceroy._batch import Batch
from viceroy._dtypes import dtype_of, java_dtype
from viceroy._errors import ClosedError, Error, MisuseError, translating
from viceroy._export import Export
from viceroy._handle import Handle, java_handle
from viceroy._interrupts import deferring_ctrl_c
from viceroy._jvm import call_interruptibly, check_usable, java_class, on_exit
from viceroy._memory import READ_ONLY, Borrowed, SharedBlock, borrow, close_when_collected
from viceroy._peer import Peer, counters
from viceroy._settings import java_settings
from viceroy._state_dicts import LOAD_SECONDS, StateDicts
from viceroy._tensor import Tensor, allocated

_Out = TypeVar("_Out")


@translating
def start(**settings: object) -> Node:
    """Starts a node, and the JVM if this is its first use. Without `listen`, the node is only a client.

    The keywords are Viceroy's settings, with `_` for `-`. Times are in seconds, and a section is a dict.

    Example:
        >>> with viceroy.start(listen="127.0.0.1:0", timeout=5, tcp={"streams": 2}) as node:
        ...     node.publish("table", tensor)
    """
    builder = java_class("io.viceroy.Viceroy").builder()
    for key, value in java_settings(settings):
        builder.set(key, value)
    with contextlib.ExitStack() as unless_returned:
        # Otherwise Ctrl-C would leave a node that nothing can close, and that keeps its port.
        with deferring_ctrl_c():
            node = unless_returned.enter_context(Node(builder.start()))
        unless_returned.pop_all()
    return node


class Explanation(NamedTuple):
    """How a node reaches a remote tensor: the transport's name, and why it was chosen."""

    transport: str
    reason: str


class Node:
    """Exports tensors if it listens, and reads and writes those of other nodes. Any thread may use it.

    A local tensor is a `viceroy.Tensor`, a tensor of PyTorch, or anything with `__dlpack__` or a buffer. It is never
    copied. A `timeout` limits a whole call, in seconds. However a transfer ends, even by Ctrl-C or by the cancelling of
    its task, it touches local memory no more once its call has ended.

    Attributes:
        address: The `host:port` that this node's handles carry, or None if it does not listen.
    """

    def __init__(self, java: Any) -> None:
        self._java = java
        self._calls = java_class("io.viceroy.internal.python.NodeCalls")(java)
        self._read_all, self._write_all = self._calls.readAll, self._calls.writeAll
        self._borrowed: set[Borrowed] = set()
        self._background: Background | None = None
        self._lock = threading.RLock()
        self._closed = False
        self._process = os.getpid()
        self._state_dicts = StateDicts(self)
        self._forget_at_exit = on_exit(self.close)
        self.address: str | None = str(java.address().get()) if java.address().isPresent() else None

    # Local tensors

    @translating
    def empty(self, shape: int | Sequence[int], dtype: object = "float32") -> Tensor:
        """Returns a host tensor of zeros that peers on this host map, which is the fastest way to reach it.

        Example:
            >>> weights = torch.from_dlpack(node.empty((8192, 4096), torch.bfloat16))
        """
        self._check_open()
        sizes = [int64(size, "a size") for size in (shape if isinstance(shape, Sequence) else [shape])]
        block = SharedBlock(java_class("io.viceroy.wire.Layout").of(java_dtype(dtype), *sizes).byteSize())
        return self.wrap(Tensor((Form(dtype_of(dtype), sizes), block.address, block)))

    def wrap(self, tensor: object) -> Tensor:
        """Returns a view that stays registered with this node, which makes repeated transfers cheaper."""
        borrowed = borrow(self, tensor, writable=False)
        wrapped = Tensor(borrowed.memory(), tensor, borrowed)
        close_when_collected(wrapped, [borrowed])
        return wrapped

    # Owning

    def publish(self, name: str, tensor: object, *, writable: bool = False) -> Export:
        """Exports a contiguous tensor under a name by which peers look it up. They see its later changes too."""
        return self._export(text(name, "a name"), tensor, writable)

    def export(self, tensor: object, *, writable: bool = False) -> Export:
        """Exports a contiguous tensor to those who are given its handle."""
        return self._export(None, tensor, writable)

    # Finding

    @translating
    def peer(self, address: str) -> Peer:
        """Returns the node at `host:port`."""
        self._check_open()
        return Peer(self, self._java.peer(text(address, "an address")))

    # Transfers

    @overload
    def read(self, source: Handle, out: None = None, *, cast: bool = False, timeout: float | None = None) -> Tensor: ...
    @overload
    def read(self, source: Handle, out: _Out, *, cast: bool = False, timeout: float | None = None) -> _Out: ...
    @translating
    def read(self, source: Handle, out: object = None, *, cast: bool = False, timeout: float | None = None) -> object:
        """Reads a remote tensor into `out` or a new host tensor, and returns that.

        Both have one shape, and one dtype unless `cast` allows another floating-point one. Flat bytes match any tensor
        of their size. If the read fails on the way, the contents of `out` are undefined.
        """
        remote = java_handle(source)
        if out is None:
            out = allocated(source._form)
        local, address, stream, _held = self._local(out, True)
        if stream is None and timeout is None and not cast:
            call_interruptibly(self._read_all, remote, local, address)
        else:
            call_interruptibly(self._calls.read, remote, None, bool(cast), local, address, stream or 0, nanos(timeout))
        return out

    @overload
    def gather(
        self, source: Handle, rows: Rows, out: None = None, *, cast: bool = False, timeout: float | None = None
    ) -> Tensor: ...
    @overload
    def gather(
        self, source: Handle, rows: Rows, out: _Out, *, cast: bool = False, timeout: float | None = None
    ) -> _Out: ...
    @translating
    def gather(
        self, source: Handle, rows: Rows, out: object = None, *, cast: bool = False, timeout: float | None = None
    ) -> object:
        """Like `read`, for some rows in the given order. They may repeat."""
        out, arguments, _held = self._reading(source, java_rows(rows), out, cast, timeout)
        call_interruptibly(self._calls.read, *arguments)
        return out

    @translating
    def write(self, source: object, destination: Handle, *, timeout: float | None = None) -> None:
        """Writes into a remote tensor. When this returns, the bytes are in the owner's memory."""
        remote = java_handle(destination)
        local, address, stream, _held = self._local(source, False)
        if stream is None and timeout is None:
            call_interruptibly(self._write_all, remote, local, address)
        else:
            call_interruptibly(self._calls.write, remote, None, local, address, stream or 0, nanos(timeout))

    @translating
    def scatter(self, source: object, destination: Handle, rows: Rows, *, timeout: float | None = None) -> None:
        """Writes the source's rows in order into the given rows."""
        arguments, _held = self._writing(source, destination, java_rows(rows), timeout)
        call_interruptibly(self._calls.write, *arguments)

    @translating
    def batch(self) -> Batch:
        """Returns an empty batch, for many transfers that run as one."""
        self._check_open()
        return Batch(self)

    # state_dicts

    def publish_state_dict(
        self,
        name: str,
        step: int,
        state_dict: Mapping[str, object],
        dtype: object = None,
        *,
        slots: int | None = None,
        patience: float | None = None,
        part_of: Iterable[str] = (),
    ) -> None:
        """Copies this rank's tensors into a new version of a set. You may change them as soon as this returns.

        Steps rise. All else but the tensors' contents and memory stays as it was in the first call for a name.

        Args:
            dtype: What floating-point tensors are cast to on the way.
            slots: How many versions there is memory for: 2 unless given.
            patience: How long a new version waits for the readers of an old one: 5 s unless given.
            part_of: The names of the whole model, if other ranks have names that this one lacks.

        Example:
            >>> node.publish_state_dict("policy", step, model.state_dict(), dtype=torch.bfloat16)
        """
        self._state_dicts.publish(name, step, state_dict, False, dtype, slots, patience, part_of)

    def lend_state_dict(
        self,
        name: str,
        step: int,
        state_dict: Mapping[str, object],
        *,
        patience: float | None = None,
        part_of: Iterable[str] = (),
    ) -> None:
        """Like `publish_state_dict`, with no copy. Change no tensor until `reclaim_state_dict` has returned."""
        self._state_dicts.publish(name, step, state_dict, True, None, None, patience, part_of)

    def load_state_dict(
        self,
        address: str | None,
        name: str,
        state_dict: Mapping[str, object],
        after: int | None = None,
        *,
        step: int | None = None,
        cast: bool = False,
        strict: bool = True,
        relay: bool = False,
        timeout: float | None = LOAD_SECONDS,
    ) -> int:
        """Fills the tensors in place with the newest whole version of a set, and returns its step.

        If names, shapes or dtypes differ, the error lists them and no tensor has changed. If the load fails after
        reading has begun, the tensors' contents are undefined until a load succeeds.

        Args:
            address: Of any rank that publishes, or of their directory. None means this `torch.distributed` job.
            after: Waits for a step above this one, even if the set does not exist yet. Any step is above -1.
            step: Waits for just this step, so that several ranks can load the same one.
            cast: Lets floating-point dtypes differ from the set's.
            strict: Whether it is an error that the set has names which the state_dict lacks.
            relay: Offers the tensors to other readers. Call `reclaim_state_dict` before you change one yourself.

        Example:
            >>> step = client.load_state_dict("trainer-0:7400", "policy", model.state_dict(), after=step)
        """
        return self._state_dicts.load(address, name, state_dict, after, step, cast, strict, relay, timeout)

    def reclaim_state_dict(self, name: str) -> None:
        """Takes back what is lent or relayed under a name, so that you may change it.

        It waits for the readers of a lent version, up to the patience.
        """
        self._state_dicts.reclaim(name)

    def close_state_dict(self, name: str) -> None:
        """Withdraws what this node publishes, lends or relays under a name, and lets go of that memory."""
        self._state_dicts.close(name)

    # Notifications and atomics

    @translating
    def notify(self, export: Handle, tag: int, *, timeout: float | None = None) -> None:
        """Tells the owner of a writable export. It arrives at most once, after every write that has succeeded."""
        call_interruptibly(self._calls.sendNotification, java_handle(export), int64(tag, "a tag"), nanos(timeout))

    @translating
    def fetch_and_add(self, word: Handle, addend: int, *, timeout: float | None = None) -> int:
        """Adds to one remote `int64` or `uint64`, wrapping around, and returns what it was."""
        return _value(word, call_interruptibly(self._calls.fetchAndAdd, *_atomic(word, timeout, addend)))

    @translating
    def compare_and_swap(self, word: Handle, expected: int, desired: int, *, timeout: float | None = None) -> int:
        """Sets one remote `int64` or `uint64` if it is as expected, and returns what it was."""
        return _value(word, call_interruptibly(self._calls.compareAndSwap, *_atomic(word, timeout, expected, desired)))

    # asyncio

    @overload
    async def read_async(
        self, source: Handle, out: None = None, *, cast: bool = False, timeout: float | None = None
    ) -> Tensor: ...
    @overload
    async def read_async(
        self, source: Handle, out: _Out, *, cast: bool = False, timeout: float | None = None
    ) -> _Out: ...
    async def read_async(
        self, source: Handle, out: object = None, *, cast: bool = False, timeout: float | None = None
    ) -> object:
        """Like `read`. Cancelling the task cancels the transfer."""
        out, arguments, held = self._reading(source, None, out, cast, timeout, lasting=True)
        await self._call_async("read", arguments, held)
        return out

    @overload
    async def gather_async(
        self, source: Handle, rows: Rows, out: None = None, *, cast: bool = False, timeout: float | None = None
    ) -> Tensor: ...
    @overload
    async def gather_async(
        self, source: Handle, rows: Rows, out: _Out, *, cast: bool = False, timeout: float | None = None
    ) -> _Out: ...
    async def gather_async(
        self, source: Handle, rows: Rows, out: object = None, *, cast: bool = False, timeout: float | None = None
    ) -> object:
        """Like `gather`. Cancelling the task cancels the transfer."""
        out, arguments, held = self._reading(source, java_rows(rows), out, cast, timeout, lasting=True)
        await self._call_async("read", arguments, held)
        return out

    async def write_async(self, source: object, destination: Handle, *, timeout: float | None = None) -> None:
        """Like `write`. Cancelling the task cancels the transfer, of which any part may have landed."""
        await self._call_async("write", *self._writing(source, destination, None, timeout, lasting=True))

    async def scatter_async(
        self, source: object, destination: Handle, rows: Rows, *, timeout: float | None = None
    ) -> None:
        """Like `scatter`. Cancelling the task cancels the transfer, of which any part may have landed."""
        await self._call_async("write", *self._writing(source, destination, java_rows(rows), timeout, lasting=True))

    async def notify_async(self, export: Handle, tag: int, *, timeout: float | None = None) -> None:
        """Like `notify`."""
        await self._call_async("sendNotification", (java_handle(export), int64(tag, "a tag"), nanos(timeout)))

    async def fetch_and_add_async(self, word: Handle, addend: int, *, timeout: float | None = None) -> int:
        """Like `fetch_and_add`."""
        return _value(word, await self._call_async("fetchAndAdd", _atomic(word, timeout, addend)))

    async def compare_and_swap_async(
        self, word: Handle, expected: int, desired: int, *, timeout: float | None = None
    ) -> int:
        """Like `compare_and_swap`."""
        return _value(word, await self._call_async("compareAndSwap", _atomic(word, timeout, expected, desired)))

    # The node itself

    @translating
    def explain(self, handle: Handle, *, timeout: float | None = None) -> Explanation:
        """Says how this node reaches a remote tensor, connecting to its owner if need be."""
        java = call_interruptibly(self._calls.explain, java_handle(handle), nanos(timeout))
        return Explanation(str(java.transport()), str(java.reason()))

    @translating
    def stats(self) -> dict[str, int]:
        """Returns this node's counters by name."""
        check_usable()
        return counters(self._java.stats())

    @translating
    def close(self) -> None:
        """Fails this node's transfers and drops its exports. All tensors stay usable. Closing twice is fine."""
        if not self._is_ours():
            return
        with self._lock:
            self._closed = True
            # The steps run from the last to the first, each even if an earlier one has failed.
            with contextlib.ExitStack() as steps:
                steps.callback(self._return_borrowed)
                steps.callback(self._state_dicts.close_destinations)
                if self._background is not None:
                    steps.callback(self._background.close)
                self._java.close()
            self._forget_at_exit()

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError("a viceroy.Node does not pickle: start one in each process, and pickle handles")

    def __repr__(self) -> str:
        return f"<viceroy.Node {self.address or 'client'}{', closed' if self._closed else ''}>"

    def _return_borrowed(self) -> None:
        for borrowed in list(self._borrowed):
            try:
                borrowed.close()
            except Error:
                borrowed.abandon()

    def _is_ours(self) -> bool:
        """A forked child has a copy of the node, but none of its threads."""
        return self._process == os.getpid()

    def _check_open(self) -> None:
        check_usable()
        if self._closed:
            raise ClosedError("the node is closed")

    @translating
    def _export(self, name: str | None, tensor: object, writable: bool) -> Export:
        access = java_class("io.viceroy.wire.Access").valueOf("READ_WRITE" if writable else "READ")
        borrowed = borrow(self, tensor, writable=writable)
        try:
            borrowed.await_stream()
            java = (
                self._java.export(borrowed.java, access)
                if name is None
                else self._java.publish(name, borrowed.java, access)
            )
            return Export(self, borrowed, java)
        except BaseException:
            borrowed.close()
            raise

    def _local(self, tensor: object, writable: bool) -> tuple[Any, int, int | None, object]:
        """Returns what `NodeCalls` takes for a transfer's local side, and what to hold until the call has ended."""
        form, address, keeper = locate(tensor)
        if writable:
            if not form.writable:
                raise MisuseError(READ_ONLY)
            note_change(tensor)
        stream = stream_of(tensor, form) if form.on_device else None
        if type(tensor) is Tensor and tensor._borrowed is not None and tensor._borrowed._node is self:
            return tensor._borrowed.java, 0, stream, tensor
        return form.java, address, stream, keeper

    @translating
    def _reading(
        self, source: Handle, rows: Any, out: object, cast: bool, timeout: float | None, *, lasting: bool = False
    ) -> tuple[object, tuple[Any, ...], object]:
        remote = java_handle(source)
        if out is None:
            form = source._form
            out = allocated(form if rows is None else Form(form.dtype, (len(rows), *form.shape[1:])))
        local, address, stream, held = self._local(out, True)
        if lasting:
            forbid_resizing(out, locate(out))
        return out, (remote, rows, bool(cast), local, address, stream or 0, nanos(timeout)), held

    @translating
    def _writing(
        self, source: object, destination: Handle, rows: Any, timeout: float | None, *, lasting: bool = False
    ) -> tuple[tuple[Any, ...], object]:
        remote = java_handle(destination)
        local, address, stream, held = self._local(source, False)
        if lasting:
            forbid_resizing(source, locate(source))
        return (remote, rows, local, address, stream or 0, nanos(timeout)), held

    async def _call_async(self, name: str, arguments: tuple[Any, ...], held: object = None) -> Any:
        self._check_open()
        if self._background is None:
            with self._lock:
                self._check_open()
                self._background = self._background or Background(self._calls)
        return await self._background.call(name, arguments, held)


def _atomic(word: Handle, timeout: float | None, *operands: int) -> tuple[Any, ...]:
    """Java's integers are signed, so those from 2**63 on travel as their bits."""
    signed = (each - 2**64 if isinstance(each, int) and 2**63 <= each < 2**64 else each for each in operands)
    return java_handle(word), *(int64(each, "an operand") for each in signed), nanos(timeout)


def _value(word: Handle, bits: int) -> int:
    return int(bits) % 2**64 if bits < 0 and word.dtype == "uint64" else int(bits)
