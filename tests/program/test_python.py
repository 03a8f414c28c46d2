import gc
import importlib
import itertools
import logging
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import wire
from program import BUILD, ROOT, TIMEOUT, assert_close, noise, wait_until, windows
from receive import counted

PACKAGE = BUILD / "python"
if not PACKAGE.exists():
    pytest.skip("built without the Python module", allow_module_level=True)
sys.path.insert(0, str(PACKAGE))
millrace = importlib.import_module("millrace")

OUT = {"name": "out", "type": "app_sink"}
ENDLESS = {"type": "signal_source", "noise": 1}


@pytest.fixture
def make(program):
    return lambda *stages, **engine: millrace.Pipeline(
        {"engine": {"backend": program.backend} | engine, "stages": stages}
    )


def on_cpu(*stages):
    return millrace.Pipeline(stages, set={"engine.backend": "cpu"})


def into(dtype, **more):
    return {"name": "in", "type": "app_source", "dtype": dtype} | more


def python(script, *arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return subprocess.Popen(
        [sys.executable, *script, *arguments], env=os.environ | {"PYTHONPATH": str(PACKAGE)}, **options
    )


def test_a_config_runs_as_the_program_runs_it(program):
    config = ROOT / "configs/fft_stream.yaml"
    program.run(config, "--set=vars.nfft=64")
    odd = program.folder / "a #b: ${c} \udce9 é.npy"
    report = millrace.run(config, set={"vars.nfft": np.int64(64), "out.path": odd, "engine.backend": program.backend})
    assert (report["status"], report["backend"]) == ("ok", program.backend)
    assert_close(np.load(odd), program.load("beams.npy"))


def test_more_than_the_rings_hold_can_be_fed_and_iterated_over(make):
    samples = noise((6_000_000, 2), np.int16)
    with make(into("ci16"), {"type": "fft", "size": 100}, OUT) as pipeline:
        pipeline.source().feed(np.array_split(samples, 7))
        found = list(pipeline.sink())
    assert_close(np.concatenate(found), np.fft.fft(windows(samples @ [1, 1j] / 32768, 100)))
    assert all(block.flags.writeable for block in found)


def test_arrays_of_any_layout_are_taken_and_lossy_ones_refused(make):
    with make(into(np.int16, shape=[2]), OUT) as pipeline:
        source = pipeline.source()
        pieces = [np.arange(12, dtype=">i2").reshape(2, 6).T[::2], [[7, 8]], np.int8([9, 10]), np.zeros((0, 2))]
        assert [source.push(piece) for piece in pieces] == [3, 1, 1, 0]
        for bad, message in [
            ([[1.5, 2]], "float64"),
            ([[1, 40_000]], "cannot hold"),
            ([1, 2, 3], r"needs \(frames, 2\)"),
        ]:
            with pytest.raises((TypeError, ValueError), match=message):
                source.push(bad)
        source.close()
        with pytest.raises(millrace.RunError, match="took 0 of these 1"):
            source.push([1, 2])
        assert pipeline.sink().read_all().tolist() == [[0, 6], [2, 8], [4, 10], [7, 8], [9, 10]]


def test_a_time_out_loses_nothing(make):
    samples = np.arange(1_000_000, dtype=np.int32)
    with make(into("i32", max_frames=100), OUT | {"max_frames": 10}, block=400) as pipeline:
        taken = pipeline.source().push(samples, timeout=0.2)
        assert 0 < taken < len(samples)
        with pytest.raises(TimeoutError):
            pipeline.sink().read(len(samples), timeout=0.1)
        with pytest.raises(TimeoutError):
            pipeline.wait(0)
        pipeline.stop()
        assert np.array_equal(pipeline.sink().read(7), samples[:7])
        assert np.array_equal(pipeline.sink().read_all(), samples[7:taken])
        assert pipeline.sink().read() is None


def test_a_view_keeps_its_values_after_its_pipeline_is_gone(make):
    with make(ENDLESS, {"type": "power"}, OUT) as pipeline:
        block = pipeline.sink().borrow(1000)
        view, same = np.asarray(block), np.from_dlpack(block)
        before = view.copy()
        assert (view.ctypes.data, view.flags.writeable, block.position) == (same.ctypes.data, False, 0)
    gone = weakref.ref(pipeline)
    del pipeline, block, same
    gc.collect()
    assert gone() is None
    assert np.array_equal(view, before)
    assert before.all()


def test_views_that_hold_the_whole_ring_are_an_error_and_not_a_hang(make, monkeypatch):
    monkeypatch.setattr(millrace._sink, "MAX_HOLD_SECONDS", 0.2)
    with make(into("i32", max_frames=1), OUT | {"max_frames": 1}, block=64) as pipeline:
        pipeline.source().feed(np.arange(10_000))
        kept = []
        with pytest.raises(BufferError, match="keep copies"):
            kept.extend(np.asarray(block) for block in iter(pipeline.sink().borrow, None))
        first = np.concatenate(kept)
        kept.clear()
        assert np.array_equal(np.concatenate([first, pipeline.sink().read_all()]), np.arange(10_000))


def test_a_function_is_a_stage_with_parameters(make):
    seen = []

    @millrace.stage(dtype=np.float64, shape=[])
    def weigh(frames, weights, scale=1, label="", *, rate=None, flip=False):
        seen.append((frames, (weights, scale, label, rate, flip)))
        return frames @ weights * scale

    samples, weights = noise((300_000, 2), np.float32), np.array([1, -0.5])
    written = {"weigh.scale": 1, "weigh.label": "007", "weigh.rate": "2.4 MHz", "weigh.flip": True}
    stages = [
        {"type": weigh, "weights": weights, "scale": 9},
        lambda x: x + 1,
        lambda x: 2 * x,
    ]
    pipeline = make(into("f32", shape=[2]), *stages, OUT, block="64KiB")
    for key, value in written.items():
        pipeline.set(key, value)
    with pipeline:
        pipeline.source().feed(samples)
        assert_close(pipeline.sink().read_all(), 2 * (samples @ [1, -0.5] + 1))
    assert seen[0][1][0] is weights
    assert seen[0][1][1:] == (1, "007", 2_400_000, True)
    assert np.array_equal(np.concatenate([frames for frames, _ in seen]), samples)


def test_a_function_takes_no_other_stage_s_place(make):
    def power(x, **more):
        return more["times"] * x

    def convert(x):
        return x + 1

    stages = [into("i8"), {"type": power, "times": 2}, {"type": "power"}, {"type": "convert"}, OUT]
    with millrace.Pipeline(stages, types=[convert]) as pipeline:
        pipeline.source().push([32])
        assert pipeline.sink().read().tolist() == [1.25]


def test_threads_share_a_source_and_a_sink(make):
    pipeline = make(into("i32", max_frames=100), OUT | {"max_frames": 100}, block=400)
    pieces = np.arange(400_000).reshape(4, -1)
    with ThreadPoolExecutor(6) as pool:
        readers = [pool.submit(lambda: [*iter_reads(pipeline.sink(), 1000)]) for _ in range(2)]
        assert list(pool.map(lambda piece: pipeline.source().push(piece), pieces)) == [100_000] * 4
        pipeline.source().close()
        found = np.stack([block for reader in readers for block in reader.result()])
    assert np.array_equal(found[found[:, 0].argsort()].ravel(), pieces.ravel())


def iter_reads(sink, frames):
    while (block := sink.read(frames)) is not None:
        yield block


@pytest.mark.parametrize("closes_source", [False, True])
def test_closing_lets_an_array_be_fed_to_its_end(make, tmp_path, closes_source):
    samples = noise(20_000_000, np.int8)
    with make(into("i8"), OUT, {"type": "file_sink", "from": "in", "path": tmp_path / "out.npy"}) as pipeline:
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


def test_closing_lets_a_file_be_read_to_its_end(make, tmp_path):
    np.save(tmp_path / "in.npy", np.ones(1 << 22, np.complex64))
    source = {"type": "file_source", "path": tmp_path / "in.npy"}
    with make(source, {"type": "fft", "size": 1024}, {"type": "file_sink", "path": tmp_path / "out.npy"}) as pipeline:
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


def test_an_endless_feed_and_a_broken_read_are_warned_of(make, caplog):
    with make(into("i8"), {"type": "null_sink"}) as pipeline:
        pipeline.source().feed(itertools.repeat([1]))
    wait_until(lambda: "a feed was cut short" in caplog.text)
    with make(into("i8", max_frames=1), OUT | {"max_frames": 1}, block=1) as pipeline:
        pipeline.source().push([1, 2])
        wait_until(lambda: pipeline.statistic("in", "frames_out") == 2)
        with pytest.raises(TimeoutError):
            pipeline.sink().read(3, timeout=0)
    assert "2 frames were left in a read" in caplog.text


def test_a_block_tells_of_a_retuning(make):
    source = into("cf32", sample_rate=100, center_frequency=20)
    with make(source, {"type": "mix", "frequency": 1}, OUT) as pipeline:
        pipeline.set("mix.frequency", 20)
        with pytest.raises(ValueError, match="cannot hold"):
            pipeline.source().push([1e300])
        pipeline.source().push([np.inf])
        assert pipeline.sink().borrow().captures == [millrace.Capture(0, None, None, 0)]


def test_a_block_tells_what_each_sender_lost_and_where_time_jumps(make, tmp_path):
    numbers = [(port, n) for n in [*range(20), *range(1020, 1040)] for port in (1, 2)]
    kept = [(port, counted(n, bytes(8))) for port, n in numbers if (port, n) not in [(1, 5), (1, 6), (2, 6)]]
    (tmp_path / "in.pcap").write_bytes(wire.pcap(kept))
    source = {"type": "udp_source", "pcap": str(tmp_path / "in.pcap"), "listen": [1, 2], "protocol": "counter"}
    with make(source | {"dtype": "ci16", "max_gap": 1000}, OUT) as pipeline:
        block = pipeline.sink().borrow(80)
        expected = np.ones((80, 2))
        expected[10:14, 0] = expected[12:14, 1] = 0
        assert np.array_equal(block.shares(), expected)
        assert block.gaps == [(10, 4), (40, 0)]
        assert block.skipped[-1] == (40, 2000)


def test_a_retuning_beyond_the_band_is_refused_and_the_run_goes_on(make):
    source = into("cf32", sample_rate=1e6, center_frequency=433e6)
    with make(source, {"type": "mix", "frequency": 0}, OUT) as pipeline:
        with pytest.raises(millrace.Error, match="give -100 kHz"):
            pipeline.set("mix.frequency", -433.1e6)
        pipeline.source().push([1, 1])
        assert list(pipeline.sink().read(2)) == [1, 1]


def test_a_process_that_a_stage_starts_can_be_ended():
    def spawn(_):
        with subprocess.Popen(["sleep", "100"]) as child:
            child.terminate()
            assert child.wait(50) == -signal.SIGTERM

    millrace.run([ENDLESS | {"frames": 1}, millrace.stage(spawn, sink=True)])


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


def test_a_yaml_config_can_name_a_function_that_is_a_sink():
    kept = []
    keep = millrace.stage(kept.append, name="keep", sink=True)
    millrace.run("stages: [{type: signal_source, dtype: ci8, frames: 5}, {type: keep}]", types=[keep])
    assert [(each.shape, each.dtype) for each in kept] == [((5, 2), np.int8)]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: 1 // 0, "ZeroDivisionError"),
        (lambda x: sys.exit(3), "SystemExit"),
        (lambda x: None, "sink=True"),
        (lambda x: x[1:], "returned 9 frames for 10"),
        (lambda x: x * 1j, "the array is complex64, and the stream needs float32"),
    ],
)
def test_a_function_that_fails_ends_the_run_with_its_name(function, message):
    with pytest.raises(millrace.RunError, match=f"stage 'mine': .*{message}") as caught:
        millrace.run(
            [ENDLESS | {"dtype": "f32", "frames": 10}, {"name": "mine", "type": function}, {"type": "null_sink"}]
        )
    assert (caught.value.__cause__ is not None) == (message in ("ZeroDivisionError", "SystemExit"))


def test_a_bad_config_names_the_stage():
    with pytest.raises(millrace.ConfigError, match="added stage 2: .*did you mean 'size'"):
        millrace.run([ENDLESS, {"type": "fft", "sise": 4}, OUT])


@pytest.mark.parametrize("stages", [[ENDLESS, OUT], [into("i8"), {"type": "null_sink"}]])
def test_run_does_not_wait_for_a_program_that_is_not_there(stages):
    with pytest.raises(millrace.RunError, match="use a Pipeline"):
        millrace.run(stages, set={"engine.backend": "cpu"})


def test_a_failure_of_what_is_fed_is_no_clean_end(make):
    def pieces():
        yield [1, 2]
        raise OSError("unplugged")

    pipeline = make(into("i32"), OUT)
    pipeline.source().feed(pieces())
    assert pipeline.sink().read(2).tolist() == [1, 2]
    with pytest.raises(millrace.RunError, match="unplugged"):
        pipeline.sink().read()


def test_weights_change_while_it_runs(make):
    samples = noise((20, 30))
    weights = [noise((2, 30), seed=1), noise((2, 30), seed=2)], [noise((40, 30), seed=1), noise((40, 30), seed=2)]
    for first, second in weights:
        with make(into("cf32", shape=[30]), {"type": "matmul", "weights": first}, OUT) as pipeline:
            pipeline.source().push(samples)
            assert_close(pipeline.sink().read(20), samples @ first.T)
            assert pipeline.set("matmul.weights", second) == 20
            pipeline.source().push(samples)
            assert_close(pipeline.sink().read(20), samples @ second.T)


def test_what_is_left_unread_is_logged(make, caplog):
    with make(into("i32"), OUT) as pipeline:
        pipeline.source().push([1, 2, 3])
    assert pipeline.statistic("out", "frames_dropped") == 3
    assert [each.levelno for each in caplog.records if "frames_dropped: 3" in each.message] == [logging.WARNING]


def test_other_threads_run_while_one_waits(make):
    with make(into("i32"), OUT) as pipeline:
        threading.Timer(0.05, pipeline.source().push, [[5]]).start()
        # Not read, whose short waits would let the timer in between them.
        assert pipeline.sink()._core.acquire(0, 60.0).numpy().tolist() == [5]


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


def test_the_example_and_the_command():
    with python([ROOT / "examples/retune.py"]) as process:
        lines = process.communicate(timeout=TIMEOUT)[0].splitlines()
    assert lines == ["before: [25000. 25000.]", "retuned at frame 2048", "after: [5000. 5000.]"]
    with python(["-m", "millrace", "--version"]) as process:
        assert process.communicate(timeout=TIMEOUT)[0] == f"Millrace {millrace.__version__}\n"


@pytest.mark.gpu
@pytest.mark.parametrize("program", ["cuda"], indirect=True)
@pytest.mark.parametrize("own_stream", [False, True])
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_gpu_blocks_reach_other_libraries_with_no_copy(make, library, own_stream):
    module = pytest.importorskip(library)
    stream = module.cuda.Stream() if own_stream else None
    is_torch = library == "torch"
    samples = noise((4_000_000, 2), np.int16)
    copies = []
    with (
        make(
            into("ci16"), {"type": "fft", "size": 1000}, OUT | {"place": "gpu", "max_frames": 1}, block="256KiB"
        ) as pipeline,
        module.cuda.stream(stream) if is_torch else stream or module.cuda.Stream.null,
    ):
        pipeline.source().feed(samples)
        ballast = module.ones(1 << 28, device="cuda") if is_torch else module.ones(1 << 28, "f4")
        for block in pipeline.sink():
            array, again = module.from_dlpack(block), module.from_dlpack(block)
            assert array.data_ptr() == again.data_ptr() if is_torch else array.data.ptr == again.data.ptr
            # So that the block is read long after Python has dropped it.
            for _ in range(8):
                ballast += 1
            copies.append(array * 1)
        assert "d2h" not in [stage["type"] for stage in pipeline.report()["stages"]]
        found = module.cat(copies).cpu().numpy() if is_torch else module.concatenate(copies).get()
    assert_close(found, np.fft.fft(windows(samples @ [1, 1j] / 32768, 1000)))
    del pipeline, block, again
    gc.collect()
    assert np.array_equal(array.cpu().numpy() if is_torch else array.get(), found[-len(array) :])
