"""Runs programs that mix forks, faulthandler, Ray, signals and exits under load, and fails on a crash or a hang.

    python stress.py [--runs N] [--seed FIRST] [--ray-every N]

A seed fixes a run's steps, though not their timing. Runs with Ray need `unshare` and `ip`.
"""

import argparse
import contextlib
import faulthandler
import gc
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from dataclasses import dataclass

import numpy

import guest
import viceroy
from viceroy._jvm import java_class

FOLDER = os.path.dirname(os.path.abspath(__file__))
RUN_SECONDS = 180
STATUS_BY_ENDING = {
    "return": 0,
    "close": 0,
    "exit": 3,
    "handled SIGTERM": 4,
    "SIGTERM": 128 + signal.SIGTERM,
    "Ctrl-C": 128 + signal.SIGINT,
}
SIGNS_OF_TROUBLE = ("Fatal", "fatal error", "terminate called", "Exception ignored", "Exception in", "was replaced")


@dataclass
class Plan:
    transport: str
    before: list[str]
    steps: list[str]
    ending: str
    imports_ray_first: bool

    @staticmethod
    def of(seed, with_ray):
        chance = random.Random(seed)
        before = chance.choice([[], ["enable_faulthandler"]])
        steps = chance.choices(["fork", "fork", "enable_faulthandler", "disable_faulthandler", "caught_ctrl_c"], k=8)
        if with_ray:
            (before if seed % 2 else steps).insert(0, "start_ray")
            steps.insert(chance.randrange(1, 9), "stop_ray")
        endings = list(STATUS_BY_ENDING)
        imports_ray_first = with_ray and seed % 4 < 2
        return Plan(chance.choice(["tcp", "shm"]), before, steps, endings[seed % len(endings)], imports_ray_first)


class Program:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.ending = False

    def run(self, plan):
        warnings.simplefilter("ignore", DeprecationWarning)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for step in plan.before:
            getattr(self, step)()
        self.owner = viceroy.start(listen="127.0.0.1:0", transport=plan.transport)
        self.client = viceroy.start(transport=plan.transport)
        self.expected = numpy.arange(1 << 15, dtype=numpy.int64)
        table = self.owner.empty(self.expected.shape, "int64")
        numpy.from_dlpack(table)[:] = self.expected
        self.owner.publish("table", table)
        self.handle = self.client.peer(self.owner.address).lookup("table")
        for load in (self.read, self.read, self.collect):
            threading.Thread(target=self.repeat, args=(load,), daemon=True).start()
        for step in plan.steps:
            self.read_for(self.chance.uniform(0, 0.05))
            getattr(self, step)()
        print("steps done", flush=True)
        self.ending = True
        self.end(plan.ending)

    def repeat(self, load):
        while True:
            try:
                load()
            except viceroy.Error:
                if not self.ending:
                    raise
                time.sleep(0.001)

    def read(self):
        out = numpy.zeros_like(self.expected)
        self.client.read(self.handle, out=out)
        assert numpy.array_equal(out, self.expected)

    def read_for(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.read()

    def collect(self):
        """Each collection stops the JVM's threads, which is when a wrong handler or a fork does harm."""
        if not self.ending:
            java_class("java.lang.System").gc()
        time.sleep(0.02)

    def enable_faulthandler(self):
        faulthandler.enable()

    def disable_faulthandler(self):
        faulthandler.disable()

    def start_ray(self):
        import ray

        ray.init(
            "local", num_cpus=1, include_dashboard=False, object_store_memory=100 << 20, _node_ip_address="127.0.0.1"
        )

        @ray.remote
        def address_in_worker():
            with viceroy.start(listen="127.0.0.1:0") as node:
                return node.address

        assert ray.get(address_in_worker.remote()).startswith("127.0.0.1:")

    def stop_ray(self):
        sys.modules["ray"].shutdown()

    def fork(self):
        child = os.fork()
        if child == 0:
            with contextlib.suppress(viceroy.Error):
                self.read()
                os._exit(1)
            vars(self).clear()
            gc.collect()
            # Ray's own exit functions do not survive a fork.
            (os._exit if "ray" in sys.modules else sys.exit)(0)
        assert os.waitpid(child, 0)[1] == 0

    def signal_soon(self, number):
        threading.Timer(self.chance.uniform(0.001, 0.05), os.kill, (os.getpid(), number)).start()
        self.read_for(RUN_SECONDS)

    def caught_ctrl_c(self):
        with contextlib.suppress(KeyboardInterrupt):
            self.signal_soon(signal.SIGINT)
        self.read()

    def end(self, ending):
        if ending == "close":
            self.client.close()
            self.owner.close()
        elif ending == "exit":
            sys.exit(STATUS_BY_ENDING[ending])
        elif ending == "Ctrl-C":
            self.signal_soon(signal.SIGINT)
        elif ending == "SIGTERM":
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self.signal_soon(signal.SIGTERM)
        elif ending == "handled SIGTERM":
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(STATUS_BY_ENDING[ending]))
            self.signal_soon(signal.SIGTERM)


def be_the_program(seed, with_ray):
    Program(seed).run(Plan.of(seed, with_ray))


def problem_in_run(seed, with_ray):
    """Returns what went wrong, or None."""
    plan = Plan.of(seed, with_ray)
    imports = "import ray, stress" if plan.imports_ray_first else "import stress"
    code = f"import sys; sys.path.insert(0, {FOLDER!r}); {imports}; stress.be_the_program({seed}, {with_ray})"
    command = [sys.executable, "-c", code]
    with tempfile.TemporaryDirectory() as folder:
        command, variables = guest.for_ray(command, folder) if with_ray else (command, {})
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=guest.environment(**variables),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        try:
            output, _ = process.communicate(timeout=RUN_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return f"seed {seed} hung: {plan}\n{process.communicate()[0]}"
    status = process.returncode if process.returncode >= 0 else 128 - process.returncode
    troubled = any(sign in output for sign in SIGNS_OF_TROUBLE)
    if status != STATUS_BY_ENDING[plan.ending] or "steps done" not in output or troubled:
        return f"seed {seed} ended with status {status}: {plan}\n{output}"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0, help="the first run's seed")
    parser.add_argument("--ray-every", type=int, default=0, help="use Ray where this divides the seed; 0 is never")
    options = parser.parse_args()
    failures = 0
    for seed in range(options.seed, options.seed + options.runs):
        problem = problem_in_run(seed, options.ray_every > 0 and seed % options.ray_every == 0)
        failures += problem is not None
        print(problem or f"seed {seed} passed", flush=True)
    print(f"{failures} of {options.runs} runs failed")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
