"""A tone in a telescope's voltages comes out at its frequency in the sky, and a filterbank's values are counts."""

import csv

import make
import numpy as np
import pytest
from program import SINK, noise

TIME = np.arange(256)


def tone(cycles, parts):
    """In 16 samples."""
    wave = 100 * np.exp(2j * np.pi * cycles * TIME / 16)
    return np.round(np.stack([wave.real, wave.imag], -1)[:, :parts]).astype(np.int8)


def spectrum(program, data, **fft):
    """The frequency of each column in MHz, and that of the strongest."""
    stages = [{"type": "fft", "size": 16} | fft, {"type": "power"}, {"type": "file_sink", "path": "out.csv"}]
    program.run([{"type": "file_source", "path": program.write("recording", data)}, *stages])
    assert "warning" not in program.log
    names, first = list(csv.reader((program.folder / "out.csv").read_text().splitlines()))[:2]
    frequencies = [float(name.removeprefix("value_").removesuffix("Hz")) / 1e6 for name in names[1:]]
    return sorted(frequencies), frequencies[np.argmax(np.array(first[1:], float))]


@pytest.mark.parametrize(
    ("keys", "cycles", "bins", "sky"),
    [
        ({"BW": 16}, 4, range(1392, 1408), 1404),
        ({"BW": -16}, 4, range(1393, 1409), 1396),
        ({"BW": 16, "DSB": 0}, 4, range(1392, 1408), 1396),
        ({"BW": 16, "DSB": 0}, 13, range(1392, 1408), 1405),
        ({"BW": -16, "DSB": 0}, 13, range(1393, 1409), 1395),
        ({"BW": 8, "NDIM": 1}, 3, range(1396, 1405), 1399),
        ({"BW": -8, "NDIM": 1}, 3, range(1396, 1405), 1401),
        ({"BW": -8, "NDIM": 1, "DSB": 0}, 3, range(1396, 1405), 1401),
    ],
)
def test_dada(program, keys, cycles, bins, sky):
    samples = tone(cycles, keys.get("NDIM", 2))
    data = make.dada(samples.tobytes(), NPOL=1, TSAMP=0.0625, **keys)
    assert spectrum(program, data) == (list(bins), sky)
    if "NDIM" not in keys:
        assert spectrum(program, data, shift=True) == (list(bins), sky)
    assert program.info(data)["sideband"] == ("lower" if keys["BW"] < 0 else "upper")
    assert np.array_equal(program.read(data), samples.squeeze())


def channel_of_tone(program, data, channel):
    path = program.write("recording", data)
    pick = {"type": "slice", "axis": -1, "start": channel, "stop": channel + 1}
    stages = [pick, {"type": "fft", "size": 16}, {"type": "power"}, {"type": "file_sink", "path": "out.fil"}]
    program.run([{"type": "file_source", "path": path}, *stages])
    found = program.info("out.fil")
    return (found["first_channel"] + found["channel_spacing"] * program.read("out.fil")[0].argmax()) / 1e6


@pytest.mark.parametrize(("width", "sky"), [(16, 1399), (-16, 1401)])
def test_a_channel_of_guppi(program, width, sky):
    samples = np.zeros((256, 1, 4, 2), np.int8)
    samples[:, 0, 1] = tone(4, 2)
    (data,) = make.guppi_blocks(samples, 256, NPOL=1, OBSFREQ=1400.0, OBSBW=width, TBIN=2.5e-7)
    assert channel_of_tone(program, data, 1) == pytest.approx(sky)


@pytest.mark.parametrize(("width", "sky"), [(32, 1395), (-32, 1405)])
def test_a_channel_of_real_samples_starts_at_its_edge(program, width, sky):
    samples = np.zeros((256, 4), np.int8)
    samples[:, 1:2] = tone(3, 1)
    data = make.dada(samples.tobytes(), NDIM=1, NPOL=1, NCHAN=4, BW=width, TSAMP=0.0625)
    assert channel_of_tone(program, data, 1) == pytest.approx(sky)


def test_powers_whose_channels_fall_have_no_sideband(cpu):
    filterbank = cpu.info(make.sigproc(bytes(8), nchans=4, nbits=8))
    detected = cpu.info(make.dada(bytes(8), NDIM=1, NPOL=1, NCHAN=4, BW=-4, STATE="Intensity"))
    assert (filterbank["sideband"], filterbank["first_channel"]) == ("upper", 1500e6)
    assert (detected["sideband"], detected["first_channel"]) == ("upper", 1401.5e6)


def test_files_of_different_sidebands_are_not_joined(cpu):
    paths = [cpu.write(f"{width}.dada", make.dada(bytes(8), BW=width)) for width in (2, -2)]
    assert "its sideband" in cpu.read(paths, status=2)


def filterbank(program, counts, bits):
    data = make.sigproc(make.pack(counts, bits), nchans=counts.shape[1], nbits=bits)
    return {"type": "file_source", "path": program.write("in.fil", data)}


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16])
def test_a_filterbank_gives_its_counts(program, bits):
    counts = noise((50, 16), np.uint16) >> (16 - bits)
    program.run([filterbank(program, counts, bits), {"type": "map", "expr": "10*log10(x + 1)"}, SINK])
    assert np.allclose(program.load(), 10 * np.log10(counts + 1.0), rtol=1e-5, atol=1e-6)


def test_a_real_filterbank_in_decibels(program, recordings):
    path = recordings / "sigproc/small.fil"
    program.run([{"type": "file_source", "path": str(path)}, {"type": "map", "expr": "10*log10(x)"}, SINK])
    counts = np.fromfile(path, np.uint8, offset=389).reshape(10, 336)
    assert np.allclose(program.load(), 10 * np.log10(counts.astype(float)), rtol=1e-5)


def test_cfar_finds_a_line_in_a_filterbank_of_8_bits(program):
    counts = 7 + noise((20, 64), np.uint8) % 3
    counts[:, 40] = 200
    program.run([filterbank(program, counts, 8), {"type": "detect", "method": "cfar", "threshold": 10}, SINK])
    assert program.load()[:, 1:].tolist() == [[40, 200]] * 20


@pytest.mark.parametrize("bits", [2, 4])
def test_packed_unsigned_iq_has_its_zero_at_the_middle_code(program, bits):
    codes = noise((100, 2), np.uint8) >> (8 - bits)
    source = {"type": "file_source", "path": program.write("in.raw", make.pack(codes, bits)), "dtype": f"cu{bits}"}
    program.run([source, {"type": "convert", "to": "cf32"}, SINK])
    assert np.array_equal(program.load(), (codes / 2 ** (bits - 1) - 1) @ [1, 1j])
