"""PyTorch's tensors, in both directions."""

import gc

import numpy as np
import pytest

import viceroy

pytestmark = pytest.mark.lab

DTYPES = ["bool", "complex64", "bfloat16", *(f"float{bits}" for bits in (16, 32, 64))]
DTYPES += [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
DTYPES += [f"float8_{kind}" for kind in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")]


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


def test_every_dtype_keeps_its_bits(torch, node, client):
    for name in [*DTYPES, "float4_e2m1fn_x2"]:
        dtype = getattr(torch, name)
        bits = (torch.arange(96) % (2 if name == "bool" else 251)).to(torch.uint8).reshape(4, 24)
        handle = node.export(bits.view(dtype)).handle
        assert handle.dtype == name.removesuffix("_x2")
        fetched = torch.from_dlpack(client.read(handle[1:]))
        assert fetched.dtype == dtype
        assert torch.equal(fetched.view(torch.uint8), bits[1:])
        out = torch.zeros(4, 48, dtype=torch.uint8)
        client.read(handle, out=out[:, 24:].view(dtype))
        assert torch.equal(out, torch.cat([0 * bits, bits], 1))
        assert torch.from_dlpack(node.empty((2, 4), dtype)).dtype == dtype


def test_strided_empty_and_scalar_tensors(torch, node, client):
    values = torch.arange(12.0).reshape(3, 4)
    handle = node.export(values, writable=True).handle
    assert torch.equal(client.read(handle, out=torch.zeros(4, 3).T), values)
    assert torch.equal(torch.from_dlpack(client.wrap(values.T[1:])), values.T[1:])
    assert torch.equal(
        client.gather(handle, torch.tensor([2, 0]), out=torch.zeros(2, 4).bfloat16(), cast=True),
        values[[2, 0]].bfloat16(),
    )
    client.write(torch.tensor(5.0).expand(4), handle[1])
    assert values[1].tolist() == [5] * 4
    assert torch.from_dlpack(client.read(handle[2, 3])).item() == 11
    assert torch.from_dlpack(client.read(node.export(torch.empty(0, 3)).handle)).shape == (0, 3)


def test_autograd_hears_of_a_read_into_a_parameter(torch, node, client):
    handle = node.export(torch.ones(3, requires_grad=True)).handle
    weight = torch.nn.Parameter(torch.zeros(3))
    wrapped, batch = client.wrap(weight), client.batch().read(handle, weight)
    for read in (lambda: client.read(handle, out=weight), lambda: client.read(handle, out=wrapped), batch.run):
        loss = (weight * weight).sum()
        read()
        assert weight.tolist() == [1, 1, 1]
        with pytest.raises(RuntimeError, match="inplace"):
            loss.backward()
    with torch.inference_mode():
        inferred = torch.zeros(3)
    assert client.read(handle, out=inferred).tolist() == [1, 1, 1]


def test_an_export_keeps_the_storage(torch, node, client):
    values = torch.ones(1 << 20)
    handle = node.export(values).handle
    with pytest.raises(RuntimeError, match="not resizable"):
        values.untyped_storage().resize_(0)
    values.data = torch.zeros(1)
    gc.collect()
    assert np.asarray(client.read(handle)).all()


def test_tensors_outlive_their_nodes(torch, node, client):
    owned = torch.from_dlpack(node.empty(1 << 20, torch.bfloat16)).fill_(3)
    handle = node.export(owned).handle
    assert client.explain(handle).transport == "shm"
    fetched = torch.from_dlpack(client.read(handle))
    node.close()
    client.close()
    gc.collect()
    assert (owned == 3).all()
    assert torch.equal(fetched, owned)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tensors_with_no_plain_memory_are_refused(torch, node):
    freed, shrunk = torch.ones(8), torch.ones(8)
    freed.untyped_storage().resize_(0)
    shrunk.untyped_storage().resize_(4)
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(8)
    for tensor in (
        freed,
        shrunk,
        fake,
        torch.ones(8, device="meta"),
        torch.ones(8).to_sparse(),
        torch.ones(8).to_mkldnn(),
        torch.ones(8, dtype=torch.complex64).conj(),
        torch.ones(8, dtype=torch.complex128),
        torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]),
        torch.nested.nested_tensor([torch.ones(2), torch.ones(3)], layout=torch.jagged),
    ):
        with pytest.raises(viceroy.MisuseError):
            node.wrap(tensor)
