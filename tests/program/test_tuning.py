"""True frequencies through mix, fir, map, power, frame and slice."""

import json

import numpy as np
import pytest
from make import dada
from program import SINK, assert_close
from wire import context, pcap, vita49

RADIO = {"name": "in", "type": "signal_source", "sample_rate": 1e6, "center_frequency": 433e6, "frames": 4000}
TONE = RADIO | {"tones": [100e3]}
CPU_ONLY = pytest.mark.cpu_only


def mix(frequency):
    return {"type": "mix", "frequency": frequency}


def formula(expr, **settings):
    return {"type": "map", "expr": expr} | settings


def recorded(program, sideband, *tones):
    """At 1 MS/s round 433 MHz. A tone of 100 kHz lies at 433.1 MHz, or in a lower sideband at 432.9 MHz."""
    samples = sum(np.exp(2j * np.pi * tone / 1e6 * np.arange(4000)) for tone in tones)
    data = np.rint(60 * samples).view("f8").astype(np.int8).tobytes()
    header = {"NPOL": 1, "TSAMP": 1, "FREQ": 433, "BW": 1 if sideband == "upper" else -1}
    return {"type": "file_source", "path": program.write("in.dada", dada(data, **header))}


def strongest(program, *stages, transform=({"type": "fft", "size": 100},)):
    """The frequency that the strongest bin is labelled with."""
    mean = [{"type": "power"}, {"type": "integrate", "count": "all"}]
    program.run([*stages, *transform, *mean, {"type": "file_sink", "path": "out.csv"}])
    labels, values = (row.split(",")[1:] for row in (program.folder / "out.csv").read_text().splitlines())
    return float(labels[np.argmax(np.float64(values))].split("_")[-1].removesuffix("Hz"))


def centre(program, *stages):
    program.run([*stages, {"type": "file_sink", "path": "out.sigmf-meta"}])
    return json.loads((program.folder / "out.sigmf-meta").read_text())["captures"][0].get("core:frequency", 0)


@pytest.mark.parametrize(
    ("source", "shift", "advice"),
    [
        ({}, -433.1e6, "to tune to 433.1 MHz give -100 kHz"),
        ({}, 432.8e6, "to tune to 432.8 MHz give 200 kHz"),
        ({}, 501e3, "from -500 kHz to 500 kHz"),
        (
            {"dtype": "f32"},
            -432.9e6,
            "band, 433 MHz to 433.5 MHz; frequency is an offset from the centre at 433 MHz, from",
        ),
    ],
)
def test_a_shift_beyond_the_band_is_refused_with_the_offset(cpu, source, shift, advice):
    cpu.run([RADIO | source, mix(shift), SINK], status=2)
    assert advice in cpu.log


def test_in_a_lower_sideband_the_offset_has_the_other_sign(cpu):
    cpu.run([recorded(cpu, "lower", 0), mix(-433.1e6), SINK], status=2)
    assert "to tune to 433.1 MHz give 100 kHz" in cpu.log


def test_likewise_once_packets_have_told_the_centre(program):
    packets = [context(16, 1_000_000, 433_000_000), *(vita49(bytes(400), i) for i in range(4))]
    source = {"type": "udp_source", "pcap": program.write("in.pcap", pcap(packets)), "protocol": "vita49"}
    process = program.start([source | {"dtype": "ci16", "sample_rate": 1e6}, mix(-433.1e6), SINK])
    assert "give -100 kHz" in process.communicate()[1].decode()
    assert process.returncode in (1, 2)


def test_likewise_a_tone(cpu):
    cpu.run([RADIO | {"tones": [433.1e6]}, SINK], status=2)
    assert "so give 100 kHz" in cpu.log


def test_without_a_centre_a_shift_may_reach_another_nyquist_zone(cpu):
    source = {"type": "signal_source", "sample_rate": 1e6, "frames": 100, "tones": [200e3]}
    assert centre(cpu, source, mix(-70.2e6), mix(-3e6)) == 73.2e6
    assert_close(np.fromfile(cpu.folder / "out.sigmf-data", np.complex64), np.ones(100))


@pytest.mark.parametrize(("sideband", "sky"), [pytest.param("upper", 433.1e6, marks=CPU_ONLY), ("lower", 432.9e6)])
@pytest.mark.parametrize(
    "stages",
    [
        pytest.param([mix(-130e3)], marks=CPU_ONLY),
        [mix(-80e3), {"type": "fir", "lowpass": 50e3, "down": 5}, mix(30e3)],
        pytest.param([{"type": "fir", "lowpass": 200e3, "up": 2}], marks=CPU_ONLY),
        [formula("2j * x + 0.1"), mix(50e3)],
        pytest.param([formula("x / abs(x)")], marks=CPU_ONLY),
        [{"type": "fft", "size": 8}, {"type": "slice", "start": 1, "stop": 2}],
    ],
)
def test_a_tone_keeps_its_true_frequency(program, sideband, sky, stages):
    assert strongest(program, recorded(program, sideband, 100e3), *stages) == pytest.approx(sky, abs=1)


@pytest.mark.parametrize(("sideband", "sky"), [("upper", 433.1e6), ("lower", 432.9e6)])
def test_likewise_along_the_axis_that_frame_makes(program, sideband, sky):
    transform = [{"type": "frame", "size": 100, "hop": 30}, {"type": "fft", "axis": 0}]
    assert strongest(program, recorded(program, sideband, 100e3), transform=transform) == pytest.approx(sky, abs=1)


def one_sided(program):
    """Complex samples of 1399 to 1401 MHz that start at 0 Hz, with a tone at 1400.6 MHz."""
    tone = np.rint(100 * np.exp(2j * np.pi * 0.8 * np.arange(4000))).view("(2,)f8").astype(np.int8)
    return {"type": "file_source", "path": program.write("in.dada", dada(tone.tobytes(), NPOL=1, DSB=0))}


@pytest.mark.parametrize(
    "stages",
    [
        pytest.param([mix(-200e3)], marks=CPU_ONLY),
        pytest.param([mix(-1e6)], marks=CPU_ONLY),
        [mix(-1.5e6), {"type": "fir", "lowpass": 200e3, "down": 4}],
        [{"type": "fir", "taps": [str(np.exp(1.5j * np.pi * n))[1:-1] for n in range(1, 5)], "down": 2}],
    ],
)
def test_likewise_in_a_band_that_starts_at_0_hz(program, stages):
    assert strongest(program, one_sided(program), *stages) == pytest.approx(1400.6e6, abs=1)


def test_resampling_does_not_join_the_ends_of_such_a_band(cpu):
    cpu.run([one_sided(cpu), {"type": "fir", "lowpass": 200e3, "down": 4}, SINK], status=2)
    assert "{type: mix, frequency: -1 MHz}" in cpu.log


@pytest.mark.parametrize(
    "stages",
    [
        pytest.param([formula("abs(x)")], marks=CPU_ONLY),
        pytest.param([formula("angle(x)")], marks=CPU_ONLY),
        pytest.param([formula("real(x)", to="cf32")], marks=CPU_ONLY),
        pytest.param([formula("x * conj(x)")], marks=CPU_ONLY),
        [{"type": "power"}],
        [{"type": "pfb", "channels": 10}, {"type": "slice", "start": 1, "stop": 2}, formula("imag(x)")],
        [{"name": "late", "type": "fir", "taps": [0, 1]}, formula("x * conj(y)", **{"from": ["in", "late"]})],
    ],
)
def test_what_is_demodulated_has_no_centre(program, stages):
    assert centre(program, TONE, *stages) == 0


def test_real_samples_lose_their_centre_only_with_their_sign(cpu):
    real = TONE | {"dtype": "f32"}
    assert [centre(cpu, real, formula(expr)) for expr in ("2 * x + 1", "abs(x)")] == [433e6, 0]


def test_an_envelope_has_its_own_frequencies_in_either_sideband(cpu):
    beat = recorded(cpu, "lower", 100e3, 130e3)
    assert strongest(cpu, beat, formula("abs(x) ** 2 - 2 * (60 / 128) ** 2")) == 30e3


@pytest.mark.parametrize("sideband", ["lower", "upper"])
@pytest.mark.parametrize("expr", ["conj(x)", "complex(imag(x), real(x)) + 0.1"])
def test_conj_rights_a_lower_sideband_or_swapped_i_and_q(cpu, sideband, expr):
    source = recorded(cpu, sideband, 100e3)
    assert strongest(cpu, source, formula(expr)) == pytest.approx(432.9e6, abs=1)
    assert centre(cpu, source, formula(expr)) == 433e6
    assert np.argmax(abs(np.fft.fft(np.fromfile(cpu.folder / "out.sigmf-data", np.complex64)))) == 3600


def test_a_spectrum_keeps_its_frequencies(cpu):
    assert strongest(cpu, TONE, transform=[{"type": "fft", "size": 100}, formula("abs(x)")]) == 433.1e6


def test_a_map_of_two_inputs_lies_where_its_signal_does(cpu):
    gain = {"name": "gain", "type": "signal_source", "dtype": "f32", "sample_rate": 1e6, "frames": 4000, "tones": [0]}
    for order in (["in", "gain"], ["gain", "in"]):
        assert strongest(cpu, TONE, gain, formula("x * y", **{"from": order})) == 433.1e6
