"""Branches with `overflow: drop`."""

import numpy as np
from program import wait_until


def test_a_stalled_lossy_branch_does_not_stall_the_recorder(program):
    samples = np.arange(30_000_000, dtype=np.int32)
    stages = [
        {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)},
        {"type": "file_sink", "path": "all.i32"},
    ]
    stages += [
        {"name": "view", "type": "transpose", "from": "in", "overflow": "drop"},
        {"type": "file_sink", "path": "-"},
    ]
    process = program.start(stages, engine={"block": "1MiB"})
    recorded = program.folder / "all.i32"
    wait_until(lambda: recorded.exists() and recorded.stat().st_size == samples.nbytes)
    seen = np.frombuffer(program.finish(process), np.int32)
    assert np.array_equal(np.fromfile(recorded, np.int32), samples)
    assert (np.diff(seen) > 0).all()
    assert program.counts("view") == {"frames_dropped": len(samples) - len(seen)}


def test_drops_are_counted_on_the_lossy_stage_and_not_on_its_convert(cpu):
    stages = [
        {"name": "in", "type": "file_source", "path": cpu.save("in.npy", np.zeros(1000, np.int16))},
        {"name": "view", "type": "fft", "size": 8, "overflow": "drop"},
        {"type": "null_sink"},
    ]
    cpu.finish(cpu.start(stages, engine={"fuse": False}))
    counters = {stage["name"]: stage["counters"] for stage in cpu.report["stages"]}
    assert "frames_dropped" in counters["view"]
    assert "frames_dropped" not in counters["convert"]
