"""fir's designs and `to_rate`, and hilbert."""

import csv
import json

import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from program import SINK, assert_close, noise, wide
from scipy.signal import convolve, firwin, get_window, hilbert
from test_filters import filtered

START = "2024-01-01T12:00:00Z"


def source(program, samples, rate, **settings):
    return {
        "name": "in",
        "type": "file_source",
        "path": program.save("in.npy", samples),
        "sample_rate": rate,
    } | settings


def apply_each(program, samples, rate, stages, **options):
    config = [source(program, samples, rate)]
    for index, stage in enumerate(stages):
        config += [stage | {"from": "in"}, {"type": "file_sink", "path": f"{index}.npy"}]
    program.run(config, **options)
    return [program.load(f"{index}.npy") for index in range(len(stages))]


@pytest.mark.parametrize(("dtype", "block"), [(np.float64, "auto"), (np.complex64, 3000)])
def test_designs_equal_firwin(program, dtype, block):
    samples = noise((3001, 2), dtype)
    # The kind, its edges, its other parameters, and the length that it then has.
    cases = [
        ("highpass", 100, {}, 81),
        ("highpass", 460, {"window": ("kaiser", 6)}, 201),
        ("highpass", 50, {"length": 1}, 1),
        ("bandpass", [100, 150], {}, 161),
        ("bandpass", [100, 160], {"length": 40, "window": ("chebwin", 70), "down": 3}, 40),
        ("bandpass", [50, 400], {"length": 90, "window": "triang", "up": 2}, 90),
        ("bandstop", [40, 300], {}, 201),
        ("bandstop", [200, 300], {"length": 31, "window": "taylor"}, 31),
        ("lowpass", 450, {"window": "boxcar"}, 19),
        ("lowpass", 100, {"length": 32, "window": ("dpss", 2.5)}, 32),
    ]
    stages = [{"type": "fir", kind: edges} | rest for kind, edges, rest, _ in cases]
    results = apply_each(program, samples, 1000, stages, engine={"block": block})
    for (kind, edges, rest, length), found in zip(cases, results, strict=True):
        up, down = rest.get("up", 1), rest.get("down", 1)
        taps = firwin(length, edges, window=rest.get("window", "hamming"), pass_zero=kind, fs=1000 * up)
        assert_close(found, filtered(up * taps, samples, up, down))


@pytest.mark.parametrize(
    ("rate", "to_rate", "up", "down", "block"),
    [
        (2.4e6, 48000, 1, 50, "auto"),
        (250e3, 48000, 24, 125, 9000),
        (44100, 48000, 160, 147, "auto"),
        (48000, 44100, 147, 160, 3000),
        (1e6 / 3, 1e6, 3, 1, 5000),
    ],
)
def test_to_rate_gives_that_rate_from_the_same_start(program, rate, to_rate, up, down, block):
    samples, sink = noise(20_011), {"type": "file_sink", "path": "out.sigmf-meta"}
    stages = [source(program, samples, rate, start_time=START), {"type": "fir", "to_rate": to_rate}, sink]
    program.run(stages, engine={"block": block})
    taps = firwin(52 * max(up, down) + 1, 0.45 * min(rate, to_rate), window=("kaiser", 8), fs=rate * up)
    assert_close(np.fromfile(program.folder / "out.sigmf-data", np.complex64), filtered(up * taps, samples, up, down))
    meta = json.loads((program.folder / "out.sigmf-meta").read_text())
    assert meta["global"]["core:sample_rate"] == to_rate
    assert np.datetime64(meta["captures"][0]["core:datetime"][:-1]) == np.datetime64(START[:-1])


@pytest.mark.parametrize(("rate", "to_rate"), [(2.4e6, 48000), (250e3, 48000), (44100, 48000), (48000, 44100)])
def test_to_rate_passes_its_band_with_a_known_delay_and_no_alias_or_image(cpu, rate, to_rate):
    lower = min(rate, to_rate)
    passed, stopped = np.linspace(-0.4, 0.4, 9) * lower, np.geomspace(lower / 2, rate / 2, 30)
    samples = np.exp(2j * np.pi * np.outer(np.arange(rate // 200) / rate, [*passed, *stopped]))
    found = apply_each(cpu, samples, rate, [{"type": "fir", "to_rate": to_rate}])[0][60:]
    times = np.arange(60, 60 + len(found)) / to_rate - 26 / lower
    assert np.abs(found[:, :9] - np.exp(2j * np.pi * np.outer(times, passed))).max() < 2e-4
    assert np.sqrt(np.mean(np.abs(found[:, 9:]) ** 2, axis=0)).max() < 1e-4


def test_to_rate_takes_a_narrower_design_and_leaves_the_same_rate_alone(cpu):
    samples = noise(3000, np.float64)
    stages = [{"type": "fir", "to_rate": 400, "lowpass": 100}, {"type": "fir", "to_rate": "1 kHz"}]
    narrow, same = apply_each(cpu, samples, 1000, stages)
    assert_close(narrow, filtered(2 * firwin(161, 100, fs=2000), samples, 2, 5))
    assert np.array_equal(same, samples)


def test_a_ratio_that_is_too_fine_is_refused_with_a_rate_that_works(cpu):
    head = source(cpu, noise(10), 1000)
    cpu.run([head, {"type": "fir", "to_rate": 1500.0000123}, SINK], status=2)
    assert "too fine a ratio" in cpu.log
    cpu.run([head, {"type": "fir", "to_rate": cpu.log.split("can be had is ")[1].splitlines()[0]}, SINK])
    assert len(cpu.load()) == 15


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lowpass": 10, "highpass": 5}, "give lowpass or highpass, not both"),
        ({"taps": [1], "bandstop": [5, 9]}, "give taps or bandstop, not both"),
        ({"taps": [1], "window": "hann"}, "window goes with a design"),
        ({"bandpass": 100}, "expected [low, high]"),
        ({"bandpass": ["0.2 kHz", 100]}, "200 Hz is not below"),
        ({"bandpass": [-100, 100]}, "between 0 and 500 Hz"),
        ({"highpass": 500}, "between 0 and 500 Hz"),
        ({"highpass": 100, "length": 64}, "needs an odd length"),
        ({"bandstop": [100, 100.0001]}, "too many taps"),
        ({"lowpass": 100, "length": 2, "window": "hann"}, "no gain"),
        ({"lowpass": 100, "length": 5, "window": ["dpss", 3]}, "less than half"),
        ({"to_rate": 500, "down": 2}, "to_rate chooses up and down"),
        ({"to_rate": 500, "taps": [1]}, "stops aliases"),
        ({"to_rate": 500, "lowpass": 300}, "between 0 and 250 Hz"),
        ({"to_rate": 0}, "above 0 Hz"),
        ({"to_rate": 1e-3}, "resample in two stages"),
        ({"type": "hilbert", "length": 64}, "must be odd"),
    ],
)
def test_a_design_that_cannot_be_had_is_refused(cpu, settings, message):
    cpu.run([source(cpu, noise(10, np.float32), 1000), {"type": "fir"} | settings, SINK], status=2)
    assert message in cpu.log


def analytic(samples, length):
    lags = np.arange(length) - length // 2
    taps = (lags == 0) + 2j / np.pi * (lags % 2) / np.where(lags, lags, 1) * get_window(("kaiser", 8), length, False)
    return convolve(wide(samples), taps.reshape(-1, *[1] * (samples.ndim - 1)))[length // 2 :][: len(samples)]


@pytest.mark.parametrize(("dtype", "shape"), [(np.float32, ()), (np.float64, ()), (np.int16, (3,))])
@pytest.mark.parametrize("block", ["auto", 1500])
def test_hilbert_equals_its_definition(program, dtype, shape, block):
    samples, lengths = noise((9001, *shape), dtype), [3, 33, 255, 4001]
    stages = [{"type": "hilbert", "length": length} for length in lengths]
    for length, found in zip(lengths, program.apply_each(samples, stages, engine={"block": block}), strict=True):
        assert found.dtype == np.result_type(dtype, np.complex64)
        expected = analytic(samples / (32768 if dtype == np.int16 else 1), length)
        assert_close(found, expected)
        assert_close(found[-length:], expected[-length:])


@pytest.mark.parametrize("length", [31, 255])
def test_hilbert_equals_scipy_within_its_band(program, length):
    bins = noise(4097, np.complex128) * (np.abs(np.fft.rfftfreq(8192) - 0.25) < 0.25 - 3 / length)
    samples = np.fft.irfft(bins).astype(np.float32)
    found = program.apply(samples, {"type": "hilbert", "length": length})
    expected = hilbert(wide(samples))
    assert np.linalg.norm((found - expected)[length:-length]) < 3e-4 * np.linalg.norm(expected[length:-length])


@pytest.mark.parametrize("frames", [0, 1, 16, 17, 700])
def test_hilbert_of_input_shorter_than_its_filter(program, frames):
    samples, lengths = noise(frames, np.float32), [33, 4001]
    results = program.apply_each(samples, [{"type": "hilbert", "length": length} for length in lengths])
    for length, found in zip(lengths, results, strict=True):
        assert len(found) == frames
        if frames:
            assert_close(found, analytic(samples, length))


@pytest.mark.parametrize(("dtype", "length"), [(np.float32, 255), (np.float32, 4001), (np.float64, 1001)])
def test_hilbert_is_exact_in_a_quiet_end_and_beside_a_nan(program, dtype, length):
    samples = noise((20_011, 2), dtype)
    samples[-length - 5 :] *= 1e-9
    samples[-3, 1] = np.nan
    found = program.apply(samples, {"type": "hilbert", "length": length})
    assert_close(found[-length // 2 :, 0], analytic(samples[-length - 5 :, 0], length)[-length // 2 :])
    assert list(np.flatnonzero(np.isnan(found[:, 1]))) == list(range(len(samples) - 3 - length // 2, len(samples)))


@pytest.mark.parametrize("engine", [{}, {"block": 64}, {"block": "4KiB", "graphs": True}, {"fuse": False}])
@pytest.mark.parametrize("length", [15, 1025])
def test_hilbert_pads_what_its_neighbours_make_of_the_samples(program, length, engine):
    samples = noise(4096, np.float32)
    stages = {"type": "map", "expr": "x + 3"}, {"type": "hilbert", "length": length}, {"type": "power"}
    assert_close(program.apply(samples, *stages, engine=engine), abs(analytic(samples + 3, length)) ** 2)
    assert program.counts("hilbert") == {}


def test_hilbert_gives_all_frames_of_a_pipe(program):
    samples = noise(1000, np.float32)
    program.run(
        [{"type": "file_source", "path": "-", "dtype": "f32"}, {"type": "hilbert"}, SINK], feed=samples.tobytes()
    )
    assert_close(program.load(), analytic(samples, 255))


@NEEDS_MPI
@pytest.mark.parametrize("frames", [100, 500, 9001])
def test_hilbert_gives_all_frames_when_ranks_share_them(program, frames):
    samples = noise(frames, np.float32)
    stages = {"type": "hilbert"}, {"type": "map", "expr": "real(x) + imag(x)"}, {"type": "hilbert", "length": 33}
    first = analytic(samples, 255)
    assert_close(on(program, 3).apply(samples, *stages, engine=BY_TIME), analytic(first.real + first.imag, 33))


@pytest.mark.parametrize(("sideband", "frequency"), [("upper", 7_000_375), ("lower", 6_999_625)])
def test_a_burst_keeps_its_time_and_frequency_through_hilbert(program, sideband, frequency):
    n = np.arange(3000)
    burst = np.cos(2 * np.pi * 0.375 * n) * np.exp(-(((n - 1056) / 15) ** 2))
    head = source(program, burst.astype(np.float32), 1000, center_frequency=7e6, sideband=sideband)
    spectra = [{"type": "fft", "size": 64}, {"type": "power"}, {"type": "file_sink", "path": "out.csv"}]
    program.run([head, {"type": "hilbert"}, *spectra])
    names, *rows = csv.reader((program.folder / "out.csv").read_text().splitlines())
    table = np.array(rows, float)
    row, column = np.unravel_index(table.argmax(), table.shape)
    assert (table[row, 0], names[column]) == (1.024, f"value_{frequency}Hz")
    # The mirror image is gone.
    assert table[row, 33:].max() < 1e-4 * table.max()


def test_hilbert_refuses_complex_samples(cpu):
    cpu.run([source(cpu, noise(10), 1000), {"type": "hilbert"}, SINK], status=2)
    assert "takes real samples" in cpu.log


@pytest.mark.parametrize("design", [{"bandpass": ["4 kHz", "6 kHz"]}, {"highpass": "1 kHz"}])
def test_a_band_that_would_alias_is_refused(cpu, design):
    source = {"type": "signal_source", "sample_rate": 48000, "frames": 100}
    cpu.run([source, {"type": "fir", "down": 6} | design, {"type": "null_sink"}], status=2)
    assert "above 4 kHz, which is half the new rate" in cpu.log
