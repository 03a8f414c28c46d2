"""stokes, and configs/pulsar.yaml on its own signal, on a pulsar that NumPy has dispersed, and on real recordings."""

import holes
import make
import numpy as np
import pytest
from program import ROOT, SINK, assert_close, noise
from pulsars import K, bins_of, channels, dechirped, error_of, folded, stokes

CONFIG = ROOT / "configs/pulsar.yaml"


def run_config(program, *settings, **variables):
    program.run(CONFIG, *(f"--set={each}" for each in settings), *(f"--set=vars.{k}={v}" for k, v in variables.items()))
    assert (program.folder / "profile.png").read_bytes().startswith(b"\x89PNG")
    return program.load("profile.npy")


@pytest.mark.parametrize(
    ("dtype", "shape", "axis"), [(np.complex64, (2,), 0), (np.complex64, (3, 2, 37), 1), (np.complex128, (5, 2), 1)]
)
def test_stokes_equals_its_formula(program, dtype, shape, axis):
    samples = noise((1001, *shape), dtype)
    found = program.apply(samples, {"type": "stokes", "axis": axis}, engine={"block": "50KiB"})
    assert found.dtype == samples.real.dtype
    assert_close(found, stokes(samples, axis))


def test_stokes_takes_its_axis_by_name_and_fuses_with_its_neighbours(program):
    stored = noise((1001, 3, 2, 2), np.int8)
    source = {"type": "file_source", "path": program.write("raw", stored.tobytes()), "dtype": "ci8", "shape": [3, 2]}
    source["axes"] = [channels(1e9, 1e6), "polarisation"]
    scaled = {"type": "map", "expr": "x * g", "constants": {"g": [1, 2, 3, 4]}}
    program.run([source, {"type": "stokes", "axis": "polarisation"}, scaled, SINK])
    assert_close(program.load(), stokes(stored @ [1, 1j] / 128, 1) * [1, 2, 3, 4])
    assert sum("fused_into" in stage for stage in program.report["stages"]) == 2 * (program.backend == "cuda")


def test_the_profile_has_named_axes(cpu):
    source = {"type": "signal_source", "shape": [2, 3], "frames": 99, "sample_rate": 1e3}
    stages = [{"type": "stokes"}, {"type": "fold", "period": 0.01, "bins": 4}, {"type": "file_sink", "path": "out.h5"}]
    cpu.run([source | {"axes": ["polarisation", channels(1e9, 1e3)]}, *stages])
    assert cpu.info("out.h5")["axes"] == [
        {"name": "stokes", "values": ["I", "Q", "U", "V"]},
        channels(1e9, 1e3),
        {"name": "phase", "unit": "turns", "origin": 0, "step": 0.25},
    ]


def test_stokes_of_one_lost_polarisation_is_marked(program):
    values = np.ones((4, 2, 2))
    values[1, 0, 1] = values[2] = np.nan
    _, shares = holes.values_and_shares(program, values, {"type": "mix", "frequency": 0}, {"type": "stokes"})
    np.testing.assert_array_equal((shares < 1).all(axis=1), np.isnan(values).any(axis=1))
    np.testing.assert_array_equal((shares == 0).any(axis=1), np.isnan(values).all(axis=1))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"channels": 3}, "is not of length 2"),
        ({"channels": 2, "dtype": "f32"}, "stokes needs complex samples"),
        ({"shape": [2, 2], "axes": [channels(1e9, 1e6), "polarisation"]}, "is one of frequencies"),
    ],
)
def test_stokes_refuses_what_is_not_two_polarisations(cpu, source, cause):
    cpu.run([{"type": "signal_source"} | source, {"type": "stokes"}, SINK], status=2)
    assert cause in cpu.log


def test_channels_that_start_at_0_hz_have_their_power_in_their_middles(cpu):
    data = make.dada(bytes(160), NCHAN=4, FREQ=400, BW=4, TSAMP=1, ORDER="TPF", DSB=0)
    source = {"type": "file_source", "path": cpu.write("in.dada", data)}
    cpu.run([source, {"type": "stokes"}, {"type": "file_sink", "path": "out.h5"}])
    assert cpu.info("out.h5")["axes"][1] == channels(398.5e6, 1e6)


def test_losses_at_one_phase_leave_no_dip_in_the_profile(program):
    values = np.sign(noise((20000, 2), np.float64))
    values.reshape(10, 2000, 2)[:, 300:500] = np.nan
    stages = [{"type": "mix", "frequency": 0}, {"type": "label", "center_frequency": 1e5}]
    stages += [{"type": "dechirp", "dm": 1e-8}, {"type": "stokes"}]
    stages += [{"type": "fold", "period": 1, "bins": 10, "weights": True}]
    sinks = [SINK | {"from": "fold"}, {"type": "file_sink", "from": "fold.1", "path": "weights.npy"}]
    program.run([*holes.source_of(program, values), *stages, *sinks])
    np.testing.assert_allclose(program.load()[0, 0], 2, rtol=0.05)
    np.testing.assert_array_equal(program.load("weights.npy")[0, 0] < 1, [0, 0, 1, 1, 1, 1, 0, 0, 0, 0])


def test_the_generated_pulsar_shows_only_once_it_is_dechirped(program):
    phase = (np.arange(256) + 0.5) / 256
    pulse = (np.exp(-(((phase - 0.3) / 0.02) ** 2)) + 0.6 * np.exp(-(((phase - 0.7) / 0.03) ** 2))) ** 2
    expected = 0.01 * np.outer([1.4025, 0.5975, 1, -0.5], pulse) + [[0.02], [0], [0], [0]]
    assert abs(run_config(program)[0] - expected).max() < 1e-3
    assert np.ptp(run_config(program, "dechirp.dm=0", "in/vars.rate=1MHz")[0, 0]) < 0.2 * np.ptp(expected[0])


@pytest.mark.parametrize("sideband", [1, -1])
def test_a_pulsar_in_four_channels_of_a_recording_gives_one_narrow_pulse(program, sideband):
    """The sky's signal is dispersed over the whole band at once, from an infinite frequency, and then cut up."""
    frames, period, dm = 60000, 0.012, 6
    sky = 400e6 + np.fft.fftshift(np.fft.fftfreq(4 * frames, 1 / 4e6))
    is_on = abs(np.arange(4 * frames) / 4e6 / period % 1 - 0.5) < 0.004
    spectrum = np.fft.fftshift(np.fft.fft(noise((4 * frames, 2)) * is_on[:, None], axis=0), 0)
    spectrum *= np.exp(2j * np.pi * K * dm / sky)[:, None]
    parts = np.fft.ifft(np.fft.ifftshift(spectrum.reshape(4, frames, 2), 1), axis=1) * 30
    stored = np.ascontiguousarray((parts if sideband > 0 else parts[::-1].conj()).swapaxes(0, 1))
    data = np.round(stored.astype(complex).view(float)).astype(np.int8).tobytes()
    program.write("in.dada", make.dada(data, NCHAN=4, FREQ=400, BW=4 * sideband, TSAMP=1, ORDER="TFP"))
    settings = ["in.include=sources/file.yaml", "in/file.path=in.dada"]
    found = run_config(program, *settings, dm=dm, period=period, bins=64, pol=1)
    peak = int(64 * (0.5 + K * dm / 401.5e6**2 / period)) % 64
    for profile in found[0, :, 0]:
        assert profile[peak - 1 : peak + 2].sum() > 0.95 * profile.sum()


@pytest.mark.parametrize(
    ("name", "given", "dm", "period"),
    [
        ("dada/sample.dada", {}, 0.02, 1.234e-4),
        ("dada/sample_mkbf.dada", {}, 1, 1.234e-4),
        ("guppi/sample_puppi.raw", {}, 39.7, 0.00166275),
        ("vdif/sample_mwa.vdif", {"sample_rate": 1.28e6, "center_frequency": 150e6}, 0.05, 1.234e-4),
    ],
)
def test_real_recordings_are_folded(program, recordings, name, given, dm, period):
    settings = [f"in/file.{key}={value}" for key, value in ({"path": recordings / name} | given).items()]
    found = run_config(program, "in.include=sources/file.yaml", *settings, dm=dm, period=period, bins=8)[0]
    info = program.info(recordings / name) | given
    stored = program.read(recordings / name)
    samples = stored if np.iscomplexobj(stored) else stored @ [1, 1j] / 128
    middles = np.array([info["center_frequency"]])
    if samples.ndim > 2:
        middles = info["axes"][1]["origin"] + info["axes"][1]["step"] * np.arange(samples.shape[2])
    # All channels are folded, and a few are checked.
    some = slice(None, None, 100 if len(middles) > 100 else 1)
    samples = samples.reshape(len(samples), 2, -1)[..., some]
    places = bins_of(range(len(samples)), info["sample_rate"], period, 8)
    profiles = folded(stokes(dechirped(samples, dm, info["sample_rate"], middles[some])), places, 8)
    delays = np.round(8 * K * dm * (middles**-2 - middles.max() ** -2) / period).astype(int)[some]
    expected = np.stack([np.roll(profiles[:, i], -delay, -1) for i, delay in enumerate(delays)], 1)
    assert error_of(found.reshape(4, -1, 8)[:, some], expected) < 1e-3


def test_real_samples_of_a_vlbi_station_are_folded(program, recordings):
    path = recordings / "vdif/sample.vdif"
    settings = ["in.include=sources/real_voltages.yaml", f"in/file.path={path}"]
    found = run_config(program, *settings, first_edge="1626MHz", channel_step="16MHz", dm=0.1, period=1e-4, bins=8)
    # An analytic signal has twice the power of the real one.
    x, y = 2 * (program.read(path) ** 2).mean(axis=0).reshape(4, 2).T
    np.testing.assert_allclose(found[0, :2].mean(axis=-1), [x + y, x - y], atol=0.02 * (x + y).mean())
