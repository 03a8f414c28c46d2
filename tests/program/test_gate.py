"""The gate stage."""

import json
import re
import subprocess

import make
import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from outputs import NOON, captured, utc
from program import SINK, noise, wait_until

SIGMF = {"type": "file_sink", "from": "gate", "path": "out.sigmf-meta"}


def stored(program, name, samples, **settings):
    return {"name": name, "type": "file_source", "path": program.save(f"{name}.npy", samples)} | settings


def triggers(program, frames, at, rate=1000, **settings):
    """The stages that give an event at each of those frames."""
    level = np.zeros(frames, np.float32)
    level[at] = 1
    return [stored(program, "level", level, sample_rate=rate, **settings), {"type": "detect", "threshold": 0.5}]


def gate(samples="in", events="detect", **settings):
    return {"type": "gate", "from": [samples, events]} | settings


def covered(frames, firsts, ends):
    is_open = np.zeros(frames, bool)
    for first, end in zip(firsts, ends, strict=True):
        is_open[max(first, 0) : max(end, 0)] = True
    return is_open


def recording(program):
    return json.loads((program.folder / "out.sigmf-meta").read_text())


@pytest.mark.parametrize(("shape", "dtype", "events"), [((), np.complex64, 6), ((3,), np.int8, 3000)])
@pytest.mark.parametrize("engine", [{"block": 999}, {"block": "1MiB"}, {"block": "64KiB", "memory": "mapped"}])
def test_frames_round_each_event_pass_once(program, shape, dtype, events, engine):
    x = noise((200_000, *shape), dtype)
    at = np.append(np.random.default_rng(1).integers(0, len(x), events), [0, len(x) - 1])
    before, after = (9000, 700) if events < 10 else (3, 8)
    stages = [stored(program, "in", x, sample_rate=48000), *triggers(program, len(x), at, 48000)]
    program.run([*stages, gate(before=before / 48000, after=after / 48000), SINK], engine=engine)
    assert np.array_equal(program.load(), x[covered(len(x), at - before, at + 1 + after)])
    assert program.counts("gate") == {}


def test_an_event_lasts_one_frame_of_what_was_searched_and_opens_the_frame_that_it_is_in(program):
    x = np.zeros(6400, np.float32)
    x[[130, 3000, 3010]] = 100
    source = stored(program, "in", x, sample_rate=44100)
    mean = {"name": "mean", "type": "integrate", "count": 64}
    program.run([source, mean, {"type": "detect", "threshold": 1}, gate(), SINK])
    assert np.array_equal(program.load(), x.reshape(-1, 64)[[2, 46, 47]].ravel())
    program.run([source, mean, {"type": "detect", "from": "in", "threshold": 1}, gate("mean"), SINK])
    assert np.array_equal(program.load(), np.full(3, 100 / 64))


@pytest.mark.parametrize("rate", [2_400_000, 61_440_000, 1e9 / 3])
def test_no_frame_is_lost_or_added_a_day_into_a_stream(cpu, rate):
    x = np.zeros(70_000, np.float32)
    x[np.arange(35, len(x), 77)] = 100
    cpu.write("in.sigmf-data", x.tobytes())
    skipped = int(86400 * rate) // 7 * 7
    captures = [{"sample_start": 0, "global_index": 0}, {"sample_start": 7, "global_index": 7 + skipped}]
    path = cpu.write("in.sigmf-meta", make.sigmf("rf32_le", captures, sample_rate=rate))
    stages = [{"name": "in", "type": "file_source", "path": path}, {"type": "integrate", "count": 7}]
    cpu.run([*stages, {"type": "detect", "threshold": 1}, gate(before=3 / rate, after=1 / rate), SINK])
    found = cpu.load().reshape(-1, 11)
    assert np.array_equal(found, np.tile(100 * np.eye(11)[3], (np.count_nonzero(x), 1)))


def test_each_piece_has_its_true_time_and_frequency(program):
    x = np.zeros(3000, np.int16)
    x[[100, 995, 2500]] = 30000
    source = captured(program, [(0, 0, 1e6), (1000, 1000, 2e6), (2000, 60_000, 2e6)], x)
    stages = [source, {"type": "detect", "threshold": 0.5}, gate(before="2ms", after="9ms"), SIGMF]
    program.run([*stages, {"type": "file_sink", "from": "gate", "path": "out.csv"}], engine={"block": 100})
    found = [
        (each["core:sample_start"], np.datetime64(each["core:datetime"][:-1]) - NOON, each["core:frequency"])
        for each in recording(program)["captures"]
    ]
    pieces = [(0, 98, 1e6), (12, 993, 1e6), (19, 1000, 2e6), (24, 60_498, 2e6)]
    assert found == [(first, np.timedelta64(ms, "ms"), hertz) for first, ms, hertz in pieces]
    times = np.loadtxt(program.folder / "out.csv", delimiter=",", skiprows=1)[:, 0]
    assert np.array_equal(times, (np.array([[98], [993], [60_498]]) + np.arange(12)).ravel() / 1000)


@pytest.mark.parametrize("block", [20, "1MiB"])
def test_gaps_and_annotations_are_cut_to_the_pieces(cpu, block):
    cpu.write("in.sigmf-data", noise(1000, np.int16).tobytes())
    meta = json.loads(make.sigmf("ri16_le", [{"sample_start": 0}], sample_rate=1000))
    notes = [(50, 10, "missed"), (105, 400, "long"), (302, 3, "short"), (500, 5, "gap")]
    meta["annotations"] = [{"core:sample_start": a, "core:sample_count": n, "core:label": s} for a, n, s in notes]
    source = {"name": "in", "type": "file_source", "path": cpu.write("in.sigmf-meta", json.dumps(meta).encode())}
    cpu.run([source, *triggers(cpu, 1000, [100, 300, 502]), gate(after="29ms"), SIGMF], engine={"block": block})
    found = [(a["core:sample_start"], a["core:sample_count"], a["core:label"]) for a in recording(cpu)["annotations"]]
    assert sorted(found) == [(5, 25, "long"), (30, 30, "long"), (32, 3, "short"), (60, 3, "gap"), (60, 3, "long")]


@pytest.mark.parametrize("later_ms", [-300, 250])
def test_streams_that_start_apart_are_lined_up(cpu, later_ms):
    x = noise(2000, np.float32)
    source = stored(cpu, "in", x, sample_rate=1000, start_time=utc(0))
    events = triggers(cpu, 200, [10, 100], 100, start_time=utc(later_ms))
    cpu.run([source, *events, gate(), SINK], engine={"block": 64})
    firsts = np.array([100, 1000]) + later_ms
    assert np.array_equal(cpu.load(), x[covered(len(x), firsts, firsts + 10)])
    assert cpu.counts("gate") == {}


def test_a_burst_far_longer_than_max_delay_passes_whole_and_one_that_is_held_back_is_counted(program):
    x = noise(100_000, np.float32) / 100
    x[20_000:70_000] += 1
    stages = [stored(program, "in", x, sample_rate=1000), {"type": "detect", "threshold": 0.5}]
    rest = [gate(events="cluster", before="10ms", max_delay="50ms"), SINK]
    program.run([*stages, {"type": "cluster"}, *rest], engine={"block": "1KiB"})
    assert np.array_equal(program.load(), x[19_990:70_000])
    assert program.counts("gate") == {}
    # Nothing is promised until the group is large enough to be kept.
    program.run([*stages, {"type": "cluster", "min_count": 10_000}, *rest], engine={"block": "1KiB"})
    found = program.load()
    assert 40_000 <= len(found) < 50_000
    assert np.array_equal(found, x[70_000 - len(found) : 70_000])
    assert program.counts("gate") == {"late_triggers": 1}
    assert "raise max_delay" in program.log


@pytest.mark.parametrize("block", ["1KiB", "auto"])
@pytest.mark.parametrize("grows", [False, True])
def test_a_carrier_below_min_value_does_not_make_the_bursts_behind_it_late(program, block, grows):
    x = noise((60_000, 4), np.float32) / 100
    x[:, 0] += 1
    x[59_000, 0] += 2 * grows
    firsts = np.arange(1000, 50_000, 7000)
    x[covered(len(x), firsts, firsts + 30), 3] += 3
    stages = [stored(program, "in", x, sample_rate=1000), {"type": "detect", "threshold": 0.5}]
    program.run([*stages, {"type": "cluster", "min_value": 2}, gate(events="cluster"), SINK], engine={"block": block})
    bursts = x[covered(len(x), firsts, firsts + 30)]
    assert np.array_equal(program.load()[: len(bursts) if grows else None], bursts)
    assert program.counts("cluster") == ({"groups_cut": 1} if grows else {})
    assert grows or program.counts("gate") == {}


def test_time_that_goes_back_is_counted_and_fails_nothing(cpu):
    source = captured(cpu, [(0, 0, 1e6), (1500, 200, 1e6)])
    cpu.run([source, {"type": "detect", "threshold": 0.99}, {"type": "cluster"}, gate(events="cluster"), SINK])
    assert cpu.counts("gate")["jumps_back"] == 1


def test_check_shows_the_wait_and_bounds_its_memory(cpu):
    def wait(rate, **settings):
        source = {"name": "in", "type": "signal_source", "dtype": "f32", "sample_rate": rate}
        stages = [source, {"type": "integrate", "count": 3_000_000}, {"type": "detect", "threshold": 1}]
        cpu.write("job.yaml", json.dumps({"stages": [*stages, gate(**settings), {"type": "null_sink"}]}).encode())
        plan = cpu.call("check", "job.yaml", "--set=engine.backend=cpu", "--set=engine.threads=2")
        return int(re.search(r"^gate +in .* (\d+) frames, .*s +[\d.]+ MiB$", plan, re.MULTILINE)[1])

    assert 6_000_000 < wait(1e6, before="2s") < 7_500_000
    assert 10_000_000 < wait(1e6, before="2s", max_delay="5s") < 11_500_000
    assert wait(1e10) < (256 << 20) / 4 + 4_500_000


@pytest.mark.parametrize(
    ("inputs", "rates", "message"),
    [
        (["detect", "in"], (1000, 1000), "the wrong way round; write from: [SAMPLES, EVENTS]"),
        (["in", "level"], (1000, 1000), "its second input must be events"),
        (["detect", "detect"], (1000, 1000), "both of its inputs are events"),
        (["in", "detect"], (None, 1000), "its samples have no rate"),
        (["in", "detect"], (1000, None), "the stream that they were found in has no rate"),
    ],
)
def test_inputs_that_cannot_be_matched_are_refused(cpu, inputs, rates, message):
    sources = [
        stored(cpu, name, noise(9, np.float32), **({"sample_rate": rate} if rate else {}))
        for name, rate in zip(("in", "level"), rates, strict=True)
    ]
    spare = [{"type": "null_sink", "from": name} for name in ("in", "detect")]
    cpu.run([*sources, {"type": "detect", "threshold": 1}, gate(*inputs), SINK, *spare], status=2)
    assert message in cpu.log


@pytest.mark.parametrize("ranks", [0, pytest.param(2, marks=NEEDS_MPI)])
def test_a_live_group_ends_when_no_more_events_come_also_on_another_rank(cpu, ranks):
    there = {"rank": 1} if ranks else {}
    source = {"type": "file_source", "path": "-", "format": "raw", "dtype": "f32", "sample_rate": 1000}
    stages = [source, {"type": "detect", "threshold": 0.5}, {"type": "cluster", "gap": "1s"} | there]
    process = on(cpu, ranks).start([*stages, {"type": "file_sink", "path": "out.jsonl"} | there], stdin=subprocess.PIPE)
    table = cpu.folder / "out.jsonl"
    for level in (np.ones(5), np.zeros(50_000)):
        process.stdin.write(np.float32(level).tobytes())
        process.stdin.flush()
    wait_until(lambda: table.exists() and table.read_text().endswith("\n"))
    cpu.finish(process)
    assert json.loads(table.read_text())["count"] == 5


@NEEDS_MPI
def test_samples_may_come_from_another_rank_and_events_may_not(cpu):
    x = noise(20_000, np.float32)
    source, detect = stored(cpu, "in", x, sample_rate=1000, rank=0), {"type": "detect", "threshold": 3}
    rest = [gate(rank=1), SINK | {"rank": 1}]
    on(cpu, 2).run([source, detect | {"rank": 1}, *rest], engine={"block": 400})
    assert np.array_equal(cpu.load(), x[x > 3])
    cpu.run([source, detect | {"rank": 0}, *rest], status=2)
    assert "its events come from another rank" in cpu.log
    cpu.run([stored(cpu, "in", x, sample_rate=1000), detect, gate(), SINK], engine=BY_TIME, status=2)
    assert "it takes events beside its samples" in cpu.log


@pytest.mark.parametrize("block", ["2KiB", "1MiB"])
def test_a_live_mix_reaches_the_pieces_and_the_readers_of_their_events(program, block):
    source = stored(program, "in", np.ones(6400, np.complex64), sample_rate=64_000, center_frequency="1MHz")
    search = [{"type": "fft", "size": 64}, {"type": "power"}, {"type": "detect", "threshold": 1000}]
    stages = [source, {"type": "mix", "frequency": 0}, *search, {"type": "cluster"}]
    stages += [{"type": "file_sink", "path": "out.jsonl"}, gate("mix", "cluster"), SIGMF]
    schedule = [{"at": 1280, "set": {"mix.frequency": 1000}}]
    program.run(json.dumps({"stages": stages, "schedule": schedule}), engine={"block": block})
    events = [json.loads(line) for line in (program.folder / "out.jsonl").read_text().splitlines()]
    assert [(event["count"], event["frequency"]) for event in events] == [(20, 1e6), (80, 1e6)]
    first, second = recording(program)["captures"]
    assert (second["core:sample_start"], abs(second["core:frequency"] - first["core:frequency"])) == (1280, 1000)


@pytest.mark.parametrize("frames", [500, 200_000])
def test_a_recording_waits_for_events_from_a_live_source(cpu, frames):
    x = noise(frames, np.float32)
    level = np.zeros(frames, np.float32)
    level[[100, frames - 50]] = 1
    pipe = {"type": "file_source", "path": "-", "format": "raw", "dtype": "f32", "sample_rate": 1000}
    stages = [stored(cpu, "in", x, sample_rate=1000), pipe, {"type": "detect", "threshold": 0.5}]
    process = cpu.start([*stages, gate(after="9ms"), SINK], stdin=subprocess.PIPE, engine={"block": "4KiB"})
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(0.5)
    cpu.finish(process, feed=level.tobytes())
    assert np.array_equal(cpu.load(), x[np.r_[100:110, frames - 50 : frames - 40]])
    assert cpu.counts("gate") == {}


@pytest.mark.parametrize("block", ["1KiB", "1MiB"])
def test_events_may_be_moved_in_time(program, block):
    x = noise(100_000, np.float32)
    moved = {"type": "map", "expr": "x - 2"}
    stages = [stored(program, "in", x, sample_rate=1000), *triggers(program, len(x), [50_000]), moved]
    program.run([*stages, gate(events="map", after=1, max_delay=5), SINK], engine={"block": block})
    assert np.array_equal(program.load(), x[48_000:49_001])


def test_a_long_burst_passes_whole_behind_a_slice_of_its_columns(program):
    x = np.repeat(np.float32([0, 1, 0]), [2000, 50_000, 2000])
    stages = [stored(program, "in", x, sample_rate=1000), {"type": "detect", "threshold": 0.5}, {"type": "cluster"}]
    rest = [{"type": "slice", "stop": 2}, gate(events="slice", max_delay="50ms"), SINK]
    program.run([*stages, *rest], engine={"block": "1KiB"})
    assert np.array_equal(program.load(), x[2000:52_000])


@pytest.mark.parametrize("other", ["level", "again"])
def test_a_join_behind_a_gate_that_could_deadlock_is_refused(cpu, other):
    stages = [stored(cpu, "in", np.ones(9, np.float32), sample_rate=1000), *triggers(cpu, 9, [1]), gate()]
    stages += [gate("level", name="again"), {"type": "null_sink"}, {"type": "stack", "from": ["gate", other]}, SINK]
    cpu.run(stages, status=2)
    assert "join them in front of" in cpu.log
