"""Nodes for the tests, all on loopback."""

import os
import signal
import subprocess
import sys

import pytest

import viceroy

TOKEN = "a-token-of-the-python-tests"

# Over shm, a frozen owner could still be read.
OWNER = f"""
import sys, numpy, viceroy
with viceroy.start(listen="127.0.0.1:0", transport="tcp", token={TOKEN!r}) as node:
    print(node.export(numpy.arange(1024), writable=True).handle.to_json(), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def node():
    """A node that listens."""
    with viceroy.start(listen="127.0.0.1:0", token=TOKEN) as started:
        yield started


@pytest.fixture
def client():
    with viceroy.start(token=TOKEN) as started:
        yield started


@pytest.fixture(scope="session")
def other_owner():
    """A process that exports `arange(1024)`, and the handle."""
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield process, viceroy.Handle.from_json(process.stdout.readline().decode())
        finally:
            process.kill()


@pytest.fixture
def frozen(other_owner, client):
    """A handle that `client` has read before, and whose owner now answers nothing. Also a function that thaws it."""
    process, handle = other_owner
    client.read(handle)
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    yield handle, lambda: process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGCONT)
