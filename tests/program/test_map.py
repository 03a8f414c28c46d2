import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide

NUMPY = vars(np) | {
    "min": np.minimum,
    "max": np.maximum,
    "atan2": np.arctan2,
    "abs": np.abs,
    "round": np.round,
    "complex": lambda a, b: a + 1j * b,
}
FOR_ANY = [
    "-x**2 + 2*x - x/3 - 2**-1 * +x**-3 + x**0",
    "(1 + 2j) / (x + 0.5) * conj(x) - .5e1j",
    "abs(x) + angle(x) * real(x) - imag(x) * pi / e",
    "exp(x) + sin(x) * cos(2*x)",
    "where(abs(x) > 1, x, 1j) + (x == x) - (x != 0)",
    "2**x + abs(x)**0.3",
]
FOR_REAL = [
    "10*log10(abs(x)) + log(x*x) - log2(abs(x)) + sqrt(abs(x))",
    "min(x, 0.5) + max(x, -x) * clip(x, -1, 0.25) + tan(x/4) + tanh(x)",
    "floor(x) + 2*ceil(x) + 4*round(x) + x % 0.75 + x % -2",
    "complex(atan2(x, 1), hypot(x, 2)) + (x < 0) + 2*(x >= 1) + 4*(x <= -1)",
]
FOR_COMPLEX = ["sqrt(x)", "log(x) + 2*log10(x) - 3*log2(x)", "x**(0.5 + 1j) + x**1.5"]


@pytest.mark.parametrize("dtype", FLOATS)
def test_formulas_equal_numpy(program, dtype):
    samples = noise((1001, 3), dtype)
    formulas = FOR_ANY + (FOR_COMPLEX if np.iscomplexobj(samples) else FOR_REAL)
    results = program.apply_each(
        samples, [{"type": "map", "expr": formula} for formula in formulas], engine={"block": "5KiB"}
    )
    for formula, found in zip(formulas, results, strict=True):
        expected = eval(formula, NUMPY | {"x": wide(samples)})
        assert found.dtype == np.result_type(
            samples.real.dtype, np.complex64 if np.iscomplexobj(expected) else np.float32
        ), formula
        assert_close(found, expected)


def test_small_and_cancelling_results_stay_accurate(program):
    x = noise(1000) * np.float32(1e-6)
    sine, nothing = program.apply_each(
        x, [{"type": "map", "expr": formula} for formula in ("sin(x)", "imag(x * conj(x))")]
    )
    assert_close(sine, np.sin(wide(x)))
    assert not nothing.any()


def test_logic_and_chained_comparisons(program):
    x = noise(1000, np.float32)
    found = program.apply(x, {"type": "map", "expr": "-1 < x < 0.5 and not x > 0 or x > 2", "to": "u8"})
    assert np.array_equal(found, ((x > -1) & (x <= 0) | (x > 2)).astype(np.uint8))


def test_results_are_rounded_saturated_and_counted(program):
    x = np.append(noise(1000, np.float32), np.float32("nan"))
    targets = [np.int8, np.uint8, np.int32, np.int64]
    *results, widened = program.apply_each(
        x, [{"type": "map", "expr": "x * 128", "to": np.dtype(to).name} for to in [*targets, np.complex128]]
    )
    for index, to in enumerate(targets):
        expected = np.nan_to_num(np.clip(np.rint(wide(x) * 128), np.iinfo(to).min, np.iinfo(to).max))
        assert np.array_equal(results[index], expected)
        assert program.stage(f"s{index}")["counters"]["clipped"] == np.count_nonzero(expected != np.rint(x * 128))
    assert np.array_equal(widened.real, x * 128, equal_nan=True)
    assert not widened.imag.any()


def test_two_inputs_and_constants_broadcast(program):
    x, y, h = noise((301, 4, 1)), noise((301, 5), np.float32, seed=1), noise((2, 1, 5), np.complex128)
    sources = [
        {"name": name, "type": "file_source", "path": program.save(f"{name}.npy", v)}
        for name, v in (("a", x), ("b", y))
    ]
    constants = {"h": program.save("h.npy", h), "gain": "2-1j", "column": [[1], [2], [3], [4]], "k": 3}
    stage = {"type": "map", "from": ["a", "b"], "expr": "gain * x * conj(h) + y * column - k", "constants": constants}
    program.run([*sources, stage, SINK], engine={"block": "4KiB"})
    assert_close(
        program.load(), (2 - 1j) * wide(x)[:, None] * h.conj() + y[:, None, None] * np.arange(1, 5)[:, None] - 3
    )


def test_names_that_mean_something_in_cuda_are_only_names(program):
    x = noise(100, np.float32)
    constants = {"float": 2, "threadIdx": 3, "r0": 4, "*/ }; #error": [5, 6]}
    assert_close(
        program.apply(x, {"type": "map", "expr": "x * float + threadIdx * r0", "constants": constants}),
        wide(x) * 2 + 12,
    )


@pytest.mark.parametrize(
    ("formula", "column", "cause"),
    [
        ("2 * (x + 1", 11, "expected ')'"),
        ("x + * 2", 5, "expected a number"),
        ("1 + lg(x)", 5, "unknown function 'lg'"),
        ("x * gain", 5, "unknown name 'gain'"),
        ("x + y", 5, "second input"),
        ("abs(x) < x + 1", 8, "'<' needs real values"),
        ("1 + max(abs(x))", 5, "takes 2 argument(s)"),
        ("x ^ 2", 3, "write a power as **"),
        ("x; exit(1)", 2, "expected an operator"),
        pytest.param("(" * 5000, 201, "nested", id="deep"),
    ],
)
def test_check_gives_the_column_of_a_mistake(cpu, formula, column, cause):
    (cpu.folder / "job.yaml").write_text(
        f"stages:\n- type: signal_source\n- type: map\n  expr: '{formula}'\n- type: null_sink"
    )
    cpu.call("check", "job.yaml", status=2)
    assert f"job.yaml:4:3: stage 'map': at column {column} of" in cpu.log
    assert cause in cpu.log
