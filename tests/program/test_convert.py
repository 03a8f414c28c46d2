import numpy as np
import pytest
from program import assert_close, noise

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]


def scales(dtype):
    full = 2.0 ** (np.iinfo(dtype).bits - 1)
    return full, full if np.iinfo(dtype).min == 0 else 0


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_span_minus_one_to_one(program, dtype):
    samples = noise(10_001, dtype)
    targets = ["f32", "f64", "cf32", np.dtype(dtype).name]
    single, double, widened, same = program.apply_each(samples, [{"type": "convert", "to": to} for to in targets])
    full, middle = scales(dtype)
    for found in (single, double, widened):
        assert_close(found, (samples.astype(np.float64) - middle) / full)
    assert np.array_equal(same, samples)


@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_to_integers_rounds_saturates_and_counts(program, source):
    samples = np.concatenate(
        [noise(5000, source), np.array([1, -1, 1.5 / 128, 2.5 / 128, np.inf, -np.inf, np.nan], source)]
    )
    found = program.apply_each(samples, [{"type": "convert", "to": np.dtype(dtype).name} for dtype in INTEGERS])
    for index, dtype in enumerate(INTEGERS):
        full, middle = scales(dtype)
        exact = np.rint(samples.astype(np.longdouble) * full) + middle
        limits = np.iinfo(dtype)
        expected = np.nan_to_num(np.clip(exact, limits.min, limits.max), nan=0)
        assert np.array_equal(found[index], expected.astype(dtype))
        assert program.stage(f"s{index}")["counters"]["clipped"] == np.count_nonzero(exact != expected)
    assert "saturated" in program.log


def test_scale_and_offset_apply_as_given(program):
    samples = np.arange(256, dtype=np.uint8)
    centred, raw, doubled = program.apply_each(
        samples,
        [
            {"type": "convert", "to": "f32", "offset": 127.5},
            {"type": "convert", "to": "f32", "offset": 0, "scale": 1},
            {"type": "convert", "to": "u16", "offset": 0, "scale": 2},
        ],
    )
    assert np.array_equal(centred, (samples - 127.5) / 128)
    assert np.array_equal(raw, samples)
    assert np.array_equal(doubled, 2 * np.arange(256))


def test_scaling_that_may_not_be_meant_is_warned_about(cpu):
    samples = np.array([100, 200, 300], np.int16)
    total = {"type": "integrate", "count": "all", "op": "sum"}
    cpu.apply(samples, total, {"type": "power"})
    assert "convert them with scale: 1" in cpu.log
    cpu.apply(samples, {"type": "map", "expr": "x", "to": "i16"})
    assert "not scaled back" in cpu.log
    assert list(cpu.apply(samples, total, {"type": "convert", "to": "f64", "scale": 1}, {"type": "power"})) == [600**2]
    assert "warning" not in cpu.log
