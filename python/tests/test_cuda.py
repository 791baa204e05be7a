"""CUDA arrays, against the mock driver of the Java tests."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
MOCK = HERE.parents[1] / "rdma-core/src/test/c/cuda_double.c"


@pytest.mark.lab
def test_transfers_wait_for_the_stream(tmp_path):
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    toolkits = (
        Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")),
        cache / "viceroy/cuda-cudart-dev-13.0/targets/x86_64-linux",
    )
    headers = [f"-I{toolkit}/include" for toolkit in toolkits if (toolkit / "include/cuda.h").exists()]
    if not headers or not shutil.which("gcc"):
        pytest.skip("needs gcc and cuda.h")
    subprocess.run(
        ["gcc", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", *headers, "-o", tmp_path / "libcuda.so.1", MOCK],
        check=True,
        timeout=120,
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}
    assert (
        subprocess.check_output([sys.executable, HERE / "cuda_program.py"], env=environment, timeout=120) == b"done\n"
    )


@pytest.mark.lab
def test_the_gpu_check_passes_on_the_cpu():
    output = subprocess.check_output([sys.executable, HERE / "gpu_check.py", "cpu"], text=True, timeout=300)
    assert output.count("passed on") == 7
