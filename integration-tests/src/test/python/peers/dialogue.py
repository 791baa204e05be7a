"""What a measured program says to the benchmark, as in Dialogue.java."""

import statistics
import sys
from collections.abc import Callable
from time import perf_counter_ns
from typing import NamedTuple

Step = Callable[[], object]


class Trial(NamedTuple):
    """Work to repeat, between two steps that are not timed."""

    reset: Step
    work: Step
    verify: Step


def answer(prepare: Callable[..., Trial]) -> None:
    """Answers each line `STATISTIC NANOS VERB NUMBER...` with nanoseconds, until the input ends."""
    print("answer: ready", flush=True)
    trials: dict[str, Trial] = {}
    for request in sys.stdin:
        statistic, nanos, job = request.strip().split(" ", 2)
        try:
            if job not in trials:
                verb, *numbers = job.split()
                trials[job] = prepare(verb, *map(int, numbers))
            trials[job].reset()
            times = _repeat(trials[job].work, int(nanos))
            trials[job].verify()
            print("answer:", {"MEDIAN": statistics.median, "MEAN": statistics.fmean}[statistic](times), flush=True)
        except Exception as failure:
            print(f"failure: {failure!r}", flush=True)


def _repeat(work: Step, duration_nanos: int) -> list[int]:
    times: list[int] = []
    start = now = perf_counter_ns()
    while not times or now - start < duration_nanos:
        before = now
        work()
        now = perf_counter_ns()
        times.append(now - before)
    return times
