"""dechirp, stokes and fold from a cached file of ci8, against the pinned H2D rate."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import harness
import numpy as np
from harness import SINK, Array, Bench, Stage
from scipy import fft
from table import Row, in_turns

K = 4148.808e12
STREAM_GIB = 32
BINS = 1024


@dataclass
class Telescope:
    name: str
    channels: int
    rate: float
    top: float
    dm: float
    period: float

    def frequencies(self) -> Array:
        return self.top - self.rate * np.arange(self.channels)

    def stages(self, bench: Bench, **source: object) -> list[Stage]:
        frequency = {"name": "frequency", "unit": "Hz", "origin": self.top, "step": -self.rate}
        description = {"dtype": "ci8", "shape": [2, self.channels], "sample_rate": self.rate}
        return [
            bench.source("ci16") | description | {"axes": ["polarisation", frequency]} | source,
            {"type": "dechirp", "dm": self.dm},
            {"type": "stokes"},
            {"type": "fold", "period": self.period, "bins": BINS},
            SINK,
        ]

    def profile(self, samples: Array, middle: float) -> Array:
        """Of one channel, by one long transform."""
        points = fft.next_fast_len(2 * samples.shape[1])
        offsets = fft.fftfreq(points, 1 / self.rate)
        chirp = np.exp(-2j * np.pi * K * self.dm * offsets**2 / (middle**2 * (middle + offsets)))
        x, y = fft.ifft(fft.fft(samples, points, workers=2) * chirp, workers=2)[:, : samples.shape[1]]
        product = 2 * x.conj() * y
        places = (np.arange(len(x)) / (self.rate * self.period) % 1 * BINS).astype(int)
        values = [abs(x) ** 2 + abs(y) ** 2, abs(x) ** 2 - abs(y) ** 2, product.real, product.imag]
        counts = np.bincount(places, None, BINS).clip(1)
        return np.array([np.bincount(places, each, BINS) / counts for each in values])


TELESCOPES = [
    Telescope("one band of 100 MHz, 2^20 points", 1, 100e6, 1400e6, 2.64, 5.757451924e-3),
    Telescope("927 channels of 836 kHz, 2^13 points", 927, 835937.5, 1670e6, 71.02, 1.557806469e-3),
]


def verify(bench: Bench, telescope: Telescope) -> None:
    frames = min(8_000_000 // telescope.channels, 1_900_000)
    bench.pipeline(telescope.stages(bench, frames=frames))
    stored = np.memmap(bench.random_file("ci16"), np.int8, "r", shape=(frames, 2, telescope.channels, 2))
    for channel in {0, telescope.channels - 1}:
        expected = telescope.profile((stored[:, :, channel] @ [1, 1j]).T / 128, telescope.frequencies()[channel])
        found = bench.output()[0, :, channel]
        # Q, U and V have no steady level, so they differ wholly if the chirp is wrong.
        harness.verify(f"pulsar's I, {telescope.name}", found[0], expected[0], 0.01)
        harness.verify(f"pulsar's Q, U and V, {telescope.name}", found[1:], expected[1:], 0.02)


def rate_of(bench: Bench, telescope: Telescope) -> float:
    return float(bench.pipeline(telescope.stages(bench, repeat=max(STREAM_GIB // bench.gib, 1)))["rate"])


def measure(bench: Bench) -> Iterator[Row]:
    for telescope in TELESCOPES:
        verify(bench, telescope)
    jobs = {telescope.name: partial(rate_of, bench, telescope) for telescope in TELESCOPES}
    rates = in_turns(bench.rounds, {"link": bench.link_rate, **jobs})
    for name in jobs:
        yield Row(f"Pulsar, {name}", "GB/s", rates[name], "pinned H2D", rates["link"], 0.85)
