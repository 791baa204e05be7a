"""Handles to remote tensors."""

from __future__ import annotations

import functools
import json
import operator
from collections.abc import Sequence
from types import EllipsisType
from typing import Any, SupportsIndex, TypeAlias

from viceroy._arguments import int64
from viceroy._arrays import Form
from viceroy._dtypes import BY_JAVA_NAME, dtype_of
from viceroy._errors import MisuseError, translating
from viceroy._jvm import check_usable, java_class
from viceroy._lazy import lazy

_Term: TypeAlias = SupportsIndex | slice | EllipsisType
_WIRE_JSON = "io.viceroy.internal.python.WireJson"
_LARGEST_BOUND = 2**62


class Handle:
    """Names a tensor that some node has exported, or a view of it. It is a small value that keeps nothing alive.

    It slices as a NumPy array does, with no call to its owner. It pickles, and unpickling starts no JVM.

    Example:
        >>> table = client.peer(address).lookup("table")
        >>> client.read(table[0:128, ::2])
    """

    # Else Python would iterate by index until an error.
    __iter__ = None

    @classmethod
    def _of(cls, java: Any) -> Handle:
        handle = cls.__new__(cls)
        handle._java = java
        return handle

    @classmethod
    @translating
    def from_json(cls, text: str) -> Handle:
        """Returns the handle that `to_json`, or Jackson in Java, wrote."""
        if not isinstance(text, str):
            raise MisuseError(f"a handle's JSON is a str, and not a {type(text).__name__}")
        return cls._of(java_class(_WIRE_JSON).handle(text))

    def to_json(self) -> str:
        """Returns the JSON that Jackson reads as a `RemoteTensor`."""
        return self._json

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each dimension."""
        return self._form.shape

    @property
    def dtype(self) -> str:
        """The dtype's name in PyTorch and NumPy, such as `"bfloat16"`."""
        return self._form.dtype.name

    @property
    def nbytes(self) -> int:
        """The size of the elements, without the gaps between them."""
        return self._form.nbytes

    @property
    def name(self) -> str:
        """The name that the tensor was published under, or else the export's id."""
        return str(self._fields.get("name", self._fields["id"]))

    @property
    def owner(self) -> str:
        """The owner's `host:port`."""
        return str(self._fields["owner"])

    @property
    def writable(self) -> bool:
        """Whether the export allows writes. A read-only token may allow less."""
        return bool(self._fields["access"] == "READ_WRITE")

    @translating
    def __getitem__(self, subscript: _Term | tuple[_Term, ...]) -> Handle:
        terms = subscript if isinstance(subscript, tuple) else (subscript,)
        check_usable()
        return Handle._of(self._java.slice(",".join(map(_spelled, terms)) or "..."))

    @translating
    def transpose(self, first: int, second: int) -> Handle:
        """Swaps two dimensions."""
        rank = len(self.shape)
        if not all(-rank <= int64(dimension, "a dimension") < rank for dimension in (first, second)):
            raise MisuseError(f"{self!r} has {rank} dimensions, so it cannot swap {first} and {second}")
        check_usable()
        return Handle._of(self._java.transpose(int(first) % rank, int(second) % rank))

    @translating
    def reshape(self, shape: tuple[int, ...], dtype: object = None) -> Handle:
        """Views a contiguous tensor's bytes with another shape, or dtype, of the same size."""
        if not isinstance(shape, Sequence):
            raise MisuseError("a shape is one tuple, as in reshape((8, 4))")
        java_name = self._form.dtype.java_name if dtype is None else dtype_of(dtype).java_name
        java_dtype = java_class("io.viceroy.wire.DType").valueOf(java_name)
        return Handle._of(self._java.reshape(java_dtype, *(int64(size, "a size") for size in shape)))

    def bytes(self) -> Handle:
        """Views a contiguous tensor as flat bytes."""
        return self.reshape((self.nbytes,), "uint8")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and self._json == other._json

    def __hash__(self) -> int:
        return hash(self._json)

    def __getstate__(self) -> dict[str, str]:
        return {"_json": self._json}

    def __repr__(self) -> str:
        return f"<viceroy.Handle {self.name!r} {self.dtype}{list(self.shape)} on {self.owner}>"

    # A handle starts with one of these two, and makes the other when it is first needed.

    @lazy
    def _java(self) -> Any:
        return java_class(_WIRE_JSON).handle(self.__dict__["_json"])

    @lazy
    def _json(self) -> str:
        return str(java_class(_WIRE_JSON).of(self.__dict__["_java"]))

    @lazy
    def _fields(self) -> Any:
        return json.loads(self._json)

    @lazy
    def _form(self) -> Form:
        """The form of a new array for the elements."""
        layout = self._fields["layout"]
        return _row_major(layout["dtype"], tuple(layout["shape"]))


def java_handle(handle: Handle) -> Any:
    """Returns the `RemoteTensor` of an argument that should be a handle."""
    if not isinstance(handle, Handle):
        raise MisuseError(
            f"the remote side must be a viceroy.Handle, from peer.lookup or export.handle: got {type(handle).__name__}"
        )
    return handle._java


@functools.lru_cache(maxsize=1024)
def _row_major(java_dtype: str, shape: tuple[int, ...]) -> Form:
    return Form(BY_JAVA_NAME[java_dtype], shape)


def _spelled(term: _Term) -> str:
    if term is Ellipsis:
        return "..."
    if isinstance(term, slice):
        return ":".join("" if bound is None else _number(bound) for bound in (term.start, term.stop, term.step))
    return _number(term)


def _number(value: Any) -> str:
    # To NumPy, a bool or an array of one element means something else than its number.
    if not isinstance(value, bool) and not getattr(value, "ndim", 0):
        try:
            return str(max(-_LARGEST_BOUND, min(operator.index(value), _LARGEST_BOUND)))
        except TypeError:
            pass
    raise MisuseError(
        f"a handle's subscript has integers, slices and ..., and no {type(value).__name__}: gather takes rows"
    )
