"""How a pipeline ends in Python: by closing, by being dropped, at Ctrl-C and at exit."""

import itertools
import os
import signal
import threading
import time

import numpy as np
import pytest
import wire
from program import TIMEOUT, noise, wait_until
from python_api import ENDLESS, OUT, into, millrace, on_cpu, python
from receive import counted


@pytest.mark.parametrize("closes_source", [False, True])
def test_closing_lets_an_array_be_fed_to_its_end(embedded, tmp_path, closes_source):
    samples = noise(20_000_000, np.int8)
    with embedded(into("i8"), OUT, {"type": "file_sink", "from": "in", "path": tmp_path / "out.npy"}) as pipeline:
        pipeline.source().feed(samples)
        with pytest.raises(millrace.ConfigError, match="has been given its feed"):
            pipeline.source().push([1])
        if closes_source:
            pipeline.source().close()
    assert np.array_equal(np.load(tmp_path / "out.npy"), samples)


# Far more than the rings hold, and than is read in the moment that a `with` takes to end.
FRAMES = 20_000_000
FINITE = {"name": "finite", "type": "signal_source", "dtype": "f32", "tones": [0], "frames": FRAMES}
VAST = FINITE | {"frames": 10**15}
COUNTED = {"name": "counted", "type": "null_sink"}


def test_closing_lets_a_file_be_read_to_its_end(embedded, tmp_path):
    np.save(tmp_path / "in.npy", np.ones(1 << 22, np.complex64))
    source = {"type": "file_source", "path": tmp_path / "in.npy"}
    with embedded(
        source, {"type": "fft", "size": 1024}, {"type": "file_sink", "path": tmp_path / "out.npy"}
    ) as pipeline:
        pass
    assert np.load(tmp_path / "out.npy").shape == (4096, 1024)
    assert pipeline.report()["status"] == "ok"


def test_likewise_a_file_of_packets(tmp_path):
    (tmp_path / "in.pcap").write_bytes(wire.pcap([counted(number, bytes(1000)) for number in range(20_000)]))
    with on_cpu(
        {"type": "udp_source", "pcap": tmp_path / "in.pcap", "protocol": "counter", "dtype": "i8"}, COUNTED
    ) as p:
        pass
    assert p.statistic("counted", "frames_in") == FRAMES


@pytest.mark.parametrize(
    "others",
    [
        [ENDLESS, {"type": "null_sink"}],
        [VAST | {"name": "vast"}, OUT],
        [OUT | {"from": "finite"}],
        [into("f32"), {"type": "map", "expr": "x + y", "from": ["finite", "in"]}, {"type": "null_sink"}],
        [
            {"name": "silent", "type": "udp_source", "listen": "127.0.0.1:0", "dtype": "f32"},
            {"type": "map", "expr": "x + y", "from": ["finite", "silent"]},
            {"type": "null_sink"},
        ],
    ],
    ids=["endless", "read by the program", "also read by the program", "joined to the program", "joined to a socket"],
)
def test_closing_waits_for_a_finite_source_and_for_no_other(others):
    with on_cpu(FINITE, COUNTED, *others) as pipeline:
        pass
    assert pipeline.statistic("counted", "frames_in") == FRAMES


def test_an_endless_source_goes_on_for_as_long_as_a_finite_one_needs_it():
    endless = [ENDLESS | {"name": "endless"}, {"type": "null_sink"}]
    with on_cpu(*endless, FINITE, {"type": "map", "expr": "x * y", "from": ["finite", "endless"]}, COUNTED) as pipeline:
        pass
    assert pipeline.statistic("counted", "frames_in") == FRAMES


def test_a_finite_source_ends_early_on_a_stop_an_exception_or_leaving_its_only_sink():
    with on_cpu(VAST, COUNTED) as stopped:
        stopped.stop()
    with pytest.raises(KeyError), on_cpu(VAST, COUNTED) as raised:
        raise KeyError
    with on_cpu(VAST, OUT) as left:
        next(iter(left.sink()))
    assert [each.report()["status"] for each in (stopped, raised, left)] == ["stopped"] * 3


def test_a_view_that_is_kept_does_not_cut_another_branch_short(monkeypatch):
    monkeypatch.setattr(millrace._sink, "MAX_HOLD_SECONDS", 0.01)
    slow = millrace.stage(lambda x: time.sleep(1.5 * len(x) / FRAMES), sink=True)
    with on_cpu(FINITE, {"name": "counted", "type": slow}, ENDLESS, OUT) as pipeline:
        view = pipeline.sink().borrow()
    assert len(view) > 0 and pipeline.statistic("counted", "frames_in") == FRAMES


def test_a_view_that_keeps_a_finite_source_from_its_end_is_an_error_and_not_a_hang(monkeypatch):
    monkeypatch.setattr(millrace._sink, "MAX_HOLD_SECONDS", 0.01)
    with pytest.raises(BufferError), on_cpu(VAST, COUNTED, OUT | {"from": "finite"}) as pipeline:
        view = pipeline.sink().borrow()
    assert len(view) > 0


def test_an_endless_feed_and_a_broken_read_are_warned_of(embedded, caplog):
    with embedded(into("i8"), {"type": "null_sink"}) as pipeline:
        pipeline.source().feed(itertools.repeat([1]))
    wait_until(lambda: "a feed was cut short" in caplog.text)
    with embedded(into("i8", max_frames=1), OUT | {"max_frames": 1}, block=1) as pipeline:
        pipeline.source().push([1, 2])
        wait_until(lambda: pipeline.statistic("in", "frames_out") == 2)
        with pytest.raises(TimeoutError):
            pipeline.sink().read(3, timeout=0)
    assert "2 frames were left in a read" in caplog.text


def test_a_pipeline_may_be_dropped_under_a_lock_that_its_stage_needs():
    lock, entered, left = threading.Lock(), threading.Event(), threading.Event()

    def needs_lock(_):
        entered.set()
        with lock:
            left.set()

    with lock:
        pipeline = millrace.Pipeline([ENDLESS, millrace.stage(needs_lock, sink=True)]).start()
        assert entered.wait(TIMEOUT)
        del pipeline
    assert left.wait(TIMEOUT)


@pytest.mark.parametrize(
    "ending",
    [
        "threading.Thread(target=lambda: all(iter(p.report, 0)), daemon=True).start(); time.sleep(0.05)",
        "if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))\n"
        "try: source.push([1]); sys.exit(3)\n"
        "except millrace.ConfigError: del p, source",
    ],
    ids=["daemon thread", "fork"],
)
def test_python_exits_cleanly(ending):
    script = "import millrace, os, sys, threading, time\n"
    script += "stages = [{'type': 'app_source', 'dtype': 'i8'}, {'type': 'null_sink'}]\n"
    script += "p = millrace.Pipeline(stages, set={'engine.backend': 'cpu'})\n"
    with python(["-Wignore", "-c", script + "source = p.source()\n" + ending]) as process:
        assert (process.communicate(timeout=TIMEOUT), process.returncode) == (("", ""), 0)


def test_a_pipeline_that_is_dropped_ends():
    before = len(os.listdir("/proc/self/task"))
    pipeline = millrace.Pipeline([ENDLESS, lambda x: x, OUT], set={"engine.backend": "cpu"})
    assert len(list(itertools.islice(pipeline.sink(), 3))) == 3
    del pipeline
    wait_until(lambda: len(os.listdir("/proc/self/task")) <= before)


@pytest.mark.parametrize(
    "wait",
    [
        "with Pipeline([IN, OUT]) as p: ready(); p.sink().read()",
        "with Pipeline([IN, OUT]) as p: ready(); p.source().push(np.zeros(10**8, 'i1'))",
        "run([{'type': 'signal_source'}, stage(lambda x: ready(), sink=True)])",
        "with Pipeline([{'type': 'signal_source', 'frames': 10**15}, {'type': 'null_sink'}]):\n"
        "    threading.Timer(0.3, ready).start()",
        "os.mkfifo('pipe'); threading.Timer(0.3, ready).start(); run([{'type': 'file_source', 'path': 'pipe'}, OUT])",
    ],
)
def test_ctrl_c_ends_any_wait(tmp_path, wait):
    script = "import functools, os, signal, threading, numpy as np; from millrace import *\n"
    script += "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    script += "IN, OUT = {'type': 'app_source', 'dtype': 'i8'}, {'type': 'app_sink'}\n"
    script += "ready = functools.cache(lambda: print(flush=True))\n"
    with python(["-c", script + wait], cwd=tmp_path) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate(timeout=TIMEOUT)[1]
        assert process.returncode == -signal.SIGINT


def test_a_pipeline_left_running_at_exit_finishes_its_file(tmp_path):
    script = "import millrace; p = millrace.Pipeline([{'type': 'app_source', 'dtype': 'i32'}, lambda x: -x,"
    script += "{'type': 'file_sink', 'path': 'out.npy'}]); p.source().push([1, 2])"
    with python(["-c", script], cwd=tmp_path) as process:
        assert (process.communicate(timeout=TIMEOUT), process.returncode) == (("", ""), 0)
    assert np.load(tmp_path / "out.npy").tolist() == [-1, -2]


@pytest.mark.parametrize(("frames", "ending"), [(FRAMES, "pass"), (10**15, "raise KeyError")])
def test_at_exit_a_finite_source_is_read_to_its_end_unless_the_script_has_failed(tmp_path, frames, ending):
    mean = [{"type": "integrate", "count": "all"}, {"type": "file_sink", "path": "out.npy"}]
    script = f"import millrace; p = millrace.Pipeline({[FINITE | {'frames': frames}, *mean]}).start(); {ending}"
    with python(["-c", script], cwd=tmp_path) as process:
        process.communicate(timeout=TIMEOUT)
    assert np.load(tmp_path / "out.npy").tolist() == ([1] if ending == "pass" else [])


@pytest.mark.parametrize("wait", ["sum(map(len, p.sink()))", "len(p.sink().read_all())", "p.wait() and 3"])
def test_a_source_that_the_only_thread_has_forgotten_is_closed(wait):
    last = "null_sink" if "wait" in wait else "app_sink"
    script = f"""import millrace, time
millrace._open_sources.QUIET_SECONDS = 0.4
stages = [{into("i8")}, lambda x: (time.sleep(0.9 * (x[0] == 1)), x)[1], {{'type': '{last}'}}]
with millrace.Pipeline(stages, set={{'engine.backend': 'cpu'}}) as p:
    if '{last}' == 'app_sink':
        p.source().push([1])
        p.sink().read()  # A slow stage is no reason to close it.
    p.source().push([2, 3, 4])
    print({wait})"""
    with python(["-c", script]) as process:
        output, errors = process.communicate(timeout=TIMEOUT)
    assert (output, errors.count("its source is now closed")) == ("3\n", 1)


def test_a_source_that_another_thread_could_push_to_stays_open(monkeypatch, caplog):
    monkeypatch.setattr(millrace._open_sources, "QUIET_SECONDS", 0.2)
    monkeypatch.setattr(millrace._open_sources, "IDLE_LOAD", 10)

    def push_late():
        wait_until(lambda: "call source.close()" in caplog.text)
        pipeline.source().feed([[2]])

    with on_cpu(into("i8"), OUT) as pipeline:
        pipeline.source().push([1])
        threading.Thread(target=push_late).start()
        assert pipeline.sink().read_all().tolist() == [1, 2]
