"""fold."""

import holes
import numpy as np
import pytest
from program import SINK, assert_close, noise, wide
from pulsars import K, bins_of, channels, folded, stokes, with_captures

RATE = 1000
WEIGHTS = {"type": "file_sink", "from": "fold.1", "path": "weights.npy"}


def fold(program, values, *before, description=None, engine=None, **params):
    source = {"type": "file_source", "path": program.save("in.npy", values), "sample_rate": RATE} | (description or {})
    program.run([source, *before, {"type": "fold"} | params, SINK], engine=engine)
    return program.load()


@pytest.mark.parametrize(
    ("dtype", "shape", "period", "bins"),
    [
        (np.float32, (50001, 4), 39.1234567, 3),
        (np.float32, (50001, 4), 1.2345678, 3),
        (np.float32, (701, 3, 347), 0.0371234, 37),
        (np.complex64, (9001, 37), 0.7123456, 37),
        (np.float64, (9001,), 0.00031234, 37),
        (np.complex128, (9001,), 0.1, 1),
    ],
)
def test_it_gives_the_mean_in_each_bin(program, dtype, shape, period, bins):
    values = noise(shape, dtype) + dtype(1)
    found = fold(program, values, period=period, bins=bins, engine={"block": "100KiB"})
    assert found.dtype == dtype
    assert_close(found, folded(values, bins_of(range(shape[0]), RATE, period, bins), bins)[None])


@pytest.mark.parametrize("period", [0.1, 0.03, 0.7])
def test_a_frame_on_an_edge_is_in_the_later_bin(program, period):
    places = np.arange(9000) % round(period * RATE) * 10 // round(period * RATE)
    np.testing.assert_array_equal(fold(program, places.astype(np.float32), period=period, bins=10), [np.arange(10)])


@pytest.mark.parametrize("period_dot", [1e-3, -2e-3, 0.11])
def test_the_period_may_change(program, period_dot):
    """With the last, the spin stops and turns round."""
    places = bins_of(range(20000), RATE, 1.1, 10, period_dot)
    found = fold(program, places.astype(np.float32), period=1.1, period_dot=period_dot, bins=10)
    np.testing.assert_array_equal(found[0][np.unique(places)], np.unique(places))


def test_the_phase_follows_true_time_and_is_exact_after_a_day(program):
    rate, period, period_dot, bins = 800_000_000, 1.5578064688e-6, 1.05e-19, 10
    starts = [0, 7777, rate * 86400 + 5, rate * 86400 + 1234567]
    captures = [{"sample_start": 3000 * i, "global_index": start} for i, start in enumerate(starts)]
    places = bins_of(np.add.outer(starts, np.arange(3000)).ravel(), rate, period, bins, period_dot)
    stage = {"type": "fold", "period": period, "period_dot": period_dot, "bins": bins}
    program.run([with_captures(program, places.astype(np.float32), captures, rate), stage, SINK])
    np.testing.assert_array_equal(program.load(), [np.arange(bins)])


@pytest.mark.parametrize(("count", "tail"), [(1000, "drop"), (1000, "keep"), (77, "keep"), (1, "drop"), (5003, "keep")])
@pytest.mark.parametrize("block", ["2KiB", "1MiB"])
def test_each_count_of_frames_makes_a_result_with_the_phase_running_on(program, count, tail, block):
    values = noise((5003 if count > 1 else 50, 4), np.float32)
    places = bins_of(range(len(values)), RATE, 0.0713, 3)
    starts = range(0, len(values) if tail == "keep" else len(values) - count + 1, count)
    expected = [folded(values[first : first + count], places[first : first + count], 3) for first in starts]
    found = fold(program, values, period=0.0713, bins=3, count=count, tail=tail, engine={"block": block})
    assert_close(found, np.array(expected))


def test_small_values_are_not_lost_beside_a_large_sum(program):
    values = np.ones((300000, 4), np.float32)
    values[0], values[-1] = 2.0**40, -(2.0**40)
    np.testing.assert_allclose(fold(program, values, period=1e6, bins=3)[..., 0], 1 - 2 / 300000, rtol=1e-7)


def test_integers_are_taken_as_they_are_stored(program):
    values = noise((3000, 5), np.uint8)
    assert_close(
        fold(program, values, period=0.0713, bins=3), folded(values, bins_of(range(3000), RATE, 0.0713, 3), 3)[None]
    )


def test_an_empty_bin_is_marked_and_counted(program):
    source = {"type": "file_source", "path": program.save("in.npy", np.ones(50, np.float32)), "sample_rate": RATE}
    stages = [{"type": "fold", "period": 0.1, "bins": 10, "weights": True}, SINK | {"from": "fold"}, WEIGHTS]
    mean = [{"type": "reduce", "from": "fold", "op": "mean", "place": "cpu"}, {"type": "file_sink", "path": "mean.npy"}]
    program.run([source, *stages, *mean])
    for name in ("out.npy", "weights.npy"):
        np.testing.assert_array_equal(program.load(name), [[1] * 5 + [0] * 5])
    assert program.load("mean.npy") == [1]
    assert program.counts("fold") == {"bins_empty": 5}


@pytest.mark.parametrize("period", [0.0113, 0.0713])
def test_what_was_lost_is_left_out(program, period):
    values = holes.with_holes((120, 3))
    values[40:80, 2] = np.nan
    stage = {"type": "fold", "period": period, "bins": 3, "count": 40, "weights": True}
    program.run([*holes.source_of(program, values), stage, SINK | {"from": "fold"}, WEIGHTS], engine={"block": 600})
    places = bins_of(range(120), RATE, period, 3).reshape(3, 40)
    for name, given in (("out.npy", values), ("weights.npy", 1.0 * ~np.isnan(values))):
        expected = [folded(part, place, 3) for part, place in zip(np.split(given, 3), places, strict=True)]
        np.testing.assert_allclose(program.load(name), expected, rtol=1e-6)


def test_values_that_are_all_partly_lost_are_divided_by_their_shares(program):
    values = np.full((400, 3), 8.0)
    values[::4, 0] = np.nan
    stages = [
        {"type": "integrate", "count": 4, "op": "sum", "place": "cpu"},
        {"type": "fold", "period": 0.1, "bins": 3, "weights": True},
    ]
    program.run([*holes.source_of(program, values), *stages, SINK | {"from": "fold"}, WEIGHTS], engine={"block": 600})
    np.testing.assert_allclose(program.load(), np.full((1, 3, 3), 32), rtol=1e-6)
    np.testing.assert_allclose(program.load("weights.npy")[0, :, 0], [0.75, 1, 1], rtol=1e-6)


@pytest.mark.parametrize("step", [20e6, -20e6])
def test_dm_lines_the_channels_up_with_the_highest(program, step):
    frequencies = 400e6 + step * np.arange(5)
    arrivals = 0.105 + K * 30 * (frequencies**-2 - frequencies.max() ** -2)
    values = 1.0 * (abs((np.arange(3700)[:, None] / RATE - arrivals + 0.185) % 0.37 - 0.185) < 0.002)
    description = {"axes": [channels(400e6, step)]}
    found = fold(program, values.astype(np.float32), description=description, period=0.37, bins=37, dm=30)
    np.testing.assert_array_equal(found[0].argmax(axis=1), 10)


def test_marks_move_with_a_channel_that_is_lined_up(program):
    stages = [
        {"type": "label", "axes": [channels(400e6, 20e6)]},
        {"type": "fold", "period": 0.37, "bins": 37, "dm": 30},
    ]
    values = np.ones((200, 5))
    values[30:60, 1] = np.nan
    found, shares = holes.values_and_shares(program, values, *stages)
    assert len({row.tobytes() for row in found[0]}) == 5
    np.testing.assert_array_equal(found, shares)


@pytest.mark.parametrize(("shape", "axis", "period"), [((2,), 0, 9.1), ((2, 37), 0, 0.7), ((3, 2, 5), 1, 0.004)])
def test_it_takes_in_a_stokes_on_a_gpu(program, shape, axis, period):
    samples = noise((5001, *shape))
    found = fold(program, samples, {"type": "stokes", "axis": axis}, period=period, bins=3)
    assert_close(found, folded(stokes(samples, axis), bins_of(range(5001), RATE, period, 3), 3)[None])
    assert ("fused_into" in program.stage("stokes")) == (program.backend == "cuda")


def test_it_takes_in_a_power_on_a_gpu(program):
    samples = noise((5000, 3))
    found = fold(program, samples, {"type": "power"}, period=0.0713, bins=3)
    assert_close(found, folded(abs(wide(samples)) ** 2, bins_of(range(5000), RATE, 0.0713, 3), 3)[None])
    assert ("fused_into" in program.stage("power")) == (program.backend == "cuda")


@pytest.mark.parametrize(
    ("source", "params", "cause"),
    [
        ({}, {}, "fold needs the stream's rate"),
        ({"sample_rate": 1, "channels": 4}, {"dm": 5}, "fold's dm needs sky frequencies"),
        ({"sample_rate": 1}, {"period": 0}, "period"),
        ({"sample_rate": 1, "channels": 1 << 15}, {"bins": 1 << 24}, "MiB of host memory"),
    ],
)
def test_an_input_that_does_not_suit_is_refused(cpu, source, params, cause):
    cpu.run([{"type": "signal_source"} | source, {"type": "fold", "period": 1, "bins": 8} | params, SINK], status=2)
    assert cause in cpu.log
