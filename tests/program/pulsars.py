"""References for dechirp, stokes and fold, in float64, and recordings with captures for them."""

from fractions import Fraction

import make
import numpy as np
from program import wide
from scipy import fft

K = 4148.808e12


def dechirped(samples, dm, rate, middles, sideband=1, band_offset=0):
    """By one long transform. `middles` are the sky frequencies of the channels' middles, and broadcast to a frame."""
    sweep = abs(K * dm * ((np.min(middles) - rate / 2) ** -2 - (np.min(middles) + rate / 2) ** -2) * rate)
    points = fft.next_fast_len(2 * len(samples) + 2 * int(sweep) + 20000)
    shares = (fft.fftfreq(points) - band_offset + 0.5) % 1 - 0.5
    sky = middles + sideband * rate * shares.reshape(-1, *[1] * (samples.ndim - 1))
    # The integral over frequency of the delay from the middle's, which is K dm (sky^-2 - middles^-2).
    turns = sideband * K * dm * (1 / middles - 1 / sky - (sky - middles) / middles**2)
    return fft.ifft(fft.fft(wide(samples), points, axis=0) * np.exp(2j * np.pi * turns), axis=0)[: len(samples)]


def stokes(samples, axis=0):
    x, y = np.moveaxis(wide(samples), axis + 1, 0)
    product = 2 * x.conj() * y
    return np.stack([abs(x) ** 2 + abs(y) ** 2, abs(x) ** 2 - abs(y) ** 2, product.real, product.imag], axis + 1)


def bins_of(indices, rate, period, bins, period_dot=0):
    """In exact arithmetic on the numbers as they are written. `indices` count frames from the stream's start."""
    speed = 1 / (Fraction(str(rate)) * Fraction(str(period)))
    curve = -Fraction(str(period_dot)) * speed**2 / 2
    n = np.asarray(indices).astype(object)
    over = speed.numerator * curve.denominator * n + curve.numerator * speed.denominator * n**2
    return (over * bins // (speed.denominator * curve.denominator) % bins).astype(int)


def folded(values, places, bins):
    """The mean in each bin, along a new last axis. NaN is left out, and a bin with nothing in it is 0."""
    sums = np.zeros((bins, *values.shape[1:]), wide(values[:1]).dtype)
    counts = np.zeros(sums.shape)
    np.add.at(sums, places, np.nan_to_num(wide(values)))
    np.add.at(counts, places, 1.0 * ~np.isnan(values))
    return np.moveaxis(sums / np.maximum(counts, 1), 0, -1)


def error_of(found, expected):
    assert found.shape == expected.shape
    return np.linalg.norm((found - expected).ravel()) / np.linalg.norm(expected.ravel())


def channels(first, step):
    return {"name": "frequency", "unit": "Hz", "origin": first, "step": step}


def with_captures(program, samples, captures, rate):
    """The source of a SigMF recording of single samples."""
    program.write("in.sigmf-data", samples.tobytes())
    meta = make.sigmf("cf32_le" if np.iscomplexobj(samples) else "rf32_le", captures, sample_rate=rate)
    return {"type": "file_source", "path": program.write("in.sigmf-meta", meta)}
