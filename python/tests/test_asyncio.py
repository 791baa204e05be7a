"""The calls for asyncio."""

import asyncio
import gc
import threading
import weakref

import numpy as np
import pytest

import viceroy


def test_every_call(node, client):
    values = np.arange(12).reshape(6, 2)
    export = node.publish("table", values, writable=True)

    async def calls():
        peer = client.peer(node.address)
        table = await peer.lookup_async("table")
        assert await peer.list_async() == [table]
        assert np.asarray(await client.read_async(table[1])).tolist() == [2, 3]
        assert (await client.gather_async(table, [5, 0], out=np.zeros((2, 2), np.int64))).tolist() == [[10, 11], [0, 1]]
        await client.write_async(np.array([-1, -2]), table[0], timeout=30)
        await client.scatter_async(np.array([[-3, -4]]), table, [2])
        assert await client.fetch_and_add_async(table[3, 0], 2**40) == 6
        swapped = await client.compare_and_swap_async(table[3, 1], 7, 0)
        assert (swapped, type(swapped)) == (7, int)
        waiting = asyncio.create_task(export.wait_notifications_async(9, count=2, timeout=30))
        await client.notify_async(table, 9)
        await client.batch().write(np.array([-5, -6]), table[4]).then_notify(table, 9).run_async()
        await waiting
        with pytest.raises(viceroy.NotFoundError):
            await peer.lookup_async("absent")

    asyncio.run(calls())
    assert values.tolist() == [[-1, -2], [2, 3], [-3, -4], [6 + 2**40, 0], [-5, -6], [10, 11]]


def test_a_thousand_reads_need_one_thread(node, client):
    handle = node.export(np.arange(1000)).handle

    async def reads():
        return await asyncio.gather(*(client.read_async(handle[index]) for index in range(1000)))

    before = set(threading.enumerate())
    assert [int(np.asarray(tensor)) for tensor in asyncio.run(reads())] == list(range(1000))
    (started,) = set(threading.enumerate()) - before
    client.close()
    assert not started.is_alive()


@pytest.mark.parametrize("in_batch", [False, True])
def test_a_cancelled_task_has_ended_its_transfer(client, frozen, in_batch):
    handle, thaw = frozen
    out = np.zeros(1024, np.int64)

    async def cancelling():
        call = client.batch().read(handle, out).run_async() if in_batch else client.read_async(handle, out=out)
        task = asyncio.create_task(call)
        await asyncio.sleep(0.1)
        while task.cancel():
            await asyncio.sleep(0)
        assert task.cancelled()

    asyncio.run(cancelling())
    thaw()
    np.testing.assert_array_equal(client.read(handle), np.arange(1024))
    assert not out.any()


def test_a_transfer_keeps_its_array_when_its_loop_is_gone(client, frozen):
    out = np.zeros(1024, np.int64)
    alive = weakref.ref(out)
    call = client.read_async(frozen[0], out=out)

    async def abandoning():
        call.send(None)
        call.close()

    asyncio.run(abandoning())
    del out
    gc.collect()
    assert alive() is not None
    client.close()
    assert alive() is None


class Signalled:
    """Stands for Java's `BackgroundCalls`, and runs a handler as Python does for a signal that came during `start`."""

    def __init__(self, java, handler):
        self._java, self._handler = java, handler

    def __getattr__(self, name):
        return getattr(self._java, name)

    def start(self, *arguments):
        self._java.start(*arguments)
        self._handler()


@pytest.mark.parametrize("raised", [TimeoutError, KeyboardInterrupt, SystemExit])
def test_a_call_whose_start_a_signals_handler_cuts_short_touches_nothing(node, client, frozen, raised):
    handle, thaw = frozen
    out = np.zeros(1024, np.int64)

    def handler():
        raise raised

    async def reading():
        await client.peer(node.address).list_async()
        client._background._java = Signalled(client._background._java, handler)
        with pytest.raises(raised):
            await client.read_async(handle, out=out)

    asyncio.run(reading())
    thaw()
    for _ in range(20):
        client.read(handle)
    assert not out.any()


def test_a_signals_handler_may_close_the_node_while_a_call_starts(node, client, frozen):
    async def reading():
        await client.peer(node.address).list_async()
        client._background._java = Signalled(client._background._java, client.close)
        with pytest.raises(viceroy.ClosedError):
            await client.read_async(frozen[0])

    asyncio.run(reading())


def test_closing_a_node_ends_its_tasks(node, client, frozen):
    inbox = node.export(bytearray(1), writable=True)

    async def closing():
        tasks = asyncio.gather(
            client.read_async(frozen[0]), inbox.wait_notifications_async(1, timeout=600), return_exceptions=True
        )
        await asyncio.sleep(0.1)
        client.close()
        node.close()
        assert [type(error) for error in await tasks] == [viceroy.ClosedError] * 2
        with pytest.raises(viceroy.ClosedError):
            await client.read_async(frozen[0])

    asyncio.run(closing())
