"""Each shipped instrument, as shipped, gives its physical answer."""

import json

import numpy as np
import pytest
from program import ROOT


def run(program, name):
    program.run(ROOT / f"configs/{name}.yaml")
    assert "warning" not in program.log


def test_the_spectrometer_shows_the_tone_in_its_bin_at_its_power(program):
    run(program, "spectrometer")
    spectra = program.load("spectrum.npy")
    assert list(spectra.argmax(axis=1)) == [2548, 2548]
    floor = 0.1**2 * 4096 * 3 / 8
    assert np.median(spectra) == pytest.approx(10 * np.log10(floor), abs=0.05)
    assert spectra.max() == pytest.approx(10 * np.log10((0.01 * 2048) ** 2 + floor), abs=0.2)


def test_the_down_converter_keeps_its_channel_and_says_where_it_is(program):
    run(program, "down_converter")
    meta = json.loads((program.folder / "channel.sigmf-meta").read_text())
    assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (250e3, 100.3e6)
    samples = np.fromfile(program.folder / "channel.sigmf-data", np.complex64)
    assert len(samples) == 125_000
    amplitudes = np.abs(np.fft.fft(samples[-100_000:])) / 100_000
    assert np.fft.fftfreq(100_000, 1 / 250e3)[amplitudes.argmax()] == pytest.approx(10e3)
    assert amplitudes.max() == pytest.approx(0.1, rel=0.01)
    assert np.sort(amplitudes)[-2] < 0.7 * 10 ** (-55 / 20)


def test_the_channeliser_separates_a_weak_tone_from_a_strong_one(program):
    run(program, "channeliser")
    channels = program.load("channels.npy")
    amplitudes = np.sqrt(np.mean(np.abs(channels) ** 2, axis=0)) / 64
    assert list(np.argsort(amplitudes)[-1:]) == [42]
    assert amplitudes[[42, 45]] == pytest.approx([0.8, 0.0025], rel=0.02)
    assert amplitudes[44] < amplitudes[45] / 10
    assert np.angle(np.vdot(channels[:-1, 42], channels[1:, 42])) / (2 * np.pi) * 100e3 == pytest.approx(20e3, abs=1)


def test_the_beamformer_finds_the_source_at_its_angle(program):
    run(program, "beamformer")
    power = program.load("beam_power.npy")
    assert np.degrees(np.arcsin((power.argmax(axis=1) - 4) / 4)) == pytest.approx([30] * 10)
    assert power.mean(axis=0) == pytest.approx(0.01 / 8 + 0.01 * (np.arange(8) == 6), rel=0.03)


def test_the_correlator_measures_the_phase_between_antennas(program):
    run(program, "correlator")
    visibilities = program.load("visibilities.npy")
    assert visibilities.shape == (2, 4, 4, 256)
    assert np.abs(visibilities[0, 0, 1]).argmax() == 192
    steps = np.subtract.outer(np.arange(4), np.arange(4))
    assert np.abs(np.degrees(np.angle(visibilities[..., 192])) - 40 * steps).max() < 3


def test_the_radar_finds_the_target_at_its_range_and_speed(program):
    run(program, "radar")
    time, index, power = program.load("targets.npy").T
    ranges, speeds = index // 64 * 150, (index % 64 - 32) * 15.625 * 0.05
    assert np.unique(time) == pytest.approx([0, 0.064, 0.128, 0.192])
    assert np.abs(ranges - 45e3).max() <= 450
    assert np.abs(speeds - 12.5).max() < 1
    for dwell in np.unique(time):
        strongest = np.argmax(power * (time == dwell))
        assert (ranges[strongest], speeds[strongest]) == (45e3, 12.5)
