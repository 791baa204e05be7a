"""Runs the example as a user does, with this environment and a real model."""

import subprocess
import sys
from pathlib import Path

import pytest

from guest import environment

pytestmark = pytest.mark.lab

EXAMPLE = Path(__file__).parents[2] / "bin" / "example"


def test_both_followers_hold_the_trainers_weights_through_a_respawn():
    command = [EXAMPLE, "rl-loop", "--python", sys.executable, "--steps", "2"]
    variables = environment(VICEROY_CLASS_CACHE="off")
    done = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=900)

    assert done.returncode == 0, done.stdout + done.stderr
    assert [line.partition(":")[0] for line in done.stdout.splitlines()] == [
        "step 1",
        "killing rank 1",
        "respawned the ranks, which restored version 1 from the service",
        "step 2",
        "verified",
    ]
    assert "its process exited with status 137" in done.stderr
    assert "Traceback" not in done.stderr
