"""Measures the main job on a GPU against bench/hand_written.cu, on a cached file of random data."""

import itertools
import statistics
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import harness
import numpy as np
from numpy.typing import NDArray

ANTENNAS = 4
POINTS = 4096
# Each job returns as many bytes as it takes in, so that the link is loaded both ways.
BEAMS = {"ci16": 2, "cf32": 4}
VARIANTS = {
    "default settings": [],
    "`streams: 1`": ["engine.streams=1"],
    "`streams: 1, threads: 15`": ["engine.streams=1", "engine.threads=15"],
}


class Job:
    def __init__(self, build: Path, folder: Path, dtype: str, gib: int) -> None:
        self.build, self.folder, self.dtype, self.size = build, folder, dtype, gib << 30
        rng = np.random.default_rng(0)
        self.weights = rng.standard_normal((BEAMS[dtype], 2 * ANTENNAS), np.float32).view(np.complex64)
        self.weights.tofile(folder / "weights")
        np.save(folder / "weights.npy", self.weights)
        harness.write_random(folder / "input", dtype, gib)

    def verify(self, name: str, stride: int) -> None:
        """Compares every stride-th spectrum of an output, which ends where the input does, with NumPy."""
        stored: NDArray[Any] = np.memmap(self.folder / "input", np.int16 if self.dtype == "ci16" else np.float32, "r")
        found = np.memmap(self.folder / name, np.complex64, "r").reshape(-1, BEAMS[self.dtype], POINTS)
        parts = stored.reshape(-1, POINTS, ANTENNAS, 2)[-len(found) :][::-stride].astype(np.float64)
        samples = (parts[..., 0] + 1j * parts[..., 1]) * (2.0**-15 if self.dtype == "ci16" else 1)
        harness.verify(name, found[::-stride], self.weights @ np.fft.fft(samples, axis=1).swapaxes(1, 2))

    def hand_written(self, settings: list[str]) -> dict[str, float]:
        """Returns GB/s by setting."""
        command = [str(self.build / "bin/hand_written"), "input", self.dtype, "weights", "last_block", *settings]
        lines = subprocess.check_output(command, cwd=self.folder, text=True).splitlines()
        self.verify("last_block", 1)
        return {name: self.size / float(seconds) / 1e9 for name, seconds in map(str.split, lines)}

    def pipeline(self, settings: list[str]) -> harness.Report:
        stages: list[dict[str, Any]] = [
            {"name": "in", "type": "file_source", "path": "input", "dtype": self.dtype, "channels": ANTENNAS},
            {"type": "h2d"},
            {"type": "fft", "size": POINTS},
            {"type": "matmul", "weights": "weights.npy", "axis": 0},
            {"type": "d2h"},
            {"name": "out", "type": "null_sink"},
        ]
        return harness.pipeline(self.build, self.folder, stages, settings)


def measure(job: Job, rounds: int, variants: dict[str, list[str]]) -> None:
    checked = job.pipeline(["out.type=file_sink", "out.path=output"])
    job.verify("output", 61)
    (job.folder / "output").unlink()

    grid = itertools.product((8, 12, 16), (1, 2), (1024, 2048, 4096, 8192))
    sweep = job.hand_written([f"{threads},{streams},{kib}" for threads, streams, kib in grid])
    finalists = sorted(sweep, key=lambda setting: -sweep[setting])[:3]
    by_hand = []
    reports: dict[str, list[harness.Report]] = {name: [] for name in variants}
    for _ in range(rounds):
        by_hand.append(job.hand_written(finalists))
        for name, settings in variants.items():
            reports[name].append(job.pipeline(settings))
    best = max(finalists, key=lambda setting: statistics.median(rates[setting] for rates in by_hand))
    baseline = [rates[best] for rates in by_hand]

    print(
        f"\n{job.dtype}, {ANTENNAS} antennas to {BEAMS[job.dtype]} beams, {job.size >> 30} GiB, {checked['device']}\n"
    )
    print("| Program | GB/s in | Range | Of hand-written |\n| --- | --- | --- | --- |")
    print(f"| Hand-written (threads, streams each, KiB: {best}) | {harness.cells(baseline, baseline)} |")
    for name, runs in reports.items():
        print(f"| `pipeline`, {name} | {harness.cells([report['rate'] for report in runs], baseline)} |")
    once, longer = reports["default settings"][-1], job.pipeline(["in.repeat=10"])
    print(f"\nPeak memory: {once['peak_mib']:.0f} MiB.")
    print(f"Ten times the input: {longer['peak_mib']:.0f} MiB, {longer['rate']:.1f} GB/s.")
    print(f"Start-up: {once['startup_s']:.2f} s. To a file: {checked['rate']:.1f} GB/s.")
    print("Busy:", harness.busy_shares(once), flush=True)


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--dtype", choices=BEAMS, action="append")
    parser.add_argument("--also", action="append", default=[], help="another variant, as KEY=VALUE,KEY=VALUE")
    options = parser.parse_args()
    variants = VARIANTS | {variant: variant.split(",") for variant in options.also}
    for dtype in options.dtype or BEAMS:
        with tempfile.TemporaryDirectory() as folder:
            measure(Job(options.build, Path(folder), dtype, options.gib), options.rounds, variants)


if __name__ == "__main__":
    main()
