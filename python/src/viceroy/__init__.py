"""Moves tensors between processes and hosts over RDMA, shared memory or TCP. Importing it starts no JVM.

Example:
    >>> with viceroy.start(listen="127.0.0.1:0") as node, viceroy.start() as client:
    ...     node.publish("table", np.ones((256, 8)))
    ...     part = np.asarray(client.read(client.peer(node.address).lookup("table")[0:128, 4:]))
"""

from viceroy._batch import Batch
from viceroy._errors import (
    CancelledError,
    ClosedError,
    Error,
    MisuseError,
    NotFoundError,
    OutOfResourcesError,
    OvertakenError,
    PeerLostError,
    RefusedError,
    StaleHandleError,
    TimedOutError,
)
from viceroy._export import Export
from viceroy._handle import Handle
from viceroy._member import Member
from viceroy._node import Explanation, Node, start
from viceroy._peer import Peer
from viceroy._tensor import Tensor

__all__ = [
    "Batch",
    "CancelledError",
    "ClosedError",
    "Error",
    "Explanation",
    "Export",
    "Handle",
    "Member",
    "MisuseError",
    "Node",
    "NotFoundError",
    "OutOfResourcesError",
    "OvertakenError",
    "Peer",
    "PeerLostError",
    "RefusedError",
    "StaleHandleError",
    "Tensor",
    "TimedOutError",
    "start",
]
