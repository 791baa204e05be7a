"""The actors that `Cases.java` spawns."""

import asyncio
import atexit
import contextvars
import dataclasses
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy

import viceroy

VARIABLES = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")

_local = threading.local()
_context = contextvars.ContextVar("context")


@dataclasses.dataclass
class Point:
    x_value: float
    tags: tuple


class Puppet:
    def __init__(self, member: viceroy.Member, first_words="none"):
        self.member = member
        self.notes = [first_words]
        self.farewell = None
        _local.value = member.rank
        _context.set(member.rank)

    def evaluate(self, code):
        return eval(code)

    count = evaluate
    locate = evaluate
    attempt = evaluate

    def echo(self, value):
        return value

    def describe_types(self, **values):
        return {name: type(value).__name__ for name, value in values.items()}

    def take_note(self, note_text):
        self.notes.append(note_text)

    def variables(self):
        return {name: os.environ[name] for name in VARIABLES}

    def publish(self, source):
        doubled = 2 * numpy.asarray(self.member.node.read(source))
        self.member.node.publish_state_dict("set", 1, {"doubled": doubled})
        return self.member.node.publish("doubled", doubled).handle

    async def total(self, source):
        await asyncio.sleep(0)
        return numpy.asarray(await self.member.node.read_async(source)).sum()

    def stumble(self):
        def deep_inside():
            raise ValueError("größe 😀 \udcff")

        deep_inside()

    def start_child(self):
        self.child = subprocess.Popen(["sleep", "600"])
        return self.child.pid

    def fork_child(self):
        child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
        child.start()
        return child.pid

    def terminate_fork(self):
        forks = multiprocessing.get_context("fork")
        started = forks.Event()
        child = forks.Process(target=lambda: (started.set(), time.sleep(60)))
        child.start()
        started.wait()
        child.terminate()
        child.join()
        return child.exitcode == -signal.SIGTERM

    def leave_traces(self, folder):
        self.farewell = Path(folder, "closed")
        atexit.register(Path(folder, "exited").touch)

    def close(self):
        if self.farewell:
            self.farewell.touch()


class Unborn:
    def __init__(self, member):
        member.node.publish("doubled", bytes(8))
        sys.exit("no such luck")


class Rank(Puppet):
    def __init__(self, member, joins):
        super().__init__(member)
        if joins:
            self.join()

    def join(self):
        import torch.distributed

        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
        torch.distributed.init_process_group("gloo")

    def reduce(self):
        import torch

        total = torch.tensor(self.member.rank + 1)
        torch.distributed.all_reduce(total)
        return total
