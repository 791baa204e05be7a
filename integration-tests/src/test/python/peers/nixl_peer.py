"""`nixl_peer.py small|large|shm`: NIXL on UCX, over tcp or shared memory. Each side polls on a core of its own."""

import sys
import time
from multiprocessing.connection import Connection
from typing import Any

import dialogue
import numpy as np
import transfers
import words
from dialogue import Step, Trial
from transfers import Region
from words import Rows, Words

TCP = {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo", "UCX_TCP_TX_SEG_SIZE": "1m", "UCX_TCP_RX_SEG_SIZE": "1m"}
# Without this, UCX emulates a large read with messages, and copies twice.
RENDEZVOUS = {"UCX_RMA_PPLN_ENABLE": "y"}
SETTINGS = {"small": TCP, "large": TCP | RENDEZVOUS, "shm": {"UCX_TLS": "shm"} | RENDEZVOUS}
PATIENCE_SECONDS = 10


def start_agent(name: str, *regions: Words) -> Any:
    # UCX reads its settings when it is loaded.
    from nixl_cu12._api import nixl_agent, nixl_agent_config

    agent = nixl_agent(name, nixl_agent_config(enable_prog_thread=False, backends=[]))
    agent.create_backend("UCX", {"ucx_error_handling_mode": "none"})
    agent.register_memory([(region.ctypes.data, region.nbytes, 0, "") for region in regions], "DRAM")
    return agent


def serve(pipe: Connection) -> None:
    transfers.pin(0)
    regions = {"table": words.table(), "sink": words.allocate(words.SINK_BYTES), "taken": words.allocate(8)}
    agent = start_agent("owner", *regions.values())
    pipe.send((agent.get_agent_metadata(), {name: region.ctypes.data for name, region in regions.items()}))
    agent.add_remote_agent(pipe.recv())
    taken = regions["taken"].data
    while True:
        # This also drives the transfers.
        if notifications := agent.get_new_notifs():
            taken[0] += len(notifications["client"])


class Nixl(transfers.Client):
    def __init__(self) -> None:
        pipe = transfers.fork_owner(serve)
        transfers.pin(1)
        super().__init__()
        self.agent = start_agent("client", self.local)
        metadata, self.addresses = pipe.recv()
        self.agent.add_remote_agent(metadata)
        pipe.send(self.agent.get_agent_metadata())
        self.notified = 0

    def read(self, region: Region, destination: Words) -> Step:
        return self.request("READ", destination, [self.addresses[region]])

    def write(self, source: Words) -> Step:
        return self.request("WRITE", source, [self.addresses["sink"]])

    def gather(self, rows: Rows, row_bytes: int, destination: Words) -> Step:
        return self.request("READ", destination, (self.addresses["table"] + rows * row_bytes).tolist())

    def prepare(self, verb: str, *numbers: int) -> Trial:
        return self.notifying(*numbers) if verb == "notify" else super().prepare(verb, *numbers)

    def notifying(self, size_bytes: int) -> Trial:
        source = words.start_of(self.local, size_bytes)
        request = self.request("WRITE", source, [self.addresses["sink"]], b"1")
        write = self.writing(source, request)
        read_taken = self.request("READ", source[:1], [self.addresses["taken"]])

        def work() -> None:
            request()
            self.notified += 1

        def verify() -> None:
            write.verify()
            deadline = time.monotonic() + PATIENCE_SECONDS
            while time.monotonic() < deadline:
                read_taken()
                if source[0] == self.notified:
                    return
            raise ValueError("a notification was lost or repeated")

        return Trial(write.reset, work, verify)

    def request(self, operation: str, here: Words, addresses: list[int], notification: bytes = b"") -> Step:
        """Makes a request once, with a piece of `here` for each of the owner's addresses. Each run only posts it."""
        size = here.nbytes // len(addresses)
        local, remote = (
            self.agent.get_xfer_descs(np.array([(start, size, 0) for start in starts], np.uint64), "DRAM")
            for starts in (range(here.ctypes.data, here.ctypes.data + here.nbytes, size), addresses)
        )
        handle = self.agent.initialize_xfer(operation, local, remote, "owner", notification)
        post, poll = self.agent.transfer, self.agent.check_xfer_state

        def run() -> None:
            state = post(handle, notification)
            while state == "PROC":
                state = poll(handle)
            if state != "DONE":
                raise OSError(f"the transfer ended as {state}")

        return run


def main() -> None:
    transfers.set_defaults(NIXL_LOG_LEVEL="ERROR", **SETTINGS[sys.argv[1]])
    dialogue.answer(Nixl().prepare)


if __name__ == "__main__":
    main()
