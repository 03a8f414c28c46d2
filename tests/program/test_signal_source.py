import numpy as np
import pytest
from program import SINK, assert_close


def generate(program, engine=None, **params):
    program.run([{"type": "signal_source"} | params, SINK], engine=engine)
    return program.load()


def test_tones_have_their_frequency_amplitude_and_phases(cpu):
    tones = ["-1.5 kHz", {"frequency": 123.456, "amplitude": 0.5, "phase": 30, "phase_step": 45}]
    time = np.arange(5000)[:, None] / 48000
    expected = np.exp(-2j * np.pi * 1500 * time) + 0.5 * np.exp(
        2j * np.pi * 123.456 * time + 1j * np.radians([30, 75, 120])
    )
    for dtype in ("cf32", "cf64", "f32"):
        found = generate(cpu, dtype=dtype, channels=3, sample_rate="48 kHz", tones=tones, frames=5000)
        assert_close(found, expected if dtype[0] == "c" else expected.real)


def test_noise_is_gaussian_white_and_as_strong_as_asked(cpu):
    found = generate(cpu, noise=2, channels=2, frames=200_000)
    assert abs(np.sqrt(np.mean(np.abs(found) ** 2)) - 2) < 0.01
    parts = found.view(np.float32)
    assert np.abs(np.corrcoef(np.hstack([parts[1:], parts[:-1]]).T) - np.eye(8)).max() < 0.01
    assert abs(np.mean(parts**4) / np.mean(parts**2) ** 2 - 3) < 0.03


def test_samples_depend_on_the_seed_and_not_on_the_blocks(cpu):
    params = {"dtype": "ci16", "noise": 0.1, "tones": [{"frequency": 0.1, "amplitude": 0.2}], "frames": 10_000}
    first = generate(cpu, **params)
    assert np.array_equal(first, generate(cpu, {"block": 100, "streams": 3}, **params))
    assert not np.array_equal(first, generate(cpu, seed=1, **params))


@pytest.mark.parametrize("channels", [1, 7, 1500])
def test_pulses_and_noise_are_the_same_in_any_blocks_for_frames_of_any_width(cpu, channels):
    frames = 300_000 // channels
    pulse = {"frequency": 0.01, "delay": 17, "width": 4.5, "period": 30.25}
    pulse |= {"phase_step": 10} if channels > 1 else {}
    params = {"dtype": "cf64", "channels": channels, "frames": frames, "tones": [pulse]}
    frame = np.arange(frames)[:, None]
    is_on = (frame >= 17) & ((frame - 17) % 30.25 < 4.5)
    expected = is_on * np.exp(0.02j * np.pi * frame + 1j * np.radians(10 * np.arange(channels)))
    assert_close(generate(cpu, **params), expected)
    assert np.array_equal(generate(cpu, noise=1, **params), generate(cpu, {"block": 5000}, noise=1, **params))
