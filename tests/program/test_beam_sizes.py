"""matmul with weights, at the sizes where a GPU uses its tensor cores, and with the stages that it takes on."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide
from receive import counted, receive
from test_real_sizes import random_integers, raw_source

POWER = {"type": "power"}


def samples_of(shape, dtype, seed=0):
    """What is stored, and the samples that it stands for."""
    if dtype == "ci4":
        nibbles = np.random.default_rng(seed).integers(-8, 8, (*shape, 2))
        return ((nibbles[..., 1:] & 15) << 4 | nibbles[..., :1] & 15).astype(np.uint8), nibbles @ [1, 1j] / 8
    if dtype == "cu8":
        stored = noise((*shape, 2), np.uint8, seed)
        return stored, (stored - 127.5) @ [1, 1j] / 128
    if "f" not in dtype:
        return random_integers(shape, dtype, seed)
    samples = noise(shape, {"f32": np.float32, "cf32": np.complex64, "cf64": np.complex128}[dtype], seed)
    return samples[..., None] if dtype[0] == "c" else samples, wide(samples)


def beams_of(weights, samples):
    """Of [time, outer, input, inner, bin]."""
    return (wide(weights) @ samples.transpose(0, 1, 4, 2, 3)).transpose(0, 1, 3, 4, 2)


def means(values, count):
    return np.array([values[i : i + count].mean(0) for i in range(0, len(values), count)])


def form_beams(program, stored, dtype, weights, *after, precision="full", **options):
    stage = {"type": "matmul", "axis": 1, "weights": program.save("w.npy", weights), "precision": precision}
    program.run([raw_source(program, stored, dtype), stage, *after, SINK], **options)
    return program.load()


def assert_each_beam_is_close(found, expected):
    for beam in range(expected.shape[2]):
        assert_close(found[:, :, beam], expected[:, :, beam])


def check(program, dtype, frame, beams, is_shared=False, count=0, frames=300, **options):
    stored, samples = samples_of((frames, *frame), dtype)
    shape = (beams, frame[1]) if is_shared else (frame[-1], beams, frame[1])
    weights = noise(shape, np.complex64 if dtype[0] == "c" else np.float32, seed=1)
    after = [POWER, {"type": "integrate", "count": count, "tail": "keep"}] if count else []
    expected = beams_of(weights, samples)
    found = form_beams(program, stored, dtype, weights, *after, **options)
    assert_each_beam_is_close(found, means(abs(expected) ** 2, count) if count else expected)


@pytest.mark.parametrize("seed", range(14))
def test_beams_of_any_shape_and_dtype_are_stored_or_averaged(program, seed):
    rng = np.random.default_rng(seed)
    dtype = ["ci8", "ci16", "cf32", "ci4", "i8", "f32", "cu8"][seed % 7]
    frame = [int(rng.choice(sizes)) for sizes in ([1, 1, 2], [33, 64, 90, 130, 300], [1, 1, 2], [1, 2, 5, 21])]
    beams, count = int(rng.choice([7, 65, 100, 200])), int(rng.choice([0, 0, 3, 16, 50, 1000]))
    engine = {"block": rng.choice(["auto", "200KiB"])}
    check(program, dtype, frame, beams, seed % 3 == 0, count, int(rng.integers(130, 300)), engine=engine)


@pytest.mark.parametrize(
    ("dtype", "frame", "beams", "count"),
    [("ci8", (1, 64, 1, 70), 8, 0), ("ci16", (3, 5, 1, 1), 11, 7), ("cf64", (1, 19, 2, 33), 9, 20)],
)
def test_so_are_few_beams(program, dtype, frame, beams, count):
    check(program, dtype, frame, beams, count=count)


@pytest.mark.parametrize(("arch", "dtype", "count"), [(75, "ci8", 16), (80, "ci8", 16), (80, "cf32", 0)])
def test_older_cards_form_the_same_beams(program, arch, dtype, count):
    check(program, dtype, (1, 150, 1, 3), 130, count=count, env={"MILLRACE_GPU_ARCH": str(arch)})


@pytest.mark.parametrize(("dtype", "huge"), [("ci8", 1e3), ("ci8", 1e30), ("ci16", 1e9), ("cf32", 1e30)])
def test_a_huge_weight_on_a_dead_input_does_not_spoil_the_others(program, dtype, huge):
    stored, samples = samples_of((140, 1, 128, 1, 3), dtype)
    stored[:, :, 5] = samples[:, :, 5] = 0
    weights = noise((3, 80, 128), seed=1)
    weights[:, ::2, 5] = huge
    weights[:, 1] *= np.float32(1e-25)
    weights[:, 3] *= np.float32(1e25)
    found = form_beams(program, stored, dtype, weights)
    sizes = abs(weights[0, :, :1, None]).astype(float)
    assert_each_beam_is_close((found / sizes).astype(np.complex64), beams_of(weights, samples) / sizes)


def assert_each_is_exact(found, weights, samples):
    """Each result against the size of its own terms."""
    sizes = np.sqrt(beams_of(abs(wide(weights)) ** 2, abs(samples) ** 2))
    assert np.all(abs(found - beams_of(weights, samples)) <= 1e-5 * sizes)


def floats_of(values, dtype):
    """Like samples_of, for these values."""
    samples = values.astype(np.complex64) if dtype == "cf32" else values.real.astype(np.float32)
    return samples[..., None] if dtype == "cf32" else samples, wide(samples)


@pytest.mark.parametrize(
    ("dtype", "sample", "weight"),
    [
        ("cf32", 1e-37, 1),
        ("cf32", 1e-43, 1e30),
        ("f32", 1e-40, 1e10),
        ("cf32", 1e-28, 2e-10),
        ("cf32", 1e37, 1e-42),
        ("f32", 1, 3e-38),
    ],
)
def test_floats_of_any_size_keep_their_precision(program, dtype, sample, weight):
    stored, samples = floats_of(wide(noise((70, 1, 150, 1, 2))) * sample, dtype)
    weights = floats_of(wide(noise((2, 130, 150), seed=1)) * weight, dtype)[1]
    assert_each_is_exact(form_beams(program, stored, dtype, weights), weights, samples)


def test_so_does_the_largest_float(program):
    signs = np.sign(noise((70, 1, 150, 1, 2), np.float32))
    stored, samples = floats_of(signs * np.finfo(np.float32).max, "f32")
    weights = noise((2, 130, 150), np.float32, seed=1) / 100
    assert_each_is_exact(form_beams(program, stored, "f32", weights), weights, samples)


@pytest.mark.parametrize(("arch", "inputs", "shape"), [(90, 70, (3, 70)), (90, 300, (190,)), (80, 70, (3, 70))])
def test_each_input_may_have_a_range_of_its_own(program, arch, inputs, shape):
    sizes = 10 ** np.random.default_rng(2).uniform(-38, 37, inputs)
    stored, samples = floats_of(noise((70, 1, inputs, 1, 3)) * sizes[:, None, None], "cf32")
    weights = (noise((*shape, inputs), seed=1) / sizes).astype(np.complex64)
    weights[..., ::2, :] *= sizes < 1e-33
    found = form_beams(program, stored, "cf32", weights, env={"MILLRACE_GPU_ARCH": str(arch)})
    assert_each_is_exact(found, weights, samples)


@pytest.mark.parametrize(("dtype", "beams"), [("ci8", 80), ("ci16", 80), ("cf32", 80), ("ci16", 4)])
def test_a_row_may_have_both_the_largest_and_the_smallest_weights(program, dtype, beams):
    stored, samples = samples_of((70, 1, 128, 1, 3), dtype)
    stored[::2, :, 5] = samples[::2, :, 5] = 0
    weights = noise((3, beams, 128), seed=1) * np.float32(1e-37)
    weights[:, 1::2, 5] = 3e37
    assert_each_is_exact(form_beams(program, stored, dtype, weights), weights, samples)


def test_frames_of_any_size_are_averaged(program):
    sizes = 10 ** np.random.default_rng(2).uniform(-40, 0, (30, 1, 1, 1, 3)).repeat(5, 0)
    stored, samples = floats_of(noise((150, 1, 70, 1, 3)) * sizes, "cf32")
    weights = noise((3, 70, 70), seed=1) * np.float32(1e25)
    expected = means(beams_of(weights, samples), 5)
    found = form_beams(program, stored, "cf32", weights, {"type": "integrate", "count": 5})
    assert_close((found / sizes[::5] / 1e25).astype(np.complex64), expected / sizes[::5] / 1e25)


def test_frames_of_any_size_give_the_same_bits_in_blocks_of_any_size(gpu):
    sizes = 10 ** np.random.default_rng(2).uniform(-44, 35, (300, 1, 1, 1, 3))
    stored, _ = floats_of(noise((300, 1, 70, 1, 3)) * sizes, "cf32")
    weights = noise((3, 130, 70), seed=1)
    small, large = (form_beams(gpu, stored, "cf32", weights, engine={"block": size}) for size in ("200KiB", "8MiB"))
    assert np.array_equal(small, large)


def test_an_infinity_stays_one(program):
    stored, samples = samples_of((70, 1, 150, 1, 2), "f32")
    weights = noise((2, 130, 150), np.float32, seed=1)
    stored[3, 0, 7, 0, 1] = samples[3, 0, 7, 0, 1] = np.inf
    stored[5, 0, 149, 0, 0] = samples[5, 0, 149, 0, 0] = np.nan
    weights[0, 129, 9], weights[1, 0, 7] = -np.inf, 0
    with np.errstate(invalid="ignore"):
        expected = np.einsum("kbi,toink->tobnk", weights, samples)
    found, is_finite = form_beams(program, stored, "f32", weights), np.isfinite(expected)
    assert np.array_equal(found[~is_finite], expected[~is_finite], equal_nan=True)
    assert_close(found[is_finite], expected[is_finite])


@pytest.mark.parametrize(("dtype", "inputs"), [("ci8", 256), ("ci16", 256), ("cf32", 256), ("ci8", 3000)])
def test_rounding_does_not_build_up_in_a_beam_that_points_at_a_source(program, dtype, inputs):
    stored, samples = samples_of((1, 1, inputs, 1, 2), dtype)
    weights = (samples[0, 0, :, 0].T.conj()[:, None] * np.linspace(1, 2, 64)[:, None]).astype(np.complex64)
    found = form_beams(program, stored.repeat(3, 0), dtype, weights, POWER, {"type": "integrate", "count": 3})
    assert_each_beam_is_close(found, abs(beams_of(weights, samples)) ** 2)


def test_what_is_not_finite_spoils_only_what_depends_on_it(program):
    stored, samples = samples_of((100, 1, 70, 1, 3), "cf32")
    weights = noise((3, 70, 70), seed=1)
    expected = means(abs(beams_of(weights, samples)) ** 2, 10)
    stored[99, 0, 69, 0, 1], stored[0, 0, 0, 0, 0], weights[2, 69, 3] = np.nan, np.inf, np.inf
    is_spoilt = np.zeros(expected.shape, bool)
    is_spoilt[9, ..., 1] = is_spoilt[0, ..., 0] = is_spoilt[:, 0, 69, 0, 2] = True
    found = form_beams(program, stored, "cf32", weights, POWER, {"type": "integrate", "count": 10})
    assert np.array_equal(~np.isfinite(found), is_spoilt)
    assert_close(found[~is_spoilt], expected[~is_spoilt])


@pytest.mark.parametrize(("dtype", "size"), [("ci8", 1e-9), ("ci16", 1e9), ("cf32", 1e9)])
def test_half_precision_is_near_the_reference_for_weights_of_any_size(program, dtype, size):
    stored, samples = samples_of((200, 1, 160, 1, 5), dtype)
    weights = noise((5, 100, 160), seed=1) * np.float32(size)
    expected = beams_of(weights, samples)
    found = form_beams(program, stored, dtype, weights, precision="half")
    assert np.linalg.norm(found - expected) < 1e-3 * np.linalg.norm(expected)


@pytest.mark.parametrize("beams", [4, 250])
def test_formulas_before_and_after_see_each_value_in_its_place(program, beams):
    stored, samples = samples_of((200, 1, 64, 1, 5), "ci8")
    gains, levels = noise((1, 64, 1, 5), np.float32), noise((1, beams, 1, 5), np.float32)
    weights = noise((5, beams, 64), seed=1)
    stages = [
        {"type": "map", "expr": "x * g", "constants": {"g": program.save("g.npy", gains)}},
        {"type": "matmul", "axis": 1, "weights": program.save("w.npy", weights)},
        {"type": "map", "expr": "x + c", "constants": {"c": program.save("c.npy", levels)}},
        {"type": "integrate", "count": 30, "tail": "keep"},
    ]
    program.run([raw_source(program, stored, "ci8"), *stages, SINK])
    assert_close(program.load(), means(beams_of(weights, samples * gains) + levels, 30))


@pytest.mark.parametrize("beams", [4, 100])
def test_a_mean_of_beams_leaves_out_lost_packets(program, beams):
    packets, length, inputs = 60, 10, 64
    stored, samples = random_integers((packets, length, inputs), "ci8")
    kept = np.random.default_rng(1).random(packets) > 0.3
    kept[::4] = kept[-1] = True
    weights = noise((beams, inputs), seed=1)
    datagrams = [(1, counted(n, stored[n])) for n in np.flatnonzero(kept).tolist()]
    source = {"protocol": "counter", "dtype": "ci8", "channels": inputs, "listen": 1}
    stages = {"type": "matmul", "weights": program.save("w.npy", weights)}, POWER, {"type": "integrate", "count": 50}
    found = receive(program, datagrams, source, *stages, SINK)
    there = np.repeat(kept, length)[:, None]
    assert_close(found, means(abs(samples.reshape(-1, inputs) @ wide(weights).T) ** 2 * there, 50) / means(there, 50))


def test_frames_may_have_more_bins_than_fit_in_the_scratch_at_once(program):
    check(program, "ci8", (1, 64, 1, 9001), 64, is_shared=True, count=16, frames=5)
