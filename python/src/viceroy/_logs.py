"""Passes Java's log records to the logger `viceroy`."""

from __future__ import annotations

import logging
import threading
from typing import Any

_POLL_MILLIS = 200
_log = logging.getLogger("viceroy")

JAVA_OPTIONS = ("-Dslf4j.provider=io.viceroy.internal.logging.QueueingProvider", "-Dslf4j.internal.verbosity=WARN")


class LogRelay:
    """Takes the records from a queue, so that no thread of the engine ever waits for the GIL or for a handler."""

    def __init__(self, queue_class: Any) -> None:
        self._queue = queue_class
        self._queue.setLevel(_log.getEffectiveLevel())
        self._thread = threading.Thread(target=self._relay, name="viceroy-logs", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Passes on what is still queued."""
        self._queue.end()
        self._thread.join(5)

    def _relay(self) -> None:
        while (entries := self._queue.take(_POLL_MILLIS)) is not None:
            for entry in entries:
                _emit(int(entry.level()), entry.source(), entry.text())
            self._queue.setLevel(_log.getEffectiveLevel())


def _emit(level: int, source: str, text: str) -> None:
    if _log.isEnabledFor(level):
        _log.handle(_log.makeRecord(_log.name, level, source.rpartition(".")[2], 0, text, (), None))
