"""Two runs at once on one output."""

import fcntl
import json
import os
import subprocess

import numpy as np
import pytest
from outputs import PIPED, SAMPLES, contents, sink, stored, strace
from program import wait_until

ROLLING = {"roll_time": 1}
PICTURE = {"type": "plot_sink", "size": 64}


def begin(program, *sinks, arguments=()):
    """A run that has opened its outputs, and waits for its input."""
    last = {"type": "file_sink", "from": "in", "path": "ready.npy"}
    process = program.start([PIPED, *sinks, last], *arguments, stdin=subprocess.PIPE)
    wait_until(lambda: (program.folder / "ready.npy").exists() and (program.folder / "ready.npy").stat().st_size)
    return process


@pytest.mark.parametrize("if_exists", ["keep", "replace"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (sink("o.npy"), sink("o.npy")),
        (sink("o.npy"), sink("here/link.npy")),
        (sink("hard.npy", if_exists="replace"), sink("harder.npy")),
        (sink("out.sigmf-meta"), sink("out.sigmf-data")),
        (sink("out.wav", **ROLLING), sink("here/out.wav", **ROLLING)),
        (sink("out.wav", **ROLLING), sink("out_0002.wav")),
        (sink("out_0002.wav"), sink("out.wav", **ROLLING)),
        (sink("out.png", **PICTURE), sink("out.png", **PICTURE)),
    ],
)
def test_the_second_run_is_refused_before_it_touches_anything(cpu, first, second, if_exists):
    os.symlink(".", cpu.folder / "here")
    os.symlink("o.npy", cpu.folder / "link.npy")
    os.link(cpu.folder / cpu.write("hard.npy", b""), cpu.folder / "harder.npy")
    cpu.write("other.npy", b"precious")
    stages = [stored(cpu), sink("other.npy", name="other"), second | {"if_exists": if_exists}]
    cpu.write("second.yaml", json.dumps({"stages": stages}).encode())
    process = begin(cpu, first, arguments=["--trace=trace.json"])
    wait_until(lambda: (cpu.folder / "trace.json").stat().st_size)

    def state():
        # The first run goes on drawing its picture and adding to its trace.
        files = {name: data for name, data in contents(cpu.folder).items() if "png" not in name}
        return files | {"trace.json": files["trace.json"][:100]}, (cpu.folder / "report.json").stat().st_mtime_ns

    before = state()
    cpu.call("second.yaml", "--report=report.json", "--trace=trace.json", "--set=engine.backend=cpu", status=2)
    assert "stage 'out': another run is writing '" in cpu.log
    assert state() == before
    cpu.call("check", "second.yaml")
    cpu.finish(process, feed=SAMPLES.tobytes())
    assert cpu.stage("out")["frames_in"] > 0
    assert json.loads((cpu.folder / "trace.json").read_text())
    if "png" not in first["path"]:
        assert np.array_equal(
            cpu.read(first["path"].replace(".", "_*.") if "roll_time" in first else first["path"]), SAMPLES
        )


def test_runs_with_outputs_of_their_own_share_a_folder_and_a_device(cpu):
    def sinks(*paths):
        return [sink(path, name=f"s{index}", **(ROLLING if index == 0 else {})) for index, path in enumerate(paths)]

    process = begin(cpu, *sinks("beam1.wav", "x_0001.wav", "/dev/null"))
    cpu.run([stored(cpu), *sinks("beam2.wav", "x_0002.wav", "/dev/null", "beam1.wav", "beam1_1.wav")])
    cpu.finish(process, feed=SAMPLES[:10].tobytes())
    assert [cpu.info(name)["frames"] for name in ("x_0001.wav", "x_0002.wav")] == [10, len(SAMPLES)]


def test_a_killed_run_leaves_no_lock(cpu):
    process = begin(cpu, sink("out.npy"))
    process.kill()
    process.wait()
    cpu.run([stored(cpu), sink("out.npy")])
    assert np.array_equal(cpu.load(), SAMPLES)
    assert not list(cpu.folder.glob(".*"))


def test_of_runs_that_start_together_one_goes_on(cpu):
    cpu.write("job.yaml", json.dumps({"stages": [PIPED, sink("out.npy")]}).encode())
    runs = [cpu.spawn("job.yaml", "--set=engine.backend=cpu", stdin=subprocess.PIPE) for _ in range(4)]
    wait_until(lambda: sum(run.poll() is not None for run in runs) >= 3)
    [left] = [run for run in runs if run.poll() != 2]
    cpu.finish(left, feed=SAMPLES.tobytes())
    assert np.array_equal(cpu.load(), SAMPLES)


def test_a_file_is_locked_as_a_run_on_another_machine_would_see_it(cpu):
    """Only a lock on the file itself passes through a network file system."""
    process = begin(cpu, sink("out.npy"))
    with (cpu.folder / "out.npy").open("r+b") as file:
        with pytest.raises(BlockingIOError):
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        cpu.finish(process)
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        cpu.run([stored(cpu), sink("out.npy")], status=2)
        fcntl.lockf(file, fcntl.LOCK_SH)
        cpu.run([stored(cpu), sink("out.npy")])


@pytest.mark.parametrize("error", ["ENOLCK", "ENOSYS"])
def test_a_file_system_without_locks_is_written_all_the_same(cpu, error):
    cpu.write("out.npy", b"earlier")
    cpu.launcher = strace(f"--inject=fcntl:error={error}", f"-P{cpu.folder}", f"-P{cpu.folder}/out.npy")
    cpu.run([stored(cpu), sink("out.npy", sync=False)])
    assert any(
        "F_OFD_SETLK" in text and "INJECTED" in text
        for text in map(bytes.decode, contents(cpu.folder, "calls.*").values())
    )
    assert np.array_equal(cpu.load(), SAMPLES)
