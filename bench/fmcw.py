"""The FMCW radar from a file in a DCA1000's order, against the pinned H2D rate."""

from collections.abc import Iterator

import harness
import numpy as np
from harness import Bench, Report
from table import Row, in_turns

# Long beside the tenth of a second that the last picture takes.
STREAM_GIB = 128


def run(bench: Bench, *settings: str) -> Report:
    source = ["in.include=sources/dca1000_file.yaml", f"in/file.path={bench.random_file('ci16')}"]
    return bench.pipeline(harness.ROOT / "configs/fmcw_radar.yaml", *source, *settings)


def measure(bench: Bench) -> Iterator[Row]:
    # The tests tie the CPU's result to SciPy.
    for backend in ("cuda", "cpu"):
        run(bench, "in/file.frames=16", "detect.pfa=5e-4", f"engine.backend={backend}", f"out.path={backend}.npy")
    harness.verify("fmcw_radar", np.load(bench.folder / "cuda.npy"), np.load(bench.folder / "cpu.npy"))

    def radar() -> float:
        # Noise then gives an event in about every other dwell.
        return float(run(bench, f"in/file.repeat={STREAM_GIB // bench.gib}", "detect.pfa=1.3e-5")["rate"])

    rates = in_turns(bench.rounds, {"link": bench.link_rate, "radar": radar})
    yield Row("`fmcw_radar`, with its table and picture", "GB/s", rates["radar"], "pinned H2D", rates["link"], 0.85)
