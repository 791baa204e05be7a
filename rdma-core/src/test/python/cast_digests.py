"""Prints a digest of what PyTorch gives for each cast, on the inputs of CastTest.

To make the digests again, with PyTorch and NumPy installed, run this in rdma-core:

    python src/test/python/cast_digests.py > src/test/resources/cast-digests.txt
"""

import hashlib
import platform

import numpy as np
import torch

DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "F8_E4M3FNUZ": torch.float8_e4m3fnuz,
    "F8_E5M2FNUZ": torch.float8_e5m2fnuz,
    "F8_E8M0": torch.float8_e8m0fnu,
}
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def joined(heads: np.ndarray, tail_bits: int, ties: list[int]) -> np.ndarray:
    """Follows each head with a scrambled tail, and then with those around each tie."""
    heads = heads.astype(np.uint64)
    mask = (1 << tail_bits) - 1
    tails = [(heads * GOLDEN) >> np.uint64(64 - tail_bits)]
    tails += [np.uint64((tie + step) & mask) for tie in ties for step in (-1, 0, 1)]
    return np.concatenate([heads << np.uint64(tail_bits) | tail for tail in tails])


def inputs(width: int) -> np.ndarray:
    if width <= 2:
        return np.arange(1 << (8 * width)).astype(f"<u{width}")
    if width == 4:
        ties = [0, 0x1000, 0x2000, 0x3000, 0x4000, 0x8000]
        return joined(np.arange(1 << 16), 16, ties).astype("<u4")
    heads = np.arange(1 << 20)
    exponents = (heads >> 8) & 0x7FF
    wanted = (abs(exponents - 1023) <= 152) | (exponents == 0) | (exponents >= 2046)
    return joined(heads[wanted], 44, [0, 1 << 28, 3 << 28, 1 << 41]).astype("<u8")


def digest(result: torch.Tensor) -> str:
    """Counts every NaN as an element whose bits are all set."""
    elements = result.view(torch.uint8).reshape(len(result), -1).clone()
    elements[result.double().isnan()] = 0xFF
    return hashlib.sha256(elements.numpy().tobytes()).hexdigest()[:16]


def main() -> None:
    print(f"# By cast_digests.py, from PyTorch {torch.__version__} on {platform.machine()}")
    for source_name, source in DTYPES.items():
        elements = torch.from_numpy(inputs(source.itemsize).view(np.uint8)).view(source)
        for target_name, target in DTYPES.items():
            if target != source:
                print(f"{source_name},{target_name},{digest(elements.to(target))}")


if __name__ == "__main__":
    main()
