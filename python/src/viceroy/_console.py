"""Sends what Python prints through Java's streams, which an attached worker copies to its controller."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

from viceroy._jvm import java_class


class _JavaStream(io.RawIOBase):
    """Logging handlers keep their stream, so it writes to the descriptor itself wherever there is no JVM."""

    def __init__(self, name: str, descriptor: int) -> None:
        self._name = name
        self._descriptor = descriptor
        self._system = java_class("java.lang.System")
        self.process_with_jvm: int | None = os.getpid()

    def write(self, data: Any) -> int:
        content = bytes(data)
        if os.getpid() == self.process_with_jvm:
            getattr(self._system, self._name).writeBytes(content)
        else:
            with open(self._descriptor, "wb", closefd=False) as own:
                own.write(content)
        return len(content)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)


@contextlib.contextmanager
def through_java() -> Iterator[None]:
    out, err = _JavaStream("out", 1), _JavaStream("err", 2)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(stream, "utf-8", "backslashreplace", line_buffering=True)  # type: ignore[type-var]
        for stream in (out, err)
    )
    try:
        yield
    finally:
        out.process_with_jvm = err.process_with_jvm = None
