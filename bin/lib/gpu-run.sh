#!/usr/bin/env bash
# Checks Viceroy on this machine's first NVIDIA GPU, over loopback. It fails if a test does; a missed target only says so.
#
#   TRANSPORTS   those to test (default: shm,tcp). Add verbs where there is a NIC with GPUDirect
#   MEBIBYTES    the size of a measured transfer (default: 1024)
#   PYTHON       one that has PyTorch's CUDA build and viceroy-rdma (default: python3)
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
tar -xzf "$(dirname "$0")/gpu-check.tar.gz" -C "$work"
jars=("$work"/lib/*.jar)
java=("$work/runtime/bin/java" --enable-native-access=ALL-UNNAMED --sun-misc-unsafe-memory-access=allow
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -cp "$(IFS=: && echo "${jars[*]}")")

status=0
"${java[@]}" io.viceroy.cli.Main doctor
"${java[@]}" -Dio.viceroy.trackLeaks=true io.viceroy.accelerator.GpuCheck || status=$?
python=${PYTHON:-python3}
if "$python" -c 'import torch, viceroy; assert torch.cuda.is_available()' 2>/dev/null; then
    "$python" "$work/gpu_check.py" || status=$?
else
    echo "SKIPPED PyTorch's tensors: set PYTHON to one that has PyTorch's CUDA build and viceroy-rdma"
fi
"${java[@]}" io.viceroy.accelerator.Speeds "${MEBIBYTES:-1024}" || status=$?
exit "$status"
