"""iir on one core, against SciPy."""

from collections.abc import Iterator
from functools import partial

import harness
import numpy as np
from harness import Bench, Stage, on_cores, rate_of
from scipy import signal
from table import Row, in_turns

SAMPLES = 1 << 23
PASSES = 8


def recursive_filter(bench: Bench, dtype: str, channels: int) -> Row:
    """SciPy is timed in double precision, which is what `iir` works in, and with each channel's samples together."""
    parts = np.random.default_rng(0).random(SAMPLES * (1 if dtype == "f32" else 2), np.float32) - 0.5
    stored = (parts if dtype == "f32" else parts.view(np.complex64)).reshape(-1, channels)
    np.save(bench.folder / "x.npy", stored)
    sos = signal.butter(8, 0.1, output="sos")
    source: Stage = {"type": "file_source", "path": "x.npy"}
    stage: Stage = {"type": "iir", "sos": sos.tolist()}
    x = np.array(stored.T, np.result_type(stored, float), order="C")
    bench.pipeline([source, stage, harness.SINK], "engine.backend=cpu")
    harness.verify("iir", bench.output(), signal.sosfilt(sos, x).T)

    def ours() -> float:
        report = bench.pipeline([source | {"repeat": PASSES}, stage, {"type": "null_sink"}], "engine.backend=cpu")
        return float(PASSES * x.size / report["run_s"] / 1e6)

    rates = in_turns(bench.rounds, {"ours": ours, "theirs": partial(rate_of, partial(signal.sosfilt, sos, x), x.size)})
    return Row(f"`iir`, `{dtype}` [{channels}], 8 poles", "MS/s", rates["ours"], "`sosfilt`", rates["theirs"], 1)


def measure(bench: Bench) -> Iterator[Row]:
    for dtype, channels in ("f32", 1), ("cf32", 1), ("f32", 4096):
        yield on_cores(1, partial(recursive_filter, bench, dtype, channels))
