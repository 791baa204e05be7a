"""The blocking calls of a node."""

import copy
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

import viceroy


@pytest.fixture
def table(node):
    values = np.arange(80, dtype=np.float32).reshape(10, 8)
    return values, node.publish("table", values, writable=True).handle


def test_settings_are_keywords(tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("a-token-from-a-file-of-the-test\n")
    settings = {"token_file": tokens, "transport": "tcp", "timeout": 2.5, "drain_time": timedelta(seconds=1)}
    with viceroy.start(listen="127.0.0.1:0", tcp={"streams": 2}, advertise=None, devices=[], **settings) as node:
        handle = node.export(node.empty(1)).handle
        with viceroy.start(token="a-token-from-a-file-of-the-test") as client:
            assert client.address is None
            assert client.explain(handle).transport == "tcp"
        with viceroy.start(tokens=["another-token-of-the-test"]) as stranger, pytest.raises(viceroy.RefusedError):
            stranger.read(handle)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"lisen": "x"}, "lisen"),
        ({"timeout": -1}, "seconds"),
        ({"listen": object()}, "listen"),
        ({"token": "a", "tokens": ["b"]}, "not both"),
    ],
)
def test_wrong_settings_are_named(settings, words):
    with pytest.raises(viceroy.MisuseError, match=words):
        viceroy.start(**settings)


def test_lookup_list_and_drop(node, client, table):
    peer = client.peer(node.address)
    with node.publish("bias", b"12"):
        assert [(each.name, each.writable) for each in peer.list()] == [("bias", False), ("table", True)]
        bias = peer.lookup("bias")
    assert peer.lookup("table") == table[1]
    assert table[1].owner == node.address == peer.address
    assert peer.stats()["exports"] == node.stats()["exports"] == 1
    with pytest.raises(viceroy.NotFoundError):
        peer.lookup("bias")
    with pytest.raises(viceroy.StaleHandleError):
        client.read(bias)


def test_views_of_a_handle(client, table):
    values, handle = table
    np.testing.assert_array_equal(client.read(handle.transpose(0, -1)), values.T)
    np.testing.assert_array_equal(client.read(handle.reshape((80,), np.int32)), values.view(np.int32).ravel())
    assert np.asarray(client.read(handle[2].bytes())).tobytes() == values[2].tobytes()
    assert handle[np.int64(1), : 10**30].shape == (8,)
    assert handle[()] == handle
    for subscript in (10, None, [1], True, 1.5, np.array([1]), slice(0, 1, 0), (0, 0, 0), "0:1"):
        with pytest.raises(viceroy.MisuseError):
            handle[subscript]
    with pytest.raises(TypeError):
        list(handle)


def test_advice_names_pythons_calls(client, table):
    values, handle = table
    with pytest.raises(viceroy.MisuseError, match="cast=True"):
        client.read(handle, out=np.zeros(values.shape, np.float16))
    with pytest.raises(viceroy.MisuseError, match="listen="):
        client.publish("table", values)
    with pytest.raises(viceroy.MisuseError, match="one tuple"):
        handle.reshape(8, 10)


def test_an_expanded_array_is_no_destination(client, table):
    values, handle = table
    row = np.zeros(8, values.dtype)
    with pytest.raises(viceroy.MisuseError, match="read-only"):
        client.read(handle[:2], out=np.lib.stride_tricks.as_strided(row, (2, 8), (0, row.itemsize)))
    assert not row.any()


def test_handles_pickle_and_have_javas_json(client, table):
    values, handle = table
    part = handle[8:2:-3, 1]
    for twin in (pickle.loads(pickle.dumps(part)), copy.deepcopy(part), viceroy.Handle.from_json(part.to_json())):
        assert {twin} == {part}
        np.testing.assert_array_equal(client.read(twin), values[8:2:-3, 1])
    assert json.loads(part.to_json())["layout"] == {"dtype": "F32", "shape": [2], "strides": [-24], "offset": 65}
    for text in ("", "null", "{}", part.to_json().replace('"offset":65', '"offset":80'), None):
        with pytest.raises(viceroy.MisuseError):
            viceroy.Handle.from_json(text)


def test_a_handle_takes_no_lock_that_a_fork_could_find_held(table, monkeypatch):
    first, second = (pickle.loads(pickle.dumps(table[1])) for _ in range(2))
    loads = json.loads

    def loads_while_another_thread_does(text):
        monkeypatch.undo()
        assert pool.submit(lambda: second.shape).result(timeout=30) == (10, 8)
        return loads(text)

    with ThreadPoolExecutor() as pool:
        monkeypatch.setattr(json, "loads", loads_while_another_thread_does)
        assert first.shape == (10, 8)


def test_unpickling_starts_no_jvm(table):
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).shape, 'jpype' in sys.modules)"
    assert (
        subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(table[1]), timeout=60)
        == b"(10, 8) False\n"
    )


def test_gather_and_scatter(client, table):
    values, handle = table
    for rows in ([3, 1, 3], np.array([9, 0], np.uint8), np.arange(10)[::-2], range(2), []):
        np.testing.assert_array_equal(client.gather(handle, rows), values[list(rows)], strict=True)
    out = np.zeros((2, 4), np.float16)
    assert client.gather(handle[:, ::2], [7, 2], out=out, cast=True) is out
    np.testing.assert_array_equal(out, values[[7, 2], ::2])
    client.scatter(np.array([[-1] * 8, [-2] * 8], np.float32), handle, [5, 0])
    assert values[:, 0].tolist() == [-2, 8, 16, 24, 32, -1, 48, 56, 64, 72]
    for rows in ([10], [-1], [0.5], [[1]], [True], 3, None, [2**70], np.array([2**63], np.uint64)):
        with pytest.raises(viceroy.MisuseError):
            client.gather(handle, rows)


def test_a_mismatch_changes_nothing(client, table):
    _, handle = table
    for out in (np.zeros((10, 8), np.float16), np.zeros((8, 10), np.float32)):
        with pytest.raises(viceroy.MisuseError):
            client.read(handle, out=out)
        assert not out.any()
    with pytest.raises(viceroy.MisuseError, match=r"viceroy\.Handle"):
        client.write(handle, out)
    with pytest.raises(viceroy.MisuseError, match="seconds"):
        client.read(handle, timeout=float("nan"))


def test_a_batch_runs_many_times_and_notifies(node, client, table):
    values, handle = table
    inbox = node.export(bytearray(), writable=True)
    pages, row, half = np.zeros((4, 8), np.float32), np.zeros((2, 8), np.float32), np.zeros(8, np.float16)
    with client.batch() as batch:
        batch.gather(handle, [1, 2], pages, out_rows=[3, 0]).read(handle[4], half, cast=True)
        batch.write(row[0], handle[9]).scatter(row, handle, [8], source_rows=[1]).then_notify(inbox.handle, 7)
        with pytest.raises(viceroy.MisuseError):
            batch.read(handle, row)
        for step in (1, 2):
            values += 1
            row[:] = [[step], [-step]]
            batch.run(timeout=30)
            np.testing.assert_array_equal(pages[[3, 0]], values[[1, 2]])
            np.testing.assert_array_equal(half, values[4])
            assert values[8:, 0].tolist() == [-step, step]
    inbox.wait_notifications(7, count=2, timeout=0)
    with pytest.raises(viceroy.ClosedError):
        batch.run()


def test_a_batch_says_which_parts_failed(node, client, table):
    values, handle = table
    with node.export(bytes(4)) as dropped:
        pass
    out = np.zeros_like(values)
    with pytest.raises(viceroy.StaleHandleError) as failure:
        client.batch().read(handle, out).read(dropped.handle, bytearray(4)).run()
    assert list(failure.value.failed_parts) == [1]
    np.testing.assert_array_equal(out, values)


def test_notifications(node, client):
    inbox = node.export(bytearray(1), writable=True)
    for _ in range(3):
        client.notify(inbox.handle, -5)
    inbox.wait_notifications(-5, timeout=30)
    with pytest.raises(viceroy.TimedOutError):
        inbox.wait_notifications(-5, count=3, timeout=0.01)
    assert inbox.take_notifications(-5) == 2


def test_atomics_from_many_threads(node, client):
    counters = np.zeros(2, np.int64)
    handle = node.export(counters, writable=True).handle
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda _: client.fetch_and_add(handle[1], 1), range(100))) == list(range(100))
    assert [client.compare_and_swap(handle[0], 0, -9) for _ in range(2)] == [0, -9]
    assert counters.tolist() == [-9, 100]
    unsigned = node.export(np.zeros(1, np.uint64), writable=True).handle
    client.compare_and_swap(unsigned, 0, 2**64 - 1)
    assert [client.fetch_and_add(unsigned, 1) for _ in range(2)] == [2**64 - 1, 0]
    with pytest.raises(viceroy.MisuseError, match="64 bits"):
        client.fetch_and_add(unsigned, 2**64)


def test_every_call_has_a_timeout(client, frozen):
    handle, _ = frozen
    peer, values = client.peer(handle.owner), np.arange(1024)
    for call in (
        lambda: client.read(handle, timeout=0.05),
        lambda: client.gather(handle, [1], timeout=0.05),
        lambda: client.batch().read(handle, values.copy()).run(timeout=0.05),
        lambda: client.fetch_and_add(handle[0], 0, timeout=0.05),
        lambda: client.notify(handle, 0, timeout=0.05),
        lambda: peer.lookup("name", timeout=0.05),
        lambda: peer.list(timeout=0.05),
        lambda: client.write(values, handle, timeout=0.05),
    ):
        with pytest.raises(viceroy.TimedOutError):
            call()


def test_ctrl_c_cancels_a_read_which_then_touches_nothing(client, frozen):
    handle, thaw = frozen
    out = np.zeros(1024, np.int64)
    # The timer's thread can run only if the read has released the GIL.
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        client.read(handle, out=out)
    assert client.stats()["open_tensors"] == 0
    thaw()
    np.testing.assert_array_equal(client.read(handle), np.arange(1024))
    assert not out.any()


def test_closing_a_node_ends_the_calls_of_other_threads(client, frozen):
    threading.Timer(0.2, client.close).start()
    with pytest.raises(viceroy.ClosedError):
        client.read(frozen[0])
