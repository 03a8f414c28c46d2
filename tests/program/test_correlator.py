"""correlate on each of the GPU's tilings, on an older card's code, and with stages fused into its load."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide
from test_real_sizes import assert_rounded_once, mean_products, random_integers, raw_source

ARCHES = pytest.mark.parametrize("arch", [None, 75])


def correlate(count):
    return {"type": "correlate", "axis": 1, "count": count, "tail": "keep"}


def use_arch(program, monkeypatch, arch):
    if arch is not None:
        if program.backend == "cpu":
            pytest.skip("only for a GPU")
        monkeypatch.setenv("MILLRACE_GPU_ARCH", str(arch))


@pytest.mark.parametrize("arch", [None, 75, 80])
@pytest.mark.parametrize(
    ("dtype", "shape", "count"),
    [("ci8", (3, 12, 12), 700), ("ci8", (1, 300, 2), 900), ("ci16", (2, 70, 3), 500), ("i8", (1, 90, 16), 450)],
)
def test_each_generation_correlates_integers_exactly(program, monkeypatch, arch, dtype, shape, count):
    use_arch(program, monkeypatch, arch)
    stored, samples = random_integers((2 * count + 77, *shape), dtype)
    program.run([raw_source(program, stored, dtype), correlate(count), SINK])
    is_exact = dtype != "ci16" or program.backend == "cuda"
    (assert_rounded_once if is_exact else assert_close)(program.load(), mean_products(samples, count))


@pytest.mark.parametrize("fuse", ["true", "false"])
@pytest.mark.parametrize("shape", [(1, 20, 8), (2, 67, 3)])
def test_four_bit_samples_are_correlated_exactly(program, shape, fuse):
    stored = noise((700, *shape), np.uint8)
    source = {"type": "file_source", "path": program.write("in.raw", stored.tobytes()), "dtype": "ci4", "shape": shape}
    program.run([source, {"type": "convert", "to": "cf64"}, SINK])
    samples = program.load()
    program.run([source, correlate(300), SINK], engine={"fuse": fuse})
    assert_rounded_once(program.load(), mean_products(samples, 300))


@ARCHES
@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (np.complex64, (1, 2, 1)),
        (np.complex64, (2, 13, 5)),
        (np.complex64, (1, 64, 8)),
        (np.float32, (1, 90, 3)),
        (np.complex128, (1, 40, 2)),
    ],
)
def test_floats_of_any_shape_are_correlated(program, monkeypatch, arch, dtype, shape):
    use_arch(program, monkeypatch, arch)
    samples, counts = noise((4200, *shape), dtype), (100, 4100)
    for count, found in zip(counts, program.apply_each(samples, list(map(correlate, counts))), strict=True):
        assert_close(found, mean_products(wide(samples), count))


def test_each_pair_of_floats_keeps_its_precision_whatever_the_others_hold(program):
    scales = np.logspace(-17, 18, 36, dtype=np.float32)[:, None]
    # A steady value is the worst case for a long sum, since its rounding errors do not cancel.
    samples = (noise((1, 1, 36, 2)) + noise((9000, 1, 36, 2)) * np.float32([0, 1])) * scales
    samples[5, 0, 7, 0] = np.nan
    found, expected = program.apply(samples, correlate(9000)), mean_products(wide(samples), 9000)
    assert np.array_equal(np.isnan(found), np.isnan(expected))
    assert np.nanmax(abs(found - expected) / (wide(scales)[:, None] * scales)) < 2e-5


@pytest.mark.parametrize("dtype", ["ci8", "ci16"])
def test_fused_stages_see_the_right_frame_and_element(program, dtype):
    stored, _ = random_integers((900, 2, 10, 3), dtype)
    gains = noise((2, 10, 3), np.float32)
    stages = [
        raw_source(program, stored, dtype) | {"sample_rate": 1000},
        {"type": "mix", "frequency": 70},
        {"type": "map", "expr": "(x + 1) * g", "constants": {"g": gains.tolist()}},
    ]
    program.run([*stages, SINK])
    samples = wide(program.load())
    program.run([*stages, correlate(250), SINK], engine={"block": "20KiB"})
    assert_close(program.load(), mean_products(samples, 250))
