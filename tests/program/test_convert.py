import numpy as np
import pytest
from program import SINK, assert_close, noise, wide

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


CU8 = {"name": "in", "type": "file_source", "path": "in.cu8"}


def as_complex(pairs):
    return pairs @ np.array([1, 1j])


def test_the_zero_of_cu8_is_127_and_a_half(program):
    codes = noise((4096, 2), np.uint8)
    program.write("in.cu8", codes.tobytes())
    program.run([CU8, {"type": "convert", "to": "cf32"}, SINK])
    assert np.array_equal(program.load(), as_complex(codes - 127.5) / 128)
    program.run([CU8, {"type": "convert", "to": "ci16"}, SINK])
    assert np.array_equal(program.load(), (codes - 127.5) * 256)


@pytest.mark.parametrize("fuse", [True, False])
def test_a_receivers_noise_has_no_spike_at_0_hz(program, fuse):
    codes = np.rint(127.5 + 3 * noise((256 * 400 + 100, 2), np.float64)).astype(np.uint8)
    program.write("in.cu8", codes.tobytes())
    program.run([CU8, {"type": "fft", "size": 256, "tail": "keep"}, SINK], engine={"fuse": fuse})
    samples = np.pad(as_complex(codes - 127.5) / 128, (0, 156))
    assert_close(program.load(), np.fft.fft(samples.reshape(-1, 256)))
    spectrum = np.mean(abs(program.load()) ** 2, axis=0)
    assert spectrum[0] < 1.2 * np.median(spectrum)


def test_a_real_receiver_shows_no_spike_at_0_hz(program, recordings):
    source = {"type": "file_source", "path": str(recordings / "raw/modes1.bin"), "dtype": "cu8"}
    program.run([source, {"type": "fft", "size": 1024}, {"type": "power"}, {"type": "integrate", "count": "all"}, SINK])
    (spectrum,) = program.load()
    assert spectrum[0] < 4 * np.median(np.roll(spectrum, 20)[:40])


def test_floats_become_the_nearest_cu8(program):
    samples = np.append(noise(50_000) / 50, np.complex64([0, -1e-9 + 1e-9j, 1 / 128, 1 - 1j, 2 - 2j]))
    codes = program.apply(samples, {"type": "convert", "to": "cu8"})
    assert np.array_equal(codes, np.clip(np.rint(wide(samples).view("(2,)f8") * 128 + 127.5), 0, 255))
    back = program.apply(samples[:50_000], {"type": "convert", "to": "cu8"}, {"type": "convert", "to": "cf32"})
    assert abs(np.mean(back - samples[:50_000])) < 0.01 / 128


@pytest.mark.parametrize("between", ["ci8", "ci16", "cu16", "cf32", "cu8"])
def test_cu8_comes_back_from_other_types_unchanged(program, between):
    codes = np.arange(256, dtype=np.uint8).reshape(-1, 2)
    program.write("in.cu8", codes.tobytes())
    there = [{"name": "there", "type": "convert", "to": between}, {"type": "file_sink", "path": "there.npy"}]
    program.run([CU8, *there, {"type": "convert", "from": "there", "to": "cu8"}, SINK])
    assert np.array_equal(program.load(), codes)
    assert between != "ci8" or np.array_equal(program.load("there.npy"), codes - 128.0)
    assert "warning" not in program.log


def test_signal_source_centres_cu8_on_its_zero(cpu):
    cpu.run([{"type": "signal_source", "dtype": "cu8", "frames": 50_000}, SINK])
    assert np.abs(cpu.load().mean(axis=0) - 127.5).max() < 0.15


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16])
def test_a_kept_tail_of_integers_is_zero_once_converted(program, dtype):
    samples = noise(10, dtype)
    full, middle = scales(dtype)
    found = program.apply(samples, {"type": "frame", "size": 8, "tail": "keep"}, {"type": "convert", "to": "f32"})
    assert np.array_equal(found.ravel(), np.pad((samples.astype(float) - middle) / full, (0, 6)))
