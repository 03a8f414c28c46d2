"""Means, sums and correlations of streams that have lost something."""

import json

import make
import numpy as np
import pytest
from program import SINK, assert_close, noise, wide, windows
from receive import counted, receive

BLOCKS = pytest.mark.parametrize("block", [3000, "auto"])
WEIGHTS = [SINK | {"from": "mean"}, {"type": "file_sink", "from": "mean.1", "path": "weights.npy"}]


def losing(share, shape, seed=0):
    """Which packets are kept. The first and last always are, so that the stream's ends are known."""
    kept = np.random.default_rng(seed).random(shape) >= share
    kept[..., :3] = kept[..., -1] = True
    return kept


def through(program, samples, kept, *stages, block="auto", engine=None, **settings):
    """`samples` are [sender, time], and `kept` [sender, packet]."""
    packets = samples.reshape(*kept.shape, -1)
    datagrams = [(sender + 1, counted(n, packets[sender, n])) for n, sender in np.argwhere(kept.T).tolist()]
    source = {"protocol": "counter", "dtype": samples.dtype.name, "listen": list(range(1, len(kept) + 1))}
    stages = stages if stages[-1]["type"] == "file_sink" else [*stages, SINK]
    return receive(program, datagrams, source | settings, *stages, engine={"block": block} | (engine or {}))


def by_sample(kept, samples):
    return np.repeat(kept, samples.shape[1] // kept.shape[1], axis=1)


def mean_where(values, there, axis):
    return np.where(there, values, 0).sum(axis) / np.maximum(there.sum(axis), 1)


@BLOCKS
@pytest.mark.parametrize("count", [1, 7, 640, "all"])
def test_a_steady_power_reads_the_same_with_a_quarter_lost(program, block, count):
    samples = np.full((1, 64_000), 2, np.complex64)
    kept = losing(0.25, (1, 1000))
    mean = {"name": "mean", "type": "integrate", "count": count, "tail": "keep", "weights": True}
    found = through(program, samples, kept, {"type": "power"}, mean, *WEIGHTS, block=block)
    starts = np.arange(0, 64_000, 64_000 if count == "all" else count)
    shares = np.add.reduceat(by_sample(kept, samples)[0].astype(float), starts) / np.diff(starts, append=64_000)
    assert np.allclose(program.load("weights.npy"), shares, atol=1e-6)
    assert np.allclose(found, np.where(shares > 0, 4, 0), atol=1e-5)


def test_weights_are_one_where_nothing_is_lost(program):
    mean = {"name": "mean", "type": "correlate", "count": 10, "weights": True}
    source = {"type": "file_source", "path": program.save("in.npy", noise((50, 3)))}
    program.run([source, mean, *WEIGHTS])
    assert np.array_equal(program.load("weights.npy"), np.ones((5, 3, 3), np.float32))
    program.run([source, mean, SINK], status=2)
    assert "nothing reads its output 1" in program.log
    program.call("test-plugin", "integrate", "--set=count=5", "--set=weights=true")


@BLOCKS
@pytest.mark.parametrize("op", ["mean", "sum", "max", "min"])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_each_reduction_over_time_leaves_out_what_each_sender_lost(program, op, dtype, block):
    samples = (noise((3, 20_000), np.int8).astype(dtype) + 500) * (-1 if op == "max" else 1)
    kept = losing(0.6, (3, 400))
    found = through(program, samples, kept, {"type": "integrate", "count": 125, "op": op}, block=block)
    there = np.ma.masked_array(samples.astype(float), ~by_sample(kept, samples)).reshape(3, -1, 125)
    assert np.allclose(found, getattr(there, op)(axis=-1).filled(0).T, rtol=1e-6)
    assert (found == 0).any()


@BLOCKS
@pytest.mark.parametrize("op", ["mean", "sum", "min"])
def test_reduce_leaves_out_the_senders_that_are_missing(program, op, block):
    samples = noise((3, 20_000), np.float32) + 9
    kept = losing(0.5, (3, 400))
    found = through(program, samples, kept, {"type": "reduce", "op": op}, block=block, engine={"graphs": True})
    there = np.ma.masked_array(wide(samples), ~by_sample(kept, samples))
    assert_close(found, getattr(there, op)(axis=0).filled(0))


def test_what_stands_for_a_lost_value_never_reaches_a_mean(program):
    samples = np.full((1, 6400), 10, np.float32)
    stages = {"type": "power", "db": True}, {"type": "integrate", "count": "all"}
    assert np.allclose(through(program, samples, losing(0.25, (1, 100)), *stages), 20)


# A packet is a spectrum; whole spectra are common; they are rare; every one has a hole in the same place.
LOSSES = {
    "whole": losing(0.25, (1, 4096)),
    "some": losing(0.25, (1, 4 * 4096)),
    "rare": losing(0.5, (1, 8 * 4096)),
    "every": np.concatenate([[True] * 4, np.resize([True, False, True, True], 4 * 4095)])[None],
}
# A filter with a flat response, so that all of the noise counts towards the 1%.
CHIRP = np.fft.irfft(np.exp(2j * np.pi * np.arange(151) ** 2 / 300))
CHANNELISERS = {
    "fft": {"type": "fft", "size": 256, "window": "hann"},
    "overlapped": {"type": "fft", "size": 250, "hop": 125, "window": "blackman"},
    "pfb": {"type": "pfb", "channels": 64, "taps": 4},
    "fir": {"type": "fir", "taps": CHIRP.tolist()},
}


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("kind", CHANNELISERS)
def test_the_mean_spectrum_of_noise_is_right_whatever_is_lost(program, loss, kind):
    samples = noise((1, 256 * 4096), seed=3)
    stages = CHANNELISERS[kind], {"type": "power"}, {"type": "integrate", "count": "all"}
    clean = program.apply(samples[0], *stages)
    assert through(program, samples, LOSSES[loss], *stages).mean() == pytest.approx(clean.mean(), rel=0.01)


def test_a_mean_of_decibels_is_right_with_a_hole_in_every_spectrum(program):
    samples = noise((1, 256 * 4096), seed=4)
    stages = CHANNELISERS["fft"], {"type": "power", "db": True}, {"type": "integrate", "count": "all"}
    clean = program.apply(samples[0], *stages)
    assert through(program, samples, LOSSES["every"], *stages).mean() == pytest.approx(clean.mean(), abs=0.043)


@BLOCKS
@pytest.mark.parametrize("fuse", [True, False])
def test_a_tone_keeps_its_height_and_does_not_leak(program, fuse, block):
    samples = np.exp(2j * np.pi * np.arange(256 * 512) / 8).astype(np.complex64)[None]
    stages = CHANNELISERS["fft"], {"type": "power"}, {"type": "integrate", "count": 128}
    found = through(program, samples, losing(0.2, (1, 2048)), *stages, block=block, engine={"fuse": fuse})
    assert_close(found, np.tile(abs(np.fft.fft(samples[0, :256] * np.hanning(257)[:-1])) ** 2, (4, 1)))


@pytest.mark.parametrize("block", [3000, 50_000])
@pytest.mark.parametrize("count", [3, 40])
def test_fusion_and_block_size_change_nothing_where_some_runs_need_partial_spectra(program, count, block):
    samples = noise((3, 64 * 600))
    kept = losing(0.45, (3, 4 * 600))
    stages = {"type": "fft", "size": 64, "window": "hann"}, {"type": "power"}, {"type": "integrate", "count": count}
    found = through(program, samples, kept, *stages, block=block)
    there = by_sample(kept, samples)
    window = np.hanning(65)[:-1]
    powers = abs(np.fft.fft(windows((samples * there).T, 64) * window)).reshape(-1, count, 3, 64) ** 2
    shares = (windows(there.T, 64) @ window**2 / (window @ window)).reshape(-1, count, 3, 1)
    whole = (windows(there.T, 64) == 1).all(axis=-1).reshape(shares.shape)
    takes_all = (shares * ~whole).sum(1, keepdims=True) > 7 * whole.sum(1, keepdims=True)
    taken = whole | takes_all
    assert takes_all.any() and not takes_all.all()
    assert_close(found, (powers * taken).sum(1) / np.maximum((shares * taken).sum(1), 1e-30))


def one_dead(senders=4, packets=256):
    kept = np.ones((senders, packets), bool)
    kept[1, 3:] = False
    return kept


@BLOCKS
@pytest.mark.parametrize("between", [[], [{"type": "transpose"}] * 2, [{"type": "slice", "axis": 0, "step": -1}] * 2])
def test_a_dead_sender_leaves_the_others_spectra_as_they_were(program, between, block):
    samples = noise((4, 64 * 256))
    stages = {"type": "fft", "size": 128}, *between, {"type": "power"}, {"type": "integrate", "count": 16}
    found = through(program, samples, one_dead(), *stages, block=block)
    clean = (abs(np.fft.fft(windows(samples.T, 128))) ** 2).reshape(-1, 16, 4, 128).mean(1)
    assert_close(found[:, [0, 2, 3]], clean[:, [0, 2, 3]])
    assert not found[1:, 1].any()


@BLOCKS
@pytest.mark.parametrize("axis", [0, 1])
def test_each_baseline_is_the_mean_of_what_both_its_senders_had(program, axis, block):
    samples = noise((5, 64 * 256))
    kept = losing(0.3, (5, 256)) & one_dead(5)
    mean = {"name": "mean", "type": "correlate", "count": 32, "axis": axis, "weights": True}
    stages = {"type": "fft", "size": 16}, *[{"type": "transpose"}] * axis, mean, *WEIGHTS
    found = through(program, samples, kept, *stages, block=block)
    spectra = np.fft.fft(windows(samples.T, 16)).reshape(-1, 32, 5, 16)
    there = np.repeat(kept, 4, axis=1).T.reshape(-1, 32, 5, 1)
    both = there[:, :, :, None] & there[:, :, None]
    expected = mean_where(spectra[:, :, :, None] * spectra[:, :, None].conj(), both, 1)
    last = (lambda array: np.moveaxis(array, 1, -1)) if axis else np.asarray
    assert_close(last(found), expected)
    assert np.allclose(last(program.load("weights.npy")), both.mean(1), atol=1e-6)


def test_a_beam_is_that_of_the_senders_that_are_left(program):
    samples = noise((4, 64 * 256))
    weights = noise((2, 4), np.float32)
    stages = {"type": "matmul", "weights": weights.tolist()}, {"type": "power"}, {"type": "integrate", "count": 1024}
    found = through(program, samples, one_dead(), *stages)
    beams = wide(weights) @ (samples * by_sample(one_dead(), samples))
    assert_close(found[1:], (abs(beams) ** 2).reshape(2, -1, 1024).mean(-1).T[1:])


def test_a_steady_beam_keeps_its_level_while_its_senders_lose_packets(program):
    stages = {"type": "matmul", "weights": [[1] * 4]}, {"type": "power"}, {"type": "integrate", "count": "all"}
    assert np.allclose(through(program, np.ones((4, 6400), np.float32), losing(0.25, (4, 100)), *stages), 16)


@pytest.mark.parametrize(("formula", "expected"), [("x / abs(x)", 9), ("x + 1", 81)])
def test_a_formula_does_not_bring_a_dead_sender_back_into_a_beam(program, formula, expected):
    beam = {"type": "map", "expr": formula}, {"type": "matmul", "weights": [[1] * 4]}, {"type": "power"}
    found = through(
        program, np.full((4, 16384), 2, np.float32), one_dead(), *beam, {"type": "integrate", "count": 1024}
    )
    assert np.allclose(found[1:], expected)


@pytest.mark.parametrize(
    ("first", "expected"), [({"type": "map", "expr": "x + 100"}, 110), ({"type": "power", "db": True}, 20)]
)
def test_a_filter_does_not_spread_what_a_formula_makes_of_a_lost_value(program, first, expected):
    smooth = {"type": "fir", "taps": [1 / 256] * 256, "down": 256}
    found = through(program, np.full((1, 16384), 10, np.float32), LOSSES["every"][:, :256], first, smooth)
    assert np.allclose(found[3:], 0.75 * expected)


@pytest.mark.parametrize(
    "level",
    [
        [{"type": "map", "expr": "abs(x)"}],
        [{"type": "map", "expr": "3 * abs(x) ** 2"}],
        [{"type": "power"}, {"type": "map", "expr": "sqrt(x)"}, {"type": "map", "expr": "x / 2"}],
    ],
    ids=["amplitude", "power", "root"],
)
def test_the_mean_of_any_power_of_a_spectrum_is_right_with_a_hole_in_each(program, level):
    samples = noise((1, 256 * 4096), seed=5)
    stages = CHANNELISERS["fft"], *level, {"type": "integrate", "count": "all"}
    clean = program.apply(samples[0], *stages)
    assert through(program, samples, LOSSES["every"], *stages).mean() == pytest.approx(clean.mean(), rel=0.01)


@pytest.mark.parametrize("window", [{}, {"window": "hann"}])
def test_a_transform_along_the_axis_that_frame_makes_knows_where_the_hole_is(program, window):
    samples = noise((1, 256 * 4096), seed=6)
    spectra = {"type": "frame", "size": 256}, {"type": "fft", "axis": -1} | window, {"type": "power"}
    stages = *spectra, {"type": "integrate", "count": "all"}
    clean = program.apply(samples[0], *stages)
    assert through(program, samples, LOSSES["every"], *stages).mean() == pytest.approx(clean.mean(), rel=0.01)


@BLOCKS
@pytest.mark.parametrize("hop", [30, 100, 170])
@pytest.mark.parametrize("op", ["mean", "min"])
def test_frame_keeps_track_of_each_lost_element(program, op, hop, block):
    samples = noise((2, 6400), np.float32) + 9
    kept = losing(0.5, (2, 100))
    stages = {"type": "frame", "size": 100, "hop": hop}, {"type": "reduce", "op": op}
    there = np.ma.masked_array(windows(samples.T, 100, hop), windows(by_sample(kept, samples).T, 100, hop) == 0)
    assert_close(through(program, samples, kept, *stages, block=block), getattr(there, op)(axis=-1).filled(0))


def test_cfar_trains_only_on_cells_that_were_there(program):
    samples = np.ones((12, 640), np.float32)
    samples[5, 333] = 4
    kept = np.ones((12, 10), bool)
    kept[np.r_[:4, 7:12], 3:] = False
    detect = {"type": "detect", "method": "cfar", "threshold": 3, "guard": 0, "train": 4}
    assert through(program, samples, kept, detect).tolist() == [[333, 5, 4]]


def test_a_mean_of_means_passes_over_results_with_nothing_behind_them(program):
    kept = losing(0.5, (1, 100))
    stages = {"type": "integrate", "count": 96}, {"type": "map", "expr": "x + 1"}, {"type": "integrate", "count": "all"}
    assert np.allclose(through(program, np.full((1, 6400), 3, np.float32), kept, *stages), 4)


def test_a_result_with_nothing_behind_it_is_zero_and_marked(program):
    kept = np.ones((1, 100), bool)
    kept[0, 40:60] = False
    sink = {"type": "file_sink", "path": "out.sigmf-meta"}
    through(program, np.full((1, 6400), 3, np.float32), kept, {"type": "integrate", "count": 640}, sink)
    assert np.fromfile(program.folder / "out.sigmf-data", np.float32).tolist() == [3] * 4 + [0] * 2 + [3] * 4
    [gap] = json.loads((program.folder / "out.sigmf-meta").read_text())["annotations"]
    assert (gap["core:sample_start"], gap["core:sample_count"], gap["core:label"]) == (4, 2, "gap")


def test_what_was_lost_is_no_event(program):
    kept = losing(0.5, (2, 100))
    samples = np.full((2, 800), -5, np.float32)
    samples[1, 5] = 1
    assert through(program, samples, kept, {"type": "detect", "threshold": -1}).tolist() == [[5, 1, 1]]


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(
    "stages",
    [
        [{"type": "power"}, {"type": "integrate", "count": 64}],
        [{"type": "fft", "axis": 0, "norm": "forward"}, {"type": "power"}, {"type": "integrate", "count": 64}],
        [{"type": "correlate", "count": 64}],
    ],
    ids=["power", "spectrum", "correlate"],
)
def test_a_mean_that_fits_single_precision_does_not_overflow_on_the_way(program, stages, fuse):
    found = program.apply(np.full((128, 64), 1e19, np.complex64), *stages, engine={"fuse": fuse})
    assert np.allclose(found.reshape(2, -1)[:, 0], 1e38, rtol=1e-6)


@pytest.mark.parametrize("op", ["mean", "max", "min"])
@pytest.mark.parametrize("stage", [{"type": "integrate", "count": 4}, {"type": "reduce"}], ids=["integrate", "reduce"])
def test_what_is_made_of_integers_is_a_count(program, stage, op):
    found = program.apply(np.full((8, 4), 1000, np.int16), stage | {"op": op}, {"type": "power", "db": True})
    assert np.allclose(found, 60)


def test_a_sum_of_integers_is_a_count(program):
    stages = {"type": "integrate", "count": 10, "op": "sum"}, {"type": "power", "db": True}
    assert np.allclose(program.apply(np.full(20, 1000, np.int16), *stages), 80)


@pytest.mark.parametrize("first", [{"type": "power", "db": True}, {"type": "map", "expr": "10 * log10(x * x)"}])
def test_cfar_refuses_decibels(cpu, first):
    source = {"type": "signal_source", "dtype": "f32", "shape": [64], "frames": 4}
    cpu.run([source, first, {"type": "detect", "method": "cfar", "threshold": 5}, SINK], status=2)
    assert "its input is in dB" in cpu.log


@pytest.mark.parametrize("setting", [{"guard": 2}, {"train": 4}, {"axis": -1}])
def test_a_fixed_level_refuses_the_parameters_of_cfar(cpu, setting):
    source = {"type": "signal_source", "dtype": "f32", "shape": [64], "frames": 4}
    cpu.run([source, {"type": "detect", "threshold": 5} | setting, SINK], status=2)
    assert f"{next(iter(setting))} has no effect on a fixed level" in cpu.log


def with_a_flawed_sender(program, samples, first, count):
    """A recording of three senders, of which the last is flawed for a time."""
    note = {"core:sample_start": first, "core:sample_count": count, "core:label": "gap"}
    note["core:comment"] = "Affected by a loss: channels 2"
    meta = json.loads(make.sigmf("cf32_le", [{"sample_start": 0}], num_channels=3)) | {"annotations": [note]}
    program.write("in.sigmf-data", samples.tobytes())
    return {"type": "file_source", "path": program.write("in.sigmf-meta", json.dumps(meta).encode())}


@BLOCKS
@pytest.mark.parametrize("sound", [0, 100])
def test_baselines_leave_out_a_sender_while_it_is_flawed(program, block, sound):
    samples = noise((400, 3))
    mean = {"name": "mean", "type": "correlate", "count": 400, "weights": True}
    program.run([with_a_flawed_sender(program, samples, sound, 400 - sound), mean, *WEIGHTS], engine={"block": block})
    there = np.ones((400, 3, 3), bool)
    there[sound:, 2, :] = there[sound:, :, 2] = False
    # With nothing better, the sender keeps its own power.
    there[:, 2, 2] |= sound == 0
    products = wide(samples)[:, :, None] * wide(samples)[:, None, :].conj()
    assert_close(program.load()[0], mean_where(products, there, 0))
    assert np.allclose(program.load("weights.npy")[0], there.mean(0))


def test_a_mean_of_only_flawed_values_is_flawed(program):
    mean = {"name": "mean", "type": "integrate", "count": 40, "weights": True}
    program.run([with_a_flawed_sender(program, noise((40, 3)), 0, 40), mean, *WEIGHTS])
    assert program.load("weights.npy").tolist() == [[1, 1, np.nextafter(np.float32(1), np.float32(0))]]
