"""Times a new process until its node listens, and measures the memory that this adds: `python start.py [RUNS]`.

Run it with the installed wheel, as the JVM caches no classes from a folder.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

PROGRAM = """
import json, time
import numpy

def mebibytes():
    with open("/proc/self/status") as status:
        sizes = dict(line.split(":", 1) for line in status)
    return [int(sizes[name].split()[0]) / 1024 for name in ("VmRSS", "RssAnon")]

before, began = mebibytes(), time.monotonic()
import viceroy
with viceroy.start(listen="127.0.0.1:0", token="a-token-of-the-benchmark") as node:
    node.publish("table", numpy.zeros(8))
    print(json.dumps([began, time.monotonic(), before, mebibytes()]))
"""
MAKE_CACHE = "from viceroy._class_cache import make; make()"


def measure(environment):
    launched = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment)
    began, ready, before, after = json.loads(output)
    return {
        "seconds from the launch of Python": ready - launched,
        "seconds from `import viceroy`": ready - began,
        "MiB resident in all": after[0],
        "MiB more than with NumPy alone": after[0] - before[0],
        "MiB of those that are private": after[1] - before[1],
    }


def report(title, environment, runs):
    measure(environment)
    results = [measure(environment) for _ in range(runs)]
    print(title)
    for name in results[0]:
        values = [result[name] for result in results]
        print(f"  {statistics.median(values):7.2f} ({min(values):.2f}-{max(values):.2f}) {name}")


def main(runs="9"):
    with tempfile.TemporaryDirectory() as cache:
        cached = dict(os.environ, VICEROY_CLASS_CACHE=cache)
        subprocess.run([sys.executable, "-c", MAKE_CACHE], env=cached, check=True)
        if not os.listdir(cache):
            sys.exit("no class cache was made: install the wheel, and unset VICEROY_CLASS_PATH")
        report("With the class cache", cached, int(runs))
    report("Without it, as in the first run", dict(os.environ, VICEROY_CLASS_CACHE="off"), int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
