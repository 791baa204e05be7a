"""One rank of a Gloo broadcast. Rank 0 prints, for each number of readers, the seconds until the last has the model.

Usage: gloo_broadcast.py HOST:PORT RANK MATRICES READERS...
"""

import sys
import time

import torch
import torch.distributed as dist

SIDE = 2048


def matrix(seed):
    return torch.randint(1 << 15, (SIDE, SIDE), dtype=torch.int16, generator=torch.Generator().manual_seed(seed))


def time_broadcast(group, matrices):
    model = [matrix(seed) * (dist.get_rank() == 0) for seed in range(matrices)]
    dist.broadcast(torch.zeros(1024), 0, group)
    dist.barrier(group)
    start = time.monotonic()
    for work in [dist.broadcast(tensor.view(torch.bfloat16), 0, group, async_op=True) for tensor in model]:
        work.wait()
    # All hosts share the kernel's clock.
    end = torch.tensor(time.monotonic(), dtype=torch.float64)
    dist.all_reduce(end, dist.ReduceOp.MAX, group)
    assert all(torch.equal(tensor, matrix(seed)) for seed, tensor in enumerate(model))
    return end.item() - start


if __name__ == "__main__":
    rank, matrices, *counts = map(int, sys.argv[2:])
    dist.init_process_group("gloo", init_method="tcp://" + sys.argv[1], rank=rank, world_size=max(counts) + 1)
    for readers in counts:
        group = dist.new_group(list(range(readers + 1)))
        if rank <= readers:
            seconds = time_broadcast(group, matrices)
            if rank == 0:
                print("readers", readers, seconds, flush=True)
        dist.barrier()
    dist.destroy_process_group()
