"""The burst recorder on a cached file, against the pinned H2D rate."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import harness
import numpy as np
from harness import CHUNK, POINTS, Array, Bench
from table import Row, in_turns

CONFIG = harness.ROOT / "configs/burst_recorder.yaml"
CHUNKS, PASSES = 16, 16
BIN_HZ = 10_000
# In spectra. The margin is what the gate adds on each side.
BURST, MARGIN = 32, 1


class Bursts:
    """A file of noise, with a tone at a random time and frequency in each chunk."""

    def __init__(self, bench: Bench, dtype: str, points: int) -> None:
        self.bench, self.dtype, self.path = bench, dtype, bench.folder / f"bursts_{points}.{dtype}"
        self.points = points
        self.part = np.dtype(np.int16 if dtype == "ci16" else np.float32)
        self.spectra = CHUNK // (2 * self.part.itemsize * self.points)
        rng = np.random.default_rng(0)
        self.firsts = rng.integers(2 * BURST, self.spectra - 2 * BURST, CHUNKS)
        self.bins = rng.integers(-self.points // 3, self.points // 3, CHUNKS)
        with self.path.open("wb") as file, ThreadPoolExecutor(8) as pool:
            file.writelines(pool.map(self.chunk, range(CHUNKS)))

    def chunk(self, number: int) -> bytes:
        parts = (np.random.default_rng(number).random((self.spectra, 2 * self.points), np.float32) - 0.5) / 5
        tone = 0.05 * np.exp(2j * np.pi * self.bins[number] / self.points * np.arange(self.points))
        parts[self.firsts[number] :][:BURST] += tone.view(float)
        return bytes((parts * 32768 if self.dtype == "ci16" else parts).astype(self.part).tobytes())

    def rate(self) -> float:
        source = {"type": "file_source", "path": self.path, "dtype": self.dtype, "repeat": PASSES}
        source |= {"sample_rate": self.points * BIN_HZ, "frames": "null", "tones": "null", "noise": "null"}
        settings = [f"vars.nfft={self.points}", f"vars.margin={MARGIN / BIN_HZ}", "out.sync=false", "table.sync=false"]
        # A wider bin holds more of the noise.
        settings.append(f"vars.threshold={-50 + 10 * np.log10(POINTS / self.points)}")
        report = self.bench.pipeline(CONFIG, *(f"in.{key}={value}" for key, value in source.items()), *settings)
        self.verify()
        return float(report["rate"])

    def verify(self) -> None:
        firsts = self.firsts + self.spectra * np.arange(CHUNKS)
        stored: Array = np.memmap(self.path, self.part, "r").reshape(-1, 2 * self.points)
        pieces = stored[np.add.outer(firsts, np.arange(-MARGIN, BURST + MARGIN))].ravel()
        found = np.fromfile(self.bench.folder / "bursts.sigmf-data", self.part)
        meta = json.loads((self.bench.folder / "bursts.sigmf-meta").read_text())
        centre = meta["captures"][0]["core:frequency"]
        notes = [
            (note["core:sample_start"], note["core:sample_count"], note["millrace:event"]["frequency"] - centre)
            for note in meta["annotations"]
        ]
        expected = [
            (
                (number * (BURST + 2 * MARGIN) + MARGIN) * self.points,
                BURST * self.points,
                self.bins[number % CHUNKS] * BIN_HZ,
            )
            for number in range(PASSES * CHUNKS)
        ]
        if notes != expected or not np.array_equal(found, np.tile(pieces, PASSES)):
            raise SystemExit("the output of the burst recorder is wrong")
        # Replacing it would be a part of the next run's time.
        (self.bench.folder / "bursts.sigmf-data").unlink()


def measure(bench: Bench) -> Iterator[Row]:
    cases = [("ci16", POINTS), ("cf32", POINTS), ("ci16", 1500)]
    files = {f"`{dtype}` with an FFT of {points}": Bursts(bench, dtype, points) for dtype, points in cases}
    jobs = {name: file.rate for name, file in files.items()}
    rates = in_turns(bench.rounds, {"link": bench.link_rate, **jobs})
    for name, file in files.items():
        file.path.unlink()
        yield Row(f"Bursts in {name}, through a gate", "GB/s", rates[name], "pinned H2D", rates["link"], 0.85)
