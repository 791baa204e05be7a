"""Memory lasts for as long as either language uses it, and no longer."""

import gc
import signal
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import viceroy
from viceroy import _memory


def watched(size=1 << 20):
    values = np.full(size, 7, np.uint8)
    return values, weakref.ref(values)


@pytest.mark.parametrize("ending", ["drop", "close"])
def test_an_export_keeps_its_array_until_it_ends(node, client, ending):
    values, alive = watched()
    export = node.export(values)
    handle = export.handle
    end = export.drop if ending == "drop" else node.close
    del values, export
    gc.collect()
    assert (np.asarray(client.read(handle)) == 7).all()
    end()
    assert alive() is None
    end()


def test_an_exported_buffer_cannot_be_resized(node):
    buffer = bytearray(8)
    with node.export(buffer), pytest.raises(BufferError):
        buffer.extend(bytes(1 << 20))
    buffer.clear()


def test_arrays_outlive_their_nodes(node, client):
    owned = np.from_dlpack(node.empty(1 << 20, "uint8"))
    owned[:] = 5
    fetched = np.from_dlpack(client.read(node.export(owned).handle))
    node.close()
    client.close()
    gc.collect()
    assert (owned == 5).all()
    assert (fetched == 5).all()


def test_a_tensor_of_a_closed_node_works_with_another(node, client):
    tensor = client.empty(3, "int8")
    np.asarray(tensor)[:] = [1, 2, 3]
    client.close()
    handle = node.export(tensor).handle
    assert node.explain(handle).transport == "shm"
    assert np.asarray(node.read(handle)).tolist() == [1, 2, 3]
    assert np.asarray(node.read(node.export(np.full(3, 9, np.int8)).handle, out=tensor)).tolist() == [9, 9, 9]


def test_the_memory_of_empty_is_freed_with_its_last_view(node):
    def shared_kibibytes():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssShmem"))

    view = np.asarray(node.empty(64 << 20, "uint8"))[5:]
    view[:] = 1
    before = shared_kibibytes()
    del view
    assert before - shared_kibibytes() > 60 << 10


def test_ctrl_c_during_empty_leaks_nothing(node, monkeypatch):
    blocks, freed = _memory.java_class(_memory._SHARED_BLOCKS), []
    interrupted = SimpleNamespace(
        allocate=lambda nbytes: (blocks.allocate(nbytes), signal.raise_signal(signal.SIGINT))[0],
        free=lambda address: freed.append(blocks.free(address)),
    )
    gc.collect()
    monkeypatch.setattr(_memory, "java_class", lambda _: interrupted)
    with pytest.raises(KeyboardInterrupt):
        node.empty(1)
    gc.collect()
    assert len(freed) == 1


def test_a_transfer_keeps_nothing(node, client):
    handle = node.export(bytes(1 << 20)).handle
    values, alive = watched()
    before = client.stats()["open_tensors"]
    client.read(handle, out=values)
    with pytest.raises(viceroy.RefusedError):
        client.write(values, handle)
    del values
    assert alive() is None
    assert client.stats()["open_tensors"] == before


@pytest.mark.parametrize(
    "holding",
    [lambda client, _, values: client.wrap(values), lambda client, handle, values: client.batch().read(handle, values)],
    ids=["wrap", "batch"],
)
def test_a_holder_keeps_its_array_until_it_is_collected(node, client, holding):
    values, alive = watched()
    before = client.stats()["open_tensors"]
    holder = holding(client, node.export(bytes(1 << 20)).handle, values)
    del values
    assert alive() is not None
    assert client.stats()["open_tensors"] == before + 1
    del holder
    assert alive() is None
    assert client.stats()["open_tensors"] == before


def test_a_closed_node_refuses_every_call(node, client):
    export = node.export(np.zeros(1, np.int64), writable=True)
    handle, peer, wrapped = export.handle, client.peer(node.address), client.wrap(np.zeros(1, np.int64))
    batch = client.batch().read(handle, wrapped)
    client.close()
    for call in (
        lambda: client.read(handle),
        lambda: client.read(handle, out=wrapped),
        lambda: client.write(bytes(8), handle),
        lambda: client.gather(handle, [0]),
        lambda: client.fetch_and_add(handle, 1),
        lambda: client.notify(handle, 1),
        lambda: client.empty(1),
        lambda: client.wrap(b"1"),
        lambda: client.export(b"1"),
        lambda: peer.lookup("name"),
        client.batch,
        batch.run,
    ):
        with pytest.raises(viceroy.ClosedError):
            call()
