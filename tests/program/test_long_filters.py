"""FFT convolution gives what the direct sum does, also beside values that would swamp its rounding."""

import numpy as np
import pytest
from program import FLOATS, assert_close, noise, wide
from scipy.signal import firwin

BLOCKS = ["48KiB", "4MiB"]
LOWPASS = firwin(1001, 0.1)


def direct(taps, samples, up=1, down=1):
    """Term by term, so that a NaN stays in the part that it is in."""
    if samples.ndim > 1:
        return np.stack([direct(taps, column, up, down) for column in samples.T], axis=1)
    if np.iscomplexobj(samples) and not np.iscomplexobj(taps):
        return np.stack([direct(taps, part, up, down) for part in (samples.real, samples.imag)], 1).view(complex)[:, 0]
    phases = [np.convolve(wide(samples), taps[phase::up])[: len(samples)] for phase in range(up)]
    return np.stack(phases, axis=1).ravel()[::down]


def fir(program, taps, samples, block="4MiB", **settings):
    stage = {"type": "fir", "taps": program.save("taps.npy", taps)} | settings
    return program.apply(samples, stage, engine={"block": block})


def assert_each_is_exact(found, taps, samples, up=1, down=1):
    """Each finite result against the size of its own terms, and each other one for what it is."""
    expected = direct(taps, samples, up, down)
    assert found.shape == expected.shape
    size = direct(abs(taps), abs(np.nan_to_num(samples, posinf=0, neginf=0)), up, down)
    limit = 1e-13 if found.real.dtype == np.float64 else 1e-5
    for part in (np.real, np.imag):
        finite = np.isfinite(part(expected))
        assert np.array_equal(part(found)[~finite], part(expected)[~finite], equal_nan=True)
        assert np.all(abs(part(found)[finite] - part(expected)[finite]) <= limit * size[finite])


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("dtype", FLOATS)
def test_a_nan_an_infinity_or_a_spike_touches_only_the_results_that_depend_on_it(program, dtype, block):
    samples = noise(40_000, dtype)
    samples[[0, 5000, 10_001, 15_000, 15_400, 22_222, 30_000, 39_999]] = [
        *(1e9, np.nan, np.inf, -np.inf, np.inf, 1e9, -3e37, np.nan)
    ]
    assert_each_is_exact(fir(program, LOWPASS, samples, block), LOWPASS, samples)


@pytest.mark.parametrize(
    ("length", "up", "down"), [(66, 1, 1), (1001, 1, 3), (900, 3, 1), (3003, 7, 5), (9000, 100, 1)]
)
def test_likewise_when_resampling_several_channels(program, length, up, down):
    samples, taps = noise((9000, 3)), noise(length, np.float64)
    samples[[1234, 4000, 7000], [0, 1, 2]] = [np.nan, 1e9, complex(1, np.inf)]
    samples[5000:6500, 0] = 0
    assert_each_is_exact(fir(program, taps, samples, "1MiB", up=up, down=down), taps, samples, up, down)


@pytest.mark.parametrize("length", [1001, 5001])
@pytest.mark.parametrize(("sample", "tap"), [(1e-43, 1e30), (1e30, 1e-40)])
def test_tiny_samples_or_taps_keep_their_accuracy(program, length, sample, tap):
    samples = (wide(noise(12_000)) * sample).astype(np.complex64)
    taps = wide((noise(length, np.float64, seed=1) * tap).astype(np.float32))
    assert_close(fir(program, taps, samples), direct(taps, samples))


def test_complex_taps_take_a_nan_to_both_parts(program):
    samples, taps = noise(20_000), noise(500, np.complex128)
    samples[[3000, 12_000]] = [np.nan, 1e9j]
    assert_each_is_exact(fir(program, taps, samples), taps, samples)


def test_a_spike_under_a_tap_of_zero_changes_nothing(program):
    taps = np.where(np.arange(1001) % 2, LOWPASS, 0)
    samples = noise(20_000, np.float32)
    samples[[5000, 12_031, 12_033]] = 1e9
    assert_each_is_exact(fir(program, taps, samples), taps, samples)


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize("taps", [LOWPASS, np.hanning(1001), 0.9 ** np.arange(700)], ids=["sinc", "hann", "decay"])
def test_quiet_stretches_beside_loud_ones_keep_their_accuracy(program, taps, block):
    levels = np.repeat([1, 1e-6, 1e3, 0, 1e-20, 1e20, 1, 30, 1, 300], 3001)
    samples = (noise(len(levels), np.float64) * levels).astype(np.float32)
    assert_each_is_exact(fir(program, taps, samples, block), taps, samples)


@pytest.mark.parametrize("block", BLOCKS)
def test_a_moving_mean_of_squares_is_never_negative(program, block):
    levels = np.repeat([1e3, 1e-3, 0, 1, 1e-5], 4000)
    samples = (noise(len(levels), np.float64) * levels).astype(np.float32)
    taps = np.full(1001, 1 / 1001)
    stages = [{"type": "power"}, {"type": "fir", "taps": list(taps)}, {"type": "map", "expr": "sqrt(x)"}]
    found = program.apply(samples, *stages, engine={"block": block})
    assert np.allclose(found, np.sqrt(direct(taps, wide(samples) ** 2)), rtol=1e-5, atol=0)


def test_sparse_taps_on_sparse_counts_are_never_negative(program):
    samples = np.random.default_rng(0).poisson(0.5, 20_000).astype(np.float32)
    taps = np.float64(np.arange(1001) % 500 == 0)
    found = fir(program, taps, samples)
    assert found.min() >= 0
    assert_close(found, direct(taps, samples))


@pytest.mark.parametrize("value", [0, np.nan, complex(np.nan, np.nan), np.inf])
def test_a_stream_of_nothing_but_one_odd_value(program, value):
    samples = np.full(10_000, value, np.complex64)
    assert_each_is_exact(fir(program, LOWPASS, samples), LOWPASS, samples)


def test_a_short_filter_keeps_an_infinity(program):
    samples, taps = noise(1000, np.float32), np.ones(21)
    samples[500] = np.inf
    assert_each_is_exact(fir(program, taps, samples), taps, samples)
