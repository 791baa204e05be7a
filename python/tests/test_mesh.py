"""Python actors in a mesh. The cases are methods of `mesh/Cases.java`, a controller that runs them on request."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from guest import environment
from viceroy import _runtime

FOLDER = Path(__file__).parent / "mesh"
CHECKOUT = Path(__file__).parents[2]
CASES = re.findall(r"^    (@Lab\s+)?public void (\w+)\(\)", (FOLDER / "Cases.java").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def controller():
    # The runtime that the package ships has no compiler.
    find_jdk = 'root=$PWD; . bin/lib/jdk.sh; find_jdk; echo "$JAVA_HOME"'
    jdk = subprocess.check_output(["bash", "-c", find_jdk], cwd=CHECKOUT, text=True).strip()
    class_path = os.pathsep.join(_runtime.class_path(with_cluster=True))
    options = [*_runtime.COMMON_OPTIONS, "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", class_path]
    with subprocess.Popen(
        [f"{jdk}/bin/java", *options, "Cases.java", sys.executable],
        cwd=FOLDER,
        env=environment(
            VICEROY_TOKEN="a-token-of-the-mesh-tests",
            VICEROY_JAVA_OPTS="-XX:TieredStopAtLevel=1",
            VICEROY_CLASS_CACHE="off",
            PYTHONDONTWRITEBYTECODE="1",
            GLOO_SOCKET_IFNAME="lo",
        ),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
            rest, _ = process.communicate(timeout=120)
        finally:
            process.kill()
    assert process.returncode == 0, rest


@pytest.mark.parametrize("case", [pytest.param(name, marks=[pytest.mark.lab] if lab else []) for lab, name in CASES])
def test_case(controller, case):
    print(case, file=controller.stdin, flush=True)
    output = []
    while (line := controller.stdout.readline()) not in ("", "PASSED\n", "FAILED\n"):
        output.append(line)
    assert line == "PASSED\n", "".join(output)


def test_sigterm_ends_a_worker_whose_controller_has_no_address_yet(tmp_path):
    no_names = tmp_path / "hosts"
    no_names.touch()
    command = [sys.executable, "-c", "from viceroy._command import main; main()", "worker"]
    options = ["--join=controller:7400", "--rank=0", "--metrics=127.0.0.1:0", "--set=mesh.start-timeout=1h"]
    variables = environment(VICEROY_JAVA_OPTS=f"-Djdk.net.hosts.file={no_names}", VICEROY_CLASS_CACHE="off")
    with subprocess.Popen([*command, *options], env=variables, stderr=subprocess.PIPE, text=True) as worker:
        try:
            assert any(line.startswith("metrics ") for line in worker.stderr)
            worker.terminate()
            assert worker.wait(timeout=60) == 0
        finally:
            worker.kill()
