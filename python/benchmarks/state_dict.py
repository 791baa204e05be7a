"""Times how long a state_dict takes from one process's tensors into another's, in several ways. Prints a table.

It needs PyTorch, Ray, a JDK in JAVA_HOME, and free memory of six times the model. Every byte changes at each step, and
the server checks them all, untimed. Java and Python take turns, step by step, so that both meet the same noise.
"""

import argparse
import contextlib
import functools
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import torch

import viceroy
from viceroy import _runtime

TENSORS, WIDTH, WARM_UP_STEPS = 256, 2048, 5
ROW_BYTES = 2 * WIDTH


class Side:
    """A trainer or a server. The two meet through a folder in memory."""

    def __init__(self, is_trainer, folder, setting, rows):
        self.is_trainer, self.folder, self.setting = is_trainer, folder, setting
        self.open()
        self.model = {str(index): self.allocate(rows) for index in range(TENSORS)}
        self.ramp = torch.arange(rows * ROW_BYTES // 8)

    def open(self):
        pass

    def allocate(self, rows):
        return torch.zeros(rows, WIDTH, dtype=torch.bfloat16)

    @functools.cached_property
    def address(self):
        return (self.folder / "address").read_text()

    def words(self, step):
        """Yields each tensor as 64-bit words, and the value of its first word."""
        for name, tensor in self.model.items():
            yield tensor.view(-1).view(torch.int64), step << 48 | int(name) << 32

    def answer(self, verb, step):
        if verb == "fill" and self.is_trainer:
            for words, first in self.words(step):
                torch.add(self.ramp, first, out=words)
        elif verb == "publish" and self.is_trainer:
            self.publish(step)
        elif verb == "load" and not self.is_trainer:
            self.load(step)
        elif verb == "check" and self.is_trainer:
            self.clean_up()
        elif verb == "check" and not all(torch.equal(words, self.ramp + first) for words, first in self.words(step)):
            sys.exit("wrong bytes have arrived")

    def clean_up(self):
        """Frees what a step has left. That is not timed."""


class Published(Side):
    def open(self):
        listen = "127.0.0.1:0" if self.is_trainer else None
        self.node = viceroy.start(listen=listen, transport=self.setting, deltas="off")
        if self.is_trainer:
            (self.folder / "address").write_text(self.node.address)

    def publish(self, step):
        self.node.publish_state_dict("model", step, self.model, slots=1)

    def load(self, step):
        self.node.load_state_dict(self.address, "model", self.model, after=step - 1)


class Lent(Published):
    def allocate(self, rows):
        if self.is_trainer and self.setting == "shm":
            return torch.from_dlpack(self.node.empty((rows, WIDTH), torch.bfloat16))
        return super().allocate(rows)

    def publish(self, step):
        self.node.lend_state_dict("model", step, self.model)

    def clean_up(self):
        self.node.reclaim_state_dict("model")


class Saved(Side):
    def publish(self, step):
        torch.serialization.set_crc32_options(False)
        torch.save(self.model, self.folder / "model.pt")

    def load(self, step):
        for name, tensor in torch.load(self.folder / "model.pt", mmap=True, weights_only=True).items():
            self.model[name].copy_(tensor)

    def clean_up(self):
        (self.folder / "model.pt").unlink()


class Broadcast(Side):
    def open(self):
        os.environ["GLOO_SOCKET_IFNAME"] = ",".join(["lo"] * int(self.setting))
        meeting = (self.folder / "store").as_uri()
        torch.distributed.init_process_group("gloo", init_method=meeting, world_size=2, rank=int(not self.is_trainer))

    def answer(self, verb, step):
        if verb == "load":
            for work in [torch.distributed.broadcast(each, 0, async_op=True) for each in self.model.values()]:
                work.wait()
        elif verb != "publish":
            super().answer(verb, step)


class Mailbox:
    """Hands a reference from one of Ray's drivers to the other."""

    def swap(self, new):
        old, self.held = getattr(self, "held", None), new
        return old


class ObjectStore(Side):
    """Ray maps NumPy's arrays from its store, whereas it would pickle PyTorch's tensors."""

    def open(self):
        # Even with usage stats off, Ray asks clouds' metadata servers where it is, unless it finds this file.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        os.environ.update(HOME=str(self.folder), RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=os.environ["VICEROY_TOKEN"])
        import ray

        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        self.ray = ray
        self.start = functools.partial(ray.init, namespace="sync", logging_level="error", _node_ip_address="127.0.0.1")

    @functools.cached_property
    def mailbox(self):
        if not self.is_trainer:
            self.start(self.address)
            return self.ray.get_actor("mailbox")
        room = sum(tensor.nbytes for tensor in self.model.values()) * 2 + (128 << 20)
        started = self.start("local", include_dashboard=False, object_store_memory=room, _temp_dir=str(self.folder))
        (self.folder / "address").write_text(started.address_info["gcs_address"])
        return self.ray.remote(Mailbox).options(name="mailbox").remote()

    def publish(self, step):
        mailbox = self.mailbox
        arrays = {name: tensor.view(torch.int16).numpy() for name, tensor in self.model.items()}
        parts = [arrays] if self.setting == "one" else [{name: array} for name, array in arrays.items()]
        self.ray.get(mailbox.swap.remote([self.ray.put(part) for part in parts]))

    def load(self, step):
        mailbox = self.mailbox
        for part in self.ray.get(self.ray.get(mailbox.swap.remote(None))):
            for name, array in part.items():
                self.model[name].view(torch.int16).copy_(torch.from_numpy(array))


class Way(NamedTuple):
    title: str
    side: type[Side] | None
    """None is Java."""
    setting: str = ""


class Timing(NamedTuple):
    """The medians, and the extremes of the total, in seconds."""

    publish: float
    load: float
    total: float
    least: float
    most: float


COMPARED = [
    [
        Way(f"Viceroy from Java, `{transport}`", None, transport),
        Way(f"Viceroy from Python, `{transport}`", Published, transport),
    ]
    for transport in ("shm", "tcp")
]
# Of each list, the table shows the fastest.
OTHERS = [
    [Way("Viceroy from Python, `shm`, lending tensors of `node.empty`", Lent, "shm")],
    [Way("Viceroy from Python, `tcp`, lending", Lent, "tcp")],
    [Way("`torch.save` to `/dev/shm` with no CRC, `torch.load` with `mmap`", Saved)],
    [Way(f"Gloo, all broadcasts at once, connections: {count}", Broadcast, str(count)) for count in (1, 2, 4)],
    [
        Way("Ray's object store, NumPy arrays in one object", ObjectStore, "one"),
        Way("Ray's object store, an object for each NumPy array", ObjectStore, "each"),
    ],
]


@contextlib.contextmanager
def running(way, rows):
    """Yields a function that has both sides do something, and returns how long that took."""
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/dev/shm"))
        sides = []
        for role in ("trainer", "server"):
            if way.side is None:
                java = [_runtime.java_home() / "bin/java", *_runtime.COMMON_OPTIONS]
                program = ["-cp", os.pathsep.join(_runtime.class_path()), Path(__file__).with_name("JavaSync.java")]
                command = [*java, *program, role, folder, way.setting, str(TENSORS), str(rows), str(WIDTH)]
            else:
                command = [sys.executable, __file__, "--side", way.side.__name__, role, folder, way.setting, str(rows)]
            sides.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            stack.callback(stop, sides[-1])

        def timed(verb, step):
            start = time.perf_counter()
            for side in sides:
                print(verb, step, file=side.stdin, flush=True)
            if any(side.stdout.readline() != "done\n" for side in sides):
                sys.exit(f"{way.title} has failed to {verb}")
            return time.perf_counter() - start

        yield timed


def stop(side):
    with side, contextlib.suppress(subprocess.TimeoutExpired):
        try:
            side.communicate(timeout=60)
        finally:
            side.kill()


def measure(ways, rows, steps):
    """Returns a timing for each of some ways, which take turns."""
    with contextlib.ExitStack() as stack:
        pairs = [(stack.enter_context(running(way, rows)), []) for way in ways]
        for step in range(1, WARM_UP_STEPS + steps + 1):
            for timed, samples in pairs:
                _, publish, load, _ = [timed(verb, step) for verb in ("fill", "publish", "load", "check")]
                samples.append((publish, load, publish + load))
    columns = [list(zip(*samples[WARM_UP_STEPS:], strict=True)) for _, samples in pairs]
    return [Timing(*map(statistics.median, each), min(each[-1]), max(each[-1])) for each in columns]


def report(rows, steps):
    size = TENSORS * rows * ROW_BYTES

    def show(way, timing, share=""):
        times = f"{timing.publish * 1e3:.0f} ms | {timing.load * 1e3:.0f} ms"
        total = f"{timing.total * 1e3:.0f} ms ({timing.least * 1e3:.0f} to {timing.most * 1e3:.0f})"
        print(f"| {way.title} | {times} | {total} | {size / timing.total / 1e9:.2f} GB/s | {share} |", flush=True)

    print(f"{size >> 20:,} MiB of BF16 in {TENSORS} tensors. Medians of {steps} steps, with the range of the total.\n")
    print("| Way | Publish | Load | Total | Rate | Of Java's rate |\n| --- | --- | --- | --- | --- | --- |", flush=True)
    for ways in COMPARED:
        java, python = measure(ways, rows, steps)
        show(ways[0], java)
        show(ways[1], python, f"{java.total / python.total:.2f}, and {java.load / python.load:.2f} for the load")
    for ways in OTHERS:
        show(*min(((way, *measure([way], rows, steps)) for way in ways), key=lambda each: each[1].total))


def be_side(name, role, folder, setting, rows):
    # Libraries print too, so the answers get a descriptor of their own.
    with os.fdopen(os.dup(1), "w") as answers:
        os.dup2(2, 1)
        side = globals()[name](role == "trainer", Path(folder), setting, int(rows))
        for line in sys.stdin:
            verb, step = line.split()
            side.answer(verb, int(step))
            print("done", file=answers, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=2048, help="the model's size (default: %(default)s)")
    parser.add_argument("--steps", type=int, default=9, help="how many steps are timed (default: %(default)s)")
    parser.add_argument("--side", nargs=5, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.side:
        be_side(*arguments.side)
    elif min(arguments.mib, arguments.steps) < 1:
        parser.error("--mib and --steps are at least 1")
    elif not (_runtime.java_home() / "bin/javac").exists():
        parser.error("set JAVA_HOME to a JDK of version 25 or later, which compiles the Java side")
    else:
        os.environ["VICEROY_TOKEN"] = secrets.token_hex(16)
        report((arguments.mib << 20) // (TENSORS * ROW_BYTES), arguments.steps)
