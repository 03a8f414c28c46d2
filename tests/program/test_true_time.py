"""Time and frequency stay true through stages with windows, lossy branches and the ranks of a job."""

import json

import make
import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from program import BUILD, SINK, assert_close, noise, wait_until
from test_captures import note, play, record, since_noon, stamp

EVENTS = {"type": "file_sink", "path": "events.jsonl"}
DEAD = "Lost: channels 1"
RETUNED = [
    {"sample_start": 0, "frequency": 100e6, "datetime": stamp(0)},
    {"sample_start": 1000, "frequency": 433e6, "datetime": stamp(3600)},
]


def lines(program, name="events.jsonl"):
    return [json.loads(line) for line in (program.folder / name).read_text().splitlines()]


@pytest.mark.parametrize("block", ["20KiB", "1MiB"])
def test_an_event_after_frames_that_a_lossy_branch_dropped_has_its_true_time(program, block):
    # Each sample is its own time, so an event's value says when it was.
    samples = np.arange(2_000_000, dtype=np.float64) / 1000
    samples[np.arange(len(samples)) % 500 != 7] = -1
    source = {"name": "in", "type": "file_source", "path": program.save("in.npy", samples), "sample_rate": 1000}
    source |= {"repeat": 8}
    stalled = {"name": "slow", "type": "troubled", "trouble": "hangs", "from": "in", "overflow": "drop"}
    stages = [source, {"type": "file_sink", "path": "-"}, stalled, {"type": "detect", "threshold": 0}, EVENTS]
    process = program.start(stages, f"--plugin-dir={BUILD}/tests/troubled", engine={"block": block})
    # The pipe holds the source back, so the branch wakes in mid-stream.
    process.stdout.read(4 * samples.nbytes)
    (program.folder / "go on").touch()
    wait_until(lambda: (program.folder / "events.jsonl").stat().st_size > 0)
    program.finish(process)
    times, values = np.array([(event["time"], event["value"]) for event in lines(program)]).T
    assert program.counts("slow")["frames_dropped"] > 0
    assert np.diff(times).max() > 1
    assert np.allclose(times % (len(samples) / 1000), values, rtol=0, atol=1e-9)


@pytest.mark.parametrize("block", [64, "1MiB"])
@pytest.mark.parametrize(
    ("stage", "across", "first"),
    [
        ({"type": "integrate", "count": 300}, (3, 1), 4),
        ({"type": "integrate", "count": 250}, None, 4),
        ({"type": "fft", "size": 64, "hop": 32}, (30, 2), 32),
        ({"type": "fir", "taps": [1] * 9, "down": 4}, (250, 2), 250),
    ],
)
def test_a_result_that_spans_a_retune_is_marked_and_counted(program, stage, across, first, block):
    path = record(program, noise(2400, np.float32), RETUNED)
    play(program, path, stage | {"name": "s"}, {"type": "file_sink", "path": "out.sigmf-meta"}, engine={"block": block})
    meta = json.loads((program.folder / "out.sigmf-meta").read_text())
    marked = [(each["core:sample_start"], each["core:sample_count"]) for each in meta["annotations"]]
    assert marked == ([across] if across else [])
    assert program.counts("s").get("frames_across_retune") == (across and across[1])
    capture = meta["captures"][1]
    step = stage.get("count") or stage.get("hop") or stage["down"]
    assert (capture["core:sample_start"], capture["core:frequency"]) == (first, 433e6)
    assert since_noon(capture["core:datetime"]) == pytest.approx(3600 + (first * step - 1000) / 1000, abs=1e-9)


def test_a_mean_leaves_out_a_spectrum_that_spans_a_retune(program):
    path = record(program, np.where(np.arange(2048) < 1000, 1, 5), RETUNED)
    play(program, path, {"type": "fft", "size": 64}, {"type": "power"}, {"type": "integrate", "count": 16}, SINK)
    assert_close(program.load()[:, 0], np.array([64.0, 320.0]) ** 2)


def test_a_join_of_streams_with_different_centres_says_so(cpu):
    sources = [
        {"name": name, "type": "signal_source", "frames": 4, "center_frequency": hertz}
        for name, hertz in {"a": 100e6, "b": 433e6}.items()
    ]
    cpu.run([*sources, {"type": "map", "expr": "x + y", "from": ["a", "b"]}, SINK])
    assert "centre frequencies of 100000000 and 433000000 Hz" in cpu.log


@pytest.mark.parametrize("block", [64, "1MiB"])
@pytest.mark.parametrize("later", [{"frequency": 433e6}, {"frequency": 100e6, "datetime": stamp(9)}, None])
def test_a_join_marks_and_counts_the_frames_that_one_inputs_capture_puts_out_of_step(program, later, block):
    captures = [RETUNED[:1], [RETUNED[0], {"sample_start": 1000} | later]] if later else [RETUNED, RETUNED]
    sources = [
        {"name": name, "type": "file_source", "path": record(program, np.ones(2400), each, stem=name)}
        for name, each in zip("ab", captures, strict=True)
    ]
    join = {"name": "s", "type": "map", "expr": "x - y", "from": ["a", "b"]}
    program.run([*sources, join, {"type": "file_sink", "path": "out.sigmf-meta"}], engine={"block": block})
    notes = json.loads((program.folder / "out.sigmf-meta").read_text())["annotations"]
    assert [(each["core:sample_start"], each["core:sample_count"]) for each in notes] == [(1000, 1400)] * bool(later)
    assert program.counts("s") == ({"frames_mismatched": 1400} if later else {})


@NEEDS_MPI
def test_ranks_that_merge_prefer_whole_values_as_one_process_does(program):
    path = record(program, np.repeat([[1, 1], [1, 0]], 500, axis=0), (), [note(500, 500, "gap", comment=DEAD)])
    stages = {"type": "matmul", "weights": [[1, 1]]}, {"type": "power"}, {"type": "integrate", "count": "all"}
    play(on(program, 2), path, *stages, SINK, engine=BY_TIME)
    assert np.allclose(program.load(), 4)


@NEEDS_MPI
def test_a_merged_result_is_marked_if_a_retune_lies_just_between_two_ranks(program):
    path = record(program, np.ones(2000), RETUNED)
    sink = {"type": "file_sink", "path": "out.sigmf-meta"}
    play(on(program, 2), path, {"name": "s", "type": "integrate", "count": "all"}, sink, engine=BY_TIME)
    assert len(json.loads((program.folder / "out.sigmf-meta").read_text())["annotations"]) == 1
    assert program.counts("s") == {"frames_across_retune": 1}


@NEEDS_MPI
def test_a_rank_with_a_retune_still_counts_by_how_much_data_it_had(cpu):
    path = record(cpu, np.repeat([1, 0, 7], [1200, 900, 1900]), RETUNED, [note(1200, 800, "gap", comment="Lost")])
    play(on(cpu, 2), path, {"type": "integrate", "count": "all"}, SINK, engine=BY_TIME)
    assert np.allclose(cpu.load(), (1200 + 7 * 1900) / 3200)


def test_a_slice_of_a_spectrum_keeps_its_frequencies_through_an_inverse_transform(program):
    source = {"type": "signal_source", "frames": 64, "sample_rate": 64, "center_frequency": 1000, "tones": [21]}
    narrow = {"type": "slice", "start": 16, "stop": 24}, {"type": "fft", "axis": 0, "inverse": True}
    again = {"type": "fft", "axis": 0}, {"type": "power"}, {"type": "file_sink", "path": "out.csv"}
    program.run([source, {"type": "fft", "size": 64}, *narrow, *again])
    names, row = (line.split(",")[1:] for line in (program.folder / "out.csv").read_text().splitlines())
    assert names[np.argmax(np.array(row, float))] == "value_1021Hz"


@NEEDS_MPI
def test_ranks_give_each_event_its_true_time(program):
    samples = np.zeros(2400)
    samples[[5, 999, 1000, 2300]] = 1
    path = record(program, samples, RETUNED)
    play(on(program, 3), path, {"type": "detect", "threshold": 0.5}, EVENTS, engine=BY_TIME)
    expected = [0.005, 0.999, 3600, 3601.3]
    assert [event["time"] for event in lines(program)] == pytest.approx(expected, abs=1e-9)
    assert [since_noon(event["utc"]) for event in lines(program)] == pytest.approx(expected, abs=1e-9)


@NEEDS_MPI
@pytest.mark.parametrize("op", ["mean", "sum", "min"])
def test_ranks_merge_only_what_each_had(program, op):
    codes = noise((60 * 96, 3, 1, 1), np.uint8) | 0xC0
    there = np.ones((60, 3), bool)
    there[18:47, 0] = there[3:, 1] = there[50:55] = False
    packets = make.vdif_packets(codes, 8, 96, 25)
    data = b"".join(packet for place, packet in packets.items() if there[place])
    stages = [
        {"name": "all", "type": "integrate", "count": "all", "op": op, "weights": True},
        SINK,
        {"type": "file_sink", "from": "all.1", "path": "weights.npy"},
    ]
    play(on(program, 3), data, *stages, engine=BY_TIME, format="vdif", sample_rate=2400)
    values = np.ma.array(make.vdif_levels(8)[codes[..., 0, 0]], mask=np.repeat(~there, 96, 0))
    assert_close(program.load()[0], getattr(values, op)(axis=0).filled())
    assert np.allclose(program.load("weights.npy")[0], there.mean(axis=0))
