"""Many transfers that run as one."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from viceroy._arguments import Rows, int64, java_rows, nanos
from viceroy._errors import ClosedError, translating
from viceroy._handle import Handle, java_handle
from viceroy._jvm import call_interruptibly, check_usable, java_class
from viceroy._memory import Borrowed, borrow, close_when_collected

if TYPE_CHECKING:
    from viceroy._node import Node


class Batch:
    """Reads and writes, across tensors and peers, that are checked once and then run any number of times.

    The parts are unordered. If some fail, the others go on, and the error's `failed_parts` says which. A batch keeps
    its tensors' memory until it is closed or collected.

    Example:
        >>> step = client.batch().read(weights, out=mine).write(gradients, server).then_notify(server, tag=7)
        >>> step.run()
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._java = node._java.batch()
        self._borrowed: list[Borrowed] = []
        self._destinations: list[Borrowed] = []
        self._on_devices: list[Borrowed] = []
        self._closed = False
        close_when_collected(self, self._borrowed)

    @translating
    def read(self, source: Handle, out: object, *, cast: bool = False) -> Batch:
        """Adds a read, and returns this batch."""
        return self._add_read(source, None, out, None, cast)

    @translating
    def gather(
        self, source: Handle, rows: Rows, out: object, *, out_rows: Rows | None = None, cast: bool = False
    ) -> Batch:
        """Adds a read of some rows, into `out_rows` or else into all of `out` in order."""
        return self._add_read(source, java_rows(rows), out, None if out_rows is None else java_rows(out_rows), cast)

    @translating
    def write(self, source: object, destination: Handle) -> Batch:
        """Adds a write, which takes what the source holds at each run."""
        return self._add_write(source, None, destination, None)

    @translating
    def scatter(self, source: object, destination: Handle, rows: Rows, *, source_rows: Rows | None = None) -> Batch:
        """Adds a write into some rows, from `source_rows` or else from all of the source in order."""
        return self._add_write(
            source, None if source_rows is None else java_rows(source_rows), destination, java_rows(rows)
        )

    @translating
    def then_notify(self, export: Handle, tag: int) -> Batch:
        """Has each run end with a notification to a writable export's owner, if every part has succeeded."""
        self._check_open()
        self._java.thenNotify(java_handle(export), int64(tag, "a tag"))
        return self

    @translating
    def run(self, *, timeout: float | None = None) -> None:
        """Runs the batch, and waits for its end."""
        call_interruptibly(self._node._calls.run, *self._run(timeout))

    async def run_async(self, *, timeout: float | None = None) -> None:
        """Like `run`, for asyncio."""
        await self._node._call_async("run", self._run(timeout), self)

    def close(self) -> None:
        """Ends the runs that are under way, and lets the tensors go. Closing twice is fine."""
        self._closed = True
        for borrowed in self._borrowed:
            borrowed.close()

    def __enter__(self) -> Batch:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        check_usable()
        if self._closed:
            raise ClosedError("the batch is closed")

    def _add_read(self, source: Handle, rows: Any, out: object, out_rows: Any, cast: bool) -> Batch:
        remote = java_handle(source)
        borrowed = self._add(
            out, True, lambda local: self._java.read(remote, rows, local.casting() if cast else local, out_rows)
        )
        self._destinations.append(borrowed)
        return self

    def _add_write(self, source: object, source_rows: Any, destination: Handle, rows: Any) -> Batch:
        remote = java_handle(destination)
        self._add(source, False, lambda local: self._java.write(local, source_rows, remote, rows))
        return self

    def _add(self, tensor: object, writable: bool, add: Callable[[Any], object]) -> Borrowed:
        self._check_open()
        borrowed = borrow(self._node, tensor, writable=writable)
        self._borrowed.append(borrowed)
        try:
            add(borrowed.java)
        except Exception:
            borrowed.close()
            raise
        if borrowed.on_device:
            self._on_devices.append(borrowed)
        return borrowed

    @translating
    def _run(self, timeout: float | None) -> tuple[Any, ...]:
        self._check_open()
        for destination in self._destinations:
            destination.note_change()
        on_devices = list(self._on_devices)
        tensors = java_class("[Lio.viceroy.tensor.Tensor;")([borrowed.java for borrowed in on_devices])
        streams = java_class("[J")([borrowed.stream() for borrowed in on_devices])
        return self._java, tensors, streams, nanos(timeout)
