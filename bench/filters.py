"""Filters and down-converters at real sizes."""

from functools import partial

import numpy as np
import real_sizes
from cases import Case, Dtype, Samples, Shape, fft_operations, named
from harness import Array, Stage
from scipy import signal

SHIFT = -123_457


def fir(
    dtype: str, taps: int, down: int = 1, target: float | None = None, shape: Shape = (), mixes: bool = False
) -> Case:
    h = np.random.default_rng(taps).standard_normal(taps)

    def reference(samples: Samples, position: int, found: Array) -> tuple[Array, Array]:
        frames = position * down + np.arange(1 - taps, (len(found) - 1) * down + 1)
        x = samples.at(frames)
        if mixes:
            x = x * np.exp(2j * np.pi * (frames % real_sizes.RATE * SHIFT % real_sizes.RATE) / real_sizes.RATE)
        return found, signal.oaconvolve(x, h.reshape(-1, *[1] * len(shape)), "valid", axes=0)[::down]

    mixer: list[Stage] = [{"type": "mix", "frequency": SHIFT}] if mixes else []
    return Case(
        f"{'`mix` and ' * mixes}`fir`, {named(dtype, shape)}, {taps} taps" + f", 1 in {down}" * (down > 1),
        dtype,
        shape,
        [*mixer, {"type": "fir", "taps": "taps.npy", "down": down}],
        reference,
        result=shape,
        hop=down,
        target=target,
        operations=min(2 * Dtype(dtype).components * taps / down, 2.5 * fft_operations(8 * taps, dtype)) + 6 * mixes,
        library=lambda calls: calls.fir(taps, down, shape, dtype),
        arrays={"taps.npy": lambda: h},
    )


def iir(dtype: str, shape: Shape, kind: str, edges: float | list[float], order: int, settling: int = 2000) -> Case:
    """A filter that starts `settling` frames early stands for one that has run from the stream's start."""
    sos = signal.butter(order, edges, kind, fs=real_sizes.RATE, output="sos")
    part = (slice(-3, None),) * len(shape)

    def reference(samples: Samples, position: int, found: Array) -> tuple[Array, Array]:
        early = min(settling, position)
        x = samples.frames(position - early, early + len(found), part)
        return found[(slice(None), *part)], signal.sosfilt(sos, x, axis=0)[early:]

    work = f"`iir`, {named(dtype, shape)}, {kind} of {2 * len(sos)} poles"
    return Case(work, dtype, shape, [{"type": "iir", kind: edges, "order": order}], reference, shape, target=14)


def hilbert(dtype: str, length: int) -> Case:
    lags = np.arange(length) - length // 2
    h = (lags == 0) + 2j / np.pi * (lags % 2) / np.where(lags, lags, 1) * np.kaiser(length, 8)

    def reference(samples: Samples, position: int, found: Array) -> tuple[Array, Array]:
        return found, signal.oaconvolve(samples.frames(position - length // 2, len(found) + length - 1), h, "valid")

    work = f"`hilbert`, {named(dtype, ())}, {length} taps"
    return Case(work, dtype, (), [{"type": "hilbert", "length": length}], reference, (), target=56 / Dtype(dtype).bytes)


CASES = [
    fir("cf32", 63, target=120),
    fir("cf32", 1025, target=100),
    fir("cf32", 127, 8, 200),
    fir("ci16", 511, 32, 200, mixes=True),
    fir("i16", 101, 4, 200, shape=(1024,)),
    fir("cf32", 200, 5),
    fir("cf32", 4096),
    fir("ci8", 200, 5, shape=(21,)),
    hilbert("f32", 255),
    iir("f32", (), "lowpass", 50_000, 8),
    iir("f32", (), "bandpass", [100, 800], 4, settling=150_000),
    iir("cf32", (), "lowpass", 50_000, 8),
    iir("f32", (4096,), "lowpass", 50_000, 8),
    iir("i16", (21,), "highpass", 50_000, 4),
]
HEAD = real_sizes.HEAD
measure = partial(real_sizes.measure, cases=CASES)
