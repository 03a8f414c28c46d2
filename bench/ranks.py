"""A job that is bound by the CPU, on eight ranks of one core against one."""

import os
import subprocess
from collections.abc import Iterator
from functools import partial

import harness
from harness import Bench
from table import Row, in_turns

PASSES = 2


def rate(bench: Bench, ranks: int) -> float:
    stages = [bench.source("ci16", PASSES), *harness.spectrometer(), harness.SINK]
    command = bench.command(stages, "engine.backend=cpu", "engine.distribute=time", "engine.threads=1")
    # Every other one, since neighbours may be two threads of one core.
    cores = sorted(os.sched_getaffinity(0))
    cores = cores[:: 2 if len(cores) >= 16 else 1]
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "btl", "self,vader"]
    each = [["-n", "1", "taskset", "-c", str(core), *command, "-q", ":"] for core in cores[:ranks]]
    subprocess.run([*launcher, *(word for words in each for word in words)][:-1], cwd=bench.folder, check=True)
    bench.verify_spectra(f"{ranks} ranks", bench.output(), PASSES)
    return float(PASSES * bench.random_file("ci16").stat().st_size / 4e6 / bench.report()["run_s"])


def measure(bench: Bench) -> Iterator[Row]:
    rates = in_turns(bench.rounds, {str(ranks): partial(rate, bench, ranks) for ranks in (8, 1)})
    yield Row("CPU spectrometer on 8 ranks of one core", "MS/s", rates["8"], "one rank", rates["1"], 6)
