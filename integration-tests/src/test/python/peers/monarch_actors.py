"""Monarch's side of the transfers, and of the calls."""

import itertools

import numpy as np
import transfers
import words
from dialogue import Step, Trial
from monarch.actor import Actor, current_rank, endpoint, this_host
from monarch.rdma import RDMAAction, RDMABuffer
from words import Rows, Words

PROCESSES = 8


def as_bytes(memory: Words) -> memoryview:
    return memory.view(np.uint8).data


class Owner(Actor):
    def __init__(self) -> None:
        self.regions = {
            "table": words.table(),
            "sink": words.allocate(words.SINK_BYTES),
            "packed": words.allocate(words.TABLE_BYTES),
        }

    @endpoint
    def expose(self, region: str, size_bytes: int) -> RDMABuffer:
        return RDMABuffer(as_bytes(words.start_of(self.regions[region], size_bytes)))

    @endpoint
    def pack(self, rows: Rows, row_bytes: int) -> None:
        table, packed = (self.regions[name].reshape(-1, row_bytes // words.WORD_BYTES) for name in ("table", "packed"))
        # In the default mode, NumPy would copy twice.
        np.take(table, rows, axis=0, out=packed[: len(rows)], mode="clip")


class Monarch(transfers.Client):
    def __init__(self) -> None:
        super().__init__()
        self.owner = this_host().spawn_procs().spawn("owner", Owner)

    def read(self, region: str, destination: Words) -> Step:
        buffer, here = self.owner.expose.call_one(region, destination.nbytes).get(), as_bytes(destination)
        return submitting(RDMAAction().read_remote(here, buffer))

    def write(self, source: Words) -> Step:
        buffer, here = self.owner.expose.call_one("sink", source.nbytes).get(), as_bytes(source)
        return submitting(RDMAAction().write_remote(buffer, here))

    def gather(self, rows: Rows, row_bytes: int, destination: Words) -> Step:
        """A buffer is read only whole, and one for each row is far slower than having the owner pack the rows."""
        read = self.read("packed", destination)

        def run() -> None:
            self.owner.pack.call_one(rows, row_bytes).get()
            read()

        return run


def submitting(action: RDMAAction) -> Step:
    return lambda: action.submit().get()


class Adder(Actor):
    def __init__(self) -> None:
        self.rank = current_rank().rank

    @endpoint
    async def add(self, number: int) -> int:
        return number + self.rank


class Caller:
    def __init__(self) -> None:
        self.adders = this_host().spawn_procs({"workers": PROCESSES}).spawn("adders", Adder)
        self.adders.add.call(0).get()

    def prepare(self, _: str, processes: int) -> Trial:
        some = self.adders.slice(workers=slice(0, processes))
        numbers = itertools.count()

        def call() -> None:
            number = next(numbers)
            sums = list(some.add.call(number).get().values())
            if sums != list(range(number, number + processes)):
                raise ValueError(f"wrong replies to {number}: {sums}")

        return Trial(lambda: None, call, lambda: None)
