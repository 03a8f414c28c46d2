"""Counts keep their values, decibels are labelled, and parameters that would do nothing are refused."""

import numpy as np
import pytest
from make import sigproc
from program import SINK, assert_close, noise, wide


def formula(expr, **settings):
    return {"type": "map", "expr": expr} | settings


@pytest.fixture
def filterbank(program):
    values = np.maximum(noise((64, 16), np.uint8), 1)
    path = program.write("in.fil", sigproc(values.tobytes(), nchans=16, nbits=8, nifs=1))
    return values.astype(np.float64), {"name": "in", "type": "file_source", "path": path}


@pytest.mark.parametrize(
    ("stages", "expected"),
    [
        ([{"type": "convert", "to": "f32"}], lambda x: x),
        ([{"type": "convert", "to": "i16"}], lambda x: x),
        ([{"type": "convert", "to": "f64"}, {"type": "convert", "to": "u16"}], lambda x: x),
        ([{"type": "convert", "to": "f32", "scale": 2}], lambda x: 2 * x),
        ([formula("10 * log10(x)")], lambda x: 10 * np.log10(x)),
        ([formula("x * 3", to="u16"), {"type": "power"}], lambda x: 9 * x**2),
        ([{"type": "power"}, {"type": "convert", "to": "u32"}], lambda x: x**2),
        ([{"type": "fft", "axis": 0}], np.fft.rfft),
        ([{"type": "transpose"}, {"type": "fir", "taps": [2]}], lambda x: 2 * x),
        ([{"type": "frame", "size": 65, "tail": "keep"}], lambda x: np.pad(x.T, ((0, 0), (0, 1)))[None]),
    ],
)
def test_filterbank_values_are_neither_centred_nor_scaled(program, filterbank, stages, expected):
    values, source = filterbank
    program.run([source, *stages, SINK])
    assert_close(program.load(), expected(values))
    assert "warning" not in program.log


@pytest.mark.parametrize(("op", "level"), [("mean", 60), ("max", 60), ("min", 60), ("sum", 80)])
def test_integrated_integers_are_counts(program, op, level):
    stages = [{"type": "integrate", "count": 10, "op": op}, {"type": "power", "db": True}]
    assert program.apply(np.full(20, 1000, np.int16), *stages) == pytest.approx([level] * 2)
    assert "warning" not in program.log


def test_whole_decibels_keep_their_values(cpu):
    stages = [formula("20 * log10(x)", to="u8"), formula("x + 0.5")]
    assert list(cpu.apply(np.float32([1, 10, 1000]), *stages)) == [0.5, 20.5, 60.5]


@pytest.mark.parametrize("expr", ["x", "x / 2 + 100", "abs(x) * 10"])
def test_map_refuses_to_round_scaled_samples_away(cpu, expr):
    cpu.run([{"type": "signal_source", "dtype": "i16", "frames": 8}, formula(expr, to="i16"), SINK], status=2)
    assert "add {type: convert, to: i16}" in cpu.log


def test_map_takes_integers_to_integers_where_the_formula_says_how(program):
    samples = noise(1000, np.int16)
    formulas = [formula("x * 32768", to="i16"), formula("x > 0.5", to="u8"), formula("round(x * 4)", to="i8")]
    same, above, coarse = program.apply_each(samples, formulas)
    assert np.array_equal(same, samples)
    assert np.array_equal(above, samples > 16384)
    assert np.array_equal(coarse, np.rint(wide(samples) / 8192))
    assert "warning" not in program.log


def is_in_decibels(cpu, *stages):
    """Going by power, which refuses them."""
    source = {"type": "signal_source", "dtype": "f32", "channels": 2, "frames": 8}
    process = cpu.start([source, *stages, {"type": "power"}, SINK])
    log = process.communicate()[1].decode()
    assert process.returncode == (2 if "its input is in dB" in log else 0), log
    return process.returncode == 2


@pytest.mark.parametrize(
    "expr",
    [
        "10 * log10(x)",
        "log10(abs(x) + 1e-12) * 20 - 30",
        "-10 * log10(x)",
        "10 * log(x) / log(10)",
        "8.686 * log(x)",
        "log10(x) / 0.1",
        "2 * 5 * (log10(x) + 3)",
        "20 * (log10(x) - log10(x + 1))",
        "clip(10 * log10(x), -100, 0)",
        "where(x > 0, 10 * log10(x), -200)",
    ],
)
def test_ten_or_twenty_logarithms_are_decibels(cpu, expr):
    assert is_in_decibels(cpu, formula(expr))


@pytest.mark.parametrize(
    "expr",
    ["log10(x)", "10 * log10(x) > 3", "10 * log(x)", "x * 10 * log10(2)", "x + 10 * log10(2)", "x * 10 * log10(x)"],
)
def test_other_uses_of_a_logarithm_are_not(cpu, expr):
    assert not is_in_decibels(cpu, formula(expr))


@pytest.mark.parametrize(
    ("stage", "stays"),
    [
        (formula("x + 30"), True),
        (formula("x - floor", constants={"floor": [1, 2]}), True),
        (formula("(x + x) / 2 + 2 ** 0.5"), True),
        (formula("max(x, -80)"), True),
        (formula("10 ** (x / 10)"), False),
        (formula("x > -20"), False),
        (formula("x / k", constants={"k": 100}), False),
        ({"type": "fir", "taps": [0.5, 0.5]}, True),
        ({"type": "convert", "to": "i16"}, True),
        ({"type": "convert", "to": "f32", "scale": 0.01}, False),
    ],
)
def test_decibels_stay_so_only_under_offsets_limits_and_means(cpu, stage, stays):
    assert is_in_decibels(cpu, {"type": "power", "db": True}, stage) == stays


@pytest.mark.parametrize(
    ("source", "stage", "cause"),
    [
        ({"tones": [0.1], "seed": 3}, None, "seed has no effect"),
        ({"tones": [{"period": 4}]}, None, "period has no effect without width"),
        ({"tones": [{"phase_step": 90}]}, None, "phase_step has no effect"),
        ({}, formula("x", constants={"gain": 2}), "uses none of them"),
        (
            {"dtype": "f64", "channels": 1},
            {"type": "matmul", "weights": [[1]], "precision": "tf32"},
            "no effect on f64",
        ),
    ],
)
def test_a_parameter_without_effect_is_refused(cpu, source, stage, cause):
    cpu.run([{"type": "signal_source", "frames": 8} | source, *([stage] if stage else []), SINK], status=2)
    assert cause in cpu.log
