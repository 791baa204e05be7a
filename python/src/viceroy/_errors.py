"""The package's exceptions, and their translation from Java's."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")


class Error(Exception):
    """The base of every failure that Viceroy reports.

    Attributes:
        peer: The address of the peer concerned, if there is one.
        name: The name of the export concerned, or its id if it has no name.
        outcome_unknown: Whether a write may have landed, or an atomic or a notification taken effect.
        failed_parts: The failed parts of a batch, by the order in which they were added. The others succeeded.
    """

    def __init__(
        self,
        message: str = "",
        *,
        peer: str | None = None,
        name: str | None = None,
        outcome_unknown: bool = False,
        failed_parts: Mapping[int, Error] | None = None,
    ) -> None:
        super().__init__(message)
        self.peer = peer
        self.name = name
        self.outcome_unknown = outcome_unknown
        self.failed_parts = dict(failed_parts or {})


class MisuseError(Error, ValueError):
    """The call was wrong: a size, dtype, slice, address or setting. Nothing was changed."""


class NotFoundError(Error, LookupError):
    """The owner has published nothing under that name."""


class RefusedError(Error, PermissionError):
    """The peer or this host said no: rights, a token, a protocol version or a transport."""


class StaleHandleError(Error, LookupError):
    """The export was dropped, or its owner has restarted. Look the name up again."""


class TimedOutError(Error, TimeoutError):
    """The deadline passed."""


class CancelledError(Error):
    """The transfer was cancelled."""


class PeerLostError(Error, ConnectionError):
    """The peer cannot be reached, or the link to it broke. The next call dials again."""


class OutOfResourcesError(Error):
    """A limit was reached. The message names it."""


class ClosedError(Error, ValueError):
    """The node or the tensor was closed."""


class OvertakenError(Error):
    """The owner has moved on from that version. What was being read from it is undefined: take a newer one."""


BY_KIND: Mapping[str, type[Error]] = {
    "MISUSE": MisuseError,
    "NOT_FOUND": NotFoundError,
    "REFUSED": RefusedError,
    "STALE_HANDLE": StaleHandleError,
    "TIMEOUT": TimedOutError,
    "CANCELLED": CancelledError,
    "PEER_LOST": PeerLostError,
    "OUT_OF_RESOURCES": OutOfResourcesError,
    "CLOSED": ClosedError,
    "OVERTAKEN": OvertakenError,
}

_WRAPPERS = ("java.util.concurrent.CompletionException", "java.util.concurrent.ExecutionException")
_BY_JAVA_CLASS: Mapping[str, type[Error]] = {
    "java.lang.IllegalArgumentException": MisuseError,
    "java.lang.IndexOutOfBoundsException": MisuseError,
    "java.lang.InterruptedException": CancelledError,
    "java.util.concurrent.CancellationException": CancelledError,
    "java.util.concurrent.TimeoutException": TimedOutError,
    "java.lang.OutOfMemoryError": OutOfResourcesError,
}


refusal: Callable[[], Error] | None = None
"""Makes the error for every call, once this process can use Java no more."""


def is_java(exception: BaseException) -> bool:
    """Returns whether Java threw the exception. It does not import JPype."""
    native = sys.modules.get("_jpype")
    # By the metaclass, since JPype answers isinstance wrongly once it has been cut off.
    return native is not None and issubclass(type(type(exception)), native._JClass)


def translated(java_exception: Any) -> Error:
    """Returns the error that stands for a Java exception. It refers to no Java object."""
    lineage = _class_names(java_exception)
    if lineage[0] in _WRAPPERS and java_exception.getCause() is not None:
        return translated(java_exception.getCause())
    if lineage[0] == "io.viceroy.wire.ViceroyException":
        error = _of_kind(java_exception)
        for part in java_exception.failedParts().entrySet():
            error.failed_parts[int(part.getKey())] = _of_kind(part.getValue())
        return error
    for name in lineage:
        if name in _BY_JAVA_CLASS:
            return _BY_JAVA_CLASS[name](str(java_exception.getMessage() or lineage[0].rpartition(".")[2]))
    # A fault of ours, whose report needs the stack.
    return Error(f"an unexpected failure in Viceroy: {java_exception.stacktrace()}")


def translating(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Marks a function that calls Java. It raises an `Error` where Java throws."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except Exception as exception:
            error = _standing_for(exception)
            if error is None:
                raise
            error.__traceback__ = exception.__traceback__
        # Raised outside the handler, so that the Java exception is not its context.
        try:
            raise error
        finally:
            # Otherwise the error and this frame would keep each other, and the caller's tensors, alive.
            del error

    return call


def _standing_for(exception: Exception) -> Error | None:
    """Once the exit or a fork has cut JPype off, it raises `RuntimeError` for any call and for any Java exception."""
    if refusal is not None and isinstance(exception, RuntimeError):
        return refusal()
    try:
        return translated(exception) if is_java(exception) else None
    except RuntimeError:
        if refusal is None:
            raise
        return refusal()


def _class_names(java_object: Any) -> list[str]:
    names = []
    java_class = java_object.getClass()
    while java_class is not None:
        names.append(str(java_class.getName()))
        java_class = java_class.getSuperclass()
    return names


_ADVICE = {"use destination.casting()": "give cast=True", "set viceroy.listen": "start it with listen="}


def _of_kind(failure: Any) -> Error:
    peer, name = failure.peer().orElse(None), failure.buffer().orElse(None)
    message = str(failure.getMessage())
    for in_java, in_python in _ADVICE.items():
        message = message.replace(in_java, in_python)
    return BY_KIND.get(str(failure.kind().name()), Error)(
        message,
        peer=None if peer is None else str(peer),
        name=None if name is None else str(name),
        outcome_unknown=bool(failure.outcomeUnknown()),
    )
