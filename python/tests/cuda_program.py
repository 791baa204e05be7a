"""Moves a DLPack producer's CUDA arrays, with a mock of the driver whose streams run only when they are waited for."""

import asyncio
import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

import viceroy
from viceroy import _dlpack

driver = ctypes.CDLL("libcuda.so.1")
driver.double_allocate.restype = driver.double_backing.restype = ctypes.c_size_t
driver.double_allocate.argtypes = [ctypes.c_long, ctypes.c_long, ctypes.c_size_t]
driver.double_backing.argtypes = [ctypes.c_size_t]
driver.double_lack.argtypes = driver.double_tally.argtypes = [ctypes.c_long]

# As in device_double.h.
CUDA, IDLE_STREAMS, FLUSHES = 1, 5, 5
GPU = 1
NON_BLOCKING, GLOBAL_CAPTURE = 1, 0


def array_at(address):
    interface = {"version": 3, "data": (address, False), "typestr": "<i4", "shape": (4, 8)}
    return np.asarray(SimpleNamespace(__array_interface__=interface))


class GpuArray:
    """Its kernel runs only when a consumer names the default stream."""

    def __init__(self, subscript=...):
        self.address = driver.double_allocate(CUDA, GPU, 128)
        self.subscript = subscript
        self.values = array_at(driver.double_backing(self.address))
        self.values[:] = 0
        self.queued = None

    def __dlpack_device__(self):
        return _dlpack.CUDA, GPU

    def __dlpack__(self, *, stream, max_version):
        if stream == 1 and self.queued is not None:
            self.values[:], self.queued = self.queued, None
        capsule = array_at(self.address)[self.subscript].__dlpack__(max_version=max_version)
        header, _ = _dlpack.opened(capsule)
        header.device_type, header.device_id = self.__dlpack_device__()
        return capsule


TOKEN = "a-token-of-the-cuda-test"
with viceroy.start(listen="127.0.0.1:0", token=TOKEN) as node, viceroy.start(token=TOKEN) as client:
    host = np.arange(32, dtype=np.int32).reshape(4, 8)
    handle = node.export(host, writable=True).handle

    columns = GpuArray(np.s_[:, 1::2])
    flushes = driver.double_tally(FLUSHES)
    client.read(handle[:, :4], out=columns)
    assert (columns.values[:, 1::2] == host[:, :4]).all()
    assert not columns.values[:, ::2].any()
    assert driver.double_tally(FLUSHES) > flushes

    source = GpuArray()
    wrapped, batch = client.wrap(source), client.batch().write(source, handle)
    writes = (
        lambda: client.write(source, handle),
        lambda: client.write(wrapped, handle),
        lambda: asyncio.run(client.write_async(wrapped, handle)),
        batch.run,
    )
    for value, write in enumerate(writes, 100):
        source.queued = value
        write()
        assert (host == value).all()

    source.queued = 7
    assert (np.asarray(client.read(node.export(source).handle)) == 7).all()

    assert (wrapped.device, wrapped.__dlpack_device__()) == ("cuda:1", (_dlpack.CUDA, GPU))
    capsule = wrapped.__dlpack__(stream=1)
    header, _ = _dlpack.opened(capsule)
    assert (header.data, header.device_type, header.device_id) == (source.address, _dlpack.CUDA, GPU)
    with pytest.raises(viceroy.MisuseError, match="cuda:1"):
        np.asarray(wrapped)

    served = GpuArray()
    for name, offer in (("copied", node.publish_state_dict), ("lent", node.lend_state_dict)):
        for step in (1, 2):
            node.reclaim_state_dict(name)
            source.queued, served.queued = step, -1
            offer(name, step, {"w": source})
            flushes = driver.double_tally(FLUSHES)
            assert client.load_state_dict(node.address, name, {"w": served}) == step
            assert (served.values == step).all()
            assert driver.double_tally(FLUSHES) > flushes

    context, stream, graph = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), GPU)
    driver.cuCtxPushCurrent_v2(context)
    driver.cuStreamCreate(ctypes.byref(stream), NON_BLOCKING)
    driver.cuStreamBeginCapture_v2(stream, GLOBAL_CAPTURE)
    fresh = GpuArray()
    client.read(handle, out=fresh)
    assert driver.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0
    assert (fresh.values == host).all()

    driver.double_lack(1 << IDLE_STREAMS)
    with viceroy.start(token=TOKEN, timeout=0.5) as hasty:
        for write in (lambda: hasty.write(source, handle), hasty.batch().write(source, handle).run):
            with pytest.raises(viceroy.TimedOutError, match="stream"):
                write()
    driver.double_lack(0)
    assert (host == 103).all()

source.queued = 9
wrapped.__dlpack__(stream=1)
assert (source.values == 9).all()
print("done")
