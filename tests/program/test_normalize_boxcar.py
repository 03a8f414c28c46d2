"""normalize and boxcar, against NumPy."""

import warnings

import numpy as np
import pytest
from holes import values_and_shares, with_holes
from program import assert_close, noise, wide, windows


def normalized(x, count):
    """NaN is a lost value."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        runs = [
            (run - np.nanmean(run, 0)) / np.nanstd(run, 0) for run in np.split(wide(x), range(count, len(x), count))
        ]
    return np.nan_to_num(np.concatenate(runs), posinf=0, neginf=0)


def boxcars(x, widths):
    return np.stack([windows(x, max(widths), 1)[..., :width].sum(-1) / np.sqrt(width) for width in widths], -1)


@pytest.mark.parametrize(
    ("dtype", "shape", "count"),
    [
        (np.uint8, (701, 3, 177), 300),
        (np.float32, (5003,), 2000),
        (np.float64, (101, 5), 4),
        (np.complex64, (150, 33), 1000),
        (np.int32, (90, 2), 41),
    ],
)
def test_normalize_equals_numpy_in_any_blocks(program, dtype, shape, count):
    x, stage = noise(shape, dtype), {"type": "normalize", "count": count}
    found = program.apply(x, stage)
    assert_close(found, normalized(x, count))
    assert np.array_equal(program.apply(x, stage, engine={"block": 100}), found)


def test_a_large_level_costs_no_precision_and_a_steady_one_gives_zero(program):
    x = np.column_stack([noise(1000, np.float32) + np.float32(1e6), np.full(1000, 0.1, np.float32)])
    found = program.apply(x, {"type": "normalize", "count": 333})
    assert_close(found[:, 0], normalized(x[:, 0], 333))
    assert not found[:, 1].any()


def test_normalize_leaves_out_what_was_lost(program):
    x = with_holes((100, 3, 4))
    x[60:85, 2] = np.nan
    found, shares = values_and_shares(program, x, {"type": "normalize", "count": 10})
    assert_close(found, normalized(x, 10))
    assert np.array_equal(shares, ~np.isnan(x))


def test_normalize_does_not_mix_whole_values_with_sums_that_lack_terms(program):
    x = noise((40, 3), np.uint8) + 1000.0
    x[5:8, 0] = x[20:, 1] = np.nan
    found, shares = values_and_shares(
        program, x, {"type": "reduce", "place": "cpu"}, {"type": "normalize", "count": 20}
    )
    assert_close(found, normalized(np.concatenate([x[:20].sum(1), np.nansum(x[20:], 1)]), 20))
    assert np.flatnonzero(shares == 0).tolist() == [5, 6, 7]
    assert (shares[20:] < 1).all()


@pytest.mark.parametrize(
    ("dtype", "shape", "widths"),
    [
        (np.float32, (300, 70), [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128]),
        (np.float32, (3001,), [1000, 1, 37, 37]),
        (np.float64, (41, 2, 3), [5]),
        (np.uint8, (50, 3), [1, 4]),
        (np.int32, (50,), [3, 2]),
        (np.float32, (130, 5), list(range(1, 61))),
    ],
)
def test_boxcar_equals_numpy_in_any_blocks(program, dtype, shape, widths):
    x, stage = noise(shape, dtype), {"type": "boxcar", "widths": widths}
    found = program.apply(x, stage)
    assert_close(found, boxcars(x, widths))
    assert np.array_equal(program.apply(x, stage, engine={"block": 23 * x[0].nbytes}), found)


def test_a_nan_or_a_huge_value_spoils_only_its_own_sums(program):
    x = noise(400, np.float32)
    x[[100, 250]] = np.nan, 1e30
    found, expected = program.apply(x, {"type": "boxcar", "widths": [1, 7, 40]}), boxcars(x, [1, 7, 40])
    assert np.allclose(found, expected, rtol=1e-5, atol=1e-5, equal_nan=True)


def test_the_new_axis_has_the_widths(cpu):
    found = cpu.apply(
        noise(20, np.float32), {"type": "boxcar", "widths": [1, 8, 3]}, {"type": "map", "expr": "0*x + width"}
    )
    assert found[0].tolist() == [1, 8, 3]


@pytest.mark.parametrize("elements", [4, 70])
def test_boxcar_marks_the_sums_that_lack_values(program, elements):
    x, widths = with_holes((60, elements)), [1, 3, 6]
    found, shares = values_and_shares(program, x, {"type": "boxcar", "widths": widths})
    assert_close(found, boxcars(np.nan_to_num(x), widths))
    reaches = widths if elements == 4 else [6] * 3
    assert np.array_equal(shares == 1, boxcars(np.isnan(x), reaches) == 0)
    assert np.array_equal(shares == 0, boxcars(~np.isnan(x), reaches) == 0)
