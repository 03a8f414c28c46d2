"""fft and pfb take each input's delay out: whole samples before the transform, and the rest as a phase after it."""

import json

import make
import numpy as np
import pytest
from holes import source_of
from job import BY_TIME, NEEDS_MPI, on
from program import SINK, assert_close, noise, wide
from scipy import signal
from test_captures import stamp
from test_real_sizes import random_integers, raw_source

RATE, CENTER = 1e6, 1.4e9
TUNED = {"sample_rate": RATE, "center_frequency": CENTER}
DELAYS = [0, 13.3e-6, -71.8e-6]
RATES = [0, 2e-7, -3e-7]


def weights_of(stage):
    if stage["type"] == "fft":
        return signal.get_window(stage.get("window", "boxcar"), stage["size"])
    length = stage["channels"] * stage.get("taps", 4)
    return np.sinc((np.arange(length) - length / 2) / stage["channels"]) * signal.get_window("hann", length)


def per_input(values, shape):
    values = np.array(values, float)
    return np.broadcast_to(values.reshape(values.shape + (1,) * (len(shape) - values.ndim)), shape).ravel()


def moved_windows(samples, stage, rate):
    """[step, input, point] with zeros outside the stream, and by [step, input] the shift and the delay."""
    h, shape = weights_of(stage), samples.shape[1:]
    hop = stage.get("hop", stage.get("size", stage.get("channels")))
    steps = max(0, (len(samples) - len(h)) // hop + 1)
    if stage.get("tail") == "keep":
        steps += len(samples) > (steps * hop + max(0, len(h) - hop) if steps else 0)
    delays, rates = (per_input(stage.get(key, 0), shape) for key in ("delays", "delay_rates"))
    starts = np.arange(steps)[:, None] * hop
    times = (starts + (len(h) - np.all(h == 1)) / 2) / rate
    shifts = np.rint((delays + rates * times) / (1 - rates) * rate).astype(int)
    unmoved = starts[..., None] + np.arange(len(h))
    frames = unmoved + shifts[..., None]
    is_there = (frames >= 0) & (np.maximum(frames, unmoved) < len(samples))
    inputs = wide(samples).reshape(len(samples), -1)
    windows = inputs[frames.clip(0, len(samples) - 1), np.arange(len(delays))[:, None]] * is_there
    return windows, shifts, delays + rates * (times + shifts / rate)


def expected_spectra(samples, stage, center=CENTER, sideband=1):
    points = stage.get("size", stage.get("channels"))
    windows, shifts, delays = moved_windows(samples, stage, RATE)
    rows = (windows * weights_of(stage)).reshape(*shifts.shape, -1, points).sum(axis=2)
    transform, bins = (np.fft.fft, np.fft.fftfreq) if np.iscomplexobj(samples) else (np.fft.rfft, np.fft.rfftfreq)
    turns = (delays * RATE - shifts)[..., None] * bins(points) + (sideband * center * delays)[..., None]
    spectra = (transform(rows) * np.exp(2j * np.pi * turns)).reshape(len(rows), *samples.shape[1:], -1)
    return np.fft.fftshift(spectra, -1) if stage.get("shift") else spectra


def run(program, samples, *stages, source=TUNED, schedule=(), **options):
    first = {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)} | source
    program.run(json.dumps({"stages": [first, *stages, SINK], "schedule": schedule}), **options)
    return program.load() if options.get("status", 0) == 0 else program.log


def sky(times, delays, center=CENTER, sideband=1, size=32):
    """What inputs receive of a source with a line in the middle of each bin. `delays` is by [time, input]."""
    lines = np.arange(3 - size // 2, size // 2 - 2) * RATE / size
    phases = np.random.default_rng(0).random(len(lines))
    band = np.exp(2j * np.pi * ((times[:, None] - delays)[..., None] * lines + phases)).sum(axis=-1)
    return band * np.exp(-2j * np.pi * sideband * center * delays)


def assert_aligned(spectra, error=1e-3):
    assert np.abs(spectra - spectra[:, :1]).max() < error * np.abs(spectra).max()


def fast(count, seed=0):
    """Delays and rates that move a window by a sample every few steps."""
    rng = np.random.default_rng(seed)
    return {"delays": rng.uniform(-3e-4, 3e-4, count).tolist(), "delay_rates": rng.uniform(-2e-3, 2e-3, count).tolist()}


# Between them, these take each of the GPU's ways: one sweep, two, and cuFFT.
CASES = [
    (np.complex64, (3001, 3), {"type": "fft", "size": 64} | fast(3)),
    (np.complex64, (3001, 3, 2), {"type": "fft", "size": 45, "hop": 17, "shift": True, "tail": "keep"} | fast(3)),
    (np.complex64, (2000, 2, 2), {"type": "fft", "size": 32, "window": "hann", "shift": True} | fast((2, 2))),
    (np.float32, (3040, 2), {"type": "fft", "size": 30, "hop": 100} | fast(2)),
    (np.float32, (3060, 2), {"type": "fft", "size": 31, "hop": 100, "tail": "keep"} | fast(2)),
    (np.float32, (20_100, 2), {"type": "fft", "size": 16, "hop": 5000, "delays": [1e-4, -5.5e-6]}),
    (np.complex64, (900,), {"type": "fft", "size": 37, "delays": -20.25e-6}),
    (np.complex128, (2000, 3), {"type": "pfb", "channels": 16, "taps": 3} | fast(3)),
    (np.float64, (2000, 3), {"type": "pfb", "channels": 20, "delay_rates": [1e-3, 0, -1e-3]}),
    (np.complex64, (6000, 5), {"type": "pfb", "channels": 24, "taps": 19, "shift": True, "delays": fast(5)["delays"]}),
    (np.float32, (9000, 7), {"type": "pfb", "channels": 100, "taps": 8} | fast(7)),
    (np.complex64, (50_000, 3), {"type": "pfb", "channels": 8192, "taps": 2, "delays": DELAYS}),
    (np.complex64, (40, 3), {"type": "fft", "size": 64, "tail": "keep", "delays": DELAYS}),
]


@pytest.mark.parametrize("engine", [{}, {"block": "3KiB"}, {"block": "20KiB", "fuse": False}], ids=str)
def test_spectra_equal_those_of_shifted_windows_with_their_phases(program, engine):
    stages, expected = [], []
    for index, (dtype, shape, stage) in enumerate(CASES):
        samples = noise(shape, dtype, index)
        source = {"type": "file_source", "path": program.save(f"in{index}.npy", samples), "sample_rate": RATE}
        stages += [source | {"center_frequency": 3e5}, stage, {"type": "file_sink", "path": f"{index}.npy"}]
        expected.append(expected_spectra(samples, stage, 3e5))
    program.run(stages, engine=engine)
    for index, spectra in enumerate(expected):
        assert_close(program.load(f"{index}.npy"), spectra)


@pytest.mark.parametrize(
    ("size", "hop", "tail"), [(64, 64, "drop"), (64, 24, "keep"), (30, 100, "drop"), (30, 100, "keep")]
)
def test_delays_leave_as_many_spectra_and_as_many_frames_over(cpu, size, hop, tail):
    plain = {"type": "fft", "size": size, "hop": hop, "tail": tail}
    stages, lengths = [], [0, 20, 1000, 1010, 1030, 1050]
    for frames in lengths:
        stages += [{"name": f"in{frames}", "type": "signal_source", "channels": 3, "frames": frames} | TUNED]
        for name, more in {"plain": {}, "delayed": {"delays": DELAYS}}.items():
            stages += [plain | more | {"name": f"{name}{frames}", "from": f"in{frames}"}, {"type": "null_sink"}]
    cpu.run(stages)
    for frames in lengths:
        assert cpu.stage(f"delayed{frames}")["frames_out"] == cpu.stage(f"plain{frames}")["frames_out"]
        assert cpu.counts(f"delayed{frames}") == cpu.counts(f"plain{frames}")


@pytest.mark.parametrize(("dtype", "inputs"), [("ci8", 54), ("i16", 3), ("cu8", 2)])
def test_stored_integers_are_delayed_as_they_are_loaded(program, dtype, inputs):
    stored, samples = random_integers((5000, inputs), dtype.replace("u", "i"))
    if dtype == "cu8":
        stored, samples = stored.view(np.uint8) ^ 128, samples + (0.5 + 0.5j) / 128
    stage = {"type": "pfb", "channels": 64, "taps": 8, "delays": fast(inputs)["delays"], "delay_rates": 1e-7}
    program.run([raw_source(program, stored, dtype) | TUNED, stage, SINK])
    assert_close(program.load(), expected_spectra(samples, stage))


def test_stages_on_either_side_see_the_right_frames(program):
    samples = noise((4000, 3))
    stage = {"type": "fft", "size": 32, "delays": DELAYS}
    after = [{"type": "map", "expr": "x * 2"}, {"type": "integrate", "count": 1}]
    found = run(program, samples, {"type": "mix", "frequency": 1e5}, stage, *after, engine={"block": "8KiB"})
    mixed = samples * np.exp(2j * np.pi * 0.1 * np.arange(4000))[:, None]
    assert_close(found[3:-1], 2 * expected_spectra(mixed, stage, CENTER - 1e5)[3:-1])


def test_a_scaling_holds_with_delays(program):
    samples = noise((640, 2), np.float32)
    stage = {"type": "fft", "size": 64, "scaling": "density"}
    assert_close(run(program, samples, stage | {"delays": 0}), wide(run(program, samples, stage)))


@pytest.mark.parametrize("sideband", ["upper", "lower"])
@pytest.mark.parametrize("is_real", [False, True])
def test_a_moving_source_comes_out_alike_on_all_inputs(program, sideband, is_real):
    times = np.arange(4000) / RATE
    delays = DELAYS + times[:, None] * np.multiply(RATES, 0.01)
    sign = 1 if sideband == "upper" else -1
    samples = sky(times, delays, sideband=sign)
    if is_real:
        tones = np.exp(2j * np.pi * (times[:, None] - delays)[..., None] * np.array([3, 7, 12]) * RATE / 32)
        samples = (tones.sum(axis=-1) * np.exp(-2j * np.pi * sign * CENTER * delays)).real
    stage = {"type": "pfb", "channels": 32, "delays": DELAYS, "delay_rates": np.multiply(RATES, 0.01).tolist()}
    assert_aligned(run(program, samples, stage, source=TUNED | {"sideband": sideband})[3:-1], 3e-3)


def test_each_coarse_channel_has_the_fringe_of_its_own_frequency(program):
    times, centers = np.arange(1000) / RATE, [1.5e9, 1.499e9]
    samples = np.stack([sky(times, np.tile(DELAYS, (1000, 1)), center) for center in centers], axis=-1)
    axes = ["antenna", {"name": "frequency", "unit": "Hz", "origin": 1.5e9, "step": -1e6}]
    stage = {"type": "fft", "size": 32, "delays": DELAYS}
    assert_aligned(run(program, samples, stage, source={"sample_rate": RATE, "axes": axes})[3:-1])


def test_a_band_that_is_not_centred_on_zero_has_its_own_frequencies(program):
    # The inverse transform of a spectrum's upper half gives a band from 0 Hz to the rate.
    frames, delays = np.arange(64), np.array([0, 0.3, -0.4])
    samples = np.exp(2j * np.pi * (frames[:, None] - delays)[..., None] * np.array([1, 5, 7]) / 16).sum(axis=-1)
    half = [{"type": "fft", "size": 64}, {"type": "slice", "axis": 1, "stop": 32}]
    back = [{"type": "fft", "axis": 1, "inverse": True}, {"type": "unframe"}]
    stage = {"type": "fft", "size": 8, "delays": (delays / RATE).tolist()}
    assert_aligned(run(program, samples, *half, *back, stage, source={"sample_rate": RATE})[:, :, 1:])


def record_with_jump(program, samples, at, seconds, centers):
    captures = [
        {"sample_start": 0, "frequency": centers[0], "datetime": stamp(0)},
        {"sample_start": at, "frequency": centers[1], "datetime": stamp(seconds)},
    ]
    program.write("rec.sigmf-data", samples.astype(np.complex64).tobytes())
    path = program.write("rec.sigmf-meta", make.sigmf("cf32_le", captures, sample_rate=RATE, num_channels=3))
    return {"type": "file_source", "path": path}


@pytest.mark.parametrize("block", ["auto", "2KiB"])
def test_phases_hold_a_day_later_and_after_a_retune(program, block):
    times = np.arange(2048) / RATE + np.repeat([0, 86400], 1024)
    rates, centers = np.array([0, 1e-9, -1e-9]), np.repeat([10e9, 9e9], 1024)[:, None]
    samples = sky(times, DELAYS + times[:, None] * rates, centers)
    stage = {"type": "fft", "size": 32, "delays": DELAYS, "delay_rates": rates.tolist()}
    source = record_with_jump(program, samples, 1024, times[1024], [10e9, 9e9])
    program.run([source, stage, SINK], engine={"block": block})
    assert_aligned(program.load()[np.r_[3:31, 38:60]], 3e-3)


@pytest.mark.parametrize("block", ["auto", "2KiB"])
@pytest.mark.parametrize("gives_delays", [False, True])
def test_a_model_is_fed_piece_by_piece_in_true_time_with_no_jump_in_phase(program, block, gives_delays):
    # The rates change before a jump in time, and after it.
    times = np.arange(4096) / RATE + np.repeat([0, 10], 2048)
    knots, rates = times[[0, 1024, 3072]], np.array([[0, 2e-9, 1e-9], [0, -3e-9, 2e-9], [0, 1e-9, -3e-9]])
    delays = DELAYS + (times[:, None] - knots).clip(0, np.diff(knots, append=np.inf)) @ rates
    schedule = [
        {
            "at": frame,
            "set": {"fft.delay_rates": rate.tolist()} | {"fft.delays": delays[frame].tolist()}
            if gives_delays
            else {"fft.delay_rates": rate.tolist()},
        }
        for frame, rate in zip([1024, 3072], rates[1:], strict=True)
    ]
    source = record_with_jump(program, sky(times, delays), 2048, times[2048], [CENTER] * 2)
    stage = {"type": "fft", "size": 32, "delays": DELAYS, "delay_rates": rates[0].tolist()}
    program.run(json.dumps({"stages": [source, stage, SINK], "schedule": schedule}), engine={"block": block})
    assert_aligned(program.load()[np.r_[3:63, 67:127]], 6e-3)


@pytest.mark.parametrize("block", ["auto", "2KiB"])
def test_new_delays_hold_from_their_frame(program, block):
    samples, stage = noise((6000, 3)), {"type": "pfb", "channels": 32}
    later = [3000e-6, -1000.5e-6, 0.25e-6]
    schedule = [{"at": 2000, "set": {"pfb.delays": later}}]
    found = run(program, samples, stage | {"delays": 0}, schedule=schedule, engine={"block": block})
    assert program.report["changes"] == [{"stage": "pfb", "param": "delays", "frame": 2016}]
    assert_close(found[:63], expected_spectra(samples, stage)[:63])
    assert_close(found[63:], expected_spectra(samples, stage | {"delays": later})[63:])


@pytest.mark.parametrize("block", ["auto", "1KiB"])
def test_gaps_move_with_each_input(program, block):
    values = np.ones((600, 3, 2))
    values[100:150] = values[300:310, 1] = values[400:480, 2, 0] = np.nan
    stage = {"type": "fft", "size": 16, "window": "hann", "delays": [0, 0.021, -0.04], "delay_rates": [0, 0.01, 0]}
    mean = {"name": "mean", "type": "integrate", "count": 1, "weights": True}
    sinks = [{"type": "null_sink", "from": "mean"}, SINK | {"from": "mean.1"}]
    program.run([*source_of(program, values), stage, {"type": "power"}, mean, *sinks], engine={"block": block})
    powers = weights_of(stage) ** 2
    shares = moved_windows(np.nan_to_num(values), stage, 1000)[0] @ powers / powers.sum()
    assert np.abs(program.load().reshape(-1, 6, 9) - shares[..., None]).max() < 1e-6


def test_a_delay_that_outgrows_its_room_ends_the_run_after_right_spectra(program):
    samples = noise((20_000, 2))
    stage = {"type": "fft", "size": 32, "delay_rates": [0, 1e-3], "max_delay": "10 us"}
    source = TUNED | {"center_frequency": 1e5}
    log = run(program, samples, stage, source=source, status=1, engine={"block": "8KiB"})
    assert "the delay of input 1 has grown to" in log
    assert "raise max_delay" in log
    found = program.load()
    assert 0 < len(found) < 11_000 // 32
    assert_close(found, expected_spectra(samples, stage, 1e5)[: len(found)])


def test_a_change_beyond_the_room_is_refused_unless_max_delay_allows_it(cpu):
    samples, stage = noise((30_000, 2)), {"type": "fft", "size": 32, "delays": 0}
    schedule = [{"at": 64, "set": {"fft.delays": [0, 0.01]}}]
    assert "raise max_delay" in run(cpu, samples, stage, schedule=schedule, status=1)
    found = run(cpu, samples, stage | {"max_delay": "10 ms"}, schedule=schedule)
    assert_close(found[2:], expected_spectra(samples, stage | {"delays": [0, 0.01]})[2:])


def test_delays_may_have_units_or_come_from_a_file(cpu):
    samples, stage = noise((500, 3)), {"type": "fft", "size": 32}
    files = [
        cpu.save("delays.npy", DELAYS),
        cpu.write("delays.txt", "\r\n".join(f"{each:e}" for each in DELAYS).encode()),
    ]
    for given in [["0", "13.3 us", "-71800ns"], *files]:
        assert_close(
            run(cpu, samples, stage | {"delays": given}), expected_spectra(samples, stage | {"delays": DELAYS})
        )


@pytest.mark.parametrize(
    ("stage", "source", "message"),
    [
        ({"delays": [0, 0]}, TUNED, "its shape is [2] and frames have shape [3]"),
        ({"delays": [0, 0, "1 Hz"]}, TUNED, "expected a number in s"),
        ({"delays": [0, 0, "1j"]}, TUNED, "must be real"),
        ({"delays": [0, 0, 1e9]}, TUNED, "a plain number is in seconds"),
        ({"delays": DELAYS, "max_delay": 1e-5}, TUNED, "raise max_delay"),
        ({"delay_rates": [0, 0, 3]}, TUNED, "too fast"),
        ({"max_delay": 1}, TUNED, "max_delay goes with delays"),
        ({"delays": 0, "inverse": True}, TUNED, "forward transform of time"),
        ({"delays": 0, "size": None, "axis": 0}, TUNED, "forward transform of time"),
        ({"delays": 0}, {}, "give the source a sample_rate"),
    ],
)
def test_wrong_delays_are_refused(cpu, stage, source, message):
    assert message in run(cpu, noise((100, 3)), {"type": "fft", "size": 8} | stage, source=source, status=2)


def test_what_would_spoil_the_result_gets_a_warning(cpu):
    samples, stage = noise((512, 3)), {"type": "fft", "size": 64, "delays": DELAYS}
    run(cpu, samples, stage | {"delay_rates": RATES})
    assert "warning" not in cpu.log
    run(cpu, samples, stage | {"delay_rates": 1e-5})
    assert "amplitudes will be too low" in cpu.log
    run(cpu, samples, stage, source={"sample_rate": RATE})
    assert "no fringe is taken out" in cpu.log


def test_a_transform_that_has_no_delays_is_not_live(cpu):
    schedule = [{"at": 64, "set": {"fft.delays": 0}}]
    log = run(cpu, noise((100, 3)), {"type": "fft", "size": 8}, schedule=schedule, status=2)
    assert "unless the config gives it a first value; it has no live parameter" in log


@NEEDS_MPI
def test_ranks_that_split_the_time_give_the_same_spectra(cpu):
    samples, stage = noise((30_000, 3)), {"type": "pfb", "channels": 32, "delays": DELAYS, "delay_rates": RATES}
    assert_close(run(on(cpu, 2), samples, stage, engine=BY_TIME), expected_spectra(samples, stage))


def test_nanoseconds_with_no_unit_are_refused(cpu):
    source = {"type": "signal_source", "channels": 2, "sample_rate": 1e6, "center_frequency": 1e9, "frames": 100}
    cpu.run([source, {"type": "fft", "size": 8, "delays": [0, 695]}, SINK], status=2)
    assert "give a unit, as in 1.5 us, or set max_delay" in cpu.log
