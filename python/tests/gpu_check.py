"""PyTorch's part of bin/gpu-check: `python gpu_check.py [DEVICE]`. The lab runs it on `cpu`, which checks the check."""

import contextlib
import sys
from concurrent.futures import ThreadPoolExecutor

import torch

import viceroy

TOKEN = "a-token-of-the-gpu-check"
SHAPE = (512, 1024)
DEVICE = torch.device(sys.argv[1] if len(sys.argv) > 1 else "cuda")


def fill_late(tensor, value):
    """Queues the fill behind a long kernel, so that a transfer which does not wait for the stream misses it."""
    if DEVICE.type == "cuda":
        torch.cuda._sleep(200_000_000)
    return tensor.fill_(value)


def every_dtype_goes_both_ways(node, client):
    for dtype in (torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int64, torch.uint8):
        theirs = torch.randint(100, SHAPE).to(dtype).to(DEVICE)
        mine = torch.empty_like(theirs)
        handle = node.export(theirs, writable=True).handle
        client.read(handle, out=mine)
        assert torch.equal(mine.view(torch.uint8), theirs.view(torch.uint8)), dtype
        client.write(mine[:2], handle[2:4])
        assert torch.equal(theirs[2:4].view(torch.uint8), mine[:2].view(torch.uint8)), dtype


def strided_tensors_and_rows_arrive(node, client):
    table = torch.rand(SHAPE, device=DEVICE)
    handle = node.export(table).handle
    mine = torch.zeros(SHAPE, device=DEVICE)
    client.read(handle[:, :8], out=mine[:, 1:17:2])
    assert torch.equal(mine[:, 1:17:2], table[:, :8])
    assert not mine[:, ::2].any()
    client.gather(handle, [7, 7, 300], out=mine[:3])
    assert torch.equal(mine[:3], table[[7, 7, 300]])


def a_wrapped_tensor_is_the_same_memory(node, client):
    tensor = torch.zeros(SHAPE, device=DEVICE)
    view = torch.from_dlpack(client.wrap(tensor))
    assert (view.data_ptr(), view.device) == (tensor.data_ptr(), tensor.device)


def transfers_wait_for_the_current_stream(node, client):
    host, mine = torch.zeros(SHAPE), torch.empty(SHAPE, device=DEVICE)
    handle = node.export(host, writable=True).handle
    client.write(fill_late(mine, 3), handle)
    assert (host == 3).all()
    client.read(handle, out=fill_late(mine, 4))
    assert (mine == 3).all()


def state_dicts_wait_for_the_current_stream(node, client):
    trained, served = torch.empty(SHAPE, device=DEVICE), torch.empty(SHAPE, dtype=torch.bfloat16, device=DEVICE)
    for step in (1, 2):
        node.publish_state_dict("model", step, {"w": fill_late(trained, step)}, dtype=torch.bfloat16)
        assert client.load_state_dict(node.address, "model", {"w": fill_late(served, -1)}) == step
        assert (served == step).all()


def a_fresh_tensor_is_not_overwritten_by_its_predecessor(node, client):
    host = torch.full(SHAPE, 5.0)
    handle = node.export(host).handle
    # PyTorch hands the block out again at once, while the fill is still queued.
    fill_late(torch.empty(SHAPE, device=DEVICE), -1)
    mine = torch.empty(SHAPE, device=DEVICE)
    client.read(handle, out=mine)
    assert (mine == 5).all()


def a_graph_is_captured_while_another_thread_reads(node, client):
    theirs, mine = torch.rand(SHAPE, device=DEVICE), torch.zeros(SHAPE, device=DEVICE)
    counter = torch.zeros(1, device=DEVICE)
    handle = node.export(theirs).handle
    graph = torch.cuda.CUDAGraph() if DEVICE.type == "cuda" else None
    with ThreadPoolExecutor(1) as other, torch.cuda.graph(graph) if graph else contextlib.nullcontext():
        counter += 1
        other.submit(client.read, handle, out=mine).result()
    if graph:
        graph.replay()
    assert counter.item() == 1
    assert torch.equal(mine, theirs)


CHECKS = (
    every_dtype_goes_both_ways,
    strided_tensors_and_rows_arrive,
    a_wrapped_tensor_is_the_same_memory,
    transfers_wait_for_the_current_stream,
    state_dicts_wait_for_the_current_stream,
    a_fresh_tensor_is_not_overwritten_by_its_predecessor,
    a_graph_is_captured_while_another_thread_reads,
)

if __name__ == "__main__":
    streams = {"the default stream": contextlib.nullcontext()}
    if DEVICE.type == "cuda":
        streams["another stream"] = torch.cuda.stream(torch.cuda.Stream(DEVICE))
    for name, stream in streams.items():
        with stream, viceroy.start(listen="127.0.0.1:0", token=TOKEN) as node, viceroy.start(token=TOKEN) as client:
            for check in CHECKS:
                check(node, client)
                print(f"passed on {name}: {check.__name__}")
