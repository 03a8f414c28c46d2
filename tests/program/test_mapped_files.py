"""Cached files that are mapped, and on a GPU pinned. MILLRACE_FILE_ACCESS chooses the way, where timing would."""

import os
import signal

import numpy as np
import pytest
from program import SINK, assert_close, noise, read_at_least, wait_until, windows

MIB = 1 << 20
SAMPLES = noise(40 * MIB + 1234, np.uint8)
SOURCE = {"name": "in", "type": "file_source", "path": "in.raw", "dtype": "u8"}
THERE_AND_BACK = [{"type": "h2d"}, {"type": "d2h"}]
PIPE = {"type": "file_sink", "path": "-"}
ENGINE = {"block": "256KiB", "threads": 3}
each_way = pytest.mark.parametrize("way", ["map", "pin"])


def start(program, way, stages, engine=ENGINE, **options):
    return program.start(stages, engine=engine, env={"MILLRACE_FILE_ACCESS": way} | options.pop("env", {}), **options)


def check_way(program, way):
    counters = program.stage("in")["counters"]
    is_pinned = way == "pin" and program.backend == "cuda"
    if is_pinned and "pinned_bytes" not in counters:
        pytest.skip("this driver cannot pin a file's pages")
    assert counters["pinned_bytes" if is_pinned else "mapped_bytes"] > 0


def start_held(program, way, **options):
    """It has given some of the file, and waits for its output to be taken."""
    program.write("in.raw", SAMPLES)
    process = start(program, way, [SOURCE | {"repeat": "forever"}, *THERE_AND_BACK, PIPE], bufsize=0, **options)
    return process, read_at_least(process, 3 * MIB)


def assert_is_first_part(given):
    assert np.array_equal(np.frombuffer(given, np.uint8), np.resize(SAMPLES, len(given)))


@each_way
@pytest.mark.parametrize("engine", [ENGINE, {}, {"block": "100000B", "streams": 1}], ids=["small", "auto", "serial"])
def test_several_files_with_headers_are_given_whole_and_in_order(program, way, engine):
    parts = np.split(SAMPLES, [17 * MIB + 5, 17 * MIB + 99])
    paths = [program.write(f"part{number}.raw", b"header!" + part.tobytes()) for number, part in enumerate(parts)]
    source = SOURCE | {"path": paths, "offset": 7, "start": 4099, "repeat": 2}
    given = program.finish(start(program, way, [source, *THERE_AND_BACK, PIPE], engine))
    assert np.array_equal(np.frombuffer(given, np.uint8), np.tile(SAMPLES[4099:], 2))
    check_way(program, way)


@each_way
def test_windows_that_overlap_span_what_is_pinned_and_what_is_read(program, way):
    samples = noise((600_000, 3))
    source = {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)}
    program.finish(start(program, way, [source, {"type": "fft", "size": 1000, "hop": 700}, SINK]))
    assert_close(program.load(), np.fft.fft(windows(samples, 1000, 700)))
    check_way(program, way)


@each_way
@pytest.mark.parametrize("left", [0, 3 * MIB + 1000, 9 * MIB + 1000, len(SAMPLES) - 100])
def test_a_file_that_is_cut_short_is_an_ordinary_error(program, way, left):
    process, given = start_held(program, way)
    os.truncate(program.folder / "in.raw", left)
    given += program.finish(process, status=1)
    assert "stage 'in': 'in.raw' became shorter" in program.log
    assert_is_first_part(given)
    check_way(program, way)


def test_a_later_file_that_is_replaced_is_an_ordinary_error(program):
    paths = [program.write("in.raw", SAMPLES), program.write("later.raw", SAMPLES[:MIB])]
    process = start(program, "", [SOURCE | {"path": paths}, PIPE], bufsize=0)
    given = process.stdout.read(1)
    os.replace(program.folder / program.write("other.raw", bytes(MIB)), program.folder / "later.raw")
    given += program.finish(process, status=1)
    assert "'later.raw' was replaced by another file" in program.log
    assert_is_first_part(given)


@each_way
def test_a_stop_gives_all_that_was_read(program, way):
    process, given = start_held(program, way)
    process.send_signal(signal.SIGINT)
    given += program.finish(process)
    assert len(given) == program.stage("in")["frames_out"]
    assert_is_first_part(given)


@each_way
def test_a_kill_leaves_a_first_part_and_the_input_as_it_was(program, way):
    path = program.folder / program.write("in.raw", SAMPLES)
    before = path.stat().st_mtime_ns
    out = program.folder / "out.raw"
    process = start(program, way, [SOURCE | {"repeat": "forever"}, *THERE_AND_BACK, SINK | {"path": out.name}])
    wait_until(lambda: out.exists() and out.stat().st_size > 50 * MIB)
    process.kill()
    process.wait()
    assert_is_first_part(out.read_bytes())
    assert path.stat().st_mtime_ns == before
    assert path.read_bytes() == SAMPLES.tobytes()


@each_way
def test_a_full_disk_is_an_ordinary_error(program, way):
    program.write("in.raw", SAMPLES)
    sink = SINK | {"path": "/dev/full", "format": "raw"}
    program.finish(start(program, way, [SOURCE, *THERE_AND_BACK, sink]), status=1)
    assert "No space left" in program.log


def test_another_bus_error_is_still_a_crash(cpu):
    process, _ = start_held(cpu, "map", env=dict.fromkeys(["ASAN_OPTIONS", "TSAN_OPTIONS"], "handle_sigbus=0"))
    process.send_signal(signal.SIGBUS)
    cpu.finish(process, status=-signal.SIGBUS)
    assert "crashed: bus error" in cpu.log


def test_an_unknown_way_is_refused(cpu):
    cpu.write("in.raw", SAMPLES[:100])
    cpu.finish(start(cpu, "quick", [SOURCE, PIPE]), status=2)
    assert "MILLRACE_FILE_ACCESS is 'quick'; it must be read, map or pin" in cpu.log


def test_a_long_stream_is_right_whichever_ways_are_chosen(gpu):
    words = noise(32 * MIB + 3, np.int32)
    source = {"name": "in", "type": "file_source", "path": gpu.save("in.npy", words), "repeat": 24}
    stages = [source, {"type": "convert", "to": "f64"}, {"type": "integrate", "count": len(words)}, SINK]
    cores = sorted(os.sched_getaffinity(0))[:2]
    gpu.run(stages, preexec_fn=lambda: os.sched_setaffinity(0, cores))
    assert np.allclose(gpu.load(), np.full(24, words.mean() / 2**31), rtol=0, atol=1e-14)
    check_way(gpu, "pin")
