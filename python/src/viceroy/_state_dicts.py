"""A node's state_dicts: the sets that it publishes, and the destinations that it has planned for."""

from __future__ import annotations

import collections
import contextlib
import functools
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from viceroy import _job_directory
from viceroy._arguments import int64, nanos, text
from viceroy._destination import Arrival, Destination, Source, Wish, owner_of
from viceroy._dtypes import dtype_of
from viceroy._entries import Entry, entries_of, refuse
from viceroy._errors import Error, MisuseError, translating
from viceroy._interrupts import deferring_ctrl_c
from viceroy._models import Deadline
from viceroy._publication import Options, Publication

if TYPE_CHECKING:
    from viceroy._node import Node

LOAD_SECONDS = 300.0

_KEPT_ARRIVALS = 256
_KEPT_PLANS = 64
# A relay keeps its memory alive. Two let a server alternate between two models.
_KEPT_RELAYS = 2


class StateDicts:
    """Thread-safe. `Node` documents the calls."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._opening = threading.RLock()
        self._publications: dict[str, Publication] = {}
        # A destination removes itself from wherever its memory is dropped, so this is used without a lock.
        self._destinations: dict[Hashable, Destination] = {}
        self._arrivals: collections.deque[tuple[Source, Arrival]] = collections.deque(maxlen=_KEPT_ARRIVALS)

    def publish(
        self,
        name: str,
        step: int,
        state_dict: Mapping[str, object],
        lends: bool,
        dtype: object,
        slots: int | None,
        patience: float | None,
        part_of: Iterable[str],
    ) -> None:
        nanos(patience)
        if isinstance(part_of, str) or not isinstance(part_of, Iterable):
            raise MisuseError(f"part_of has the names of the whole model, and is not a {type(part_of).__name__}")
        options = Options(
            lends,
            None if dtype is None else dtype_of(dtype),
            None if slots is None else int64(slots, "the number of slots"),
            patience,
            frozenset(text(each, "a name") for each in part_of),
        )
        self.publish_entries(name, step, entries_of(state_dict), options)

    @translating
    def publish_entries(self, name: str, step: int, entries: Sequence[Entry], options: Options) -> None:
        self._node._check_open()
        step = _step(step)
        with self._opening:
            publication = self._publications.get(text(name, "a name"))
            if publication is None:
                self._check_listens("publish")
                _job_directory.join(self._node, has_sets=bool(self._publications))
                # Otherwise Ctrl-C would leave slots that nothing can free, and that keep the name.
                with deferring_ctrl_c():
                    publication = self._publications[name] = Publication(self._node, name, entries, options)
        publication.commit(step, entries, options)

    @translating
    def load(
        self,
        address: str | None,
        name: str,
        state_dict: Mapping[str, object],
        after: int | None,
        step: int | None,
        cast: bool,
        strict: bool,
        relay: bool,
        timeout: float | None,
    ) -> int:
        self._node._check_open()
        deadline = Deadline(timeout)
        if after is not None and step is not None:
            raise MisuseError("give after or step, and not both")
        wish = Wish(None if after is None else int64(after, "after"), None if step is None else _step(step))
        entries = entries_of(state_dict)
        if address is None:
            address = _job_directory.find(self._node, deadline, waits=wish != Wish())
        source = Source(text(address, "an address"), text(name, "a name"), cast, strict, relay)
        return self.load_entries(source, entries, wish, deadline)

    @translating
    def load_entries(self, source: Source, entries: Sequence[Entry], wish: Wish, deadline: Deadline) -> int:
        self._node._check_open()
        refuse(
            "the state_dict cannot be changed in place",
            (f"{entry.name!r} is read-only" for entry in entries if not entry.form.writable),
        )
        if source.relay:
            self._check_listens("relay")
            refuse(
                "only contiguous tensors can be relayed",
                (f"{entry.name!r} has gaps, or is in another order" for entry in entries if not entry.form.contiguous),
            )
        destination = self._destination(source, entries)
        others = [other for other in list(self._destinations.values()) if other is not destination]
        for other in others:
            if other.source.relay and other.overlaps(destination):
                other.retract()
        arrival = destination.load(entries, wish, deadline, self._arrival_of(source, wish.after))
        self._arrivals.appendleft((source, arrival))
        alike = [other for other in others if (other.source.name, other.source.relay) == (source.name, source.relay)]
        alike.sort(key=lambda other: other.last_used, reverse=True)
        for other in alike[(_KEPT_RELAYS if source.relay else _KEPT_PLANS) - 1 :]:
            if not other.is_loading():
                other.close()
        return arrival.step

    def _arrival_of(self, source: Source, step: int | None) -> Arrival | None:
        """Prefers one from the same address, as another address may be another job's and not just another rank's."""
        alike = [(its, each) for its, each in self._arrivals.copy() if (its.name, each.step) == (source.name, step)]
        return min(alike, key=lambda pair: pair[0].address != source.address)[1] if alike else None

    def _destination(self, source: Source, entries: Sequence[Entry]) -> Destination:
        """Finds it by its memory, since each call of `model.state_dict()` makes new tensor objects."""
        owners = {id(owner): owner for owner in (owner_of(entry) for entry in entries if entry.form.nbytes)}
        key = source, tuple(owners), tuple((entry.name, entry.memory_key()) for entry in entries)
        with self._opening:
            destination = self._destinations.get(key)
            if destination is None:
                forget = functools.partial(self._destinations.pop, key, None)
                spans = (entry.span() for entry in entries if entry.form.nbytes)
                destination = self._destinations[key] = Destination(self._node, source, owners.values(), spans, forget)
        # A node that closes later finds the destination.
        self._node._check_open()
        return destination

    @translating
    def reclaim(self, name: str) -> None:
        self._node._check_open()
        publication, destinations = self._publications.get(text(name, "a name")), self._loading(name)
        for destination in destinations:
            destination.retract()
        if publication is not None:
            publication.reclaim()

    @translating
    def close(self, name: str) -> None:
        self._node._check_open()
        with self._opening, contextlib.ExitStack() as closing:
            if (publication := self._publications.pop(text(name, "a name"), None)) is not None:
                closing.callback(publication.close)
            for destination in self._loading(name):
                closing.callback(destination.close)

    def _loading(self, name: str) -> list[Destination]:
        return [each for each in list(self._destinations.values()) if each.source.name == name]

    def _check_listens(self, verb: str) -> None:
        if self._node.address is None:
            raise MisuseError(f"only a node that listens can {verb}: start it with listen=")

    def close_destinations(self) -> None:
        """An actor's node leaves its loads and tensors open, as they belong to the process's node."""
        for destination in list(self._destinations.values()):
            # What will not close has been borrowed, and the node keeps that memory.
            with contextlib.suppress(Error):
                destination.close()


def _step(step: int) -> int:
    number = int64(step, "a step")
    if number < 0:
        raise MisuseError(f"a step is not negative, and this is {number}")
    return number
