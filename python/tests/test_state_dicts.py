"""state_dicts of NumPy arrays, which need no PyTorch."""

import contextlib
import gc
import itertools
import os
import re
import signal
import subprocess
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

import numpy as np
import pytest

import viceroy
from conftest import TOKEN
from viceroy import _job_directory
from viceroy._jvm import java_class
from viceroy._publication import Publication


def model(seed=0, dtype=np.float32):
    random = np.random.default_rng(seed)
    return {
        "embed": random.standard_normal((300, 256)).astype(dtype),
        "bias": random.standard_normal(7).astype(dtype),
        "scale": np.array(seed + 0.5, dtype),
        "count": np.array(seed + 2**40),
        "mask": random.random((3, 5)) < 0.5,
        "nothing": np.zeros((0, 4), dtype),
        "nothing_either": np.zeros((0, 4), dtype),
    }


def zeros_like(state):
    return {name: np.zeros_like(array) for name, array in state.items()}


def views_of(state):
    """New objects over the same memory, as `Module.state_dict` returns."""
    return {name: array[...] for name, array in state.items()}


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, err_msg=name, strict=True)


def listening(**settings):
    return viceroy.start(listen="127.0.0.1:0", token=TOKEN, **settings)


def assert_waits_for(words, load, *arguments, **options):
    """On a busy host, a short timeout may pass before the reader has learnt what it is waiting for."""
    for timeout in (0.3, 1, 3, 10):
        with pytest.raises(viceroy.TimedOutError) as failure:
            load(*arguments, **options, timeout=timeout)
        if words in str(failure.value):
            return
    raise failure.value


def test_loads_the_newest_step_in_place(node, client):
    mine = zeros_like(model())
    for step in (0, 3, 4):
        published = model(step)
        node.publish_state_dict("policy", step, published)
        published["embed"][:] = -1
        assert client.load_state_dict(node.address, "policy", mine) == step
        assert_same(mine, model(step))
    assert client.load_state_dict(node.address, "policy", mine, step=3) == 3
    assert_same(mine, model(3))
    with pytest.raises(viceroy.OvertakenError):
        client.load_state_dict(node.address, "policy", mine, step=0)


def test_after_waits_for_the_set_and_then_for_each_step(node, client):
    mine = zeros_like(model())
    with pytest.raises(viceroy.NotFoundError, match="policy"):
        client.load_state_dict(node.address, "policy", mine)
    assert_waits_for("no versions are published", client.load_state_dict, node.address, "policy", mine, after=-1)
    with ThreadPoolExecutor(1) as pool:
        for step in (0, 1):
            loading = pool.submit(client.load_state_dict, node.address, "policy", mine, after=step - 1, timeout=30)
            assert not wait([loading], 0.2).done
            node.publish_state_dict("policy", step, model(step))
            assert loading.result() == step
    with pytest.raises(viceroy.TimedOutError):
        client.load_state_dict(node.address, "policy", mine, after=1, timeout=0.1)
    assert_same(mine, model(1))


@pytest.mark.parametrize("is_published", [False, True])
def test_ctrl_c_ends_a_wait(node, client, is_published):
    mine = zeros_like(model())
    if is_published:
        node.publish_state_dict("policy", 0, model())
    # A load that ignored the signal would go on to read this.
    late = threading.Timer(20, node.publish_state_dict, ("policy", 1, model(1)))
    late.start()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        client.load_state_dict(node.address, "policy", mine, after=0)
    late.cancel()
    assert not mine["embed"].any()
    node.publish_state_dict("policy", 2, model(2))
    assert client.load_state_dict(node.address, "policy", mine, after=0) == 2
    assert_same(mine, model(2))


@pytest.mark.parametrize("is_published", [False, True])
def test_closing_the_node_ends_a_wait_that_has_no_timeout(node, client, is_published):
    if is_published:
        node.publish_state_dict("policy", 0, model())
    threading.Timer(0.5, client.close).start()
    with pytest.raises(viceroy.ClosedError):
        client.load_state_dict(node.address, "policy", model(), after=0, timeout=None)


@pytest.mark.parametrize("is_published", [False, True])
@pytest.mark.parametrize("closes", ["the set", "an actor's node"])
def test_closing_ends_a_wait_on_a_node_that_goes_on(node, client, is_published, closes):
    for_actor = client._java.getClass().getDeclaredMethod("forActor")
    for_actor.setAccessible(True)
    mine, before = model(), client.stats()["open_tensors"]
    if is_published:
        node.publish_state_dict("policy", 0, model())
    with viceroy.Node(for_actor.invoke(client._java)) as actors:
        closer = threading.Timer(
            1, lambda: actors.close_state_dict("policy") if closes == "the set" else actors.close()
        )
        closer.start()
        with pytest.raises(viceroy.ClosedError):
            actors.load_state_dict(node.address, "policy", mine, after=0, timeout=10)
        closer.join()
    assert client.stats()["open_tensors"] == before
    node.publish_state_dict("policy", 1, model(1))
    assert client.load_state_dict(node.address, "policy", mine) == 1


def test_closing_the_node_ends_a_wait_for_the_jobs_directory(client, monkeypatch):
    monkeypatch.setattr(_job_directory, "_store", lambda: SimpleNamespace(check=lambda keys: False))
    threading.Timer(0.3, client.close).start()
    with pytest.raises(viceroy.ClosedError):
        client.load_state_dict(None, "policy", model(), after=0, timeout=10)


def test_ctrl_c_during_the_first_publish_leaves_the_name_usable(node, client, monkeypatch):
    allocate = Publication._allocate
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Publication, "_allocate", lambda *args: (allocate(*args), signal.raise_signal(signal.SIGINT))[0])
        node.publish_state_dict("policy", 0, model())
    node.publish_state_dict("policy", 0, model())
    assert client.load_state_dict(node.address, "policy", model()) == 0


def test_takes_views_on_both_sides(node, client):
    base = np.arange(96, dtype=np.float32).reshape(8, 12)
    published = {
        "transposed": base.T,
        "stepped": base[::-2, 1::3],
        "repeated": np.broadcast_to(base[0], (3, 12)),
        "numpy_scalar": np.float32(2.5),
    }
    node.publish_state_dict("policy", 1, published)
    fused = np.full((12, 20), -1, np.float32)
    mine = {
        "transposed": fused[:, :8],
        "stepped": fused[:4, 8:16:2],
        "repeated": fused[:, 16:19].T,
        "numpy_scalar": fused[0, 19, ...],
    }
    client.load_state_dict(node.address, "policy", mine)
    assert_same(mine, published)
    assert (fused == -1).sum() == fused.size - sum(view.size for view in mine.values())


def test_tied_weights_are_held_and_sent_once(node, client):
    weight = np.arange(1 << 20, dtype=np.float32)
    node.publish_state_dict("policy", 1, {"head": weight, "embed": weight[:]})
    assert 2 * weight.nbytes <= node.stats()["allocated_bytes"] < 2.1 * weight.nbytes
    tied = np.zeros_like(weight)
    client.load_state_dict(node.address, "policy", {"head": tied, "embed": tied[:]})
    assert weight.nbytes <= client.stats()["bytes_read"] < 1.1 * weight.nbytes
    apart = zeros_like({"head": weight, "embed": weight})
    client.load_state_dict(node.address, "policy", apart)
    assert_same({**apart, "tied": tied}, dict.fromkeys(["head", "embed", "tied"], weight))


@pytest.mark.parametrize("kept", ["embed", "head"])
def test_a_tied_weight_needs_only_one_of_its_names(node, client, kept):
    node.publish_state_dict("policy", 1, {kept: np.arange(5)})
    tied = np.zeros(5, int)
    client.load_state_dict(node.address, "policy", {"head": tied, "embed": tied})
    assert tied.tolist() == [0, 1, 2, 3, 4]


def test_casts_only_when_asked(node, client):
    node.publish_state_dict("policy", 1, model(), dtype=np.float16)
    half, wide = zeros_like(model(dtype=np.float16)), zeros_like(model())
    client.load_state_dict(node.address, "policy", half)
    expected = {name: each.astype(half[name].dtype) for name, each in model().items()}
    assert_same(half, expected)
    with pytest.raises(viceroy.MisuseError, match=r"'bias' is float16\[7\] in the set, and float32\[7\] here \(cast="):
        client.load_state_dict(node.address, "policy", wide)
    client.load_state_dict(node.address, "policy", wide, cast=True)
    assert_same(wide, {name: each.astype(wide[name].dtype) for name, each in expected.items()})
    with pytest.raises(viceroy.MisuseError, match=r"'count' is int64\[\] in the set, and float32\[\] here$"):
        client.load_state_dict(node.address, "policy", {**wide, "count": np.zeros((), np.float32)}, cast=True)


def test_a_load_lists_all_mismatches_and_changes_nothing(node, client):
    node.publish_state_dict("policy", 1, model())
    mine = zeros_like(model()) | {"bias": np.zeros(8, np.float32), "new": np.zeros(1), "mask": np.zeros(15, bool)}
    del mine["count"]
    with pytest.raises(viceroy.MisuseError) as failure:
        client.load_state_dict(node.address, "policy", mine)
    assert str(failure.value).split("\n  ") == [
        "the state_dict does not fit 'policy', and was not changed:",
        "'bias' is float32[7] in the set, and float32[8] here",
        "'count' is only in the set (strict=False allows that)",
        "'mask' is bool[3, 5] in the set, and bool[15] here",
        "'new' is only in the state_dict",
    ]
    assert not any(array.any() for array in mine.values())
    client.load_state_dict(node.address, "policy", {"embed": mine["embed"]}, strict=False)
    assert (mine["embed"] == model()["embed"]).all()


def test_a_publish_lists_all_mismatches_and_keeps_the_last_version(node, client):
    first = model() | {"twin": np.ones(7, np.float32)}
    node.publish_state_dict("policy", 1, first)
    changed = model(1) | {"embed": np.zeros(2, np.int8), "new": np.zeros(1)}
    changed["twin"] = changed["bias"]
    del changed["count"]
    with pytest.raises(viceroy.MisuseError) as failure:
        node.publish_state_dict("policy", 2, changed)
    assert str(failure.value).split("\n  ")[1:] == [
        "'count' was int64[], and is absent",
        "'embed' was float32[300, 256], and is int8[2]",
        "'new' was absent, and is float64[1]",
        "'twin' was float32[7], and is tied to 'bias'",
    ]
    with pytest.raises(viceroy.MisuseError, match="another dtype"):
        node.publish_state_dict("policy", 2, first, dtype="float16")
    with pytest.raises(viceroy.MisuseError):
        node.publish_state_dict("policy", 1, first)
    mine = zeros_like(first)
    assert client.load_state_dict(node.address, "policy", mine) == 1
    assert_same(mine, first)

    node.publish_state_dict("policy", 2, dict(reversed(first.items())))
    node.close_state_dict("policy")
    node.publish_state_dict("policy", 3, first | {"bias": np.zeros(1), "scale": np.zeros(1)})
    with pytest.raises(viceroy.MisuseError, match=r"(?s)'bias' is float64\[1\].*'scale' is float64\[1\]"):
        client.load_state_dict(node.address, "policy", mine)
    assert_same(mine, first)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"state_dict": [np.zeros(1)]}, "maps names to tensors"),
        ({"state_dict": {}}, "is empty"),
        ({"state_dict": {"lr": 0.1, 3: np.zeros(1), "x": None}}, r"(?s)'lr': .*'x': .*3: a name is a str"),
        ({"step": -1}, "not negative"),
        ({"step": 1.5}, "an integer"),
        ({"name": ""}, "1 to"),
        ({"dtype": "int8"}, "I8"),
        ({"slots": 0}, "slots"),
        ({"patience": -1}, "not negative"),
        ({"part_of": "embed"}, "part_of"),
    ],
)
def test_a_wrong_publish_leaves_the_name_free(node, arguments, words):
    with pytest.raises(viceroy.MisuseError, match=words):
        node.publish_state_dict(**{"name": "policy", "step": 0, "state_dict": {"other": np.zeros(1)}} | arguments)
    node.publish_state_dict("policy", 0, model())


def test_refuses_wrong_loads(node, client):
    node.publish_state_dict("policy", 0, {"a": np.ones((2, 2))})
    mine = {"a": np.zeros((2, 2))}
    for words, call in {
        "'a' is read-only": lambda: client.load_state_dict(node.address, "policy", {"a": np.float64(0)}),
        "not both": lambda: client.load_state_dict(node.address, "policy", mine, after=0, step=1),
        "init_process_group": lambda: client.load_state_dict(None, "policy", mine),
        "nonsense": lambda: client.load_state_dict("nonsense", "policy", mine, after=0),
        "listens can relay": lambda: client.load_state_dict(node.address, "policy", mine, relay=True),
        "listens can publish": lambda: client.publish_state_dict("policy", 0, mine),
        "can be relayed": lambda: node.load_state_dict(node.address, "policy", {"a": mine["a"].T}, relay=True),
        "can be lent": lambda: node.lend_state_dict("lent", 0, {"a": mine["a"].T}),
    }.items():
        with pytest.raises(viceroy.MisuseError, match=words):
            call()
    client.close()
    with pytest.raises(viceroy.ClosedError):
        client.load_state_dict(node.address, "policy", mine)
    assert not mine["a"].any()


def test_new_objects_over_the_same_memory_get_deltas(node):
    trained, first, second = model(), zeros_like(model()), zeros_like(model())
    with viceroy.start(token=TOKEN, transport="tcp") as reader:
        for step in range(8):
            trained["embed"][step, :3] += 1
            node.publish_state_dict("policy", step, views_of(trained), slots=3)
            mine = (first, second)[step % 2]
            before = reader.stats()["bytes_saved"]
            assert reader.load_state_dict(node.address, "policy", views_of(mine), after=step - 1) == step
            assert_same(mine, trained)
            gc.collect()
        assert reader.stats()["bytes_saved"] - before > 0.9 * trained["embed"].nbytes


def test_keeps_no_model_alive_and_leaks_nothing(node, client):
    gc.disable()
    try:
        for step in range(5):
            trained, mine = model(step), zeros_like(model())
            node.publish_state_dict("policy", step, views_of(trained))
            client.load_state_dict(node.address, "policy", views_of(mine))
            assert_same(mine, trained)
            watched = [weakref.ref(trained["embed"]), weakref.ref(mine["embed"])]
            del trained, mine
            assert [each() for each in watched] == [None, None]
            assert not client._state_dicts._destinations
    finally:
        gc.enable()
    node.close_state_dict("policy")
    assert node.stats()["allocated_bytes"] < 4096
    with pytest.raises(viceroy.NotFoundError):
        client.load_state_dict(node.address, "policy", model())


def test_lends_with_no_copy_until_it_is_closed(node, client):
    trained, mine = model(), zeros_like(model())
    trained["head"], mine["head"] = trained["embed"], np.zeros_like(trained["embed"])
    for step in range(3):
        node.reclaim_state_dict("policy")
        trained["embed"] += 1
        node.lend_state_dict("policy", step, views_of(trained))
        assert client.load_state_dict(node.address, "policy", mine) == step
        assert_same(mine, trained)
    assert node.stats()["allocated_bytes"] < trained["embed"].nbytes / 10
    with pytest.raises(viceroy.MisuseError, match="reclaim"):
        node.lend_state_dict("policy", 3, trained)
    node.reclaim_state_dict("policy")
    with pytest.raises(viceroy.TimedOutError):
        client.load_state_dict(node.address, "policy", mine, timeout=0.2)
    with pytest.raises(viceroy.MisuseError, match="'bias' has moved"):
        node.lend_state_dict("policy", 3, trained | {"bias": trained["bias"].copy()})
    with pytest.raises(viceroy.MisuseError, match="is lent"):
        node.publish_state_dict("policy", 3, trained)

    node.lend_state_dict("policy", 3, trained)
    watched = weakref.ref(trained["embed"])
    del trained
    gc.collect()
    assert client.load_state_dict(node.address, "policy", mine) == 3
    assert (mine["embed"] == watched()).all()
    node.close_state_dict("policy")
    assert watched() is None


def test_a_relay_serves_until_its_memory_is_taken_back(node, client):
    relayed, mine = zeros_like(model()), zeros_like(model())
    node.publish_state_dict("policy", 5, model(5))
    node.publish_state_dict("other", 6, model(6))
    with listening() as relay:
        for take_back in (
            lambda: relay.reclaim_state_dict("policy"),
            lambda: relay.load_state_dict(node.address, "other", relayed),
            lambda: relay.close_state_dict("policy"),
        ):
            relay.load_state_dict(node.address, "policy", views_of(relayed), relay=True)
            mine = zeros_like(mine)
            assert client.load_state_dict(relay.address, "policy", mine, after=-1, timeout=30) == 5
            assert_same(mine, model(5))
            take_back()
            with pytest.raises((viceroy.TimedOutError, viceroy.NotFoundError)):
                client.load_state_dict(relay.address, "policy", mine, timeout=0.3)


def test_a_relay_offers_no_step_that_another_view_of_its_memory_has_overwritten(node, client):
    memory, mine = bytearray(4096), {"w": np.zeros(4096, np.uint8)}
    node.publish_state_dict("policy", 1, {"w": np.full(4096, 1, np.uint8)})
    node.publish_state_dict("other", 2, {"w": np.full(100, 2, np.uint8)})
    with listening() as relay:
        relay.load_state_dict(node.address, "policy", {"w": np.frombuffer(memory, np.uint8)}, relay=True)
        relay.load_state_dict(node.address, "other", {"w": np.frombuffer(memory, np.uint8)[199:99:-1]})
        with contextlib.suppress(viceroy.TimedOutError, viceroy.NotFoundError):
            client.load_state_dict(relay.address, "policy", mine, after=-1, timeout=2)
    assert 2 not in mine["w"]


def test_a_relay_goes_on_while_its_neighbour_in_one_block_is_loaded(node, client):
    block, mine = np.zeros((2, 4096), np.uint8), {"w": np.zeros(4096, np.uint8)}
    with listening() as relay:
        for step in (0, 1):
            node.publish_state_dict("policy", step, {"w": np.full(4096, step + 5, np.uint8)})
            relay.load_state_dict(node.address, "policy", {"w": block[step]}, relay=True)
        node.close()
        assert client.load_state_dict(relay.address, "policy", mine, step=0, timeout=10) == 0
    assert (mine["w"] == 5).all()


def test_only_the_two_newest_relayed_models_stay_alive(node):
    node.publish_state_dict("policy", 5, model(5))
    watched = []
    with listening() as relay:
        for _ in range(4):
            relayed = zeros_like(model())
            relay.load_state_dict(node.address, "policy", relayed, relay=True)
            watched.append(weakref.ref(relayed["embed"]))
            del relayed
        assert [each() is not None for each in watched] == [False, False, True, True]
    assert not any(each() is not None for each in watched)


def test_a_missing_pipeline_stage_is_waited_for(node, client):
    whole = {"first": np.ones(3), "second": np.full(3, 2.0)}
    mine = zeros_like(whole)
    node.publish_state_dict("policy", 1, {"first": whole["first"]}, part_of=whole)
    assert_waits_for("'second'", client.load_state_dict, node.address, "policy", mine)
    with listening(directory=node.address) as stage:
        stage.publish_state_dict("policy", 1, {"second": whole["second"]}, part_of=whole)
        assert client.load_state_dict(stage.address, "policy", mine) == 1
    assert_same(mine, whole)


@pytest.mark.parametrize("models", [1, 2, 5])
def test_a_server_follows_a_job_that_resumes_at_a_lower_step(node, client, models):
    spares = itertools.cycle([zeros_like(model()) for _ in range(models)])
    step = -1
    for steps in ((99, 100), (51, 52)):
        with listening(directory=node.address) as trainer:
            for published in steps:
                trainer.publish_state_dict("policy", published, model(published))
                mine = next(spares)
                step = client.load_state_dict(node.address, "policy", views_of(mine), after=step, timeout=30)
                assert step == published
                assert_same(mine, model(step))
            with pytest.raises(viceroy.TimedOutError):
                client.load_state_dict(node.address, "policy", mine, after=step, timeout=0.1)


def test_two_jobs_with_one_name_do_not_pass_for_a_restart(node, client):
    with listening() as other:
        for trainer in (node, other):
            trainer.publish_state_dict("policy", 5, model())
            client.load_state_dict(trainer.address, "policy", model())
        with pytest.raises(viceroy.TimedOutError):
            client.load_state_dict(node.address, "policy", model(), after=5, timeout=1)


def test_two_servers_on_one_node_each_notice_a_restart(node, client):
    servers = [zeros_like(model()), zeros_like(model())]
    for before, step in ((-1, 100), (100, 51)):
        with listening(directory=node.address) as trainer:
            trainer.publish_state_dict("policy", step, model(step))
            for mine in servers:
                assert client.load_state_dict(node.address, "policy", mine, after=before, timeout=30) == step


def test_a_java_follower_reads_what_python_publishes(node, client):
    trained = model()
    trained["head"] = trained["embed"]
    node.publish_state_dict("policy", 7, trained)
    follower = java_class("io.viceroy.shard.Follower").of(client._java, "policy", node.address).start()
    with follower, follower.latest(java_class("java.time.Duration").ofSeconds(30)) as version:
        assert version.number() == 7
        for name, array in trained.items():
            copied = java_class("[B")(array.nbytes)
            version.tensor(name).copyTo(copied)
            assert (tuple(version.tensor(name).shape()), bytes(copied)) == (array.shape, array.tobytes())


def test_python_reads_what_java_ranks_publish(node, client):
    whole = np.arange(35, dtype=np.int32).reshape(5, 7)
    shard = java_class("io.viceroy.shard.Shard").whole(java_class("io.viceroy.wire.DType").I32, 5, 7)
    sharding = java_class("io.viceroy.shard.Sharding").of(java_class("java.util.Map").of("w", shard))
    with listening(directory=node.address) as other:
        for rank, (trainer, columns) in enumerate(zip((node, other), np.array_split(whole, 2, 1), strict=True)):
            weights = java_class("io.viceroy.shard.ShardedVersions").open(
                trainer._java, "policy", sharding.columns(rank, 2)
            )
            with weights.begin(3) as draft:
                draft.tensor("w").copyFrom(java_class("[I")(columns.ravel().tolist()))
                draft.commit()
        mine = zeros_like({"w": whole})
        assert client.load_state_dict(other.address, "policy", mine) == 3
    assert_same(mine, {"w": whole})


def test_a_set_goes_through_two_java_processes_and_back(node, client, tmp_path):
    trained = model()
    trained["head"] = trained["embed"]
    node.publish_state_dict("policy", 7, trained)
    file, environment = tmp_path / "policy.safetensors", os.environ | {"VICEROY_TOKEN": TOKEN}
    command = [sys.executable, "-c", "from viceroy._command import main; main()"]
    get = [*command, "get", node.address, "--versions", "policy", "-o", file]
    subprocess.run(get, env=environment, check=True, timeout=120)
    serve = [*command, "serve", file, "--versions", "copy", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(serve, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"127\.0\.0\.1:\d+", server.stdout.readline())[0]
            mine = zeros_like(trained)
            assert client.load_state_dict(address, "copy", mine, after=-1) == 0
        finally:
            server.terminate()
    assert_same(mine, trained)
