"""dechirp."""

import re

import holes
import make
import numpy as np
import pytest
from program import SINK, assert_close, noise
from pulsars import K, channels, dechirped, error_of, with_captures
from scipy import ndimage, signal

RATE = 1e6
BAND = {"sample_rate": RATE, "center_frequency": 300e6}


def dechirp(program, samples, dm, description=BAND, engine=None, **params):
    source = {"type": "file_source", "path": program.save("in.npy", samples)} | description
    program.run([source, {"type": "dechirp", "dm": dm} | params, SINK], engine=engine)
    return program.load()


def inside_the_band(shape, seed=0):
    """Noise that is empty at the band's edges, where the filter is cut off, as a receiver's is."""
    taps = signal.firwin(129, 0.8, window=("kaiser", 12)).reshape(-1, *[1] * (len(shape) - 1))
    return signal.fftconvolve(noise((shape[0] - 128, *shape[1:]), seed=seed), taps, axes=0).astype(np.complex64)


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_tone_bursts_that_arrive_high_frequency_first_come_together(program, sideband):
    frames = np.arange(40000)
    samples = np.zeros(len(frames), complex)
    offsets = [-400e3, -150e3, 200e3, 420e3]
    for offset in offsets:
        arrival = 20000 + K * 50 * ((300e6 + offset) ** -2 - 300e6**-2) * RATE
        samples += np.exp(2j * np.pi * offset / RATE * frames - ((frames - arrival) / 200) ** 2)
    assert abs(samples[20000]) < 1e-6
    sign = 1 if sideband == "upper" else -1
    stored = samples if sign > 0 else samples.conj()
    found = dechirp(program, stored.astype(np.complex64), 50, BAND | {"sideband": sideband})
    for offset in offsets:
        tone = signal.fftconvolve(found * np.exp(-2j * np.pi * sign * offset / RATE * frames), np.hanning(201), "same")
        assert abs(np.argmax(abs(tone)) - 20000) <= 2


@pytest.mark.parametrize(("dm", "frames"), [(0.01, 70001), (5, 130003), (-5, 999), (60, 300007)])
def test_it_equals_one_long_transform(program, dm, frames):
    samples = inside_the_band((frames,))
    assert error_of(dechirp(program, samples, dm), dechirped(samples, dm, RATE, 300e6)) < 2e-5


def test_noise_up_to_the_edges_of_the_band_is_within_half_a_percent(cpu):
    samples = noise(200000)
    # This dm gives the filter opposite phases at the two edges, which is the worst case.
    for dm in (3.9, 20):
        assert 1e-4 < error_of(dechirp(cpu, samples, dm), dechirped(samples, dm, RATE, 300e6)) < 5e-3


@pytest.mark.parametrize(("step", "sideband"), [(1e6, "upper"), (-3e6, "upper"), (-1e6, "lower")])
@pytest.mark.parametrize("shape", [(2, 5), (5, 2)])
def test_each_channel_goes_to_its_own_centre(program, shape, step, sideband):
    samples = inside_the_band((3001, *shape))
    axes = [channels(200e6, step) if length == 5 else "polarisation" for length in shape]
    found = dechirp(program, samples, 0.7, {"sample_rate": RATE, "axes": axes, "sideband": sideband})
    middles = (200e6 + step * np.arange(5)).reshape([5 if length == 5 else 1 for length in shape])
    assert error_of(found, dechirped(samples, 0.7, RATE, middles, 1 if sideband == "upper" else -1)) < 2e-5


@pytest.mark.parametrize("width", [1, -1])
def test_a_band_that_starts_at_0_hz_keeps_the_time_of_its_middle(program, width):
    stored = np.round(25 * inside_the_band((5000,)) * (-1) ** np.arange(5000))
    data = make.dada(stored.view(float).astype(np.int8).tobytes(), NPOL=1, TSAMP=1, BW=width, FREQ=300, DSB=0)
    program.run([{"type": "file_source", "path": program.write("in.dada", data)}, {"type": "dechirp", "dm": 3}, SINK])
    assert error_of(program.load().ravel(), dechirped(stored / 128, 3, RATE, 300e6, width, 0.5)) < 1e-3


def test_the_block_size_changes_no_bit(program):
    samples = noise((200001, 2))
    small, large = (dechirp(program, samples, 2, engine={"block": block}) for block in ("4KiB", "16MiB"))
    np.testing.assert_array_equal(small, large)


def test_unsigned_samples_have_zeros_beyond_both_ends(program):
    stored = noise((3000, 3, 2), np.uint8)
    source = {"type": "file_source", "path": program.write("raw", stored.tobytes()), "dtype": "cu8", "channels": 3}
    program.run([source | BAND, {"type": "dechirp", "dm": 4}, SINK])
    if program.backend == "cuda":
        assert "fused_into" in program.stage("convert")
    assert_close(program.load(), dechirp(program, ((stored - 127.5) / 128 @ [1, 1j]).astype(np.complex64), 4))


@pytest.mark.parametrize(
    ("dm", "shape"), [(0.3, (4000, 1031)), (100, (50000, 3)), (2000, (90000, 2)), (9000, (99999,))]
)
def test_transforms_of_all_sizes_agree_with_the_cpu(gpu, cpu, dm, shape):
    """From 2^12 points to 2^25, which takes three sweeps."""
    samples = noise(shape)
    assert_close(dechirp(gpu, samples, dm), dechirp(cpu, samples, dm))


def test_each_tuning_has_its_own_chirp(program):
    parts = [inside_the_band((frames,), seed=frames) for frames in (70000, 3000, 130000)]
    centres = [300e6, 250e6, 400e6]
    captures = [
        {"sample_start": start, "frequency": centre} for start, centre in zip((0, 70000, 73000), centres, strict=True)
    ]
    program.run([with_captures(program, np.concatenate(parts), captures, RATE), {"type": "dechirp", "dm": 5}, SINK])
    for found, part, centre in zip(np.split(program.load(), [70000, 73000]), parts, centres, strict=True):
        assert error_of(found, dechirped(part, 5, RATE, centre)) < 2e-5


def test_a_retune_beyond_the_overlap_fails_with_the_overlap_that_would_do(cpu):
    part = inside_the_band((50000,))
    captures = [{"sample_start": 0, "frequency": 900e6}, {"sample_start": 50000, "frequency": 150e6}]
    source = with_captures(cpu, np.tile(part, 2), captures, RATE)
    cpu.run([source, {"type": "dechirp", "dm": 5}, SINK], status=1)
    overlap = int(re.search(r"after a retune to 150 MHz .* set overlap: (\d+)", cpu.log)[1])
    cpu.run([source, {"type": "dechirp", "dm": 5, "overlap": overlap}, SINK])
    assert error_of(cpu.load()[50000:], dechirped(part, 5, RATE, 150e6)) < 2e-5


@pytest.mark.parametrize("sweep", [0, 20, 300])
def test_a_result_has_the_share_of_its_sweep_that_was_there(program, sweep):
    values = np.ones((6000, 2))
    values[1000:2000, 1] = values[4000:4010] = np.nan
    # At 1 kHz and 100 kHz, the two sides of the sweep are nearly as long.
    dm = sweep / (K * (99.5e3**-2 - 100.5e3**-2) * 1000)
    stages = [{"type": "mix", "frequency": 0}, {"type": "label", "center_frequency": 1e5}]
    _, shares = holes.values_and_shares(program, values, *stages, {"type": "dechirp", "dm": dm})
    expected = ndimage.uniform_filter1d(1.0 * ~np.isnan(values), sweep + 1, axis=0)
    np.testing.assert_allclose(shares, expected, atol=0.1 if sweep == 20 else 0.03)
    assert (shares[expected < 0.999] < 1).all()
    assert (shares[:3700, 0] == 1).all()
    assert (shares[2300:3700] == 1).all()


@pytest.mark.parametrize(
    ("source", "dm", "cause"),
    [
        ({"sample_rate": RATE}, 1, "needs sky frequencies, and its input has none; give the source a center_frequency"),
        ({"center_frequency": 1e9}, 1, "dechirp needs the stream's rate"),
        (BAND | {"dtype": "f32"}, 1, "put hilbert in front"),
        (BAND | {"center_frequency": 4e5}, 1, "reaches down to -100 kHz"),
        ({"sample_rate": 400e6, "center_frequency": 600e6}, 1000, "split the band into narrower channels with pfb"),
        (BAND | {"channels": 1 << 16}, 10000, "do not fit in memory"),
    ],
)
def test_an_input_that_does_not_suit_is_refused(cpu, source, dm, cause):
    cpu.run([{"type": "signal_source"} | source, {"type": "dechirp", "dm": dm}, SINK], status=2)
    assert cause in cpu.log
