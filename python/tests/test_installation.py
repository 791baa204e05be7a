"""Installs the package as a user does, and uses it outside the checkout with no Java on the PATH."""

import subprocess
import sys
import textwrap
import time
from pathlib import Path

import numpy
import pytest

pytestmark = pytest.mark.lab

PROJECT = Path(__file__).parent.parent


class Installation:
    def __init__(self, home):
        self.home = home
        self.variables = {"HOME": str(home), "PATH": str(home / "env" / "bin"), "VICEROY_CLASS_CACHE": "off"}

    def run(self, *command, **variables):
        environment = self.variables | variables
        done = subprocess.run(command, cwd=self.home, env=environment, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout

    def python(self, code, **variables):
        return self.run("python", "-c", textwrap.dedent(code), **variables)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", home, PROJECT], check=True, timeout=900)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "env"], check=True, timeout=60)
    (wheel,) = home.glob("*.whl")
    subprocess.run([*pip, "--python", home / "env" / "bin" / "python", "install", wheel], check=True, timeout=600)
    return Installation(home)


def test_python_reads_what_the_command_serves(installed):
    numpy.save(installed.home / "größe.npy", numpy.arange(6, dtype=numpy.float32))
    command = ["viceroy", "serve", "größe.npy", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=installed.home, env=installed.variables, stdout=subprocess.PIPE) as server:
        try:
            address = next(word for line in server.stdout for word in line.decode().split() if "127.0.0.1:" in word)
            assert "größe" in installed.run("viceroy", "ls", address)
            printed = installed.python(f"""
                import numpy, viceroy
                with viceroy.start() as client:
                    print(numpy.from_dlpack(client.read(client.peer("{address}").lookup("größe"))).sum())
            """)
        finally:
            server.terminate()
    assert printed == "15.0\n"
    assert server.returncode == 0


def test_the_first_program_has_the_class_cache_made_for_the_next(installed):
    program = """
        import os, viceroy
        os.umask(0o002)
        viceroy.start().close()
        print(".aot" in open("/proc/self/maps").read())
    """
    assert installed.python(program, VICEROY_CLASS_CACHE="") == "False\n"
    deadline = time.monotonic() + 600
    while not any(installed.home.glob(".cache/viceroy/classes/*.aot")):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert installed.python(program, VICEROY_CLASS_CACHE="") == "True\n"
