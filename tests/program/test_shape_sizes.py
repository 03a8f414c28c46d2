"""transpose, slice, frame and detect at sizes that span many of a GPU's tiles, alone and with their neighbours."""

import numpy as np
import pytest
from program import SINK, assert_close, noise, wide, windows
from receive import counted, receive

# One for each size of element.
DTYPES = [np.int8, np.uint16, np.float32, np.complex64, np.complex128]
POWER = {"type": "power"}
TURING = {"MILLRACE_GPU_ARCH": "75"}


def transposed(samples, axes):
    return samples.transpose(0, *(axis + 1 for axis in axes))


@pytest.mark.parametrize("seed", range(10))
def test_any_axes_of_any_shape_are_transposed(program, seed):
    rng = np.random.default_rng(seed)
    rank = [2, 3, 4, 8][seed % 4]
    shape = rng.integers(1, {2: 700, 3: 90, 4: 30, 8: 6}[rank], rank)
    samples = noise((3 + 300_000 // shape.prod(), *shape), DTYPES[seed % 5], seed)
    orders = [rng.permutation(rank).tolist(), list(range(rank))[::-1]]
    stages = [{"type": "transpose", "axes": axes} for axes in orders]
    results = program.apply_each(samples, stages, engine={"block": "300KiB"}, env=TURING if seed < 3 else {})
    for axes, found in zip(orders, results, strict=True):
        assert np.array_equal(found, transposed(samples, axes))


def test_a_transpose_gives_each_neighbour_its_own_indices(program):
    samples = noise((50, 90, 21), np.int16)
    before, after = noise((90, 21), np.float32, 1), noise((21, 90), np.float32, 2)
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": 64}
    stages = [
        {"type": "map", "expr": "x * w", "constants": {"w": program.save("before.npy", before)}},
        {"type": "transpose"},
        {"type": "map", "expr": "x + w", "constants": {"w": program.save("after.npy", after)}},
        {"type": "mix", "frequency": 5},
    ]
    program.run([source, *stages, SINK], engine={"block": "64KiB"})
    turns = np.exp(2j * np.pi * 5 / 64 * np.arange(50))[:, None, None]
    assert_close(program.load(), (transposed(samples / 32768 * before, (1, 0)) + after) * turns)


def test_each_value_that_clips_after_a_transpose_is_counted_once(program):
    samples = noise((7, 130, 67), np.float32)
    found = program.apply(samples, {"type": "transpose"}, {"type": "convert", "to": "i8", "scale": 64})
    rounded = np.rint(transposed(samples, (1, 0)) * 64)
    assert np.array_equal(found, rounded.clip(-128, 127))
    assert program.counts("convert") == {"clipped": np.count_nonzero(rounded != found)}


def test_packed_samples_are_transposed(program):
    stored = noise((40, 90, 21), np.int8)
    source = {
        "type": "file_source",
        "path": program.write("in.raw", stored.tobytes()),
        "dtype": "ci4",
        "shape": [90, 21],
    }
    program.run([source, {"type": "transpose"}, POWER, SINK])
    assert_close(program.load(), transposed((stored << 4 >> 4) ** 2 / 64 + (stored >> 4) ** 2 / 64, (1, 0)))


@pytest.mark.parametrize("dtype", [np.int8, np.complex64])
def test_long_axes_are_sliced(program, dtype):
    samples = noise((9, 70, 5001), dtype)
    cuts = [(1, 101, 4900, 1), (1, 4000, 2, -3), (0, 60, 3, -2), (1, 77, 78, 1)]
    stages = [{"type": "slice"} | dict(zip(("axis", "start", "stop", "step"), cut, strict=True)) for cut in cuts]
    for (axis, *cut), found in zip(cuts, program.apply_each(samples, stages), strict=True):
        assert np.array_equal(found, samples[(slice(None),) * (axis + 1) + (slice(*cut),)])


@pytest.mark.parametrize(("shape", "size", "hop"), [((), 10_000, 3001), ((90,), 1000, 1000), ((3, 7), 70, 9)])
def test_frames_are_made_of_converted_samples_and_padded_with_zeros(program, shape, size, hop):
    samples = noise((12 * size + 5, *shape), np.uint8)
    stages = [{"type": "convert", "to": "f32"}, {"type": "frame", "size": size, "hop": hop, "tail": "keep"}]
    found = program.apply(samples, *stages, engine={"block": "256KiB"})
    padded = np.pad(samples / 128 - 1, [(0, size)] + [(0, 0)] * len(shape))
    assert (len(found) - 1) * hop + size >= len(samples)
    assert np.array_equal(found, windows(padded, size, hop)[: len(found)])


def cfar(axis, guard, train, threshold):
    return {"type": "detect", "method": "cfar", "axis": axis, "guard": guard, "train": train, "threshold": threshold}


def cfar_events(cells, stage, there=True):
    """Sums each cell's own training cells, so that a NaN reaches no further than they do."""
    cells, there = np.moveaxis(np.broadcast_arrays(wide(cells), there), stage["axis"] + 2, 1)
    total, count = np.zeros(cells.shape), np.zeros(cells.shape)
    for away in range(stage["guard"] + 1, min(stage["guard"] + stage["train"] + 1, len(cells))):
        for sums, values in (total, abs(cells) * there), (count, there):
            sums[away:] += values[:-away]
            sums[:-away] += values[away:]
    fires = (cells * count > stage["threshold"] * total) & (there > 0)
    cells, fires = (np.moveaxis(each, 0, stage["axis"] + 1) for each in (cells, fires))
    return np.column_stack([*np.nonzero(fires.reshape(len(fires), -1)), cells[fires]])


@pytest.mark.parametrize(
    ("shape", "dtype", "stage", "env"),
    [
        ((5, 128, 512), np.float32, cfar(1, 2, 16, 8), {}),
        ((3, 997, 64), np.float32, cfar(0, 4, 64, 8), TURING),
        ((40, 3, 90, 21), np.float64, cfar(1, 1, 17, 3), TURING),
        ((9000, 2, 5), np.float32, cfar(0, 0, 8, 0.5), {}),
        ((3, 700, 33), np.float32, cfar(0, 100, 300, 5), {}),
        ((2, 40_000), np.float32, cfar(0, 3, 1000, 0.01), {}),
        ((2, 9001), np.float64, cfar(0, 4000, 15, 5), {}),
    ],
)
def test_cfar_finds_the_same_cells_as_sums_in_double_precision(program, shape, dtype, stage, env):
    cells = noise(shape, dtype) ** 2 * np.where(noise(shape, dtype, 1) > 2, -1, 1).astype(dtype)
    expected = cfar_events(cells, stage)
    assert len(expected) > 100
    assert np.array_equal(program.apply(cells, stage, engine={"block": "1MiB"}, env=env), expected)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.filterwarnings("ignore:invalid value")
def test_cfar_takes_any_range_of_values(program, axis):
    scales = np.array([1e-43, 1e-38, 1, 1e30, 1e37], np.float32)[:, None, None]
    cells = noise((5, 200, 300), np.float32) ** 2 * scales
    for seed, value in enumerate([np.nan, np.inf, -np.inf, 3e38, 0]):
        cells.flat[np.random.default_rng(seed).choice(cells.size, 300)] = value
    stage = cfar(axis, 1, 40, 4)
    assert np.array_equal(program.apply(cells, stage), cfar_events(cells, stage))


def test_cfar_of_the_power_of_integers(program):
    parts = noise((6, 100, 300, 2), np.int8)
    source = {
        "type": "file_source",
        "path": program.write("in.raw", parts.tobytes()),
        "dtype": "ci8",
        "shape": [100, 300],
    }
    stage = cfar(0, 2, 20, 2.5)
    program.run([source, POWER, stage, SINK])
    assert np.array_equal(program.load(), cfar_events(((parts / 128) ** 2).sum(axis=-1), stage))


def test_cfar_leaves_out_lost_cells_of_converted_samples(program):
    packets = noise((40, 20, 64), np.int16)
    kept = np.random.default_rng(0).random((40, 20)) > 0.2
    kept[:, [0, -1]] = True
    datagrams = [(sender + 1, counted(n, packets[sender, n])) for n, sender in np.argwhere(kept.T).tolist()]
    source = {"protocol": "counter", "dtype": "i16", "listen": list(range(1, 41))}
    stage = cfar(0, 1, 16, 2.5)
    found = receive(program, datagrams, source, POWER, stage, SINK)
    powers = (packets.reshape(40, -1).T / np.float32(32768)) ** 2
    assert np.array_equal(found, cfar_events(powers, stage, np.repeat(kept, 64, axis=1).T))


def test_events_stay_in_order_over_a_large_block(program):
    cells = noise((3, 3_000_001), np.int8)
    cells[1] = 0
    frames, indices = np.nonzero(cells > 126)
    found = program.apply(cells, {"type": "detect", "threshold": 0.99}, engine={"block": "64MiB"})
    assert np.array_equal(found, np.column_stack([frames, indices, np.full(len(frames), 127 / 128)]))
