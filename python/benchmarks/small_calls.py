"""Times a read of 8 bytes from another process, from Python and from Java: `python small_calls.py [TRANSPORT]`."""

import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import viceroy

OWNER = """
import sys, viceroy
with viceroy.start(listen="127.0.0.1:0") as node:
    print(node.export(node.empty(8, "uint8")).handle.to_json(), flush=True)
    sys.stdin.read()
"""
COMMAND = "from viceroy._command import main; main()"
WARM_UP_SECONDS, SECONDS, CALLS = 3, 2, 1000


def microseconds(client, handle, out):
    """Returns the median over rounds of the mean time of a call."""
    rounds = []
    measuring = time.perf_counter() + WARM_UP_SECONDS
    while (start := time.perf_counter()) < measuring + SECONDS:
        for _ in range(CALLS):
            client.read(handle, out=out)
        if start > measuring:
            rounds.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(rounds)


def main(transport="shm"):
    bench = ["bench", "--op", "read", "--size", "8B", "--json", "--transport", transport]
    java = json.loads(subprocess.check_output([sys.executable, "-c", COMMAND, *bench]))["us_per_transfer"]
    print(f"{'Java':36}{java:6.2f} us")
    with (
        subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner,
        viceroy.start(transport=transport) as client,
        ThreadPoolExecutor(1) as other_thread,
    ):
        handle = viceroy.Handle.from_json(owner.stdout.readline().decode())
        destinations = {"viceroy.Tensor": client.empty(8, "uint8"), "NumPy": np.zeros(8, np.uint8)}
        try:
            import torch

            destinations["PyTorch"] = torch.zeros(8, dtype=torch.uint8)
        except ImportError:
            pass
        for name, out in destinations.items():
            on_main = microseconds(client, handle, out)
            on_other = other_thread.submit(microseconds, client, handle, out).result()
            for thread, taken in (("main thread", on_main), ("another thread", on_other)):
                print(f"{name + ', ' + thread:36}{taken:6.2f} us, {taken - java:+.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
