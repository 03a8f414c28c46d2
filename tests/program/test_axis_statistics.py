"""reduce with argmax, median and std, and with a factor."""

import warnings

import numpy as np
import pytest
from holes import values_and_shares, with_holes
from program import SINK, assert_close, noise, wide
from test_description import HEIGHTS, NEEDS_HDF5, POLS, SKY, described, source, values

STATISTICS = ["argmax", "median", "std"]


def reduce(op, axis=-1, factor=None):
    return {"type": "reduce", "op": op, "axis": axis, "factor": factor}


def in_runs(samples, axis, factor):
    """The values of each result, along a new last axis."""
    if factor is None:
        return np.moveaxis(samples, axis + 1, -1)
    split = samples.reshape(*samples.shape[: axis + 1], -1, factor, *samples.shape[axis + 2 :])
    return np.moveaxis(split, axis + 2, -1)


def assert_equal_to_numpy(program, samples, cases):
    results = program.apply_each(samples, [reduce(*case) for case in cases], engine={"block": "100KiB"})
    for (op, axis, factor), found in zip(cases, results, strict=True):
        runs = in_runs(samples if op == "argmax" else wide(samples), axis, factor)
        expected = getattr(np, op)(runs, axis=-1)
        if op in STATISTICS:
            assert found.dtype == getattr(np, op)(samples[:1].ravel()).dtype
        if op == "argmax" or not expected.any():
            assert np.array_equal(found, expected), (op, axis)
        else:
            assert_close(found, expected)


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (np.float32, (9, 3, 1100, 5)),
        (np.float64, (7, 130, 67)),
        (np.int8, (5, 1, 333, 40)),
        (np.uint16, (301, 6)),
        (np.int64, (3, 2, 2049)),
        (np.float32, (3, 70_001)),
        (np.float64, (2, 4500, 3)),
    ],
)
def test_statistics_equal_numpy_on_any_axis(program, dtype, shape):
    cases = [(op, axis, None) for op in STATISTICS for axis in range(len(shape) - 1)]
    assert_equal_to_numpy(program, noise(shape, dtype), cases)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_deviation_of_complex_values_is_real_and_a_large_mean_does_not_spoil_it(program, dtype):
    samples = noise((11, 5, 1027), dtype) + dtype(3e4 - 1e4j) * (1 if dtype == np.complex64 else 1000)
    assert_equal_to_numpy(program, samples, [("std", 0, None), ("std", 1, None), ("std", 1, 13)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.uint32])
def test_the_median_is_exact_for_short_runs_and_where_values_repeat(program, dtype):
    samples = noise((4, 2 * 9 * 16 * 17 * 11), dtype)
    samples[1] = np.resize(samples[0, :7], samples.shape[1])
    samples[2] = np.sort(samples[2])
    factors = [1, 2, 3, 8, 9, 16, 17, 32, 33, 34, 187]
    results = program.apply_each(samples, [reduce("median", 0, factor) for factor in factors])
    for factor, found in zip(factors, results, strict=True):
        assert np.array_equal(found, np.median(in_runs(wide(samples), 0, factor), axis=-1).astype(found.dtype)), factor


@pytest.mark.parametrize("length", [2**20 + 1, 2**20 + 2])
def test_the_median_of_a_line_that_is_too_long_for_a_cache(cpu, length):
    samples = noise((1, length), np.float64)
    assert cpu.apply(samples, reduce("median")) == np.median(samples)


@pytest.mark.parametrize("length", [6, 2500])
def test_ties_nan_and_infinity_come_out_as_in_numpy(program, length):
    samples = np.random.default_rng(0).integers(-1, 2, (40, length)).astype(np.float32)
    samples[0], samples[1], samples[2], samples[3] = 7, -np.inf, np.inf, -0.0
    samples[3, 4] = 0
    samples[4, [2, 5]] = np.nan
    samples[5, [1, 3]] = np.inf, -np.nan
    samples[6, 2], samples[7, 3] = np.inf, -np.inf
    samples[8] = np.resize([3e38, 3.2e38], length)
    results = program.apply_each(samples, [reduce(op) for op in STATISTICS])
    with np.errstate(invalid="ignore"):
        for op, found in zip(STATISTICS, results, strict=True):
            np.testing.assert_allclose(found, getattr(np, op)(wide(samples), axis=1), rtol=1e-6, err_msg=op)


@pytest.mark.parametrize("op", ["sum", "mean", "max", *STATISTICS])
def test_a_factor_reduces_each_run_of_neighbours(program, op):
    samples = noise((13, 6, 350, 3), np.int16 if op == "sum" else np.float32)
    assert_equal_to_numpy(program, samples, [(op, 0, 2), (op, 1, 7), (op, 1, 175), (op, 2, 1), (op, 2, 3)])


@pytest.mark.parametrize("op", ["mean", *STATISTICS])
def test_a_reduction_takes_the_stages_in_front_of_it(program, op):
    x, gains = noise((50, 3, 200), np.int16), np.arange(1, 201)
    weigh = {"type": "map", "expr": "x * g", "constants": {"g": gains.tolist()}}
    found = program.apply(x, weigh, reduce(op, 1, 50))
    assert_close(found, getattr(np, op)(in_runs(x / 32768 * gains, 1, 50), axis=-1))
    assert program.backend == "cpu" or program.stage("map")["fused_into"] == "reduce"


@pytest.mark.parametrize(("axis", "factor"), [(0, None), (0, 2), (1, 35)])
@pytest.mark.parametrize("op", ["mean", "min", *STATISTICS])
def test_what_was_lost_is_left_out(program, op, axis, factor):
    holes = with_holes((40, 4, 70))
    found, shares = values_and_shares(program, holes, reduce(op, axis, factor))
    runs = in_runs(holes, axis, factor)
    is_empty = np.isnan(runs).all(axis=-1)
    with warnings.catch_warnings(action="ignore"):
        expected = getattr(np, f"nan{op}")(np.where(is_empty[..., None], 0, runs), axis=-1)
    assert_close(found, expected)
    assert np.array_equal(shares == 0, is_empty)
    if op != "mean":
        assert np.array_equal(shares == 1, ~np.isnan(runs).any(axis=-1))


@NEEDS_HDF5
def test_with_a_factor_each_result_lies_at_the_middle_of_its_run(cpu):
    given = source(cpu, (4, 4, 12), axes=[POLS, HEIGHTS, SKY])
    found = described(cpu, given, reduce("sum", "pol", 2), reduce("std", "height", 2), reduce("mean", "frequency", 3))
    pols, heights, sky = found["axes"]
    assert (pols, heights["name"], heights["unit"]) == ({"name": "pol"}, "height", "m")
    assert values(heights, 2).tolist() == [1.5, 8]
    assert sky == SKY | {"origin": 1499e6, "step": -3e6}
    given = source(cpu, (), np.complex64, center_frequency=1e6)
    [bins] = described(cpu, given, {"type": "fft", "size": 16}, reduce("mean", -1, 4))["axes"]
    assert np.allclose(values(bins, 4), 1e6 + np.fft.fftfreq(16, 1e-3).reshape(4, 4).mean(axis=1), rtol=1e-14)


@pytest.mark.parametrize("op", STATISTICS)
def test_an_index_and_the_statistics_of_integers_are_counts(cpu, op):
    samples = noise((100, 9), np.int8)
    found = cpu.apply(samples, reduce(op), {"type": "convert", "to": "i16"})
    assert np.array_equal(found, np.rint(getattr(np, op)(samples, axis=1)))


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (reduce("median"), "complex values have no median"),
        (reduce("argmax"), "complex values have no argmax"),
        (reduce("sum", 1, 3), "does not divide the axis's length of 4; put {type: slice, axis: 1, stop: 3} in front"),
        (reduce("sum", 1, 8), "does not divide the axis's length of 4"),
        (reduce("sum", 1, 0), "factor"),
    ],
)
def test_a_reduction_that_means_nothing_is_refused(cpu, stage, cause):
    cpu.run([source(cpu, dtype=np.complex64), stage, SINK], status=2)
    assert cause in cpu.log
