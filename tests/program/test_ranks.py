"""Jobs whose ranks run stages of their own, and how jobs end."""

import json
import os
import signal
import time

import numpy as np
import pytest
import receive
import wire
from job import BY_TIME, NEEDS_MPI, SAMPLES, TROUBLED, on, processes_of, source
from program import SINK, assert_close, noise, wait_until

pytestmark = NEEDS_MPI


def test_ranks_that_would_write_one_file_unawares_are_refused(cpu):
    on(cpu, 2).run([source(cpu), SINK], status=2)
    assert "'out.npy' is also written by stage 'out' on rank 1" in cpu.log
    assert not (cpu.folder / "out.npy").exists()
    cpu.run(
        [source(cpu, start="${rank}", frames="${ranks}"), SINK | {"path": "out${rank}.npy"}],
        "--trace=trace${rank}.json",
    )
    assert [cpu.load(f"out{rank}.npy").tolist() for rank in (0, 1)] == [SAMPLES[:2].tolist(), SAMPLES[1:3].tolist()]
    assert cpu.stage("out")["frames_in"] == 4
    assert json.loads((cpu.folder / "trace1.json").read_text())
    cpu.run([source(cpu), SINK | {"path": "-", "format": "csv"}], status=2)


@pytest.mark.parametrize(("settings", "engine"), [({"rank": "${rank}"}, {}), ({"path": "out${rank}.csv"}, BY_TIME)])
def test_ranks_that_disagree_about_the_graph_are_refused(cpu, settings, engine):
    on(cpu, 2).run([source(cpu), SINK | settings], engine=engine, status=2)
    assert "must agree on it, but rank 0 has stage 'out'" in cpu.log


def test_a_join_of_rates_in_no_whole_ratio_is_refused_across_ranks_too(cpu):
    slow = {"name": "slow", "type": "fir", "taps": [1], "up": 2, "down": 5, "rank": 1}
    on(cpu, 2).run(
        [source(cpu, noise(1000)), slow, {"type": "map", "from": ["in", "slow"], "expr": "x + y", "rank": 0}, SINK],
        status=2,
    )
    assert "2.5 frames for each frame of the other" in cpu.log


def test_a_signal_to_a_rank_that_has_finished_stops_the_others(cpu):
    stages = [source(cpu, frames=10), SINK, {"type": "signal_source", "rank": 1}, {"type": "null_sink"}]
    process = on(cpu, 2).start(stages, "--interval=1s")
    while b"rank 1: 0:0" not in (line := process.stderr.readline()):
        assert line
    os.kill(processes_of(process)[0], signal.SIGTERM)
    cpu.finish(process)
    assert cpu.report["status"] == "stopped"


def test_a_paused_rank_cannot_keep_a_failed_job_from_ending(cpu):
    stages = [
        source(cpu, repeat="forever"),
        {"type": "file_sink", "path": "/dev/null", "rank": 1},
        {"type": "tcp_source", "listen": 0, "dtype": "u8"},
        SINK,
    ]
    process = on(cpu, 2).start(stages, engine={"watchdog": 0})
    wait_until(lambda: (cpu.folder / "out.npy").exists() and (cpu.folder / "out.npy").stat().st_size > 0)
    time.sleep(0.3)
    sender = processes_of(process)[0]
    os.kill(sender, signal.SIGSTOP)
    (cpu.folder / "out.npy").unlink()
    time.sleep(4.5)
    os.kill(sender, signal.SIGCONT)
    cpu.finish(process, 1)
    assert "rank 1: stage 'out': 'out.npy' was deleted" in cpu.log


def test_stages_run_on_their_ranks_there_and_back(program):
    stages = [
        source(program, sample_rate=1e6, center_frequency=1e8),
        {"type": "mix", "frequency": 1e5, "rank": 1},
        {"name": "long", "type": "fir", "taps": [1] * 8, "down": 4},
        {"name": "framed", "type": "frame", "size": 2000, "hop": 1, "rank": 2},
        {"name": "late", "type": "slice", "stop": 1},
        {"name": "first", "type": "reduce"},
        {"type": "map", "from": ["first", "long"], "expr": "x - 2 * y", "rank": 0},
        {"name": "out", "type": "file_sink", "path": "out.sigmf-meta"},
    ]
    program.run(stages, "--set=out.path=one.sigmf-meta", engine={"block": "4KiB"})
    on(program, 4).run(stages, engine={"block": "4KiB"})
    assert_close(*(np.fromfile(program.folder / f"{name}.sigmf-data", np.complex64) for name in ("out", "one")))
    assert (program.folder / "out.sigmf-meta").read_text() == (program.folder / "one.sigmf-meta").read_text()
    names = [{stage["name"] for stage in rank["stages"]} for rank in program.report["ranks"]]
    assert [sorted(each & {"in", "mix", "late", "out"}) for each in names] == [["in", "out"], ["mix"], ["late"], []]
    assert program.stage("in_to_1")["frames_in"] == program.stage("in_on_1")["frames_out"] == len(SAMPLES)


def test_gaps_travel_with_the_stream(cpu):
    packets = [receive.counted(number, SAMPLES[:100]) for number in range(60) if number != 31]
    udp = {
        "type": "udp_source",
        "pcap": cpu.write("in.pcap", wire.pcap(packets)),
        "protocol": "counter",
        "dtype": "i16",
    }
    on(cpu, 2).run([udp, {"type": "file_sink", "path": "out.sigmf-meta", "rank": 1}])
    [gap] = json.loads((cpu.folder / "out.sigmf-meta").read_text())["annotations"]
    assert (gap["core:sample_start"], gap["core:sample_count"]) == (3100, 100)


def test_an_endless_source_on_another_rank_ends_once_nothing_wants_it(cpu):
    stages = [
        {"name": "endless", "type": "signal_source", "dtype": "f32", "tones": []},
        source(cpu, noise(1000, np.float32), rank=1),
        {"type": "map", "from": ["in", "endless"], "expr": "x + y"},
        SINK,
    ]
    on(cpu, 2).run(stages)
    assert np.array_equal(cpu.load(), noise(1000, np.float32))


def test_a_rank_that_the_job_lacks_is_refused(cpu):
    on(cpu, 2).run([source(cpu), SINK | {"rank": 2}], status=2)
    assert "there is no rank 2: the job has 2" in cpu.log


def test_a_problem_on_one_rank_alone_is_told(cpu):
    on(cpu, 2).run([source(cpu, rank=1) | {"path": "gone.npy"}, SINK | {"rank": 0}], status=2)
    assert "error: rank 1: job.yaml" in cpu.log
    assert cpu.log.count("gone.npy") == 1


def test_a_rank_that_fails_ends_the_job_with_its_cause(cpu):
    stages = [
        source(cpu, repeat="forever"),
        SINK,
        {"name": "full", "type": "file_sink", "from": "in", "path": "/dev/full", "rank": 1},
    ]
    on(cpu, 3).run(stages, status=1)
    assert cpu.report["error"] == "rank 1: stage 'full': cannot write '/dev/full': No space left on device"
    assert cpu.report["error"] in cpu.log
    assert np.array_equal(cpu.load(), np.resize(SAMPLES, cpu.stage("in")["frames_out"]))


def test_a_slow_rank_holds_the_source_back_and_a_signal_drains_them_all(cpu):
    stages = [
        source(cpu, repeat=10**6),
        {"name": "bad", "type": "troubled", "trouble": "hangs", "rank": 1},
        {"type": "frame", "size": 7, "tail": "keep"},
        SINK,
    ]
    process = on(cpu, 2).start(stages, TROUBLED, engine={"watchdog": "2s", "block": "4KiB"})
    while b"stage 'bad': no progress" not in (line := process.stderr.readline()):
        assert line
    cpu.write("go on", b"")
    wait_until(lambda: (cpu.folder / "out.npy").stat().st_size > 1000)
    os.kill(processes_of(process)[1], signal.SIGINT)
    cpu.finish(process, 130)
    assert cpu.report["status"] == "stopped"
    assert cpu.stage("in")["frames_out"] == cpu.load().size + cpu.counts("frame").get("leftover_frames", 0)
    assert np.array_equal(cpu.load().ravel(), np.resize(SAMPLES, cpu.load().size))


@pytest.mark.parametrize("victim", [0, 1])
def test_killing_a_rank_ends_the_job(cpu, victim):
    process = on(cpu, 2).start(
        [source(cpu, repeat="forever"), {"type": "integrate", "count": 10_000}, SINK | {"rank": 1}]
    )
    wait_until(lambda: (cpu.folder / "out.npy").exists() and (cpu.folder / "out.npy").stat().st_size > 1000)
    ranks = processes_of(process)
    os.kill(ranks[victim], signal.SIGKILL)
    assert process.wait(10) != 0
    assert b'"ok"' not in (cpu.folder / "report.json").read_bytes()


def test_a_run_without_a_launcher_loads_no_mpi(cpu):
    cpu.run([source(cpu), SINK | {"rank": 3}], env={"LD_DEBUG": "files"})
    assert "libmpi" not in cpu.log
    assert np.array_equal(cpu.load(), SAMPLES)
