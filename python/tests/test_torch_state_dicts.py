"""state_dicts of real PyTorch modules, in one process and under torchrun."""

import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest

import viceroy
from conftest import TOKEN

pytestmark = [pytest.mark.lab, pytest.mark.filterwarnings("ignore:torch.distributed is disabled")]


@pytest.fixture
def torch():
    import torch

    return torch


def network(torch, seed):
    torch.manual_seed(seed)
    layers = torch.nn.ModuleDict(
        {
            "embed": torch.nn.Embedding(600, 128),
            "head": torch.nn.Linear(128, 600),
            "convolution": torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last),
            "norm": torch.nn.BatchNorm1d(4),
        }
    )
    layers.head.weight = layers.embed.weight
    layers.register_buffer("positions", (torch.arange(9) + seed).expand(1, -1))
    for _ in range(seed):
        layers.norm(torch.randn(5, 4))
    return layers


def assert_same(torch, actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_a_module_follows_another_by_deltas_with_a_cast(torch, node):
    trainer, server = network(torch, 1), network(torch, 2).bfloat16()
    with viceroy.start(token=TOKEN, transport="tcp") as reader:
        step = None
        for published in range(4):
            trainer.embed.weight.data[published] += 1
            node.publish_state_dict("policy", published, trainer.state_dict(), dtype=torch.bfloat16)
            saved = reader.stats()["bytes_saved"]
            step = reader.load_state_dict(node.address, "policy", server.state_dict(), after=step)
            expected = {name: each.to(server.state_dict()[name].dtype) for name, each in trainer.state_dict().items()}
            assert step == published
            assert_same(torch, dict(server.state_dict()), expected)
        assert reader.stats()["bytes_saved"] - saved > 0.9 * server.embed.weight.nbytes


def test_a_dropped_or_moved_module_is_not_kept(torch, node, client):
    trainer, server = network(torch, 1), network(torch, 2)
    node.publish_state_dict("policy", 0, trainer.state_dict(keep_vars=True))
    client.load_state_dict(node.address, "policy", server.state_dict(keep_vars=True))
    watched = [weakref.ref(each.embed.weight.untyped_storage()) for each in (trainer, server)]
    del trainer
    server.double()
    assert [each() for each in watched] == [None, None]
    assert not client._state_dicts._destinations
    client.load_state_dict(node.address, "policy", server.state_dict(), cast=True)
    assert_same(torch, server.state_dict(), network(torch, 1).double().state_dict())


def test_autograd_notices_a_load(torch, node, client):
    node.publish_state_dict("policy", 0, network(torch, 1).state_dict())
    server = network(torch, 2)
    loss = server.embed.weight.square().sum()
    client.load_state_dict(node.address, "policy", server.state_dict())
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_tensors_without_memory_are_listed(torch, node):
    state = {"meta": torch.empty(3, device="meta"), "sparse": torch.eye(2).to_sparse(), "fine": torch.ones(1)}
    with pytest.raises(viceroy.MisuseError, match=r"used:\n  'meta': .*\n  'sparse': .*$"):
        node.publish_state_dict("policy", 0, state)


def test_a_checkpoint_and_a_state_dict_read_each_other(torch, node, client):
    import torch.distributed.checkpoint as dcp

    from viceroy.checkpoint import MemoryReader, MemoryWriter

    expected = network(torch, 1).state_dict()
    dcp.save({**expected, "epoch": 3}, storage_writer=MemoryWriter(node, "saved", 4))
    node.publish_state_dict("published", 5, expected)
    first, second = network(torch, 2).state_dict(), network(torch, 3).state_dict()
    assert client.load_state_dict(node.address, "saved", first) == 4
    dcp.load(second, storage_reader=MemoryReader(client, node.address, "published", step=5))
    assert_same(torch, [first, second], [expected, expected])

    with pytest.raises(dcp.CheckpointException, match="needs step="):
        dcp.load(second, storage_reader=MemoryReader(client, node.address, "published"))
    with pytest.raises(dcp.CheckpointException, match="object_bytes is 1048576"):
        dcp.save({**expected, "epoch": "x" * 2**20}, storage_writer=MemoryWriter(node, "saved", 5))
    epoch = {"epoch": 0}
    dcp.load(epoch, storage_reader=MemoryReader(client, node.address, "saved"))
    assert epoch == {"epoch": 3}


def test_four_ranks_under_torchrun():
    from state_dict_ranks import SCENARIOS

    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4", "--local-addr=127.0.0.1"]
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    command = [*launcher, *rendezvous, Path(__file__).with_name("state_dict_ranks.py")]
    environment = os.environ | {"TEST_TOKEN": TOKEN, "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as torchrun:
        try:
            output = torchrun.communicate(timeout=400)[0]
        finally:
            # On SIGTERM torchrun ends its workers.
            torchrun.terminate()
    assert output.splitlines() == [f"passed {scenario.__name__}" for scenario in SCENARIOS]
    assert torchrun.returncode == 0
