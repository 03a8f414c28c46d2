"""integrate, reduce and correlate."""

import math

import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide

OPS = ["mean", "sum", "max", "min"]


def exact(samples):
    return samples.astype(np.int64) if np.issubdtype(samples.dtype, np.integer) else wide(samples)


def assert_reduced(found, expected, op):
    if op in ("max", "min") or expected.dtype == np.int64:
        assert np.array_equal(found, expected)
    else:
        assert_close(found, expected)


@pytest.mark.parametrize("dtype", [*FLOATS, np.uint8, np.int32])
@pytest.mark.parametrize("shape", [(), (7, 11)])
def test_integrate_equals_numpy_whether_a_result_is_less_or_more_than_a_block(program, dtype, shape):
    samples = noise((5003 if shape else 100_003, *shape), dtype)
    ops = OPS[:2] if np.iscomplexobj(samples) else OPS
    cases = [(op, *case) for op in ops for case in [(7, "drop"), (100, "keep"), (2500, "keep"), ("all", "drop")]]
    stages = [{"type": "integrate", "op": op, "count": count, "tail": tail} for op, count, tail in cases]
    for index, found in enumerate(program.apply_each(samples, stages, engine={"block": "30KiB"})):
        op, count, tail = cases[index]
        count = len(samples) if count == "all" else count
        dropped = len(samples) % count if tail == "drop" else 0
        expected = [
            getattr(np, op)(exact(samples[at : at + count]), axis=0) for at in range(0, len(samples) - dropped, count)
        ]
        assert_reduced(found, np.array(expected), op)
        assert program.stage(f"s{index}")["counters"]["leftover_frames"] == dropped


def test_integrate_all_ends_with_a_stream_of_unknown_length(program):
    stages = [
        {"type": "file_source", "path": "-", "dtype": "ci16"},
        {"type": "integrate", "count": "all", "op": "sum"},
        SINK,
    ]
    samples = noise((300_000, 2), np.int16)
    program.run(stages, feed=samples.tobytes())
    assert np.array_equal(program.load(), samples.sum(axis=0, dtype=np.int64)[None])
    program.run(stages, feed=b"")
    assert program.load().shape == (0, 2)


def test_integer_sums_are_exact_and_say_when_they_do_not_fit(program):
    big = 2**62 + 1
    samples = np.array([[big, big], [big, big], [-big, 1], [2, 1]], np.int64)
    assert program.apply(samples, {"type": "integrate", "count": 4, "op": "sum"}).tolist() == [[big + 2, 2**63 - 1]]
    assert program.stage("integrate")["counters"]["clipped"] == 1


def test_nan_and_infinity_come_through_as_in_numpy(program):
    samples = np.ones((1000, 3))
    samples[500] = [np.nan, np.inf, -np.inf]
    for op, found in zip(
        OPS, program.apply_each(samples, [{"type": "integrate", "count": "all", "op": op} for op in OPS]), strict=True
    ):
        assert np.array_equal(found[0], getattr(np, op)(samples, axis=0), equal_nan=True)


@pytest.mark.parametrize(("dtype", "repeat", "limit"), [(np.float32, 1000, 1e-6), (np.float64, 100, 1e-15)])
def test_a_mean_over_very_many_values_keeps_its_precision(program, dtype, repeat, limit):
    samples = noise(10**6, dtype) + 3
    source = {"type": "file_source", "path": program.save("in.npy", samples), "repeat": repeat}
    program.run([source, {"type": "integrate", "count": "all"}, SINK])
    assert program.stage("integrate")["frames_in"] == repeat * 10**6
    assert abs(float(program.load()[0]) / (math.fsum(samples) / 10**6) - 1) < limit


@pytest.mark.parametrize("dtype", [*FLOATS, np.int16])
def test_reduce_equals_numpy_on_any_axis(program, dtype):
    samples = noise((13, 3, 1100, 5), dtype)
    cases = [(op, axis) for op in (OPS[:2] if np.iscomplexobj(samples) else OPS) for axis in range(3)]
    results = program.apply_each(
        samples, [{"type": "reduce", "op": op, "axis": axis} for op, axis in cases], engine={"block": "300KiB"}
    )
    for (op, axis), found in zip(cases, results, strict=True):
        assert_reduced(found, getattr(np, op)(exact(samples), axis=axis + 1), op)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("block", ["10KiB", "4MiB"])
def test_correlate_is_the_mean_of_every_product(program, dtype, block):
    samples = noise((3001, 2, 7, 5), dtype)
    cases = [(axis, count) for axis in range(3) for count in (3, 50, 1400)]
    stages = [{"type": "correlate", "axis": axis, "count": count, "tail": "keep"} for axis, count in cases]
    for (axis, count), found in zip(cases, program.apply_each(samples, stages, engine={"block": block}), strict=True):
        products = np.expand_dims(wide(samples), axis + 2) * np.expand_dims(wide(samples), axis + 1).conj()
        assert_close(found, np.array([products[at : at + count].mean(axis=0) for at in range(0, len(samples), count)]))
