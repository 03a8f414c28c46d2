"""Each shipped instrument, and an exact sum of 50 GiB, against the pinned H2D rate."""

from collections.abc import Iterator
from functools import partial

import harness
import numpy as np
from harness import Bench, Stage
from table import Row, in_turns

INSTRUMENTS = ["spectrometer", "down_converter", "channeliser", "beamformer", "correlator", "radar"]


def run(bench: Bench, name: str, *settings: str) -> float:
    from_file = ["in.type=file_source", f"in.path={bench.random_file('ci16')}", "in.tones=null", "in.noise=null"]
    return float(bench.pipeline(harness.ROOT / f"configs/{name}.yaml", *from_file, *settings)["rate"])


def verify(bench: Bench, name: str) -> None:
    """Compares the result of the file's first part with the CPU back end's, which the tests tie to SciPy."""
    # Noise alone passes the radar's own threshold too seldom to compare.
    settings = ["in.frames=8Mi", *(["detect.threshold=12"] if name == "radar" else [])]
    for backend in ("cuda", "cpu"):
        run(bench, name, *settings, f"engine.backend={backend}", f"out.path={backend}.npy")
    harness.verify(name, np.load(bench.folder / "cuda.npy"), np.load(bench.folder / "cpu.npy"))


def measure(bench: Bench) -> Iterator[Row]:
    peaks = []

    def exact_sum() -> float:
        stages: list[Stage] = [
            {"type": "file_source", "path": "pattern.i32", "repeat": "forever", "frames": 13_421_772_800},
            {"type": "integrate", "count": "all", "op": "sum"},
            harness.SINK,
        ]
        report = bench.pipeline(stages)
        if bench.output().tolist() != [-5]:
            raise SystemExit("the sum is wrong")
        peaks.append(report["peak_mib"])
        return float(report["rate"])

    # Far larger than any cache.
    np.tile(np.arange(7, dtype=np.int32) - 3, 64 << 20).tofile(bench.folder / "pattern.i32")
    for name in INSTRUMENTS:
        verify(bench, name)
    discard = ["in.frames=null", "in.repeat=4", "out.type=null_sink", "out.path=null"]
    jobs = {name: partial(run, bench, name, *discard) for name in INSTRUMENTS}
    rates = in_turns(bench.rounds, {"link": bench.link_rate, "reads": bench.read_rate, "sum": exact_sum} | jobs)
    yield Row("`pread` alone", "GB/s", rates["reads"], "pinned H2D", rates["link"])
    for name in INSTRUMENTS:
        yield Row(f"`{name}`", "GB/s", rates[name], "pinned H2D", rates["link"])
    yield Row("Sum of 50 GiB", "GB/s", rates["sum"], "pinned H2D", rates["link"])
    yield Row("Its peak memory", "MiB", peaks)
