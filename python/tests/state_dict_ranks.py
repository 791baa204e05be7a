"""What each of four ranks does under torchrun. It prints a line for each scenario that has passed on all of them."""

import itertools
import os

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.distributed.tensor.placement_types import _StridedShard

import viceroy
from viceroy.checkpoint import MemoryReader, MemoryWriter


class Model(nn.Module):
    def __init__(self, seed):
        super().__init__()
        torch.manual_seed(seed)
        self.embed = nn.Embedding(13, 6)
        self.up = nn.Linear(6, 12)
        self.down = nn.Linear(12, 6)
        self.value = nn.Linear(6, 1)
        self.head = nn.Linear(6, 13, bias=False)
        self.head.weight = self.embed.weight
        self.register_buffer("seed", torch.tensor(seed))

    def forward(self, ids):
        hidden = self.down(self.up(self.embed(ids)).relu())
        return self.head(hidden).square().mean() + self.value(hidden).square().mean()


def tensor_parallel(model, mesh):
    return parallelize_module(model, mesh, {"up": ColwiseParallel(), "down": RowwiseParallel()})


def gathered(state):
    return {name: each.full_tensor() if isinstance(each, DTensor) else each.clone() for name, each in state.items()}


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def train(model, optimizer):
    optimizer.zero_grad()
    model(torch.arange(8) + dist.get_rank()).backward()
    optimizer.step()


def fsdp_into_other_shardings(node, line, square):
    trainer = fully_shard(Model(1), mesh=line)
    optimizer = torch.optim.AdamW(trainer.parameters(), lr=0.1)
    servers = [
        Model(2).bfloat16(),
        tensor_parallel(Model(3).bfloat16(), line),
        fully_shard(tensor_parallel(Model(4).bfloat16(), square["tp"]), mesh=square["dp"]),
        fully_shard(Model(5).bfloat16(), mesh=square),
    ]
    for step in range(2):
        train(trainer, optimizer)
        node.publish_state_dict("policy", step, trainer.state_dict(), dtype=torch.bfloat16)
        expected = gathered(trainer.state_dict())
        expected = {name: each.bfloat16() if each.is_floating_point() else each for name, each in expected.items()}
        for server in servers:
            assert node.load_state_dict(None, "policy", server.state_dict(), after=step - 1) == step
            assert_same(gathered(server.state_dict()), expected)
    assert len(node._state_dicts._destinations) == len(servers)


def any_rank_s_address_will_do(node, line, square):
    addresses = [None] * 4
    dist.all_gather_object(addresses, node.address)
    with viceroy.start(token=os.environ["TEST_TOKEN"]) as client:
        assert client.load_state_dict(addresses[dist.get_rank() - 1], "policy", Model(0).bfloat16().state_dict()) == 1


def two_dimensions_lent_into_fsdp(node, line, square):
    trainer = fully_shard(tensor_parallel(Model(6), square["tp"]), mesh=square["dp"])
    server = fully_shard(Model(7), mesh=line)
    node.lend_state_dict("lent", 0, trainer.state_dict())
    node.load_state_dict(None, "lent", server.state_dict(), step=0, relay=True)
    assert_same(gathered(server.state_dict()), gathered(Model(6).state_dict()))
    dist.barrier()
    node.close_state_dict("lent")
    assert not node._borrowed


def every_placement_into_every_other(node, line, square):
    """PyTorch's own distribution of a whole tensor is the oracle for both sides."""
    kinds = [Replicate(), Shard(0), Shard(1), _StridedShard(0, split_factor=2), _StridedShard(1, split_factor=3)]
    layouts = [(line, [kind]) for kind in kinds] + [(square, pair) for pair in itertools.product(kinds, repeat=2)]
    wholes = [torch.arange(rows * columns).reshape(rows, columns) + 1 for rows, columns in [(8, 12), (7, 5), (1, 2)]]
    cases = list(itertools.product(enumerate(wholes), enumerate(layouts)))

    def state(shift, scale):
        return {
            f"{which}.{index}": distribute_tensor(
                whole * scale, *layouts[(index + shift) % len(layouts)], src_data_rank=None
            )
            for (which, whole), (index, _) in cases
        }

    node.publish_state_dict("placements", 0, state(0, 1))
    for shift in range(len(layouts)):
        mine = state(shift, 0)
        node.load_state_dict(None, "placements", mine, after=-1)
        for name, expected in state(shift, 1).items():
            assert torch.equal(mine[name].to_local(), expected.to_local()), (name, expected.placements)


def ranks_outside_a_mesh(node, line, square):
    low, high = DeviceMesh("cpu", [0, 1]), DeviceMesh("cpu", [2, 3])
    whole = torch.arange(30.0).reshape(5, 6)
    published = {"w": distribute_tensor(whole, low, [Shard(0)], src_data_rank=None), "b": torch.ones(2)}
    mine = {"w": distribute_tensor(whole * 0, high, [Shard(1)], src_data_rank=None), "b": torch.zeros(2)}
    node.publish_state_dict("halves", 0, published)
    node.load_state_dict(None, "halves", mine, after=-1)
    if dist.get_rank() >= 2:
        assert_same(mine["w"].to_local(), whole.chunk(2, 1)[dist.get_rank() - 2])


def partial_and_inconsistent_dtensors_are_refused(node, line, square):
    state = {
        "sum": DTensor.from_local(torch.ones(4), line, [Partial()]),
        "odd": DTensor.from_local(torch.ones(3), line, [Shard(0)], shape=torch.Size([8]), stride=(1,)),
    }
    with pytest.raises(
        viceroy.MisuseError, match=r"(?s)'odd': .*local tensor is \[3\].*'sum': .*Partial.*redistribute"
    ):
        node.publish_state_dict("refused", 0, state)


def a_checkpoint_goes_through_memory(node, line, square):
    def state_of(model, optimizer, **rest):
        return dict(zip(("model", "optimizer"), get_state_dict(model, optimizer), strict=True), **rest)

    trainer, resumed = fully_shard(Model(8), mesh=line), fully_shard(Model(9), mesh=square)
    optimizer = torch.optim.AdamW(trainer.parameters(), lr=0.25)
    loaded = state_of(resumed, torch.optim.AdamW(resumed.parameters(), lr=0.5), notes="")
    for step in (1, 2):
        train(trainer, optimizer)
        saved = state_of(trainer, optimizer, notes="longer" * step * 100)
        dcp.save(saved, storage_writer=MemoryWriter(node, "checkpoint", step))
        reader = MemoryReader(node, None, "checkpoint")
        dcp.load(loaded, storage_reader=reader)
        assert (reader.step, loaded["notes"]) == (step, saved["notes"])
        assert loaded["optimizer"]["param_groups"] == saved["optimizer"]["param_groups"]
        assert_same(gathered(loaded["model"]), gathered(saved["model"]))
        for name, moments in saved["optimizer"]["state"].items():
            assert_same(gathered(loaded["optimizer"]["state"][name]), gathered(moments))


def new_nodes_find_a_new_directory(node, line, square):
    node.close()
    dist.barrier()
    with viceroy.start(listen="127.0.0.1:0", token=os.environ["TEST_TOKEN"]) as again:
        again.publish_state_dict("policy", 0, fully_shard(Model(10), mesh=line).state_dict())
        mine = Model(11).state_dict()
        again.load_state_dict(None, "policy", mine, after=-1)
        assert_same(mine, Model(10).state_dict())
        dist.barrier()


SCENARIOS = [
    fsdp_into_other_shardings,
    any_rank_s_address_will_do,
    two_dimensions_lent_into_fsdp,
    every_placement_into_every_other,
    ranks_outside_a_mesh,
    partial_and_inconsistent_dtensors_are_refused,
    a_checkpoint_goes_through_memory,
    new_nodes_find_a_new_directory,
]

if __name__ == "__main__":
    dist.init_process_group("gloo")
    meshes = init_device_mesh("cpu", (4,)), init_device_mesh("cpu", (2, 2), mesh_dim_names=("dp", "tp"))
    with viceroy.start(listen="127.0.0.1:0", token=os.environ["TEST_TOKEN"]) as started:
        for scenario in SCENARIOS:
            scenario(started, *meshes)
            dist.barrier()
            if dist.get_rank() == 0:
                print("passed", scenario.__name__, flush=True)
    dist.destroy_process_group()
