"""Events are tables with named columns: how they are written, and what refuses them."""

import json

import h5py
import numpy as np
import pytest
from program import SINK, noise
from receive import counted, receive
from tables import TABLE, TABLING, events, read_table
from test_description import NEEDS_HDF5
from test_writing import sink

ODD = ["time", 'a "b",\\', "=1+1", "Zoë\n"]
NOON = {"start_time": "2024-01-01T12:00:00Z"}
CELLS = [
    {"type": "signal_source", "dtype": "f32", "shape": [4], "sample_rate": 1000, "frames": 100, "noise": 1},
    {"name": "cells", "type": "detect", "threshold": 1},
]


def odd_table(cpu, *sinks):
    source, table = events(cpu, **dict(zip(ODD, [[0.5, 2], [3e9, 0], [np.nan, 1e-3], [-7, np.inf]], strict=True)))
    cpu.run([source | NOON, table, *(sink(path) | {"from": "events"} for path in sinks)], TABLING)


def test_names_stay_text_and_whole_numbers_whole(cpu):
    odd_table(cpu, "out.csv", "out.jsonl", "out.npy", "out.raw")
    times = ["2024-01-01T12:00:00.500000000Z", "2024-01-01T12:00:02.000000000Z"]
    assert (cpu.folder / "out.csv").read_text() == (
        f'time,"a ""b"",\\",\'=1+1,"Zoë\n",utc\n0.5,3000000000,nan,-7,{times[0]}\n2,0,0.001,inf,{times[1]}\n'
    )
    assert [json.loads(line) for line in (cpu.folder / "out.jsonl").read_text().splitlines()] == [
        dict(zip([*ODD, "utc"], row, strict=True))
        for row in ([0.5, 3e9, None, -7, times[0]], [2, 0, 1e-3, None, times[1]])
    ]
    assert cpu.load().tobytes() == cpu.load("events.npy").tobytes() == (cpu.folder / "out.raw").read_bytes()
    assert 'events: time, a "b",' in cpu.call("check", "job.yaml", TABLING)


@NEEDS_HDF5
def test_hdf5_has_the_names(cpu):
    odd_table(cpu, "out.h5")
    with h5py.File(cpu.folder / "out.h5") as file:
        assert file["data"].dims[1][0].asstr()[:].tolist() == ODD


def test_utc_needs_a_start_and_a_time_and_never_repeats_a_column(cpu):
    for columns, start in [(["time", "level"], {}), (["when", "level"], NOON), (["time", "utc"], NOON)]:
        source, table = events(cpu, **{name: [1] for name in columns})
        cpu.run([source | start, table, TABLE, sink("out.jsonl") | {"from": "events"}], TABLING)
        assert (cpu.folder / "out.csv").read_text() == ",".join(columns) + "\n1,1\n"
        assert json.loads((cpu.folder / "out.jsonl").read_text()) == dict.fromkeys(columns, 1)


def test_a_live_sources_events_have_utc_in_each_rolled_file(cpu):
    packets = [counted(number, [100, 0, 0, 0]) for number in range(6)]
    stages = [{"type": "detect", "threshold": 0.5}, {"type": "cluster"}, TABLE | {"roll_size": 200}]
    receive(cpu, packets, {"protocol": "counter", "dtype": "i8", "sample_rate": 1000}, *stages)
    parts = [read_table(cpu, path.name) for path in sorted(cpu.folder.glob("out_*.csv"))]
    assert len(parts) > 1
    times = np.array([utc.rstrip("Z") for part in parts for utc in part["utc"]], "M8[ns]")
    assert list(np.diff(times)) == [np.timedelta64(4, "ms")] * 5


@pytest.mark.parametrize(
    ("columns", "message"),
    [(["time", "(none)"], "column 1 of its events has no name"), (["a", "a"], "two columns named 'a'")],
)
def test_a_column_needs_a_name_of_its_own(cpu, columns, message):
    source, table = events(cpu, a=[1], b=[2])
    cpu.run([source, table | {"columns": columns}, TABLE], TABLING, status=2)
    assert message in cpu.log


@pytest.mark.parametrize("path", ["out.wav", "out.sigmf-meta", "out.fil"])
def test_a_format_for_samples_refuses_events(cpu, path):
    cpu.run([*CELLS, sink(path)], status=2)
    assert "holds samples, and these are events; write .csv or .jsonl" in cpu.log
    assert not list(cpu.folder.glob("out.*"))


@pytest.mark.parametrize(
    "stage",
    [
        {"type": "fft", "size": 4},
        {"type": "fft", "axis": 0},
        {"type": "pfb", "channels": 4},
        {"type": "fir", "taps": [1, 1]},
        {"type": "fir", "lowpass": "100Hz"},
        {"type": "mix", "frequency": "100Hz"},
        {"type": "integrate", "count": 4},
        {"type": "correlate", "count": 4},
        {"type": "frame", "size": 4},
        {"type": "unframe"},
        {"type": "reduce"},
        {"type": "matmul", "weights": np.eye(3).tolist()},
        {"type": "detect", "threshold": 1},
    ],
    ids=lambda stage: stage["type"],
)
def test_a_stage_for_samples_refuses_events(cpu, stage):
    cpu.run([*CELLS, stage, SINK], status=2)
    assert "is given events" in cpu.log


def test_columns_can_be_picked_scaled_and_worked_on_without_time(program):
    samples = noise((100, 4), np.float32)
    frames, indices = np.nonzero(samples > 1)
    values = samples[samples > 1].astype(float)
    detect = CELLS[1]
    stages = [{"type": "slice", "step": 2}, {"type": "map", "expr": "x * k", "constants": {"k": [1, 2]}}, TABLE]
    mean = [{"type": "slice", "from": "cells", "start": 1}, {"type": "integrate", "count": "all"}]
    assert program.apply(samples, detect, *stages, *mean)[0] == pytest.approx([indices.mean(), values.mean()])
    assert read_table(program) == {"time": frames.tolist(), "value": (2 * values).tolist()}


def test_an_axis_with_texts_gives_its_name_beside_its_number(cpu):
    names = ["x", '=up, "z"']
    axes = [{"name": "channel", "values": names}]
    source = {
        "type": "file_source",
        "path": cpu.save("in.npy", np.float32([[2, 0], [0, 0], [0, 0], [0, 3]])),
        "axes": axes,
    }
    stages = [source, {"type": "detect", "threshold": 1}, {"type": "cluster"}, TABLE]
    stages += [{"type": "file_sink", "from": "cluster", "path": "out.jsonl"}]
    stages += [{"type": "map", "from": "cluster", "expr": "x * 7"}, {"type": "file_sink", "path": "moved.csv"}]
    cpu.run(stages)
    table = read_table(cpu)
    assert (table["channel"], table["channel_name"]) == ([0, 1], ["x", "'" + names[1]])
    assert [json.loads(line)["channel_name"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()] == names
    assert read_table(cpu, "moved.csv")["channel_name"] == ["x", ""]
