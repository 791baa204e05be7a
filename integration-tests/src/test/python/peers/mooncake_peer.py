"""`mooncake_peer.py small|large`: Mooncake's transfer engine over tcp, with no metadata server."""

import os
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import dialogue
import transfers
import words
from dialogue import Step
from transfers import Region
from words import Rows, Words

SETTINGS = {
    "MC_FORCE_TCP": 1,
    "MC_LOG_LEVEL": "ERROR",
    "MC_TCP_ENABLE_CONNECTION_POOL": 1,
    "MC_TCP_LANES_PER_PEER": 4,
    "MC_TCP_SLICE_SIZE": 16 << 20,
    "MC_TCP_MAX_QUEUED_TRANSFERS_PER_PEER": 65535,
}
# A batch must fit in that queue.
BATCH_PIECES = 32768


def start_engine(*regions: Words) -> Any:
    from mooncake.engine import TransferEngine

    engine = TransferEngine()
    require(engine.initialize("127.0.0.1", "P2PHANDSHAKE", "tcp", ""))
    for region in regions:
        require(engine.register_memory(region.ctypes.data, region.nbytes))
    return engine


def require(status: int) -> None:
    if status != 0:
        raise OSError(f"the engine returned {status}")


def serve(pipe: Connection) -> None:
    transfers.pin(0)
    regions = {"table": words.table(), "sink": words.allocate(words.SINK_BYTES)}
    engine = start_engine(*regions.values())
    pipe.send((f"127.0.0.1:{engine.get_rpc_port()}", {name: region.ctypes.data for name, region in regions.items()}))
    signal.pause()


class Mooncake(transfers.Client):
    def __init__(self, is_large: bool) -> None:
        pipe = transfers.fork_owner(serve)
        super().__init__()
        # The engine's thread moves the bytes while the caller spins, so two cores must serve three threads. Large
        # transfers are fastest if the caller gives way, and small ones if the two engines share a core.
        transfers.pin(1 if is_large else 2)
        self.engine = start_engine(self.local)
        transfers.pin(3)
        if is_large:
            os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
        self.owner, self.addresses = pipe.recv()

    def read(self, region: Region, destination: Words) -> Step:
        return self.batches(self.engine.batch_transfer_sync_read, destination, [self.addresses[region]])

    def write(self, source: Words) -> Step:
        return self.batches(self.engine.batch_transfer_sync_write, source, [self.addresses["sink"]])

    def gather(self, rows: Rows, row_bytes: int, destination: Words) -> Step:
        addresses = (self.addresses["table"] + rows * row_bytes).tolist()
        return self.batches(self.engine.batch_transfer_sync_read, destination, addresses)

    def batches(self, transfer: Callable[..., int], here: Words, addresses: list[int]) -> Step:
        """Makes the lists once, with a piece of `here` for each of the owner's addresses."""
        size = here.nbytes // len(addresses)
        local = list(range(here.ctypes.data, here.ctypes.data + here.nbytes, size))
        parts = [slice(first, first + BATCH_PIECES) for first in range(0, len(local), BATCH_PIECES)]
        batches = [(self.owner, local[part], addresses[part], [size] * len(local[part])) for part in parts]

        def run() -> None:
            for batch in batches:
                require(transfer(*batch))

        return run


def main() -> None:
    transfers.set_defaults(**SETTINGS)
    dialogue.answer(Mooncake(is_large=sys.argv[1] == "large").prepare)


if __name__ == "__main__":
    main()
