"""The benchmark's data, as in Words.java: no aligned word is zero or like another, so a misplaced one shows."""

import random
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint64]
Rows = NDArray[np.int64]

WORD_BYTES = 8
PAGE_BYTES = 4096
TABLE_BYTES = 512 << 20
SINK_BYTES = 256 << 20

_ODD = 0x9E37_79B9_7F4A_7C15
_CHUNK_WORDS = 1 << 15  # Small enough for the cache.
_STEPS = np.arange(_CHUNK_WORDS, dtype=np.uint64) * np.uint64(WORD_BYTES * _ODD % 2**64)


def allocate(size_bytes: int) -> Words:
    """Returns zeros that begin at a page. NumPy asks the kernel for huge pages."""
    memory = np.zeros((size_bytes + PAGE_BYTES) // WORD_BYTES, np.uint64)
    first = -memory.ctypes.data % PAGE_BYTES // WORD_BYTES
    return memory[first : first + size_bytes // WORD_BYTES]


def table() -> Words:
    memory = allocate(TABLE_BYTES)
    fill(memory, 0)
    return memory


def start_of(memory: Words, size_bytes: int) -> Words:
    return memory[: size_bytes // WORD_BYTES]


def fresh_position() -> int:
    return random.randrange(1 << 58) * WORD_BYTES


def random_rows(count: int, row_bytes: int) -> Rows:
    """Returns the same rows of the table in every run, and none twice."""
    return np.random.default_rng(count).permutation(TABLE_BYTES // row_bytes)[:count]


def fill(memory: Words, position: int) -> None:
    for chunk, expected in _chunks(memory, position):
        chunk[:] = expected


def check(memory: Words, position: int) -> None:
    if not all(np.array_equal(chunk, expected) for chunk, expected in _chunks(memory, position)):
        raise ValueError(f"wrong bytes among {memory.nbytes}")


def check_rows(memory: Words, rows: Rows) -> None:
    found = memory.reshape(len(rows), -1)
    firsts = (rows * found[0].nbytes + 1).astype(np.uint64) * np.uint64(_ODD)
    for row in range(0, len(rows), 64):
        if not np.array_equal(found[row : row + 64], firsts[row : row + 64, None] + _STEPS[: found.shape[1]]):
            raise ValueError(f"wrong bytes in the 64 rows from {row}")


def _chunks(memory: Words, position: int) -> Iterator[tuple[Words, Words]]:
    for first in range(0, len(memory), _CHUNK_WORDS):
        chunk = memory[first : first + _CHUNK_WORDS]
        yield chunk, _STEPS[: len(chunk)] + np.uint64((position + first * WORD_BYTES + 1) * _ODD % 2**64)
