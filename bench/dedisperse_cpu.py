"""dedisperse on one core, against NumPy, which starts from channels that are in memory and already turned."""

import time
from collections.abc import Iterator

import harness
import numpy as np
from dispersion import ADDITIONS_PER_FRAME, CHANNELS, DEDISPERSE, DELAYS, DESCRIPTION, RATE, TRIALS, verify_exact
from harness import Array, Bench
from table import Row, highest, in_turns

RESULTS = 16384


def measure(bench: Bench) -> Iterator[Row]:
    frames = np.random.default_rng(0).integers(0, 256, (RESULTS + DELAYS.max(), CHANNELS), np.uint8)
    frames.tofile(bench.folder / "counts.raw")
    source = {"type": "file_source", "path": "counts.raw", "format": "raw"} | DESCRIPTION
    turned = np.ascontiguousarray(frames.T)
    floats = turned.astype(np.float32)

    def ours() -> float:
        stages = [source, DEDISPERSE, harness.SINK | {"sync": False}]
        report = harness.on_cores(1, lambda: bench.pipeline(stages, "engine.backend=cpu"))
        verify_exact(bench.output(), 0, frames)
        return float(RESULTS * ADDITIONS_PER_FRAME / report["run_s"] / 1e9)

    def with_numpy(rows: Array) -> float:
        """On a few of the trials, since all take equally long."""
        trials = range(0, TRIALS, 128)
        sums = np.zeros((len(trials), RESULTS), np.float32)
        began = time.perf_counter()
        for total, trial in zip(sums, trials, strict=True):
            for row, delay in zip(rows, DELAYS[trial].tolist(), strict=True):
                total += row[delay : delay + RESULTS]
        seconds = time.perf_counter() - began
        if not np.array_equal(sums.T, bench.output()[:, trials]):
            raise SystemExit("dedisperse and NumPy differ")
        return float(sums.size * CHANNELS / seconds / 1e9)

    ways = {"from bytes": lambda: with_numpy(turned), "from floats": lambda: with_numpy(floats)}
    rates = in_turns(bench.rounds, {"ours": ours} | ways)
    name, best = highest({name: rates[name] for name in ways})
    work = f"`dedisperse` of `u8` on one core, {CHANNELS} channels at {TRIALS} DMs"
    yield Row(work, "Gadditions/s", rates["ours"], f"NumPy, {name}", best, 10)
    yield Row("The same", "times real time", [rate * 1e9 / ADDITIONS_PER_FRAME / RATE for rate in rates["ours"]])
