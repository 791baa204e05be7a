"""NumPy's arrays, buffers and DLPack, in both directions."""

import array
import mmap
import pickle
import random

import numpy as np
import pytest

import viceroy

DTYPES = ["bool", "complex64", *(f"float{bits}" for bits in (16, 32, 64))]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack_device__ = values.__dlpack_device__
        self.values = values

    def __dlpack__(self, **keywords):
        return self.values.__dlpack__(**keywords)


class OldDLPack(OnlyDLPack):
    def __dlpack__(self, stream=None):
        return self.values.__dlpack__()


def random_subscript(chance, shape):
    def term(size):
        if chance.random() < 0.2:
            return chance.randrange(-size, size)
        bounds = (chance.choice([None, chance.randrange(-size - 2, size + 2)]) for _ in range(2))
        return slice(*bounds, chance.choice([None, 1, 2, 3, -1, -2]))

    return (*(term(size) for size in shape[: chance.randrange(len(shape) + 1)]), ...)


def test_every_dtype_arrives_by_both_protocols(node, client):
    for dtype in DTYPES:
        values = (np.arange(24) % 5).astype(dtype).reshape(4, 6)
        handle = node.export(values).handle
        assert (handle.dtype, handle.shape, handle.nbytes) == (dtype, (4, 6), values.nbytes)
        tensor = client.read(handle)
        assert (tensor.dtype, tensor.shape, tensor.device) == (dtype, (4, 6), "cpu")
        np.testing.assert_array_equal(np.asarray(tensor), values, strict=True)
        np.testing.assert_array_equal(np.from_dlpack(tensor), values, strict=True)
        assert np.shares_memory(np.asarray(tensor), np.from_dlpack(tensor))
        assert not np.shares_memory(np.asarray(tensor), np.from_dlpack(tensor, copy=True))
        assert node.export(OnlyDLPack(values)).handle.dtype == dtype


def test_an_export_is_the_array_itself(node, client):
    values = np.zeros(4)
    handle = node.export(values, writable=True).handle
    values[0] = 1
    client.write(np.array([2.0]), handle[3:])
    assert np.asarray(client.read(handle)).tolist() == values.tolist() == [1, 0, 0, 2]


@pytest.mark.parametrize("lent", [lambda view: view, OnlyDLPack, OldDLPack], ids=["numpy", "dlpack", "old"])
def test_strided_views_match_numpy_on_both_sides(node, client, lent):
    chance = random.Random(16)
    remote = np.arange(210, dtype=np.int32).reshape(5, 6, 7)
    handle = node.export(remote, writable=True).handle
    for _ in range(100):
        subscript = random_subscript(chance, remote.shape)
        local, expected = np.full((7, 6, 5), -1, np.int32).T, np.full(remote.shape, -1, np.int32)
        expected[subscript] = remote[subscript]
        assert handle[subscript].shape == remote[subscript].shape
        client.read(handle[subscript], out=lent(local[subscript]))
        np.testing.assert_array_equal(local, expected)

        local += 1000
        expected = remote.copy()
        expected[subscript] = local[subscript]
        client.write(lent(local[subscript]), handle[subscript])
        np.testing.assert_array_equal(remote, expected)


def test_empty_and_scalar_and_broadcast_arrays(node, client):
    assert np.asarray(client.read(node.publish("none", np.empty((0, 3))).handle)).shape == (0, 3)
    assert np.from_dlpack(client.read(node.export(b"").handle)).shape == (0,)
    assert np.asarray(client.read(node.export(np.array(2.5)).handle)) == 2.5
    table = np.zeros((3, 2))
    client.write(np.broadcast_to(np.array([1.0, 2.0]), (3, 2)), node.export(table, writable=True).handle)
    assert table.tolist() == [[1, 2]] * 3


def test_buffers(node, client):
    handle = node.export(b"abcdefgh").handle
    assert client.read(handle, out=bytearray(8)) == b"abcdefgh"
    assert client.read(handle[::2], out=memoryview(bytearray(8))[::2]).obj == b"a\0c\0e\0g\0"
    assert np.asarray(client.read(node.export(array.array("i", [7, 8])).handle)).tolist() == [7, 8]
    with mmap.mmap(-1, 8) as mapped:
        assert client.read(handle, out=mapped)[:] == b"abcdefgh"


def test_read_only_memory_is_never_changed(node, client):
    handle = node.export(bytes(8)).handle
    sealed = np.ones(8, np.uint8)
    sealed.flags.writeable = False
    for tensor in (b"12345678", sealed, OnlyDLPack(sealed), client.wrap(sealed)):
        with pytest.raises(viceroy.MisuseError, match="read-only"):
            client.read(handle, out=tensor)
        with pytest.raises(viceroy.MisuseError, match="read-only"):
            node.export(tensor, writable=True)
        with pytest.raises(viceroy.MisuseError, match="read-only"):
            client.batch().read(handle, tensor)
    assert not np.asarray(client.wrap(sealed)).flags.writeable
    assert not np.from_dlpack(client.wrap(sealed)).flags.writeable
    assert sealed.all()


def test_a_mapped_file_that_is_cut_short_gives_an_error(node, client, tmp_path):
    path = tmp_path / "mapped"
    path.write_bytes(b"\1" * 65536)
    mapped = np.memmap(path, np.uint8, "r")
    inbox = node.empty(65536, "uint8")
    handle = node.export(inbox, writable=True).handle
    client.write(mapped, handle)
    assert np.asarray(inbox).all()
    path.write_bytes(b"")
    try:
        with pytest.raises(viceroy.MisuseError, match="cut short"):
            client.write(mapped, handle)
    finally:
        path.write_bytes(bytes(65536))


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        ([1, 2], "needs __dlpack__ or a buffer"),
        (None, "needs __dlpack__ or a buffer"),
        (np.array([None]), "no dtype object"),
        (np.zeros(2, ">f4"), "no dtype >f4"),
        (np.zeros(2, np.complex128), "no dtype complex128"),
        (OnlyDLPack(np.zeros(2, np.complex128)), "no dtype for DLPack's code 5"),
        (np.zeros(2, "u1, f4")["f1"], "not whole elements"),
        (np.zeros((4, 4))[:, :2], "has gaps"),
    ],
)
def test_what_cannot_be_exported_is_refused(node, tensor, words):
    before = node.stats()["open_tensors"]
    with pytest.raises(viceroy.MisuseError, match=words):
        node.export(tensor)
    assert node.stats()["open_tensors"] == before


def test_any_view_of_empty_is_mapped_by_shm(node, client):
    values = np.asarray(node.empty((64, 1024), np.int32))
    assert not values.any()
    values[:] = np.arange(values.size).reshape(values.shape)
    handle = node.export(values[3:9], writable=True).handle
    assert client.explain(handle).transport == "shm"
    np.testing.assert_array_equal(client.read(handle), values[3:9])
    client.write(np.full(1024, -1, np.int32), handle[5])
    assert (values == -1).nonzero()[0].tolist() == [8] * 1024
    assert "through the kernel" not in client.explain(handle).reason
    assert "through the kernel" in client.explain(node.export(values.copy()).handle).reason


def test_empty_refuses_what_cannot_be(node):
    with pytest.raises(viceroy.MisuseError, match="negative"):
        node.empty((2, -1))
    with pytest.raises(viceroy.OutOfResourcesError):
        node.empty(2**50, "uint8")
    assert node.empty((0, 2)).shape == (0, 2)
    assert np.asarray(node.empty(())) == 0


def test_dtypes_that_numpy_lacks_show_as_bytes(node, client):
    halves = node.empty(2, "bfloat16")
    client.read(node.export(np.array([1, -2], np.float32)).handle, out=halves, cast=True)
    assert halves.bytes().view(np.uint16).tolist() == [0x3F80, 0xC000]
    sixes = node.empty(4, "float6_e2m3fn")
    sixes.bytes()[:] = [1, 2, 3]
    assert client.read(node.export(sixes).handle).bytes().tolist() == [1, 2, 3]
    with pytest.raises(viceroy.MisuseError, match="NumPy has no float6"):
        np.asarray(sixes)
    with pytest.raises(BufferError):
        sixes.__dlpack__()
    for dtype in ("bfloat16", "float8_e4m3fn", "float8_e8m0fnu", "float4_e2m1fn"):
        handle = node.export(OnlyDLPack(node.empty((3, 4), dtype))).handle
        assert (handle.dtype, handle.shape) == (dtype, (3, 4))


def test_a_tensor_refuses_what_would_be_unsafe(client):
    with pytest.raises(BufferError, match="negative stride"):
        client.wrap(np.arange(4)[::-1]).__dlpack__()
    assert np.asarray(client.wrap(np.arange(4)[::-1])).tolist() == [3, 2, 1, 0]
    with pytest.raises(TypeError, match="does not pickle"):
        pickle.dumps(client.empty(1))
