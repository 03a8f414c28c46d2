"""correlate on each of the GPU's tilings, on older cards' code, and with stages fused into its load."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide
from test_real_sizes import assert_rounded_once, mean_products, random_integers, raw_source

# The dtype, the shape, the count and the frames.
INTEGERS = [
    ("ci8", (3, 12, 12), 700, 1477),
    ("ci8", (1, 200, 2), 450, 900),
    ("ci8", (1, 8, 1), 40_000, 50_000),
    ("ci8", (2, 33, 3), 17, 200),
    ("ci16", (2, 70, 3), 500, 1077),
    ("ci16", (1, 20, 5), 1000, 600),
    ("i8", (1, 90, 16), 450, 500),
    ("i16", (1, 9, 7), 100, 333),
]
FLOATS = [
    (np.complex64, (1, 2, 1), 90_000, 100_000),
    (np.complex64, (2, 3, 5), 7, 700),
    (np.complex64, (1, 7, 2), 1000, 600),
    (np.complex64, (2, 13, 5), 4100, 4200),
    (np.complex64, (1, 30, 3), 100, 450),
    (np.complex64, (1, 64, 8), 300, 600),
    (np.float32, (1, 90, 3), 2100, 2200),
    (np.complex128, (1, 40, 2), 100, 450),
    (np.float64, (3, 1, 2), 100, 450),
]
SETTINGS = pytest.mark.parametrize(("arch", "block"), [("", "auto"), ("", "30KiB"), ("75", "auto"), ("80", "200KiB")])


def correlate(count):
    return {"type": "correlate", "axis": 1, "count": count, "tail": "keep"}


def correlate_each(program, sources, counts, arch, block):
    """Side by side in one run."""
    if arch and program.backend == "cpu":
        pytest.skip("only for a GPU")
    stages = []
    for index, (source, count) in enumerate(zip(sources, counts, strict=True)):
        stages += [{"type": "file_source"} | source, correlate(count), {"type": "file_sink", "path": f"{index}.npy"}]
    program.run(stages, engine={"block": block}, env={"MILLRACE_GPU_ARCH": arch})
    return [program.load(f"{index}.npy") for index in range(len(sources))]


@SETTINGS
def test_integers_are_correlated_exactly(program, arch, block):
    sources, expected = [], []
    for index, (dtype, shape, count, frames) in enumerate(INTEGERS):
        stored, samples = random_integers((frames, *shape), dtype)
        sources.append({"path": program.write(f"{index}.raw", stored.tobytes()), "dtype": dtype, "shape": shape})
        expected.append(mean_products(samples, count))
    results = correlate_each(program, sources, [case[2] for case in INTEGERS], arch, block)
    for case, found, wanted in zip(INTEGERS, results, expected, strict=True):
        # The CPU adds the products of 16-bit samples as floats.
        is_exact = case[0].endswith("8") or program.backend == "cuda"
        (assert_rounded_once if is_exact else assert_close)(found, wanted)


@SETTINGS
def test_floats_are_correlated(program, arch, block):
    inputs = [noise((frames, *shape), dtype) for dtype, shape, _, frames in FLOATS]
    sources = [{"path": program.save(f"in{index}.npy", samples)} for index, samples in enumerate(inputs)]
    counts = [case[2] for case in FLOATS]
    results = correlate_each(program, sources, counts, arch, block)
    for samples, count, found in zip(inputs, counts, results, strict=True):
        assert_close(found, mean_products(wide(samples), count))


@pytest.mark.parametrize("fuse", ["true", "false"])
def test_four_bit_samples_are_correlated_exactly(program, fuse):
    stored = noise((700, 2, 67, 3), np.uint8)
    path = program.write("in.raw", stored.tobytes())
    source = {"name": "in", "type": "file_source", "path": path, "dtype": "ci4", "shape": stored.shape[1:]}
    plain = [source | {"name": "again"}, {"type": "convert", "to": "cf64"}, {"type": "file_sink", "path": "plain.npy"}]
    program.run([*plain, source, correlate(300), SINK], engine={"fuse": fuse})
    assert_rounded_once(program.load(), mean_products(program.load("plain.npy"), 300))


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
