"""fft and pfb at the sizes and shapes that take each path of the GPU's kernels."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide, windows
from receive import counted, receive
from scipy.signal import get_window

POWER = {"type": "power"}
TURING = {"MILLRACE_GPU_ARCH": "75"}
INTEGERS = {"8": np.int8, "16": np.int16}


def forward(x, axis=-1):
    return (np.fft.fft if np.iscomplexobj(x) else np.fft.rfft)(x, axis=axis)


def integer_source(program, frames, shape, dtype):
    """A source of random integers, and the samples that they stand for."""
    stored = noise((frames, *shape, 2) if dtype[0] == "c" else (frames, *shape), INTEGERS[dtype.lstrip("ci")])
    source = {"type": "file_source", "path": program.write("raw", stored.tobytes()), "dtype": dtype, "shape": shape}
    return source, (stored @ [1, 1j] if dtype[0] == "c" else stored) / -float(np.iinfo(stored.dtype).min)


def means(frames, count):
    return np.array([frames[at : at + count].mean(axis=0) for at in range(0, len(frames), count)])


def fused(program):
    return {stage["name"] for stage in program.report["stages"] if "fused_into" in stage}


@pytest.mark.parametrize("seed", [0, 1, 3, 4, 6])
def test_random_lengths_of_small_factors_equal_numpy(program, seed):
    rng = np.random.default_rng(seed)
    x = noise((60_000, *[(), (2,), (3,), (21,)][seed % 4]), np.float32 if seed >= 4 else np.complex64)
    factors = [2, 2, 2, 2, 2, 3, 3, 3, 5, 5, 7, 11, 13]
    sizes = [int(np.prod(rng.choice(factors, count))) for count in (2, 4, 5, 7)]
    cases = [(size, size * 3 // 4) for size in sizes if size < len(x)]
    stages = [{"type": "fft", "size": size, "hop": hop, "window": "hamming", "tail": "keep"} for size, hop in cases]
    for (size, hop), found in zip(cases, program.apply_each(x, stages, engine={"block": "1MB"}), strict=True):
        padded = np.concatenate([x, np.zeros((size, *x.shape[1:]))])
        steps = -((size - len(x)) // hop) + 1
        assert_close(found, forward(windows(padded, size, hop)[:steps] * get_window("hamming", size)))


@pytest.mark.parametrize(
    ("dtype", "shape", "size", "count", "env"),
    [
        ("ci16", [], 1000, 37, {}),
        ("ci16", [], 8192, 20, TURING),
        ("ci16", [], 16384, 18, {}),
        ("ci8", [], 1 << 20, 2, {}),
        ("i8", [], 8192, 50, {}),
        ("i8", [3], 375, 17, {}),
        ("i16", [2], 131072, 3, {}),
        ("ci8", [64], 1024, 18, {}),
        ("ci8", [21], 12, 100, {}),
    ],
)
def test_spectrometers_of_real_sizes_equal_numpy(program, dtype, shape, size, count, env):
    source, x = integer_source(program, size * (2 * count + 1), shape, dtype)
    stages = [
        {"type": "fft", "size": size, "window": "hann"},
        POWER,
        {"type": "integrate", "count": count, "tail": "keep"},
    ]
    program.run([source, *stages, SINK], env=env)
    assert_close(program.load(), means(abs(forward(windows(x, size) * get_window("hann", size))) ** 2, count))
    assert program.backend == "cpu" or fused(program) == {"convert", "power", "integrate"}


@pytest.mark.parametrize("shape", [(2, 360, 21), (2, 8505, 3), (40_000, 1), (2, 34, 19)])
def test_a_strided_axis_is_shifted_either_way(program, shape):
    x, axis = noise((3, *shape)), len(shape) - 2
    stage = {"type": "fft", "axis": axis, "shift": True}
    there, back = program.apply_each(x, [stage, stage | {"inverse": True, "window": "hann"}])
    assert_close(there, np.fft.fftshift(np.fft.fft(wide(x), axis=-2), -2))
    assert_close(back, np.fft.ifft(np.fft.ifftshift(x * get_window("hann", shape[-2])[:, None], -2), axis=-2))


@pytest.mark.parametrize("shape", [(2, 9000, 3), (2, 8505, 3), (3, 32768, 1)])
def test_long_axes_of_real_samples_are_one_sided(program, shape):
    x = noise((2, *shape), np.float32)
    assert_close(program.apply(x, {"type": "fft", "axis": 1}), np.fft.rfft(wide(x), axis=2))


@pytest.mark.parametrize(
    ("dtype", "shape", "channels", "taps", "env"),
    [
        ("ci8", [], 4096, 16, TURING),
        ("i16", [2], 65536, 16, {}),
        ("ci8", [64], 128, 8, {}),
        ("ci16", [], 600, 6, {}),
        ("i8", [3], 50, 37, {}),
        ("ci8", [5], 37, 9, {}),
        ("i8", [], 40_000, 3, {}),
    ],
)
def test_filter_banks_equal_their_formula(program, dtype, shape, channels, taps, env):
    steps = 5 if channels > 10_000 else 75
    source, x = integer_source(program, channels * (steps + taps - 1) + 7, shape, dtype)
    h = noise((taps, channels), np.float64)
    stage = {"type": "pfb", "channels": channels, "coefficients": program.save("h.npy", h)}
    program.run([source, stage, SINK], env=env)
    rows = windows(x, channels)
    assert_close(program.load(), forward(sum(rows[tap : tap + steps] * h[tap] for tap in range(taps))))


@pytest.mark.parametrize(("size", "inner"), [(96, 3), (40_000, 2), (34, 3)])
def test_stages_on_either_side_know_which_value_they_have(program, size, inner):
    x, before, after = noise((size * 9, inner)), noise(inner, seed=1), noise((inner, size), seed=2)
    found = program.apply(
        x,
        {"name": "a", "type": "map", "expr": "x * g", "constants": {"g": program.save("a.npy", before)}},
        {"type": "fft", "size": size, "shift": True},
        {"name": "b", "type": "map", "expr": "x * g + 1", "constants": {"g": program.save("b.npy", after)}},
        {"type": "integrate", "count": 4, "tail": "keep"},
    )
    assert_close(found, means(np.fft.fftshift(forward(windows(wide(x) * before, size)), -1) * after + 1, 4))
    assert program.backend == "cpu" or "a" in fused(program)


def test_each_clipped_bin_is_counted_once(program):
    x = noise((50_000 * 3, 3), np.float32)
    stages = [{"type": "fft", "size": 50_000}, {"type": "convert", "to": "ci8", "scale": 0.3}]
    program.run([{"type": "file_source", "path": program.save("in.npy", x)}, *stages, {"type": "null_sink"}])
    parts = np.ascontiguousarray(forward(windows(x, 50_000)) * 0.3).view(float).round()
    apart = program.counts("convert")["clipped"]
    outside = (parts < -128) | (parts > 127)
    assert any(abs(apart - count) < 10 for count in (outside.sum(), outside.reshape(-1, 2).any(axis=1).sum()))


@pytest.mark.parametrize(("shape", "count"), [((4096,), 1), ((3000,), 4), ((1260, 3), 1), ((7, 5), 20)])
def test_a_matched_filter_is_one_kernel(program, shape, count):
    x, h, gains = noise((23, *shape)), noise(shape, seed=1), noise(shape, seed=2)
    found = program.apply(
        x,
        {"type": "fft", "axis": 0},
        {"name": "a", "type": "map", "expr": "x * h", "constants": {"h": program.save("h.npy", h)}},
        {"name": "back", "type": "fft", "axis": 0, "inverse": True},
        {"name": "b", "type": "map", "expr": "x * g", "constants": {"g": program.save("g.npy", gains)}},
        POWER,
        *[{"type": "integrate", "count": count, "tail": "keep"}] * (count > 1),
    )
    assert_close(found, means(abs(np.fft.ifft(np.fft.fft(wide(x), axis=1) * h, axis=1) * gains) ** 2, count))
    assert program.backend == "cpu" or {"a", "back", "b", "power"} <= fused(program)


@pytest.mark.parametrize("stage", [{"type": "fft", "size": 200}, {"type": "pfb", "channels": 200, "taps": 20}])
def test_a_nan_spoils_only_the_spectra_that_it_is_in(program, stage):
    x = noise((200 * 100, 3), np.float32)
    x[200 * 50 + 7, 1] = np.nan
    found = program.apply(x, stage)
    spoilt = np.argwhere(np.isnan(found).any(axis=2)).tolist()
    assert spoilt == [[step, 1] for step in range(51 - stage.get("taps", 1), 51)]


def test_formulas_in_the_kernels_leave_what_was_lost_at_zero(program):
    stored, kept = noise((40, 64, 2), np.int8), np.arange(40) % 9 != 4
    x, there = (stored @ [1, 1j] / 128 + 1) * kept[:, None], kept[:, None]
    datagrams = [(1, counted(n, stored[n])) for n in np.flatnonzero(kept).tolist()]
    plus_one = {"type": "map", "expr": "x + 1", "to": "cf32"}
    branches = {
        "bank": [plus_one, {"type": "pfb", "channels": 64, "coefficients": [1] * 64 * 6}],
        "plain": [plus_one, {"type": "fft", "size": 64}],
        "matched": [
            {"type": "frame", "size": 64},
            {"type": "fft", "axis": 0},
            plus_one,
            {"type": "fft", "axis": 0, "inverse": True},
        ],
    }
    stages = []
    for name, (first, *rest) in branches.items():
        stages += [first | {"from": "in"}, *rest, {"type": "file_sink", "path": f"{name}.npy"}]
    receive(program, datagrams, {"protocol": "counter", "dtype": "ci8", "listen": 1}, *stages)
    assert_close(program.load("bank.npy"), np.fft.fft(windows(x, 6, 1).sum(axis=-1)))
    assert_close(program.load("plain.npy"), np.fft.fft(x))
    assert_close(program.load("matched.npy"), np.fft.ifft(np.fft.fft(x - 1) + 1) * there)


def test_a_filter_bank_of_few_taps_takes_a_long_formula(program):
    x = noise((96 * 50, 2))
    bank = {"type": "pfb", "channels": 96, "coefficients": [1] * 96 * 3}
    found = program.apply(x, {"type": "map", "expr": "exp(1j * angle(x))"}, bank)
    rows = windows(wide(x) / abs(x), 96)
    assert_close(found, forward(rows[:-2] + rows[1:-1] + rows[2:]))
