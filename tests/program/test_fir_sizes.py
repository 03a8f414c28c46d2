"""fir at usual and awkward sizes, by each of the GPU's methods, and with its neighbours fused."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide
from scipy.signal import firwin, upfirdn
from test_long_filters import assert_each_is_exact

TURING = {"MILLRACE_GPU_ARCH": "75"}
CARDS = pytest.mark.parametrize("card", [{}, TURING], ids=["own", "turing"])


def filtered(taps, samples, up=1, down=1):
    padded = np.concatenate([wide(samples), np.zeros_like(samples[:1])])
    return upfirdn(taps, padded, up, down, axis=0)[: -(-len(samples) * up // down)]


def apply_cases(program, samples, cases, **options):
    """A case is (taps, up, down)."""
    stages = [
        {"type": "fir", "taps": program.save(f"h{i}.npy", taps), "up": up, "down": down}
        for i, (taps, up, down) in enumerate(cases)
    ]
    return program.apply_each(samples, stages, **options)


def check_each(program, samples, cases, **options):
    for (taps, up, down), found in zip(cases, apply_cases(program, samples, cases, **options), strict=True):
        assert_close(found, filtered(taps, samples, up, down))


def real_taps(*cases):
    return [(noise(length, np.float64, seed=length), up, down) for length, up, down in cases]


@pytest.mark.parametrize("seed", range(12))
def test_filters_of_random_sizes_equal_upfirdn(program, seed):
    rng = np.random.default_rng(seed)
    elements = [1, 1, 2, 5, 21, 90][seed % 6]
    dtype = [np.complex64, np.float32, np.complex64, np.float32, np.complex128][seed % 5]
    samples = noise((int(rng.integers(40_000, 80_000)) // elements, elements), dtype, seed)
    cases = [
        (
            noise(int(2 ** rng.uniform(0, 11)), rng.choice([np.float64, np.float64, np.complex128]), seed),
            int(rng.choice([1, 1, 1, 2, 3, 7])),
            int(rng.choice([1, 1, 2, 5, 12, 37])),
        )
        for _ in range(4)
    ]
    block = ["auto", 1001 * samples[0].nbytes][seed % 2]
    check_each(program, samples, cases, engine={"block": block}, env=TURING if seed % 3 == 0 else {})


@CARDS
def test_usual_filters_equal_upfirdn(program, card):
    cases = real_taps((63, 1, 1), (1025, 1, 1), (127, 1, 8), (3073, 1, 2), (4096, 1, 1))
    check_each(program, noise(50_001), cases, env=card)


@CARDS
def test_extreme_ratios_equal_upfirdn(program, card):
    cases = real_taps((3201, 160, 147), (8001, 1, 1000), (7, 1, 30_011), (3, 7, 1), (60_001, 10_007, 30_011))
    check_each(program, noise(100_003), cases, env=card)


@pytest.mark.parametrize(
    ("shape", "length", "up", "down"), [((), 511, 1, 32), ((), 700, 3, 2), ((130,), 101, 1, 4), ((3,), 1025, 1, 1)]
)
def test_neighbours_run_at_the_load_and_the_store(program, shape, length, up, down):
    """The bytes' zero is not 0.0, so the frames before the stream's start must stay out of the fragments."""
    stored, taps = noise((200_003 // (8 * np.prod(shape, dtype=int) - 4), *shape, 2), np.uint8), noise(length, float)
    source = {"type": "file_source", "path": program.write("in.raw", stored.tobytes()), "dtype": "cu8", "shape": shape}
    stages = [
        source | {"sample_rate": "48 kHz"},
        {"name": "mix", "type": "mix", "frequency": -12345},
        {"name": "fir", "type": "fir", "taps": program.save("h.npy", taps), "up": up, "down": down},
        {"name": "power", "type": "power"},
        SINK,
    ]
    turns = (np.arange(len(stored)) * -12345 % 48000 / 48000).reshape(-1, *[1] * len(shape))
    mixed = (stored - 127.5) @ [1, 1j] / 128 * np.exp(2j * np.pi * turns)
    for block in "auto", "20KiB":
        program.run(stages, engine={"block": block})
        assert_close(program.load(), abs(filtered(taps, mixed, up, down)) ** 2)
    if program.backend == "cuda":
        assert program.stage("mix")["fused_into"] == program.stage("power")["fused_into"] == "fir"


@pytest.mark.parametrize(("dtype", "length"), [(np.complex64, 130), (np.float32, 300), (np.complex64, 5000)])
def test_a_loud_or_broken_channel_does_not_touch_its_neighbours(program, dtype, length):
    samples, taps = noise((12_000, 5), dtype), firwin(length, 0.2)
    samples[:, 1] *= 1e12
    samples[3000:9000, 2] = np.nan
    samples[4000:, 3] *= 1e-5
    samples[::997, 4] = 300
    found = program.apply(samples, {"type": "fir", "taps": program.save("h.npy", taps)})
    assert_each_is_exact(found, taps, samples)


@pytest.mark.parametrize(("dtype", "shape"), [(np.complex64, ()), (np.float32, (3,))])
def test_noise_between_strong_pulses_keeps_its_accuracy(program, dtype, shape):
    samples = noise((20_001, *shape), dtype)
    samples[np.arange(len(samples)) % 3001 < 40] *= 1e6
    samples[[7000, 19_990]] = np.inf
    cases = [(firwin(201, 0.1), 1, 1), (firwin(2001, 0.1), 3, 2), (firwin(45, 0.1), 1, 5)]
    for (taps, up, down), found in zip(cases, apply_cases(program, samples, cases), strict=True):
        assert_each_is_exact(found, taps, samples, up, down)


@pytest.mark.parametrize("program", [pytest.param("cuda", marks=pytest.mark.gpu)], indirect=True)
@pytest.mark.parametrize("length", [22, 1000])
def test_a_nan_does_not_pass_through_the_zeros_that_fill_a_branch(program, length):
    samples, taps = noise(5000, np.float32), noise(length, np.float64)
    samples[2500] = np.nan
    found = program.apply(samples, {"type": "fir", "taps": list(taps), "up": 3})
    assert_each_is_exact(found, taps, samples, 3)
