"""`--trace` and `pipeline probe`."""

import itertools
import json
import os

import pytest
from program import SINK, wait_until

NAME = 'a "b" \\ </script>'
STAGES = [{"type": "signal_source", "frames": 100 * 8192}, {"name": NAME, "type": "fft", "size": 64}, SINK]


def test_a_trace_has_a_row_for_each_lane_and_a_slice_for_each_block(program):
    program.run(STAGES, "--trace=trace.json", engine={"block": "64KiB", "streams": 3, "latency": "1000s"})
    events = json.loads((program.folder / "trace.json").read_text())
    rows = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: (event["tid"], event["ts"]))
    ours = [event for event in slices if event["name"] == NAME]
    assert sorted(event["args"]["block"] for event in ours)[:100] == list(range(100))
    lanes = {f"{'stream' if program.backend == 'cuda' else 'lane'} {lane}" for lane in range(3)}
    assert {name for row, name in rows.items() if 0 <= row - ours[0]["pid"] < 3} == lanes
    assert {rows[event["tid"]] for event in ours} <= lanes
    for first, second in itertools.pairwise(slices):
        assert first["tid"] != second["tid"] or first["ts"] + first["dur"] <= second["ts"] + 0.0005
    end_s = program.report["startup_s"] + program.report["run_s"]
    assert all(program.report["startup_s"] - 0.1 < event["ts"] / 1e6 < end_s + 0.1 for event in slices)


def test_a_trace_is_written_as_the_run_goes(cpu):
    process = cpu.start([{"type": "signal_source", "noise": 1}, {"type": "null_sink"}], "--trace=trace.json")
    path = cpu.folder / "trace.json"
    wait_until(lambda: path.exists() and path.read_text().count("null_sink") > 10)
    process.kill()


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [("no/trace.json", 2, "--trace"), ("out.npy", 2, "--trace"), ("/dev/full", 1, "No space left")],
)
def test_a_trace_that_cannot_be_written_is_an_error(cpu, path, status, message):
    cpu.run(STAGES, f"--trace={path}", status=status)
    assert message in cpu.log
    assert (cpu.folder / "out.npy").exists() == (status == 1)


def test_probe_measures_the_machine_and_leaves_nothing_behind(program):
    variables = program.environment() | {"TMPDIR": str(program.folder)}
    found = json.loads(program.call("probe", "--json", env=variables))
    assert list(program.folder.iterdir()) == []
    assert found["host"][0]["threads"] == 1
    assert found["host"][-1]["threads"] == min(found["cores"], 64) <= len(os.sched_getaffinity(0))
    assert all(min(rates["copy"], rates["file_read"], rates["file_map"]) > 0 for rates in found["host"])
    if program.backend == "cpu":
        assert found["gpu"] is None
        assert found["findings"][0].startswith("No GPU was measured, since")
        return
    transfers = found["gpu"]["transfers"]
    assert [each["bytes"] for each in transfers] == [1024 * 4**power for power in range(9)]
    assert all(min(each["on_gpu"], *each["pinned"].values(), *each["pageable"].values()) > 0 for each in transfers)


def test_probe_goes_on_without_a_temporary_folder(cpu):
    page = cpu.call("probe", env=cpu.environment() | {"TMPDIR": "/proc"})
    assert "File reads were not measured, since a temporary file cannot be written" in page
    assert "unexpected argument" in cpu.call("probe", "x", status=2) + cpu.log
