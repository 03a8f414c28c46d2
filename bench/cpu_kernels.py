"""The heavy stages on one core, against OpenBLAS and SciPy. Those start from floats in memory, in their own order."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import numpy as np
from harness import Array, Bench, Stage, rate_of
from scipy import signal
from scipy.linalg import blas
from table import Row, in_turns
from threadpoolctl import threadpool_limits

COUNT = 4096
NULL_SINK: Stage = {"type": "null_sink"}


@contextlib.contextmanager
def on_one_core() -> Iterator[None]:
    """Programs that are started meanwhile keep to it too."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        with threadpool_limits(1):
            yield
    finally:
        os.sched_setaffinity(0, allowed)


def ci8_source(bench: Bench, shape: tuple[int, int], frames: int) -> Stage:
    return bench.source("ci16") | {"dtype": "ci8", "shape": shape, "frames": frames}


def ci8_channel(bench: Bench, shape: tuple[int, int], frames: int) -> Array:
    """The last channel of that source, as [time, input]."""
    stored = np.fromfile(bench.random_file("ci16"), np.int8, frames * math.prod(shape) * 2)
    return np.array(stored.reshape(frames, *shape, 2)[:, :, -1] @ [1, 1j] / 128)


def our_ci8_rate(bench: Bench, shape: tuple[int, int], stage: Stage, samples: int) -> float:
    stages = [ci8_source(bench, shape, samples // math.prod(shape)), stage, NULL_SINK]
    return float(bench.pipeline(stages, "engine.backend=cpu")["rate"] * 1e3 / 2)


def quickest(ways: list[Callable[[], Any]], samples: int) -> Callable[[], float]:
    return max((partial(rate_of, way, samples) for way in ways), key=lambda rate: rate())


def correlator(bench: Bench, shape: tuple[int, int]) -> Row:
    stage = {"type": "correlate", "count": COUNT}
    bench.pipeline([ci8_source(bench, shape, COUNT), stage, harness.SINK], "engine.backend=cpu")
    x = ci8_channel(bench, shape, COUNT)
    harness.verify("correlate", bench.output()[0, :, :, -1], x.T @ x.conj() / COUNT, 1e-7)
    by_time, by_input = np.asfortranarray(x.T, np.complex64), np.asfortranarray(x.conj(), np.complex64)
    ways: list[Callable[[], Any]] = [partial(blas.cherk, 1, by_time), partial(blas.cherk, 1, by_input, trans=2)]
    for way in ways:
        harness.verify("cherk", np.triu(way()), np.triu(x.T @ x.conj()))
    jobs = {"ours": partial(our_ci8_rate, bench, shape, stage, 1 << (29 if shape[0] <= 64 else 28))}
    rates = in_turns(bench.rounds, jobs | {"theirs": quickest(ways, x.size)})
    return Row(f"`correlate`, `ci8` {list(shape)}", "MS/s", rates["ours"], "`cherk`", rates["theirs"], 0.8)


def beamformer(bench: Bench, shape: tuple[int, int], beams: int) -> Row:
    frames = 1024
    weights = np.random.default_rng(0).standard_normal((shape[1], beams, 2 * shape[0]), np.float32).view(np.complex64)
    np.save(bench.folder / "w.npy", weights)
    stage = {"type": "matmul", "weights": "w.npy", "axis": 0}
    bench.pipeline([ci8_source(bench, shape, 300), stage, harness.SINK], "engine.backend=cpu")
    x = ci8_channel(bench, shape, frames)
    harness.verify("matmul", bench.output()[:, :, -1], x[:300] @ weights[-1].T)
    single = x.astype(np.complex64)
    ways: list[Callable[[], Any]] = [
        partial(np.dot, single, weights[-1].T.copy(), np.empty((frames, beams), np.complex64)),
        partial(np.dot, weights[-1], single.T.copy(), np.empty((beams, frames), np.complex64)),
    ]
    jobs = {"ours": partial(our_ci8_rate, bench, shape, stage, min(1 << 29, (1 << 34) // beams))}
    rates = in_turns(bench.rounds, jobs | {"theirs": quickest(ways, x.size)})
    return Row(f"`matmul`, `ci8` {list(shape)} to {beams}", "MS/s", rates["ours"], "`cgemm`", rates["theirs"], 0.8)


def long_filter(bench: Bench, dtype: str, length: int) -> Row:
    """Its start is timed too, since SciPy's call includes transforming the taps."""
    frames = 1 << 25
    taps = signal.firwin(length, 0.1).astype(np.float32)
    np.save(bench.folder / "h.npy", taps)
    stages = [bench.source("cf32") | {"dtype": dtype, "frames": frames}, {"type": "fir", "taps": "h.npy"}]
    x = np.fromfile(bench.random_file("cf32"), np.float32 if dtype == "f32" else np.complex64, frames)
    bench.pipeline([*stages, harness.SINK], "engine.backend=cpu")
    harness.verify("fir", bench.output(), signal.oaconvolve(x, taps.astype(float))[:frames])

    def ours() -> float:
        report = bench.pipeline([*stages, NULL_SINK], "engine.backend=cpu")
        return float(frames / (report["startup_s"] + report["run_s"]) / 1e6)

    rates = in_turns(
        bench.rounds, {"ours": ours, "theirs": partial(rate_of, partial(signal.oaconvolve, x, taps), frames)}
    )
    return Row(f"`fir`, `{dtype}`, {length:,} taps", "MS/s", rates["ours"], "`oaconvolve`", rates["theirs"], 1)


def generator(bench: Bench) -> Row:
    def rate() -> float:
        stages = [source | {"frames": "64Mi"}, NULL_SINK]
        return float(bench.pipeline(stages, "engine.backend=cpu")["rate"] * 1e3 / 4)

    pulses = [{"frequency": 0.3, "amplitude": 0.2, "width": width, "period": 25 * width} for width in (40, 400, 4000)]
    source = {"type": "signal_source", "dtype": "ci16", "channels": 4, "noise": 0.05}
    source["tones"] = [{"frequency": 0.125, "amplitude": 0.1}, *pulses]
    bench.pipeline([source | {"frames": "1Mi"}, {"type": "convert", "to": "cf32"}, harness.SINK], "engine.backend=cpu")
    frame = np.arange(1 << 20)[:, np.newaxis]
    pulsing = sum(frame % (25 * width) < width for width in (40, 400, 4000))
    rest = bench.output() - 0.1 * np.exp(0.25j * np.pi * frame) - 0.2 * pulsing * np.exp(0.6j * np.pi * frame)
    harness.verify("signal_source", rest.std(axis=0), np.full(4, 0.05), 0.01)
    rates = in_turns(bench.rounds, {"ours": rate})
    return Row("`signal_source`, `ci16` [4], noise and four tones", "MS/s", rates["ours"], at_least=200)


def measure(bench: Bench) -> Iterator[Row]:
    for dtype in "ci16", "cf32":
        bench.random_file(dtype)
    with on_one_core():
        for shape in (16, 256), (64, 256), (256, 64), (1024, 16):
            yield correlator(bench, shape)
        for shape, beams in ((64, 256), 8), ((64, 256), 256), ((256, 16), 1024):
            yield beamformer(bench, shape, beams)
        for dtype, length in ("cf32", 10_001), ("cf32", 100_001), ("cf32", 1_000_001), ("f32", 1_000_001):
            yield long_filter(bench, dtype, length)
        yield generator(bench)
