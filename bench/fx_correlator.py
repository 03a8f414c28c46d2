"""The FX correlator with delays, from a file of `ci8`, against the pinned H2D rate."""

import json
from collections.abc import Iterator
from functools import partial

import harness
import numpy as np
from harness import Bench
from table import Row, in_turns

STREAM_GIB = 32
CHANNELS, TAPS, COUNT = 1024, 8, 16384
# The array is 8 km across, so at this rate its delays are thousands of samples apart.
RATE, RADIUS = 400e6, 4000
DISCARD = ["out.type=null_sink", "out.path=null"]
# The inputs, and where the visibilities go.
CASES = {
    "64 inputs": (64, DISCARD),
    "54 inputs": (54, DISCARD),
    "64 inputs, to UVH5": (64, [f"vars.count={4 * COUNT}"]),
}


def run(bench: Bench, inputs: int, *settings: str) -> float:
    places = np.random.default_rng(0).uniform(-RADIUS, RADIUS, (inputs, 2))
    source = {"path": bench.random_file("ci16"), "format": "raw", "dtype": "ci8", "channels": inputs}
    source |= {"sample_rate": RATE, "center_frequency": 1.4e9, "start_time": "2024-01-01T12:00:00Z"}
    # Random bytes have an RMS of 0.8.
    variables = {"channels": CHANNELS, "taps": TAPS, "count": COUNT, "gain": 0.25}
    given = [
        "in.include=sources/file.yaml",
        *(f"in/file.{key}={value}" for key, value in source.items()),
        *(f"vars.{key}={value}" for key, value in variables.items()),
        f"array.meta.antennas={json.dumps(places.tolist())}",
        f"pfb.delays={(places[:, 0] * 0.7 / 3e8).tolist()}",
        f"pfb.delay_rates={(places[:, 1] * 7e-5 / 3e8).tolist()}",
    ]
    return float(bench.pipeline(harness.ROOT / "configs/fx_correlator.yaml", *given, *settings)["rate"]) / 2


def verify(bench: Bench, inputs: int) -> None:
    """The tests tie the CPU's result to NumPy. A few samples round the other way on the GPU."""
    short = ["vars.count=100", f"in/file.frames={(100 + TAPS - 1) * CHANNELS}"]
    run(bench, inputs, *short, "out.path=ours.npy")
    run(bench, inputs, *short, "out.path=cpu.npy", "engine.backend=cpu")
    harness.verify("fx_correlator", np.load(bench.folder / "ours.npy"), np.load(bench.folder / "cpu.npy"), 1e-3)


def measure(bench: Bench) -> Iterator[Row]:
    for inputs in (64, 54):
        verify(bench, inputs)
    jobs = {
        name: partial(run, bench, inputs, f"in/file.repeat={STREAM_GIB // bench.gib}", *output)
        for name, (inputs, output) in CASES.items()
        if output == DISCARD or not bench.skips(name, "hdf5")
    }
    rates = in_turns(bench.rounds, {"link": lambda: bench.link_rate() / 2} | jobs)
    for name in jobs:
        yield Row(f"`fx_correlator`, {name}", "GS/s", rates[name], "pinned H2D", rates["link"], 0.85)
