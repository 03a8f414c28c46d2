"""correlate, matmul and fir at the sizes where they become matrix products or long transforms."""

import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide
from receive import counted, receive
from scipy.signal import firwin, oaconvolve

INTEGERS = {"ci8": np.int8, "ci16": np.int16, "i8": np.int8, "i16": np.int16}


def raw_source(program, stored, dtype):
    """The last axis of complex samples holds their two parts."""
    shape = stored.shape[1:-1] if dtype[0] == "c" else stored.shape[1:]
    return {"type": "file_source", "path": program.write("in.raw", stored.tobytes()), "dtype": dtype, "shape": shape}


def random_integers(shape, dtype, seed=0):
    """What is stored, and the samples that it stands for."""
    stored = noise((*shape, 2) if dtype[0] == "c" else shape, INTEGERS[dtype], seed)
    return stored, (stored @ [1, 1j] if dtype[0] == "c" else stored) / -float(np.iinfo(stored.dtype).min)


def mean_products(samples, count):
    """Of [time, outer, input, inner]."""
    runs = [samples[at : at + count].transpose(1, 3, 2, 0) for at in range(0, len(samples), count)]
    return np.array([(x @ x.conj().swapaxes(2, 3)).transpose(0, 2, 3, 1) / x.shape[3] for x in runs])


def assert_rounded_once(found, expected):
    assert found.shape == expected.shape
    for part in np.real, np.imag:
        assert np.all(abs(part(found) - part(expected)) <= 6.1e-8 * abs(part(expected)))


@pytest.mark.parametrize("seed", range(12))
def test_integers_of_any_shape_are_correlated_exactly(program, seed):
    rng = np.random.default_rng(seed)
    dtype = list(INTEGERS)[seed % 4]
    shape = [int(rng.choice(sizes)) for sizes in ([1, 1, 3], [8, 16, 17, 33, 90, 130], [1, 2, 5, 21])]
    count = int(rng.choice([16, 31, 64, 100, 700, 1500]))
    stored, samples = random_integers((int(rng.integers(count, 2 * count + 50)), *shape), dtype, seed)
    stage = {"type": "correlate", "axis": 1, "count": count, "tail": "keep"}
    for block in "auto", 37 * stored[0].nbytes:
        program.run([raw_source(program, stored, dtype), stage, SINK], engine={"block": block})
        # The CPU adds the products of 16-bit samples as floats.
        is_exact = stored.dtype == np.int8 or program.backend == "cuda"
        (assert_rounded_once if is_exact else assert_close)(program.load(), mean_products(samples, count))


@pytest.mark.parametrize(("dtype", "values"), [("ci8", [-128, 127]), ("ci16", [-32768, -1, 32767])])
def test_full_scale_does_not_overflow_however_long_the_mean(program, dtype, values):
    frame = np.random.default_rng(0).choice(np.array(values, INTEGERS[dtype]), (1, 1, 24, 1, 2))
    frame[0, 0, : len(values), 0] = np.array(values)[:, None]
    source = raw_source(program, np.repeat(frame, 150_000, axis=0), dtype)
    program.run([source, {"type": "correlate", "axis": 1, "count": "all"}, SINK], engine={"block": "16MiB"})
    assert_close(program.load(), mean_products(frame @ [1, 1j] / -values[0], 1))


@pytest.mark.parametrize("dtype", FLOATS)
def test_many_inputs_of_floats_are_correlated(program, dtype):
    samples = noise((5000, 2, 19, 3), dtype)
    stages = [{"type": "correlate", "axis": 1, "count": count, "tail": "keep"} for count in (20, 4500)]
    for count, found in zip((20, 4500), program.apply_each(samples, stages), strict=True):
        assert_close(found, mean_products(wide(samples), count))


def test_floats_near_their_limit_do_not_overflow_in_a_correlation(program):
    samples = noise((600, 1, 9, 2)) * np.float32(3e18)
    found = program.apply(samples, {"type": "correlate", "axis": 1, "count": 600})
    assert_close(wide(found).astype(np.complex64) / 1e37, mean_products(wide(samples), 600) / 1e37)


@pytest.mark.parametrize("block", [3000, "auto"])
def test_integer_baselines_leave_out_what_either_sender_lost(program, block):
    senders, packets, length = 9, 60, 64
    stored, samples = random_integers((senders, packets, length), "ci8")
    kept = np.random.default_rng(1).random((senders, packets)) > 0.3
    kept[:, :3] = kept[:, -1] = True
    datagrams = [(sender + 1, counted(n, stored[sender, n])) for n, sender in np.argwhere(kept.T).tolist()]
    source = {"protocol": "counter", "dtype": "ci8", "listen": list(range(1, senders + 1))}
    found = receive(program, datagrams, source, {"type": "correlate", "count": 160}, SINK, engine={"block": block})
    there = np.repeat(kept, length, axis=1).T.reshape(-1, 1, senders, 1)
    shares = mean_products(there.astype(float), 160)
    expected = mean_products(samples.reshape(senders, -1).T.reshape(there.shape) * there, 160) / np.maximum(
        shares, 1e-9
    )
    assert_close(found, expected[:, 0, :, :, 0])


@pytest.mark.parametrize("dtype", ["ci8", "ci16", "i8"])
@pytest.mark.parametrize("fuse", ["true", "false"])
@pytest.mark.parametrize("bins", [2, 21])
def test_many_beams_have_weights_for_each_bin(program, dtype, fuse, bins):
    stored, samples = random_integers((150, 2, 11, 2, bins), dtype)
    weights = noise((bins, 13, 11), np.complex64 if dtype[0] == "c" else np.float32)
    stage = {"type": "matmul", "axis": 1, "weights": program.save("w.npy", weights)}
    program.run([raw_source(program, stored, dtype), stage, SINK], engine={"fuse": fuse})
    assert_close(program.load(), np.einsum("boi,tgimb->tgomb", wide(weights), samples))


@pytest.mark.parametrize("dtype", FLOATS)
def test_likewise_for_floats(program, dtype):
    samples, weights = noise((300, 8, 37), dtype), noise((37, 9, 8), dtype, seed=1)
    found = program.apply(samples, {"type": "matmul", "axis": 0, "weights": program.save("w.npy", weights)})
    assert_close(found, np.einsum("boi,tib->tob", wide(weights), wide(samples)))


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("frames", [30_000, 700_000])
def test_a_very_long_low_pass_is_right_from_its_quiet_start(program, dtype, frames):
    samples, taps = noise(frames, dtype), firwin(100_001, 0.1)
    found = program.apply(samples, {"type": "fir", "taps": program.save("h.npy", taps)})
    assert_close(found, oaconvolve(wide(samples), taps)[:frames])
    for end in 100, 3000, 20_000:
        assert_close(found[:end], oaconvolve(wide(samples[:end]), taps[:end])[:end])
