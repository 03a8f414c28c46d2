"""CFAR along two axes, with an ordered statistic, and with a false-alarm rate."""

import functools
import itertools
import json

import numpy as np
import pytest
from program import SINK, noise, wide
from scipy import optimize, special
from test_means import through
from test_shape_sizes import TURING


def cfar(axis, guard, train, **settings):
    return {"type": "detect", "method": "cfar", "axis": axis, "guard": guard, "train": train} | settings


def ordered(axis, guard, train, **settings):
    return cfar(axis, guard, train, method="os_cfar", **settings)


def exponential(shape, dtype=np.float32):
    return np.random.default_rng(0).standard_exponential(shape, dtype)


@functools.cache
def ordered_factor(count, rank, pfa):
    def excess(factor):
        return special.betaln(count - rank + 1 + factor, rank) - special.betaln(count - rank + 1, rank) - np.log(pfa)

    return optimize.brentq(excess, 0, 2 * count / pfa)


def mean_factors(counts, stage):
    looks = stage.get("looks", 1)
    powers = np.arange(1, counts.max() + 1) * looks
    return (1 / special.betaincinv(powers, looks, stage["pfa"]) - 1)[counts - 1] * counts


def neighbours(values, stage):
    """[training cell, *values.shape], with zeros beyond the edges that do not wrap."""
    axes = np.atleast_1d(stage["axis"]) % (values.ndim - 1) + 1
    guard, train = (np.broadcast_to(stage[key], len(axes)) for key in ("guard", "train"))
    margins = np.zeros(values.ndim, int)
    margins[axes] = guard + train
    rings = np.isin(np.arange(values.ndim), np.array(stage.get("wrap", []), int) + 1)
    margins = np.where(rings, np.minimum(margins, (np.array(values.shape) - 1) // 2), margins)
    padded = np.pad(values, (margins * rings)[:, None].repeat(2, 1), "wrap")
    padded = np.pad(padded, (margins * ~rings)[:, None].repeat(2, 1))
    found = []
    for away in itertools.product(*(range(-margin, margin + 1) for margin in margins)):
        if (abs(np.array(away))[axes] > guard).any():
            found.append(padded[tuple(map(slice, margins + away, margins + away + values.shape))])
    return np.array(found)


def cfar_fires(cells, stage, there=True):
    cells, there = np.broadcast_arrays(wide(cells), there)
    training, exists = neighbours(abs(cells), stage), neighbours(there, stage)
    count = np.maximum(exists.sum(0), 1)
    if stage["method"] == "cfar":
        level = np.where(exists, training, 0).sum(0) / count
        factor = stage.get("threshold") or mean_factors(count, stage)
    else:
        rank = -(-stage.get("order", -(-3 * len(training) // 4)) * count // len(training))
        level = np.take_along_axis(np.sort(np.where(exists, training, np.nan), 0), rank[None] - 1, 0)[0]
        factor = stage.get("threshold") or np.vectorize(ordered_factor)(count, rank, stage["pfa"])
    return (cells > factor * level) & there & exists.any(0)


def as_events(cells, fires):
    return np.column_stack([*np.nonzero(fires.reshape(len(fires), -1)), cells[fires]])


@pytest.mark.parametrize(
    ("shape", "dtype", "stages", "env"),
    [
        ((2, 70, 131), np.float32, [cfar([0, 1], [1, 2], [3, 5], pfa=0.02), cfar([1, 0], [3, 0], 2, threshold=3)], {}),
        ((2, 70, 131), np.float64, [cfar([0, 1], 1, [0, 4], pfa=0.02), cfar([0, 1], 1, [4, 0], threshold=3)], TURING),
        ((3, 2, 17, 3, 19, 2), np.float32, [cfar([1, 3], 1, 2, pfa=0.03), ordered([0, 2], 0, 2, pfa=0.03)], {}),
        ((50, 3, 5), np.float32, [cfar([0, 1], [4, 0], 6, threshold=0.5), ordered([0, 1], 0, 6, threshold=1)], {}),
        ((2, 45, 70), np.float32, [ordered([0, 1], 1, [2, 3], pfa=0.03), ordered([0, 1], 1, 2, order=1, pfa=0.1)], {}),
        ((7, 37, 45), np.float32, [cfar(0, 2, 8, pfa=0.02), cfar(-1, 0, 50, pfa=0.02), cfar([1], 2, 1, pfa=0.02)], {}),
        ((7, 37, 45), np.float64, [ordered(0, 2, 8, pfa=0.02), ordered(1, 1, 5, order=10, threshold=1.5)], TURING),
        ((2, 16_000), np.float64, [cfar(0, 7000, 3, pfa=0.02), ordered(0, 7000, 3, pfa=0.02)], {}),
    ],
)
def test_cfar_finds_the_same_cells_as_numpy(program, shape, dtype, stages, env):
    cells = exponential(shape, dtype) * np.where(noise(shape, dtype) > 2, -1, 1).astype(dtype)
    for stage, found in zip(stages, program.apply_each(cells, stages, engine={"block": 20_000}, env=env), strict=True):
        assert len(found) > 50
        assert np.array_equal(found, as_events(cells, cfar_fires(cells, stage))), stage


@pytest.mark.parametrize(
    ("shape", "stages"),
    [
        ((2, 70, 131), [cfar([0, 1], [1, 2], [3, 5], pfa=0.02, wrap=wrap) for wrap in (0, [1], [1, 0])]),
        ((9, 33, 2, 40), [cfar(0, 2, 8, threshold=3, wrap=0), cfar(2, 1, 4, threshold=3, wrap=2)]),
        ((40, 6, 9), [cfar([0, 1], [4, 1], 6, pfa=0.1, wrap=[0, 1]), ordered([0, 1], 1, 1, pfa=0.1, wrap=[0, 1])]),
        ((2, 16_000), [cfar(0, 7000, 3, pfa=0.02, wrap=0)]),
    ],
)
def test_training_cells_go_round_the_axes_that_wrap(program, shape, stages):
    cells = exponential(shape)
    for stage, found in zip(stages, program.apply_each(cells, stages, engine={"block": 20_000}), strict=True):
        assert len(found) > 50
        assert np.array_equal(found, as_events(cells, cfar_fires(cells, stage))), stage


@pytest.mark.parametrize(("looks", "pfa"), [(2, 0.9), (4, 1e-9), (16, 1e-100), (3000, 1e-4)])
def test_the_factor_for_a_mean_of_powers_is_that_of_the_beta_distribution(cpu, looks, pfa):
    stage = cfar(0, 0, 3, pfa=pfa, looks=looks)
    factors = mean_factors(np.array([3, 4, 5, 6, 5, 4, 3]), stage)
    cells = np.concatenate([np.where(np.eye(7), factors * by, 1) for by in (1 + 1e-7, 1 - 1e-7)])
    fires = cfar_fires(cells, stage)
    assert (fires[:7].diagonal().all(), fires[7:].diagonal().any()) == (True, False)
    assert np.array_equal(cpu.apply(cells, stage), as_events(cells, fires))


def test_a_window_that_no_tile_holds(program):
    cells = exponential((1, 2_200_000))
    guard = cells.size // 2 - 2
    found = program.apply(cells, cfar(0, guard, 1, pfa=0.001))
    padded, exists = (np.pad(each, guard + 1) for each in (wide(cells[0]), np.ones(cells.size)))
    total, count = (each[: cells.size] + each[-cells.size :] for each in (padded, exists))
    assert np.array_equal(found, as_events(cells, cells > total * (0.001 ** (-1 / count) - 1)))


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_huge_value_or_a_nan_spoils_only_the_cells_that_train_on_it(program):
    cells = exponential((5, 60, 90)) * np.array([1e-43, 1e-38, 1, 1e30, 1e37], np.float32)[:, None, None]
    for seed, value in enumerate([np.nan, np.inf, -np.inf, 3e38, 0, -0.0]):
        cells.flat[np.random.default_rng(seed).choice(cells.size, 60)] = value
    stages = [cfar([0, 1], 1, 3, pfa=0.02), ordered([0, 1], 1, 2, pfa=0.02)]
    for stage, found in zip(stages, program.apply_each(cells, stages), strict=True):
        assert np.array_equal(found, as_events(cells, cfar_fires(cells, stage)))


def test_an_ordered_statistic_finds_a_target_beside_a_stronger_one(program):
    cells = np.ones((1, 64), np.float32)
    cells[0, [30, 35]] = 1e4, 100
    mean, statistic = program.apply_each(cells, [cfar(0, 2, 8, pfa=1e-4), ordered(0, 2, 8, pfa=1e-4)])
    assert (mean[:, 1].tolist(), statistic[:, 1].tolist()) == ([30], [30, 35])


def assert_rate(counts, trials, pfa):
    """Within five standard deviations."""
    expected = counts.size * trials * pfa
    assert expected > 350
    assert abs(counts.sum() - expected) < 5 * np.sqrt(expected)


def test_the_false_alarm_rate_is_the_same_at_corners_edges_and_middle(program):
    frames, pfa = 20_000, 0.005
    stages = [make(axis, 0, 2, pfa=pfa) for make in (cfar, ordered) for axis in (1, [0, 1])]
    for found in program.apply_each(exponential((frames, 7, 8)), stages):
        counts = np.bincount(found[:, 1].astype(int), minlength=56).reshape(7, 8)
        for place in counts[::6, ::7], counts[::6, 2:-2], counts[2:-2, ::7], counts[2:-2, 2:-2]:
            assert_rate(place, frames, pfa)


@pytest.mark.parametrize("stage", [cfar(0, 0, 3, pfa=0.02), ordered(0, 0, 3, pfa=0.02)], ids=["mean", "ordered"])
def test_the_false_alarm_rate_holds_beside_lost_data(program, stage):
    powers = exponential((9, 25_600))
    kept = np.ones((9, 100), bool)
    kept[[1, 2, 3, 6], 1:-1] = False
    # The formula gives lost cells a value.
    found = through(program, powers - 1, kept, {"type": "map", "expr": "x + 1"}, stage)
    cells = (powers - 1 + 1).T
    assert np.array_equal(found, as_events(cells, cfar_fires(cells, stage, kept.repeat(256, 1).T)))
    for sender in 4, 5, 7:
        assert_rate(np.sum(found[:, 1] == sender), 25_600, 0.02)


def test_two_axes_train_only_on_cells_that_were_there(program):
    samples = noise((12, 40 * 64), np.float32)
    kept = np.random.default_rng(0).random((12, 160)) > 0.2
    kept[:, [0, -1]] = True
    stage = cfar([0, 1], [0, 1], [2, 3], pfa=0.01)
    found = through(program, samples, kept, {"type": "power"}, {"type": "frame", "size": 64}, stage)
    cells, there = (each.reshape(12, 40, 64).swapaxes(0, 1) for each in (samples**2, kept.repeat(16, 1)))
    assert np.array_equal(found, as_events(cells, cfar_fires(cells, stage, there)))


def test_threshold_and_pfa_are_live(program):
    cells = exponential((9, 20, 30))
    changes = [
        ({"type": "detect", "threshold": 4}, "threshold", 2),
        (cfar(1, 2, 8, threshold=5), "threshold", 2),
        (cfar([0, 1], 1, 2, threshold=5), "threshold", 2),
        (cfar([0, 1], 1, 2, pfa=0.1), "pfa", 0.01),
        (ordered(0, 1, 4, pfa=0.01), "pfa", 0.1),
    ]
    stages = [{"name": "in", "type": "file_source", "path": program.save("in.npy", cells)}]
    for index, (stage, _, _) in enumerate(changes):
        stages += [stage | {"name": f"s{index}", "from": "in"}, {"type": "file_sink", "path": f"{index}.npy"}]
    settings = {f"s{index}.{name}": value for index, (_, name, value) in enumerate(changes)}
    program.run(json.dumps({"schedule": [{"at": 4, "set": settings}], "stages": stages}))
    for index, (stage, name, value) in enumerate(changes):
        before, after = (
            cfar_fires(cells, each) if "method" in each else cells > each["threshold"]
            for each in (stage, stage | {name: value})
        )
        assert np.array_equal(program.load(f"{index}.npy"), as_events(cells, np.concatenate([before[:4], after[4:]])))


SOURCE = {"type": "signal_source", "dtype": "f32", "shape": [16, 32], "axes": ["speed", "range"], "frames": 4}


def test_axes_may_be_named_and_numbers_quoted(cpu):
    stages = [cfar([0, 1], [1, 2], 3, pfa=0.01), cfar(["range", "0"], ["2", 1], "3", pfa="1e-2")]
    results = []
    for stage in stages:
        cpu.run([SOURCE, stage, SINK])
        results.append(cpu.load())
    assert len(results[0]) > 0
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    ("stage", "message"),
    [
        ({"type": "detect"}, "it needs a threshold"),
        ({"type": "detect", "pfa": 0.1}, "add method: cfar"),
        ({"type": "detect", "threshold": 1, "order": 3}, "add method: os_cfar"),
        (cfar(0, 1, 2, pfa=0.1, threshold=3), "give only one"),
        (cfar(0, 1, 2, pfa=1), "below 1"),
        (cfar(0, 1, 2, pfa=0), "pfa is a chance"),
        (cfar(0, 1, 2, pfa=0.1, order=3), "no effect on a mean"),
        (ordered(0, 1, 2, pfa=0.1, order=5), "only 4 training cells"),
        (ordered([0, 1], 1, 40, pfa=0.1), "at most 4096"),
        (cfar([0, "speed"], 1, 2, pfa=0.1), "the same axis twice"),
        (cfar([], 1, 2, pfa=0.1), "a list of two"),
        (cfar(0, [1, 1], 2, pfa=0.1), "guard has 2 numbers"),
        (cfar([0, 1], 1, 0, pfa=0.1), "at least 1"),
        (cfar([0, 1], [8, 16], 2, pfa=0.1), "no training cell"),
        (cfar(0, 7, 2, pfa=0.1, wrap=0), "no training cell"),
        (cfar(0, 1, 2, pfa=0.1, wrap="range"), "no training cells lie along 'range'"),
        (cfar(0, 1, 2, pfa=0.1, wrap="sped"), "no axis named 'sped'"),
        ({"type": "detect", "threshold": 1, "wrap": 0}, "add method: cfar"),
        (cfar(0, 1, 2, threshold=3, looks=4), "no effect on a threshold"),
        (ordered(0, 1, 2, pfa=0.1, looks=4), "only for one look"),
    ],
)
def test_bad_settings_are_refused(cpu, stage, message):
    cpu.run([SOURCE, stage, SINK], status=2)
    assert message in cpu.log


def formulas(*expressions):
    return [{"type": "map", "expr": each} for each in expressions]


POWER, DB = {"type": "power"}, {"type": "power", "db": True}


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        (formulas("abs(x)"), "an envelope"),
        (formulas("hypot(real(x), imag(x)) / 7", "3 * x"), "an envelope"),
        (formulas("real(x)", "abs(x)"), "an envelope"),
        ([*formulas("abs(x)"), {"type": "integrate", "count": 2}, {"type": "transpose"}], "an envelope"),
        ([POWER, *formulas("sqrt(x)")], "an envelope"),
        ([{"type": "demodulate", "kind": "am"}], "an envelope"),
        ([DB], "in dB"),
        (formulas("20 * log10(abs(x))"), "in dB"),
        (formulas("log(abs(x))", "x + 3"), "a logarithm"),
        ([DB, {"type": "convert", "to": "f32", "scale": 0.1}], "a logarithm"),
        (formulas("abs(x)", "x ** 2"), None),
        ([*formulas("abs(x)"), POWER], None),
        (formulas("x * conj(x)", "real(x)"), None),
        ([POWER, *formulas("2 * x")], None),
        ([DB, *formulas("10 ** (x / 10)")], None),
        (formulas("log(abs(x))", "exp(2 * x)"), None),
    ],
)
def test_pfa_is_refused_for_what_is_known_to_be_no_power(cpu, stages, message):
    cpu.run([SOURCE | {"dtype": "cf32"}, *stages, cfar(0, 1, 2, pfa=0.1), SINK], status=2 if message else 0)
    assert message in cpu.log if message else len(cpu.load()) > 0


def test_an_envelope_takes_a_threshold_and_is_stored_like_other_values(cpu):
    envelope = {"name": "size", "type": "map", "from": "in", "expr": "abs(x)"}
    stored = [{"name": name + "8", "type": "convert", "from": name, "to": "i8"} for name in ("in", "size")]
    found = [cfar(0, 1, 2, threshold=3) | {"from": "size"}, {"type": "null_sink"}]
    cpu.run([SOURCE | {"name": "in"}, envelope, *found, *stored, {"type": "stack", "from": ["in8", "size8"]}, SINK])
    assert cpu.load().dtype == np.int8


@pytest.mark.parametrize(
    ("setting", "message"), [({"detect.threshold": 3}, "only one"), ({"detect.pfa": 2}, "below 1")]
)
def test_a_bad_change_is_refused(cpu, setting, message):
    config = {"schedule": [{"at": 1, "set": setting}], "stages": [SOURCE, cfar(0, 1, 2, pfa=0.1), SINK]}
    cpu.run(json.dumps(config), status=2)
    assert message in cpu.log
