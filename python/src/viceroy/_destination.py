"""The memory of a state_dict that is being loaded, with its plan. Deltas and relays need both to outlast a call."""

from __future__ import annotations

import contextlib
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from viceroy._arrays import Located, forbid_resizing, locate, note_change
from viceroy._entries import Entry, Span, await_kernels, local_shards, parts_of, sharding_of, wrap_all
from viceroy._errors import (
    CancelledError,
    ClosedError,
    Error,
    MisuseError,
    NotFoundError,
    PeerLostError,
    TimedOutError,
    translating,
)
from viceroy._jvm import call_interruptibly, check_usable, java_class
from viceroy._memory import borrow
from viceroy._models import Deadline, Global, check_fit, fetch_model

if TYPE_CHECKING:
    from viceroy._node import Node

_POLL_SECONDS = 0.1


class Source(NamedTuple):
    """Which set is loaded, and how."""

    address: str
    name: str
    cast: bool = False
    strict: bool = True
    relay: bool = False


class Wish(NamedTuple):
    """Which version is wanted. With neither field, it is the newest."""

    after: int | None = None
    step: int | None = None


class Arrival(NamedTuple):
    """A step that was loaded."""

    step: int
    hand_over: Any
    """Tells other `LocalShards` which job that step was of."""


def owner_of(entry: Entry) -> object:
    """Returns an object that lives as long as the entry's memory, through whichever view the caller comes by it.

    Its weak references are cleared before that memory is freed.
    """
    owner = entry.keeper
    while isinstance(owner, np.ndarray) and owner.base is not None:
        base = owner.base
        if isinstance(base, np.ndarray):
            owner = base
        elif hasattr(base, "untyped_storage") or isinstance(base, Located):
            owner = locate(base)[2]
        else:
            break
    for candidate in (owner, entry.tensor):
        if type(candidate).__weakrefoffset__:
            return candidate
    raise MisuseError(f"{entry.name!r} is a {type(entry.tensor).__name__}: load into a NumPy array over it")


class Destination:
    """For one load at a time.

    Unless it relays, Java touches the memory only during a load, whose caller holds it. So this keeps no memory alive,
    and closes itself just before any of that memory is freed.
    """

    def __init__(
        self,
        node: Node,
        source: Source,
        owners: Iterable[object],
        spans: Iterable[Span],
        on_close: Callable[[], object],
    ) -> None:
        self.source = source
        self._spans = sorted(spans)
        self.last_used = time.monotonic()
        self._node = node
        self._on_close = on_close
        self._loading = threading.Lock()
        self._interrupting = threading.RLock()
        self._loader: Any = None
        self._is_closed = False
        self._opened = contextlib.ExitStack()
        self._tensors: dict[int, Any] = {}
        self._sharding: Any = None
        self._shards: Any = None
        self._sync: Any = None
        self._step: int | None = None
        self._watches = [weakref.ref(owner, self._memory_is_going) for owner in owners]

    def overlaps(self, other: Destination) -> bool:
        """Goes by addresses, since objects that know nothing of each other may view the same memory."""
        mine, theirs = iter(self._spans), iter(other._spans)
        a, b = next(mine, None), next(theirs, None)
        while a and b:
            if (a[0], a[2]) <= b[:2]:
                a = next(mine, None)
            elif (b[0], b[2]) <= a[:2]:
                b = next(theirs, None)
            else:
                return True
        return False

    def is_loading(self) -> bool:
        return self._loading.locked()

    def load(self, entries: Sequence[Entry], wish: Wish, deadline: Deadline, earlier: Arrival | None) -> Arrival:
        """Takes as `earlier` the load, into any memory, that has returned the step which the wish comes after."""
        if not self._loading.acquire(blocking=False):
            raise MisuseError(f"another call is loading {self.source.name!r} into this state_dict")
        try:
            self.last_used = time.monotonic()
            with self._ended_by_close():
                return self._load(entries, wish, deadline, earlier)
        finally:
            self._loading.release()
            if self._sync is None or self._is_closed:
                self.close()

    @contextlib.contextmanager
    def _ended_by_close(self) -> Iterator[None]:
        """Lets `close` interrupt this thread, as a wait for a version does not notice that its tensors are closed."""
        thread = java_class("java.lang.Thread")
        try:
            self._loader = thread.currentThread()
            yield
        except CancelledError:
            self._check_open()
            raise
        finally:
            with self._interrupting:
                self._loader = None
                if self._is_closed:
                    thread.interrupted()

    def _check_open(self) -> None:
        if self._is_closed:
            raise ClosedError(f"the load of {self.source.name!r} was closed") from None

    def _load(self, entries: Sequence[Entry], wish: Wish, deadline: Deadline, earlier: Arrival | None) -> Arrival:
        try:
            if self._sync is None:
                self._open(entries, deadline, waits=wish != Wish())
            self._check_open()
            return self._fill(entries, wish, deadline, earlier)
        except MisuseError:
            if self._sync is not None:
                # The set has been opened anew with other tensors. Java names only the first of them.
                self._check(entries, self._model(deadline))
            raise

    @translating
    def _fill(self, entries: Sequence[Entry], wish: Wish, deadline: Deadline, earlier: Arrival | None) -> Arrival:
        if earlier is not None and earlier.step != self._step:
            # Otherwise a server that alternates between two models would miss a job that resumes at a lower step.
            earlier.hand_over.accept(self._shards)
            self._step = earlier.step
        await_kernels(entries, self._tensors)
        try:
            if wish.step is not None:
                call_interruptibly(self._sync.at, wish.step, deadline.java_remaining())
                number = wish.step
            elif wish.after is not None:
                number = call_interruptibly(self._sync.after, wish.after, deadline.java_remaining())
            else:
                number = call_interruptibly(self._sync.latest, deadline.java_remaining())
        except BaseException:
            if not self._sync.version().isPresent():
                _note_changes(entries)
            raise
        _note_changes(entries)
        for index, tensor in self._tensors.items():
            if entries[index].form.on_device:
                tensor.acquire()
        self._step = int(number)
        return Arrival(self._step, java_class("io.viceroy.internal.snapshot.ShardHook").HAND_OVER.of(self._shards))

    @translating
    def _open(self, entries: Sequence[Entry], deadline: Deadline, *, waits: bool) -> None:
        wrap_all(parts_of(entries), lambda index: self._wrap(entries[index]), self._tensors)
        self._opened.callback(self._close_shards)
        self._hold(entries, None)
        obstacle = self._plan(entries, deadline, waits)
        while obstacle is not None:
            time.sleep(min(_POLL_SECONDS, deadline.remaining()))
            self._check_open()
            if not deadline.remaining():
                raise TimedOutError(f"received no version within {deadline.seconds:g} s: {obstacle}")
            # A try that the deadline cuts short says less than the one before.
            with contextlib.suppress(TimedOutError):
                obstacle = self._plan(entries, deadline, waits)

    def _wrap(self, entry: Entry) -> Any:
        if self.source.relay:
            return self._opened.enter_context(borrow(self._node, entry.tensor, writable=True)).java
        # A NIC would keep the old pages of a storage that is resized.
        forbid_resizing(entry.tensor, (entry.form, entry.address, entry.keeper))
        tensor = entry.wrap(self._node)
        self._opened.callback(tensor.close)
        return tensor

    def _plan(self, entries: Sequence[Entry], deadline: Deadline, waits: bool) -> str | None:
        """Returns what stands in the way, if that may pass."""
        model = self._model(deadline)
        if model is None:
            # The ranks that are there, or a relay, may still have all that this reader needs.
            try:
                sync = self._new_sync(deadline)
            except MisuseError as gap:
                return str(gap)
            except (NotFoundError, PeerLostError) as absence:
                if not waits:
                    raise
                return str(absence)
            model = self._model(deadline)
        if model is not None:
            self._check(entries, model)
            self._hold(entries, model)
            sync = self._new_sync(deadline)
        self._sync = sync
        return None

    def _new_sync(self, deadline: Deadline) -> Any:
        plan = java_class("io.viceroy.shard.VersionSync").plan
        return deadline.call(plan, self.source.name, self.source.address, self._shards)

    def _model(self, deadline: Deadline) -> dict[str, Global] | None:
        try:
            return fetch_model(self._node, self.source.address, self.source.name, deadline)
        except (NotFoundError, PeerLostError):
            return None

    def _check(self, entries: Sequence[Entry], model: Mapping[str, Global] | None) -> None:
        if model is not None:
            source = self.source
            check_fit(source.name, model, entries, parts_of(entries), cast=source.cast, strict=source.strict)

    def _hold(self, entries: Sequence[Entry], model: Mapping[str, Global] | None) -> None:
        """Makes the shards, in which each tied weight has the first of its names that the set has."""
        parts = {
            local_name: part._replace(names=(next(name for name in part.names if model is None or name in model),))
            for local_name, part in parts_of(entries).items()
        }
        sharding = sharding_of(parts).casting() if self.source.cast else sharding_of(parts)
        if not sharding.equals(self._sharding):
            self._close_shards()
            self._sharding = sharding
            self._shards = local_shards(self._node, sharding, parts, self._tensors)
            if self.source.relay:
                self._shards.relay()

    def retract(self) -> None:
        """Stops offering the version that was last loaded."""
        if self._shards is not None:
            self._shards.retract()

    def _close_shards(self) -> None:
        if self._shards is not None:
            self._shards.close()

    def _memory_is_going(self, _: object) -> None:
        # This runs wherever the memory is dropped, so it waits for no load. A forked child has nothing to close.
        with contextlib.suppress(Error):
            check_usable()
            self.close()

    @translating
    def close(self) -> None:
        with self._interrupting:
            if not self._is_closed:
                self._is_closed = True
                self._on_close()
                if self._loader is not None:
                    self._loader.interrupt()
        self._watches.clear()
        self._opened.close()


def _note_changes(entries: Sequence[Entry]) -> None:
    for entry in entries:
        note_change(entry.tensor)
