"""A cached file through the GPU: the spectrometer against the link and CuPy, and the main job against plain CUDA."""

import itertools
import statistics
from collections.abc import Iterator
from functools import partial

import harness
import numpy as np
import with_cupy
from harness import POINTS, Bench
from table import Row, highest, in_turns

PASSES = 4
ANTENNAS = 4
# Each job returns as many bytes as it takes in, so that the link is loaded both ways.
BEAMS = {"ci16": 2, "cf32": 4}


def spectrometer(bench: Bench) -> Iterator[Row]:
    path = bench.random_file("ci16")

    def ours() -> float:
        rate = bench.pipeline([bench.source("ci16", PASSES), *harness.spectrometer(), harness.SINK])["rate"]
        bench.verify_spectra("the spectrometer", bench.output(), PASSES)
        return float(rate)

    def cupy(results_at_once: int) -> float:
        seconds, spectra = with_cupy.file_spectrometer(path, PASSES, results_at_once)
        bench.verify_spectra("CuPy", spectra, PASSES)
        return PASSES * path.stat().st_size / seconds / 1e9

    peers = {f"CuPy {count}": partial(cupy, count) for count in (1, 4)}
    rates = in_turns(bench.rounds, {"ours": ours, "link": bench.link_rate, "reads": bench.read_rate} | peers)
    reads_limit = statistics.median(rates["reads"]) < statistics.median(rates["link"])
    work = "File to spectrometer"
    yield Row(work, "GB/s", rates["ours"], "pinned H2D", rates["link"], None if reads_limit else 0.9)
    yield Row(work, "GB/s", rates["ours"], "`pread` alone", rates["reads"], 0.9 if reads_limit else None)
    yield Row(work, "GB/s", rates["ours"], "CuPy, 12 threads", highest({name: rates[name] for name in peers})[1], 2)


class MainJob:
    def __init__(self, bench: Bench, dtype: str) -> None:
        self.bench, self.dtype, self.path = bench, dtype, bench.random_file(dtype)
        rng = np.random.default_rng(0)
        self.weights = rng.standard_normal((BEAMS[dtype], 2 * ANTENNAS), np.float32).view(np.complex64)
        self.weights.tofile(bench.folder / "weights")
        np.save(bench.folder / "weights.npy", self.weights)

    def verify(self, name: str, stride: int) -> None:
        """Compares every stride-th spectrum of an output, which ends where the input does, with NumPy."""
        stored: harness.Array = np.memmap(self.path, np.int16 if self.dtype == "ci16" else np.float32, "r")
        found = np.memmap(self.bench.folder / name, np.complex64, "r").reshape(-1, BEAMS[self.dtype], POINTS)
        parts = stored.reshape(-1, POINTS, ANTENNAS, 2)[-len(found) :][::-stride].astype(np.float64)
        samples = (parts[..., 0] + 1j * parts[..., 1]) * (2.0**-15 if self.dtype == "ci16" else 1)
        harness.verify(name, found[::-stride], self.weights @ np.fft.fft(samples, axis=1).swapaxes(1, 2))
        (self.bench.folder / name).unlink()

    def hand_written(self, passes: int, *settings: str) -> dict[str, float]:
        """Returns GB/s by setting."""
        lines = self.bench.call("hand_written", self.path, self.dtype, "weights", "last_block", passes, *settings)
        self.verify("last_block", 1)
        size = passes * self.path.stat().st_size
        return {name: size / float(seconds) / 1e9 for name, seconds in map(str.split, lines.splitlines())}

    def pipeline(self, passes: int, *settings: str) -> float:
        stages: list[harness.Stage] = [
            self.bench.source(self.dtype, passes) | {"channels": ANTENNAS},
            {"type": "h2d"},
            {"type": "fft", "size": POINTS},
            {"type": "matmul", "weights": "weights.npy", "axis": 0},
            {"type": "d2h"},
            {"name": "out", "type": "null_sink"},
        ]
        return float(self.bench.pipeline(stages, *settings)["rate"])

    def rows(self) -> Iterator[Row]:
        written = self.pipeline(1, "out.type=file_sink", "out.path=output")
        self.verify("output", 61)
        grid = itertools.product((8, 12, 16), (1, 2), (1024, 2048, 4096, 8192))
        sweep = self.hand_written(1, *(f"{threads},{streams},{kib}" for threads, streams, kib in grid))
        finalists = sorted(sweep, key=lambda setting: -sweep[setting])[:3]
        turns = [(self.hand_written(PASSES, *finalists), self.pipeline(PASSES)) for _ in range(self.bench.rounds)]
        _, best = highest({setting: [rates[setting] for rates, _ in turns] for setting in finalists})
        work = f"Main job, {self.dtype} to {BEAMS[self.dtype]} beams"
        yield Row(work, "GB/s", [rate for _, rate in turns], "hand-written CUDA", best, 0.95)
        if self.dtype == "ci16":
            yield Row("The same with `streams: 1`: no overlap", "GB/s", [self.pipeline(1, "engine.streams=1")])
            yield Row("The same, written to a file", "GB/s", [written])


def measure(bench: Bench) -> Iterator[Row]:
    yield from spectrometer(bench)
    for dtype in BEAMS:
        yield from MainJob(bench, dtype).rows()
