"""Spectrometers and polyphase channelisers at real sizes."""

from functools import partial

import harness
import numpy as np
import real_sizes
from cases import Case, Dtype, Samples, Shape, fft_operations, named
from harness import Array, Stage
from scipy import fft, signal


def spectra(x: Array) -> Array:
    """Of [spectrum, point, ...], with the bins last."""
    return np.moveaxis((fft.fft if np.iscomplexobj(x) else fft.rfft)(x, axis=1), 1, -1)


def bins_of(points: int, dtype: str) -> int:
    return points if Dtype(dtype).components == 2 else points // 2 + 1


def polyphase_spectra(samples: Samples, first: int, count: int, channels: int, taps: int, part: object = ...) -> Array:
    h = np.sinc(np.arange(taps * channels) / channels - taps / 2) * signal.get_window("hann", taps * channels)
    x = samples.frames(first * channels, (count + taps - 1) * channels, part)
    rows, weights = x.reshape(-1, channels, *x.shape[1:]), h.reshape(taps, channels, *[1] * (x.ndim - 1))
    return spectra(np.asarray(sum(rows[tap : tap + count] * weights[tap] for tap in range(taps))))


def spectrometer(dtype: str, points: int, count: int, target: float | None = None, shape: Shape = ()) -> Case:
    def reference(samples: Samples, position: int, found: Array) -> tuple[Array, Array]:
        # The input repeats, so a mean may have the same transform many times.
        starts, times = np.unique((position * count + np.arange(count)) * points % samples.period(), return_counts=True)
        x = samples.at(np.add.outer(starts, np.arange(points)))
        window = signal.get_window("hann", points).reshape(-1, *[1] * len(shape))
        return found[0], np.average(abs(spectra(x * window)) ** 2, axis=0, weights=times)

    return Case(
        f"Spectrometer, {named(dtype, shape)}, {points} points, mean of {count}",
        dtype,
        shape,
        harness.spectrometer(points, count),
        reference,
        result=(*shape, bins_of(points, dtype)),
        hop=points * count,
        target=target,
        operations=fft_operations(points, dtype),
        library=lambda calls: calls.fft((points,), dtype),
    )


def pfb(
    dtype: str, channels: int, taps: int, target: float | None = None, shape: Shape = (), to_ci8: bool = False
) -> Case:
    # The parts then have an RMS of about 25.
    scale = 64 / channels**0.5

    def reference(samples: Samples, position: int, found: Array) -> tuple[Array, Array]:
        expected = polyphase_spectra(samples, position, len(found), channels, taps)
        if to_ci8:
            expected = np.ascontiguousarray(expected * scale).view(float).round().clip(-128, 127).view(complex) / 128
        return found, expected

    stages: list[Stage] = [{"type": "pfb", "channels": channels, "taps": taps}]
    return Case(
        f"`pfb`, {named(dtype, shape)}, {channels} channels of {taps} taps" + (", to `ci8`" if to_ci8 else ""),
        dtype,
        shape,
        [*stages, {"type": "convert", "to": "ci8", "scale": scale}] if to_ci8 else stages,
        reference,
        result=(*shape, bins_of(channels, dtype)),
        hop=channels,
        # A few values round the other way.
        error=1e-3 if to_ci8 else 1e-5,
        target=target,
        operations=fft_operations(channels, dtype) + 2 * Dtype(dtype).components * taps,
        library=lambda calls: calls.fft((channels,), dtype),
    )


CASES = [
    spectrometer("ci16", 1000, 1024, 300),
    spectrometer("ci16", 4096, 1024, 370),
    spectrometer("ci16", 8192, 1024, 250),
    spectrometer("ci16", 65536, 256, 110),
    spectrometer("ci8", 1 << 20, 64, 100),
    spectrometer("i8", 8192, 1024, 400),
    spectrometer("ci8", 1024, 1024, 250, shape=(64,)),
    spectrometer("ci16", 1500, 1024),
    spectrometer("ci16", 12000, 256),
    spectrometer("ci8", 1000, 100, shape=(21,)),
    pfb("ci8", 4096, 16, 120),
    pfb("i16", 65536, 16, 100, shape=(2,), to_ci8=True),
    pfb("ci8", 1024, 8, 100, shape=(64,)),
    pfb("ci16", 600, 6),
]
HEAD = real_sizes.HEAD
measure = partial(real_sizes.measure, cases=CASES)
