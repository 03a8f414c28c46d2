"""stack and concat, and how they line their inputs up by time."""

import json

import numpy as np
import pytest
import wire
from holes import values_and_shares, with_holes
from job import BY_TIME, NEEDS_MPI, on
from outputs import captured, utc
from program import SINK, assert_close, noise
from receive import send
from test_description import NEEDS_HDF5, POLS, SKY, described, values
from test_slow_inputs import stored


def join(kind, *inputs, **settings):
    return {"name": "join", "type": kind, "from": inputs} | settings


def starting(program, name, samples, milliseconds, rate=1000):
    start = f"{np.datetime64('2024-01-01T12:00:00', 'us') + np.timedelta64(round(milliseconds * 1000), 'us')}Z"
    return stored(program, name, samples, sample_rate=rate, start_time=start)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.complex128])
def test_they_equal_numpy_along_each_axis(program, dtype):
    arrays = [noise((301, 3, 4), dtype, seed) for seed in range(6)]
    longer = noise((301, 3, 5), dtype)
    names = [f"in{i}" for i in range(6)]
    cases = [("stack", names, axis, np.stack(arrays, axis + (axis >= 0))) for axis in (0, 1, -1)]
    cases += [("concat", names, 0, np.concatenate(arrays, 1)), ("stack", names[:1], 0, arrays[0][:, None])]
    cases += [("concat", ["in1", "longer", "in1"], -1, np.concatenate([arrays[1], longer, arrays[1]], -1))]
    stages = [stored(program, *each) for each in zip([*names, "longer"], [*arrays, longer], strict=True)]
    for i, (kind, inputs, axis, _) in enumerate(cases):
        stages += [join(kind, *inputs, axis=axis, name=f"s{i}"), {"type": "file_sink", "path": f"{i}.npy"}]
    program.run(stages, engine={"block": "2KiB"})
    for i, (*_, expected) in enumerate(cases):
        assert program.load(f"{i}.npy").dtype == dtype
        assert np.array_equal(program.load(f"{i}.npy"), expected)


def test_samples_of_other_dtypes_and_rates_are_stacked(program):
    a, b, c = noise(50, np.int16), noise(500), noise(100, np.float64)
    sources = [stored(program, n, v, sample_rate=len(v)) for n, v in zip("abc", (a, b, c), strict=True)]
    program.run([*sources, join("stack", *"abc"), SINK], engine={"block": 333})
    assert program.load().dtype == np.complex128
    assert_close(program.load(), np.stack([a.repeat(10) / 32768, b, c.repeat(5)], 1))


@pytest.mark.parametrize(("kind", "axis"), [("stack", 0), ("stack", 1), ("concat", 0), ("concat", 1)])
def test_each_lost_value_keeps_its_mark(program, kind, axis):
    holes = with_holes((40, 4, 3))
    slow = [{"type": "frame", "size": 1, "hop": 4}, {"name": "slow", "type": "reshape", "shape": [4, 3]}]
    found, shares = values_and_shares(program, holes, *slow, join(kind, "slow", "holes", axis=axis))
    expected = (np.stack if kind == "stack" else np.concatenate)([holes[::4].repeat(4, 0), holes], axis + 1)
    assert np.array_equal(found, np.nan_to_num(expected))
    assert np.array_equal(shares, ~np.isnan(expected))


@pytest.mark.parametrize("block", [100, "1MiB"])
def test_inputs_are_lined_up_to_the_nearest_frame_and_what_is_cut_is_counted(program, block):
    a, b, c, slow = (noise(frames, np.float32, frames) for frames in (3000, 1000, 2000, 400))
    sources = [starting(program, "a", a, 0), starting(program, "b", b, 1500.4), starting(program, "c", c, 1299.8)]
    sources.append(starting(program, "slow", slow, 7, rate=100))
    times = {"type": "file_sink", "from": "join", "path": "out.jsonl"}
    copy = {"type": "null_sink", "from": "b"}
    program.run([*sources, join("stack", "a", "slow", "b", "c"), SINK, times, copy], engine={"block": block})
    assert np.array_equal(program.load(), np.stack([a[1500:2500], slow.repeat(10)[1493:2493], b, c[201:1201]], 1))
    assert program.counts("join") == {"leftover_frames": 2000 + 299 + 1000}
    first = json.loads((program.folder / "out.jsonl").read_text().splitlines()[0])
    assert (first["time"], first["utc"]) == (0, "2024-01-01T12:00:01.500400000Z")
    assert "paired" not in program.log
    # On a GPU it reads their copies.
    assert program.backend == "cuda" or "a, slow, b, c" in program.call("check", "job.yaml")


def test_a_stream_can_be_stacked_with_itself_at_a_later_time(program):
    x = noise(50_000, np.float32)
    late = {"name": "late", "type": "label", "start_time": utc(20_000)}
    program.run([starting(program, "in", x, 0), late, join("stack", "in", "late"), SINK], engine={"block": 400})
    assert np.array_equal(program.load(), np.stack([x[20_000:], x[:30_000]], 1))


def test_gaps_move_with_the_frames_that_are_lined_up(cpu):
    holes = with_holes((40, 4))
    labels = [{"name": n, "type": "label", "from": "holes", "start_time": utc(t)} for n, t in (("a", 0), ("b", 7))]
    found, shares = values_and_shares(cpu, holes, *labels, join("concat", "a", "b"), engine={"block": 100})
    expected = np.concatenate([holes[7:], holes[:-7]], 1)
    assert np.array_equal(found, np.nan_to_num(expected))
    assert np.array_equal(shares, ~np.isnan(expected))


def test_a_jump_of_one_input_is_a_mismatch_from_its_lined_up_frame(cpu):
    source = captured(cpu, [(0, 0, 1e6), (1234, 5000, 1e6)])
    cpu.run([source, starting(cpu, "b", noise(2000, np.int16), 1000), join("stack", "in", "b"), SINK])
    assert cpu.counts("join") == {"leftover_frames": 1000, "frames_mismatched": 2000 - 234}


def test_an_input_with_no_time_is_paired_from_its_first_frame(cpu):
    x = noise(100, np.float32)
    cpu.run([starting(cpu, "a", x, 0), stored(cpu, "b", x), starting(cpu, "c", x, 10), join("stack", *"abc"), SINK])
    assert np.array_equal(cpu.load(), np.stack([x[10:], x[:90], x[:90]], 1))


@pytest.mark.parametrize(("late_ms", "status"), [(0, 0), (250, 1)])
def test_start_times_that_are_found_only_in_the_run_must_agree(cpu, late_ms, status):
    settings = {
        "listen": "127.0.0.1:0",
        "protocol": "vita49",
        "dtype": "ci16",
        "sample_rate": 1000,
        "idle_timeout": 0.3,
    }
    process = cpu.start(
        [*({"name": name, "type": "udp_source"} | settings for name in "ab"), join("stack", *"ab"), SINK]
    )
    for port, milliseconds in [(cpu.port(process), 0), (cpu.port(process), late_ms)]:
        start = 1_704_110_400 * 10**12 + milliseconds * 10**9
        send(port, [wire.vita49(bytes(400), i, start + i * 10**11) for i in range(10)])
    cpu.finish(process, status)
    assert ("turn out to start 0.25 s apart" in cpu.log) == (status == 1)


@NEEDS_MPI
def test_ranks_may_split_inputs_that_are_lined_up(cpu):
    x = noise(3000, np.float32)
    on(cpu, 3).run(
        [starting(cpu, "a", x, 0), starting(cpu, "b", x, 700), join("stack", "a", "b"), SINK], engine=BY_TIME
    )
    assert np.array_equal(cpu.load(), np.stack([x[700:], x[:-700]], 1))
    assert cpu.counts("join") == {"leftover_frames": 1400}


@NEEDS_HDF5
def test_bands_side_by_side_keep_their_frequencies(cpu):
    x = noise((8, 4, 4), np.float32)
    bands = [stored(cpu, n, x, axes=[POLS, SKY | {"origin": hz}]) for n, hz in (("a", 1.5e9), ("b", 1.496e9))]
    pols, channels = described(cpu, *bands, join("concat", "a", "b", axis="frequency"))["axes"]
    assert (pols, channels["name"]) == (POLS, "frequency")
    assert_close(values(channels, 8), 1.5e9 - 1e6 * np.arange(8))
    assert "centre frequencies" not in cpu.log
    assert described(cpu, *bands, join("stack", "a", "b"))["axes"] == [{"name": "axis0"}, POLS, {"name": "frequency"}]
    assert described(cpu, *bands, join("concat", "a", "b"))["axes"][0]["values"] == POLS["values"] * 2


@pytest.mark.parametrize(
    ("stage", "shape", "settings", "message"),
    [
        (join("stack", "a", "b"), (2, 4), {}, "shapes [2, 3] and [2, 4], which must be the same"),
        (join("concat", "a", "b"), (2, 4), {}, "must differ only along axis 0"),
        (join("concat", "b", "a"), (), {}, "a stack stage makes one"),
        (join("stack", "a", "b", axis=3), (2, 3), {}, "from -3 to 2"),
        (join("stack", "a", "b", axis="pol"), (2, 3), {}, "give its number"),
        (join("stack", "a", "b"), (2, 3), {"start_time": utc(100)}, "'a' ends before the other begins"),
        (join("stack", "a", "b"), (2, 3), {"start_time": utc(5), "sample_rate": 100}, "a slow input starts later"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(cpu, stage, shape, settings, message):
    first = starting(cpu, "a", noise((100, 2, 3)), 0)
    cpu.run([first, stored(cpu, "b", noise((100, *shape)), **settings), stage, SINK], status=2)
    assert message in cpu.log
