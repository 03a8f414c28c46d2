"""How the CPU spectrometer scales from one core to eight, beside hand-written C."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cpu_jobs
from harness import Bench
from table import Row, in_turns


def first_sibling(cpu: int) -> int:
    """Of the threads that share its core."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return int(re.split("[,-]", siblings.read_text())[0]) if siblings.exists() else cpu


def on_cores(count: int, job: Callable[[], float]) -> float:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed, key=lambda cpu: (first_sibling(cpu) != cpu, cpu))[:count])
    try:
        return job()
    finally:
        os.sched_setaffinity(0, allowed)


def measure(bench: Bench) -> Iterator[Row]:
    bench.random_file("ci16")
    jobs = {}
    for count in (1, 8):
        jobs[f"ours {count}"] = partial(on_cores, count, partial(cpu_jobs.our_spectrometer, bench))
        jobs[f"C {count}"] = partial(on_cores, count, partial(cpu_jobs.hand_written_spectrometer, bench, count))
    rates = in_turns(bench.rounds, jobs)
    yield Row("CPU spectrometer on 1 core", "MS/s", rates["ours 1"], "hand-written C", rates["C 1"], 1)
    yield Row("CPU spectrometer on 8 cores", "MS/s", rates["ours 8"], "hand-written C", rates["C 8"], 1)
    yield Row("CPU spectrometer on 8 cores", "MS/s", rates["ours 8"], "itself on 1 core", rates["ours 1"], 6)
