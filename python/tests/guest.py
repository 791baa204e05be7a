"""Runs programs in processes of their own, since a process starts its JVM only once."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

# A network with only loopback. Its processes end with the program.
_ISOLATED = [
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
    inherited = dict(os.environ)
    # This process has set it by importing Viceroy, and the program must do without that help.
    inherited.pop("RAY_DISABLE_FAILURE_SIGNAL_HANDLER", None)
    return {**inherited, "PYTHONPATH": search_path, **variables}


def for_ray(command, folder):
    """Returns a command and its variables, with which Ray stays on this host and keeps its files in the folder."""
    # Without this file Ray asks the clouds' metadata services where it runs, even if its usage statistics are off.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    # The last one makes Ray use loopback on Linux too, and not look for a route to the internet.
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    return [*_ISOLATED, *command], {**variables, "HOME": folder, "RAY_TMPDIR": folder}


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
