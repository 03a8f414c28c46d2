"""How the CPU spectrometer scales from one core to eight, beside hand-written C."""

from collections.abc import Iterator
from functools import partial

import cpu_jobs
from harness import Bench, on_cores
from table import Row, in_turns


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
