"""`gloo_peer.py small|large`: Gloo's send and recv. They are two-sided, so the owner answers a request each time."""

import sys
from datetime import timedelta
from functools import cache
from multiprocessing.connection import Connection

import dialogue
import torch
import torch.distributed as dist
import transfers
import words
from dialogue import Step
from transfers import Region
from words import Rows, Words

OWNER, CLIENT = 0, 1
READ_TABLE, READ_SINK, WRITE, GATHER = range(4)
IS_LARGE = sys.argv[-1] == "large"
CONNECTIONS = 2 if IS_LARGE else 1
# The owner packs so many bytes of a gather while it sends those before.
PACKET_BYTES = 1 << 20


class Link:
    """The connections to the other process."""

    def __init__(self, rank: int) -> None:
        if not IS_LARGE:
            transfers.pin(rank)
        torch.set_num_threads(1)
        # Both are stopped between their turns.
        timeout = timedelta(days=1)
        dist.init_process_group("gloo", "tcp://127.0.0.1:29500", timeout, world_size=2, rank=rank)
        self.groups = [dist.new_group(timeout=timeout) for _ in range(CONNECTIONS)]
        self.other = 1 - rank

    def send(self, *tensors: torch.Tensor) -> list[dist.Work]:
        return [self.groups[i % CONNECTIONS].send([each], self.other, 0) for i, each in enumerate(tensors)]

    def receive(self, *tensors: torch.Tensor) -> list[dist.Work]:
        return [self.groups[i % CONNECTIONS].recv([each], self.other, 0) for i, each in enumerate(tensors)]


def wait(works: list[dist.Work]) -> None:
    for work in works:
        work.wait()


def as_tensor(memory: Words) -> torch.Tensor:
    return torch.from_numpy(memory.view("int64"))


def stripes(memory: Words) -> tuple[torch.Tensor, ...]:
    return as_tensor(memory).chunk(CONNECTIONS)


def send_rows(link: Link, table: torch.Tensor, count: int) -> None:
    rows = torch.empty(count, dtype=torch.int64)
    wait(link.receive(rows))
    packet_rows = PACKET_BYTES // table[0].nbytes
    packets = torch.empty(2, packet_rows, table.shape[1], dtype=torch.int64)
    sends: list[list[dist.Work]] = [[], []]
    for number, some in enumerate(rows.split(packet_rows)):
        side = number % 2
        wait(sends[side])
        sends[side] = link.send(torch.index_select(table, 0, some, out=packets[side, : len(some)]))
    wait(sends[0] + sends[1])


def serve(_: Connection) -> None:
    table, sink = words.table(), words.allocate(words.SINK_BYTES)
    link = Link(OWNER)
    request = torch.zeros(3, dtype=torch.int64)

    @cache
    def parts(verb: int, size_bytes: int) -> tuple[torch.Tensor, ...]:
        return stripes(words.start_of(table if verb == READ_TABLE else sink, size_bytes))

    while True:
        wait(link.receive(request))
        verb, count, size_bytes = request.tolist()
        if verb == GATHER:
            send_rows(link, as_tensor(table).view(-1, size_bytes // words.WORD_BYTES), count)
        elif verb == WRITE:
            wait(link.receive(*parts(verb, size_bytes)))
            wait(link.send(request))
        else:
            wait(link.send(*parts(verb, size_bytes)))


class Gloo(transfers.Client):
    def __init__(self) -> None:
        transfers.fork_owner(serve)
        super().__init__()
        self.link = Link(CLIENT)

    def read(self, region: Region, destination: Words) -> Step:
        request = torch.tensor([READ_TABLE if region == "table" else READ_SINK, 1, destination.nbytes])
        parts = stripes(destination)
        return lambda: wait(self.link.receive(*parts) + self.link.send(request))

    def write(self, source: Words) -> Step:
        request, reply = torch.tensor([WRITE, 1, source.nbytes]), torch.zeros(3, dtype=torch.int64)
        parts = stripes(source)
        return lambda: wait(self.link.receive(reply) + self.link.send(request) + self.link.send(*parts))

    def gather(self, rows: Rows, row_bytes: int, destination: Words) -> Step:
        request, indexes = torch.tensor([GATHER, len(rows), row_bytes]), torch.from_numpy(rows)
        packets = as_tensor(destination).view(len(rows), -1).split(PACKET_BYTES // row_bytes)

        def run() -> None:
            sends = self.link.send(request) + self.link.send(indexes)
            wait(sends + [work for packet in packets for work in self.link.receive(packet)])

        return run


def main() -> None:
    transfers.set_defaults(GLOO_SOCKET_IFNAME="lo")
    dialogue.answer(Gloo().prepare)


if __name__ == "__main__":
    main()
