"""Another node, by its address."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

from viceroy._arguments import nanos, text
from viceroy._errors import translating
from viceroy._handle import Handle
from viceroy._jvm import call_interruptibly

if TYPE_CHECKING:
    from viceroy._node import Node


class Peer:
    """Another node. It is dialed at first use, and holds nothing that needs closing.

    Attributes:
        address: The `host:port` that is dialed.
    """

    def __init__(self, node: Node, java: Any) -> None:
        self._node = node
        self._java = java
        self.address = str(java.address())

    @translating
    def lookup(self, name: str, *, timeout: float | None = None) -> Handle:
        """Returns a handle to what is published under a name."""
        return Handle._of(
            call_interruptibly(self._node._calls.lookup, self._java, text(name, "a name"), nanos(timeout))
        )

    async def lookup_async(self, name: str, *, timeout: float | None = None) -> Handle:
        """Like `lookup`, for asyncio."""
        return Handle._of(await self._node._call_async("lookup", (self._java, text(name, "a name"), nanos(timeout))))

    @translating
    def list(self, *, timeout: float | None = None) -> builtins.list[Handle]:
        """Returns handles to all published tensors, sorted by name."""
        return [Handle._of(java) for java in call_interruptibly(self._node._calls.list, self._java, nanos(timeout))]

    async def list_async(self, *, timeout: float | None = None) -> builtins.list[Handle]:
        """Like `list`, for asyncio."""
        return [Handle._of(java) for java in await self._node._call_async("list", (self._java, nanos(timeout)))]

    @translating
    def stats(self, *, timeout: float | None = None) -> dict[str, int]:
        """Returns the peer's counters by name."""
        return counters(call_interruptibly(self._node._calls.stats, self._java, nanos(timeout)))

    def __repr__(self) -> str:
        return f"<viceroy.Peer {self.address}>"


def counters(java_map: Any) -> dict[str, int]:
    return {str(entry.getKey()): int(entry.getValue()) for entry in java_map.entrySet()}
