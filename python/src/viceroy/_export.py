"""The owner's side of a tensor that peers can reach."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from viceroy._arguments import int64, nanos
from viceroy._errors import translating
from viceroy._handle import Handle
from viceroy._jvm import call_interruptibly, check_usable
from viceroy._memory import Borrowed

if TYPE_CHECKING:
    from viceroy._node import Node


class Export:
    """A tensor that peers can reach. The node keeps its memory until the export is dropped or the node is closed.

    Attributes:
        handle: The value that peers transfer with.
    """

    def __init__(self, node: Node, borrowed: Borrowed, java: Any) -> None:
        self._node = node
        self._borrowed = borrowed
        self._java = java
        self.handle = Handle._of(java.handle())

    @translating
    def wait_notifications(self, tag: int, count: int = 1, *, timeout: float) -> None:
        """Waits until so many notifications with this tag are here, and takes them.

        What their senders wrote before them is then in place. A wait that fails takes none.
        """
        call_interruptibly(self._node._calls.awaitNotifications, *self._wait(tag, count, timeout))

    async def wait_notifications_async(self, tag: int, count: int = 1, *, timeout: float) -> None:
        """Like `wait_notifications`, for asyncio."""
        await self._node._call_async("awaitNotifications", self._wait(tag, count, timeout))

    @translating
    def take_notifications(self, tag: int) -> int:
        """Takes all notifications with this tag that are here, and returns their number."""
        check_usable()
        return int(self._java.takeNotifications(int64(tag, "a tag")))

    def drop(self) -> None:
        """Returns once no peer can touch the memory. From then on its handles are stale. Dropping twice is fine."""
        self._borrowed.close()

    def __enter__(self) -> Export:
        return self

    def __exit__(self, *_: object) -> None:
        self.drop()

    def __repr__(self) -> str:
        return f"<viceroy.Export of {self.handle!r}>"

    def _wait(self, tag: int, count: int, timeout: float) -> tuple[Any, ...]:
        return self._java, int64(tag, "a tag"), int64(count, "a count"), nanos(timeout)
