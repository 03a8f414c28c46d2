"""Measures the main job on a GPU against bench/hand_written.cu, on a cached file of random data."""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ANTENNAS = 4
POINTS = 4096
CHUNK = 64 << 20
# Each job returns as many bytes as it takes in, so that the link is loaded both ways.
BEAMS = {"ci16": 2, "cf32": 4}
VARIANTS = {
    "default settings": [],
    "streams: 1": ["engine.streams=1"],
    "streams: 1, threads: 12": ["engine.streams=1", "engine.threads=12"],
}


@dataclass
class Job:
    programs: Path
    folder: Path
    dtype: str
    size: int

    def prepare(self) -> None:
        rng = np.random.default_rng(0)
        self.weights = rng.standard_normal((BEAMS[self.dtype], 2 * ANTENNAS), np.float32).view(np.complex64)
        self.weights.tofile(self.folder / "weights")
        np.save(self.folder / "weights.npy", self.weights)
        with (self.folder / "input").open("wb") as file, ThreadPoolExecutor(8) as pool:
            for first in range(0, self.size // CHUNK, 16):
                file.writelines(pool.map(self.random_chunk, range(first, first + 16)))
            file.flush()
            os.fsync(file.fileno())

    def random_chunk(self, seed: int) -> bytes:
        rng = np.random.default_rng(seed)
        return rng.bytes(CHUNK) if self.dtype == "ci16" else (rng.random(CHUNK // 4, np.float32) - 0.5).tobytes()

    def verify(self, output: Path, stride: int) -> None:
        """Compares every stride-th spectrum of an output, which ends where the input does, with NumPy."""
        stored: NDArray[Any] = np.memmap(self.folder / "input", np.int16 if self.dtype == "ci16" else np.float32, "r")
        found = np.memmap(output, np.complex64, "r").reshape(-1, BEAMS[self.dtype], POINTS)
        parts = stored.reshape(-1, POINTS, ANTENNAS, 2)[-len(found) :][::-stride].astype(np.float64)
        samples = (parts[..., 0] + 1j * parts[..., 1]) * (2.0**-15 if self.dtype == "ci16" else 1)
        expected = self.weights @ np.fft.fft(samples, axis=1).swapaxes(1, 2)
        error = np.linalg.norm(found[::-stride] - expected) / np.linalg.norm(expected)
        if not error < 1e-5:
            raise SystemExit(f"{output.name} is wrong: relative error {error}")

    def hand_written(self, settings: list[str]) -> dict[str, float]:
        """Returns GB/s by setting."""
        command = [str(self.programs / "hand_written"), "input", self.dtype, "weights", "last_block", *settings]
        lines = subprocess.check_output(command, cwd=self.folder, text=True).splitlines()
        self.verify(self.folder / "last_block", 1)
        return {name: self.size / float(seconds) / 1e9 for name, seconds in map(str.split, lines)}

    def pipeline(self, settings: list[str], output: str | None = None) -> dict[str, Any]:
        """Returns the report, with GB/s and the peak resident memory added."""
        stages = [
            {"name": "in", "type": "file_source", "path": "input", "dtype": self.dtype, "channels": ANTENNAS},
            {"type": "h2d"},
            {"type": "fft", "size": POINTS},
            {"type": "matmul", "weights": "weights.npy", "axis": 0},
            {"type": "d2h"},
            {"type": "file_sink", "path": output} if output else {"type": "null_sink"},
        ]
        (self.folder / "job.yaml").write_text(json.dumps({"engine": {"backend": "cuda"}, "stages": stages}))
        command = [str(self.programs / "pipeline"), "job.yaml", "--quiet", "--report=report.json"]
        peak_kib = 0
        with subprocess.Popen(command + [f"--set={setting}" for setting in settings], cwd=self.folder) as process:
            # Not ru_maxrss, which starts from the size of the parent.
            while not has_ended(process):
                for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                    peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
        if process.returncode != 0:
            raise SystemExit("pipeline failed")
        report: dict[str, Any] = json.loads((self.folder / "report.json").read_text())
        return report | {"rate": report["stages"][0]["bytes_out"] / report["run_s"] / 1e9, "peak_mib": peak_kib / 1024}


def has_ended(process: "subprocess.Popen[bytes]") -> bool:
    try:
        process.wait(0.05)
    except subprocess.TimeoutExpired:
        return False
    return True


def measure(job: Job, rounds: int, variants: dict[str, list[str]]) -> None:
    job.prepare()
    checked = job.pipeline([], "output")
    if (job.folder / "output").stat().st_size != job.size:
        raise SystemExit("the output has the wrong length")
    job.verify(job.folder / "output", 61)
    (job.folder / "output").unlink()

    sweep = job.hand_written(
        [f"{t},{s},{b}" for t, s, b in itertools.product((8, 12, 16), (1, 2), (1024, 2048, 4096, 8192))]
    )
    finalists = sorted(sweep, key=lambda setting: -sweep[setting])[:3]
    by_hand = []
    reports: dict[str, list[dict[str, Any]]] = {name: [] for name in variants}
    for _ in range(rounds):
        by_hand.append(job.hand_written(finalists))
        for name, settings in variants.items():
            reports[name].append(job.pipeline(settings))
    best = max(finalists, key=lambda setting: statistics.median(rates[setting] for rates in by_hand))
    rows = {f"hand-written (threads, streams each, KiB: {best})": [rates[best] for rates in by_hand]}
    baseline = statistics.median(rates[best] for rates in by_hand)
    rows |= {f"pipeline, {name}": [report["rate"] for report in runs] for name, runs in reports.items()}

    print(
        f"\n{job.dtype}, {ANTENNAS} antennas to {BEAMS[job.dtype]} beams, {job.size >> 30} GiB, {checked['device']}\n"
    )
    print("| Program | GB/s in, median | Range | Of hand-written |\n| --- | --- | --- | --- |")
    for name, rates in rows.items():
        rate = statistics.median(rates)
        print(f"| {name} | {rate:.1f} | {min(rates):.1f}-{max(rates):.1f} | {rate / baseline:.0%} |")
    once, longer = reports["default settings"][-1], job.pipeline(["in.repeat=10"])
    print(f"\nPeak memory: {once['peak_mib']:.0f} MiB.")
    print(f"Ten times the input: {longer['peak_mib']:.0f} MiB, {longer['rate']:.1f} GB/s.")
    print(f"Start-up: {once['startup_s']:.2f} s. To a file: {checked['rate']:.1f} GB/s.")
    print("Busy:", ", ".join(f"{stage['name']} {stage['utilization']:.0%}" for stage in once["stages"]), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("--gib", type=int, default=8, help="size of the input, which needs twice that on disk")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--dtype", choices=BEAMS, action="append")
    parser.add_argument("--also", action="append", default=[], help="another variant, as KEY=VALUE,KEY=VALUE")
    options = parser.parse_args()
    for dtype in options.dtype or BEAMS:
        with tempfile.TemporaryDirectory() as folder:
            job = Job(options.build.resolve() / "bin", Path(folder), dtype, options.gib << 30)
            measure(job, options.rounds, VARIANTS | {variant: variant.split(",") for variant in options.also})


if __name__ == "__main__":
    main()
