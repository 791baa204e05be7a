"""Runs programs in processes of their own, since a process starts its JVM only once."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

# A network with only loopback, so that Ray can probe no other host. Its processes end with the program.
ISOLATED = [
    *["unshare", "--user", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"],
    *["sh", "-c", 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && "$@"; exit $?', "sh"],
]

PRELUDE = """
import faulthandler, logging, os, signal, sys, threading, time
import numpy
import viceroy
from viceroy._jvm import call_interruptibly, java_class

# A shell starts its background jobs with SIGINT ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)

def make_the_jvm_fault():
    '''Stops compiled Java code for collections, which HotSpot does with SIGSEGV.'''
    collecting = threading.Event()
    def spin():
        while not collecting.is_set():
            java_class("java.util.stream.LongStream").range(0, 20_000_000).sum()
    spinner = threading.Thread(target=spin)
    spinner.start()
    for _ in range(10):
        time.sleep(0.02)
        java_class("java.lang.System").gc()
    collecting.set()
    spinner.join()
"""


def environment(**variables):
    search_path = os.pathsep.join(os.path.abspath(p) for p in os.environ.get("PYTHONPATH", "").split(os.pathsep) if p)
    return {**os.environ, "PYTHONPATH": search_path, **variables}


def run(code, *, status=0, **variables):
    """Returns the finished process, after checking its exit status."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.py")
        program.write_text(PRELUDE + textwrap.dedent(code))
        done = subprocess.run(
            [sys.executable, program],
            cwd=folder,
            env=environment(**variables),
            capture_output=True,
            text=True,
            timeout=120,
        )
    assert done.returncode == status, f"status {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done
