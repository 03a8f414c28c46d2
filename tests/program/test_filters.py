"""fir, pfb and mix."""

import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide, windows
from scipy.signal import firwin, get_window, upfirdn


def filtered(taps, samples, up=1, down=1):
    padded = np.concatenate([wide(samples), np.zeros_like(samples[:1])])
    return upfirdn(taps, padded, up, down, axis=0)[: -(-len(samples) * up // down)]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(), (3,), (4,)])
def test_fir_equals_upfirdn_for_short_and_long_filters(program, dtype, shape):
    samples = noise((10_007, *shape), dtype)
    cases = [
        (1, 1, 1),
        (31, 1, 1),
        (127, 1, 8),
        (40, 3, 1),
        (2, 5, 1),
        (101, 3, 7),
        (50, 4, 6),
        (9, 1, 100),
        (700, 1, 1),
        (2001, 3, 2),
        (999, 2, 4),
    ]
    taps = [
        noise(length, np.complex128 if i % 3 == 2 else np.float64, seed=i) for i, (length, _, _) in enumerate(cases)
    ]
    stages = [
        {"type": "fir", "taps": program.save(f"h{i}.npy", taps[i]), "up": up, "down": down}
        for i, (_, up, down) in enumerate(cases)
    ]
    for h, (_, up, down), found in zip(
        taps, cases, program.apply_each(samples, stages, engine={"block": "80KiB"}), strict=True
    ):
        assert_close(found, filtered(h, samples, up, down))


@pytest.mark.parametrize("frames", [1, 5])
def test_fir_of_input_shorter_than_the_filter(program, frames):
    samples, taps = noise(frames), [noise(20, np.float64), noise(500, np.float64)]
    for h, found in zip(
        taps,
        program.apply_each(samples, [{"type": "fir", "taps": list(h), "up": 3, "down": 2} for h in taps]),
        strict=True,
    ):
        assert_close(found, filtered(h, samples, 3, 2))


def test_a_nan_spoils_only_the_results_that_a_short_filter_sees_it_in(program):
    samples = np.ones(1000, np.float32)
    samples[500] = np.nan
    lengths = [5, 21, 32]
    for length, found in zip(
        lengths, program.apply_each(samples, [{"type": "fir", "taps": [1] * n} for n in lengths]), strict=True
    ):
        assert list(np.flatnonzero(np.isnan(found))) == list(range(500, 500 + length))


@pytest.mark.parametrize("shape", [(), (3,)])
def test_a_very_long_decimating_filter_keeps_its_gain(program, shape):
    samples = np.ones((440_000, *shape), np.float32)
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": "1 MHz"}
    program.run([source, {"type": "fir", "lowpass": 20, "down": 20_000}, SINK])
    assert np.abs(program.load()[-1] - 1).max() < 1e-5


@pytest.mark.parametrize("block", ["200KiB", "4MiB"])
def test_a_long_filter_on_wide_frames(program, block):
    samples, taps = noise((1500, 300)), noise(301, np.float64)
    assert_close(
        program.apply(samples, {"type": "fir", "taps": list(taps)}, engine={"block": block}), filtered(taps, samples)
    )


def test_lowpass_is_firwin_with_unit_gain(cpu):
    samples = noise(2000, np.float64)
    for settings, length, up in [({"length": 64}, 64, 1), ({"length": 51, "up": 3}, 51, 3), ({}, 81, 1)]:
        source = {"type": "file_source", "path": cpu.save("in.npy", samples), "sample_rate": "1 kHz"}
        cpu.run([source, {"type": "fir", "lowpass": 100} | settings, SINK])
        assert_close(cpu.load(), filtered(up * firwin(length, 100, fs=1000 * up), samples, up))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(), (3,)])
def test_pfb_equals_its_definition(program, dtype, shape):
    samples, given = noise((20_011, *shape), dtype), noise(30, np.float64)
    shift = np.iscomplexobj(samples)

    def designed(channels, taps, window):
        return np.sinc(np.arange(channels * taps) / channels - taps / 2) * get_window(window, channels * taps)

    cases = [
        ({"channels": 64}, designed(64, 4, "hann")),
        ({"channels": 17, "taps": 7, "window": "hamming", "shift": shift}, designed(17, 7, "hamming")),
        ({"channels": 1000, "taps": 1, "window": "none"}, designed(1000, 1, "boxcar")),
        ({"channels": 6, "coefficients": list(given), "shift": shift}, given),
    ]
    results = program.apply_each(
        samples, [{"type": "pfb"} | settings for settings, _ in cases], engine={"block": "20KiB"}
    )
    for (settings, h), found in zip(cases, results, strict=True):
        weighted = windows(samples, len(h), settings["channels"]) * h
        folded = weighted.reshape(*weighted.shape[:-1], -1, settings["channels"]).sum(axis=-2)
        expected = np.fft.fft(folded) if shift else np.fft.rfft(folded)
        assert_close(found, np.fft.fftshift(expected, -1) if settings.get("shift") else expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("shape", [(1,), (3,)])
def test_mix_multiplies_by_the_phasor(program, dtype, shape):
    samples = noise((20_011, *shape), dtype)
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": "48 kHz"}
    program.run([source, {"type": "mix", "frequency": -12345}, SINK], engine={"block": "20KiB"})
    turns = np.arange(len(samples))[:, None] * -12345 % 48000 / 48000
    assert_close(program.load(), wide(samples) * np.exp(2j * np.pi * turns))
