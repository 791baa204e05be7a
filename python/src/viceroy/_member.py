"""What a Python actor knows of its place in a mesh."""

from __future__ import annotations

from typing import Any

from viceroy._node import Node


class Member:
    """The first argument of a class that a Java controller spawns with `spawnPython`.

    Attributes:
        rank: This actor's place in the mesh on which it was spawned, from zero.
        shape: The size of each of that mesh's dimensions, by name and in order.
        coordinates: This actor's position along each of them.
        node: The process's node, which listens. What the actor exports or publishes through it ends with the actor.

    Example:
        >>> class Trainer:
        ...     def __init__(self, member: viceroy.Member, model_name: str) -> None:
        ...         self.node = member.node
    """

    def __init__(self, java: Any) -> None:
        dimensions = [str(name) for name in java.shape().dimensions()]
        self.rank = int(java.rank())
        self.shape = {name: int(java.shape().size(name)) for name in dimensions}
        self.coordinates = {name: int(java.coordinate(name)) for name in dimensions}
        self.node = Node(java.node())

    def __repr__(self) -> str:
        return f"<viceroy.Member {self.rank} of {self.shape}>"
