"""power, transpose, slice and detect."""

import itertools

import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide


@pytest.mark.parametrize("dtype", FLOATS)
def test_power_is_the_squared_magnitude(program, dtype):
    samples = noise((1001, 3), dtype)
    linear, db = program.apply_each(samples, [{"type": "power"}, {"type": "power", "db": True}])
    assert linear.dtype == samples.real.dtype
    assert_close(linear, np.abs(wide(samples)) ** 2)
    assert_close(db, 20 * np.log10(np.abs(wide(samples))))


@pytest.mark.parametrize("dtype", [np.uint8, np.complex128])
def test_transpose_equals_numpy(program, dtype):
    samples = noise((50, 2, 1, 5, 3), dtype)
    orders = list(itertools.permutations(range(4)))
    *results, plain = program.apply_each(
        samples, [*({"type": "transpose", "axes": axes} for axes in orders), {"type": "transpose"}]
    )
    for axes, found in zip(orders, results, strict=True):
        assert np.array_equal(found, samples.transpose(0, *(axis + 1 for axis in axes)))
    assert np.array_equal(plain, samples.transpose(0, 4, 3, 2, 1))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.complex64, np.complex128])
def test_large_axes_are_transposed(program, dtype):
    samples = noise((5, 3, 70, 37), dtype)
    orders = [(0, 2, 1), (2, 1, 0), (1, 2, 0), (2, 0, 1)]
    results = program.apply_each(samples, [{"type": "transpose", "axes": axes} for axes in orders])
    for axes, found in zip(orders, results, strict=True):
        assert np.array_equal(found, samples.transpose(0, *(axis + 1 for axis in axes)))


def test_slice_equals_numpy(program):
    samples = noise((50, 6, 8, 7), np.int16)
    cuts = [
        (None, None, 1),
        (2, None, 1),
        (3, 4, 1),
        (-4, 100, 2),
        (None, None, 2),
        (None, None, -1),
        (5, 0, -3),
        (100, -100, -2),
    ]
    cases = list(itertools.product(range(3), cuts))
    stages = [
        {"type": "slice", "axis": axis, "start": start, "stop": stop, "step": step}
        for axis, (start, stop, step) in cases
    ]
    for (axis, cut), found in zip(cases, program.apply_each(samples, stages), strict=True):
        assert np.array_equal(found, samples[(slice(None),) * (axis + 1) + (slice(*cut),)])


def events(samples, fires, rate=1):
    frames, indices = np.nonzero(fires.reshape(len(samples), -1))
    return np.column_stack([frames / rate, indices, samples[fires]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("block", ["4KiB", "4MiB"])
def test_detect_gives_none_some_or_all_elements_in_order(program, dtype, block):
    samples = noise((3001, 5, 7), dtype)
    levels = [100, 2, -100]
    results = program.apply_each(
        samples, [{"type": "detect", "threshold": level} for level in levels], engine={"block": block}
    )
    for level, found in zip(levels, results, strict=True):
        assert np.array_equal(found, events(samples, samples > level))


@pytest.mark.parametrize("axis", [0, 1])
def test_cfar_compares_each_cell_with_its_training_cells(program, axis):
    samples = noise((200, 30, 21), np.float32) ** 2
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": 8}
    program.run(
        [source, {"type": "detect", "method": "cfar", "axis": axis, "guard": 1, "train": 4, "threshold": 6}, SINK]
    )
    cells = np.arange(samples.shape[axis + 1])
    trains = np.isin(np.abs(cells[:, None] - cells), [2, 3, 4, 5])
    means = np.moveaxis(
        np.tensordot(trains / trains.sum(axis=1, keepdims=True), wide(samples), (1, axis + 1)), 0, axis + 1
    )
    assert np.array_equal(program.load(), events(samples, samples > 6 * means, 8))
