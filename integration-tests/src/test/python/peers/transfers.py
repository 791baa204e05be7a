"""The transfers that every peer makes, with the checks that Viceroy's get."""

import multiprocessing
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Literal

import words
from dialogue import Step, Trial
from words import Rows, Words

Region = Literal["table", "sink"]

_CORES = sorted(os.sched_getaffinity(0))


class Client(ABC):
    """Prepares transfers between its own memory and an owner process, which has a table to read and a sink to write."""

    def __init__(self) -> None:
        self.local = words.allocate(words.TABLE_BYTES)

    @abstractmethod
    def read(self, region: Region, destination: Words) -> Step:
        """Returns a blocking read of the region's start."""

    @abstractmethod
    def write(self, source: Words) -> Step:
        """Returns a write to the sink's start, which blocks until the owner has the bytes."""

    @abstractmethod
    def gather(self, rows: Rows, row_bytes: int, destination: Words) -> Step:
        """Returns a blocking read of the table's rows."""

    def prepare(self, verb: str, *numbers: int) -> Trial:
        match verb, numbers:
            case "read", [size_bytes]:
                here = words.start_of(self.local, size_bytes)
                return Trial(lambda: here.fill(0), self.read("table", here), lambda: words.check(here, 0))
            case "write", [size_bytes]:
                here = words.start_of(self.local, size_bytes)
                return self.writing(here, self.write(here))
            case "gather", [count, row_bytes]:
                here = words.start_of(self.local, count * row_bytes)
                rows = words.random_rows(count, row_bytes)
                gather = self.gather(rows, row_bytes, here)
                return Trial(lambda: here.fill(0), gather, lambda: words.check_rows(here, rows))
        raise ValueError(f"no job is called {verb}")

    def writing(self, source: Words, write: Step) -> Trial:
        read_back = self.read("sink", source)
        position = 0

        def reset() -> None:
            nonlocal position
            position = words.fresh_position()
            words.fill(source, position)

        def verify() -> None:
            source.fill(0)
            read_back()
            words.check(source, position)

        return Trial(reset, write, verify)


def fork_owner(serve: Callable[[Connection], None]) -> Connection:
    """Starts the owner, which ends with this process, and returns a pipe to it."""
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("fork").Process(target=serve, args=(theirs,), daemon=True).start()
    theirs.close()
    return ours


def pin(index: int) -> None:
    """Keeps the calling thread, and those that it starts, on one of the cores that the program may use."""
    os.sched_setaffinity(0, {_CORES[index % len(_CORES)]})


def set_defaults(**settings: object) -> None:
    """Sets environment variables. Those that are set already win, so that other settings can be tried."""
    for name, value in settings.items():
        os.environ.setdefault(name, str(value))
