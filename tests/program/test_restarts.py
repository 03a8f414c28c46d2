"""What a run does with the output of an earlier one."""

import json
import os
import signal
import subprocess

import make
import numpy as np
import pytest
import receive
import wire
from outputs import PIPED, SAMPLES, calls, contents, sink, stored, strace
from program import wait_until

NAMES = ["out.npy", "out.wav", "out.sigmf-meta", "out.fil", "out.i16"]


def record(program, samples, *sinks, **options):
    program.run([PIPED, *sinks], feed=samples.tobytes(), **options)


@pytest.mark.parametrize("name", [*NAMES, "out.csv", "out"])
def test_a_live_stream_keeps_each_earlier_output(cpu, name):
    runs = []
    for count in (300, 200, 100):
        record(cpu, SAMPLES[:count], sink(name))
        runs.append(contents(cpu.folder, "out.*") or contents(cpu.folder, "out"))
    assert runs[0] != runs[1] != runs[2]
    assert f"is kept as '{name.replace('out', 'out-kept2').replace('meta', 'data')}'" in cpu.log
    for number in (1, 2):
        kept = {name.replace("out", f"out-kept{number}"): data for name, data in runs[number - 1].items()}
        assert contents(cpu.folder, f"out-kept{number}*") == kept


def test_a_stream_that_can_be_read_again_replaces_its_output_unless_told(cpu):
    cpu.run([stored(cpu), sink("out.npy")])
    cpu.run([stored(cpu, SAMPLES[:5]), sink("out.npy")])
    record(cpu, SAMPLES[:7], sink("out.npy", if_exists="replace"))
    assert list(contents(cpu.folder, "out*")) == ["out.npy"]
    cpu.run([stored(cpu), sink("out.npy", if_exists="keep")])
    assert (len(cpu.load("out-kept1.npy")), len(cpu.load())) == (7, len(SAMPLES))
    record(cpu, SAMPLES[:0], sink("out.npy", if_exists="fail"), status=2)
    assert len(cpu.load()) == len(SAMPLES)


def test_a_picture_of_a_live_stream_is_kept_unless_it_is_blank(cpu):
    plot = {"type": "plot_sink", "path": "out.png", "size": 64}
    record(cpu, SAMPLES, plot)
    first = (cpu.folder / "out.png").read_bytes()
    for _ in range(3):
        record(cpu, SAMPLES[:0], plot)
    assert contents(cpu.folder, "out-*") == {"out-kept1.png": first}


def test_a_kept_pair_takes_a_name_that_is_free_for_both_halves(cpu):
    record(cpu, SAMPLES, sink("out.sigmf-meta"))
    cpu.write("out-kept1.sigmf-meta", b"precious")
    os.symlink("nowhere", cpu.folder / "out-kept2.sigmf-data")
    record(cpu, SAMPLES[:5], sink("out.sigmf-meta"))
    assert contents(cpu.folder, "out-kept1*") == {"out-kept1.sigmf-meta": b"precious"}
    assert np.array_equal(cpu.read("out-kept3.sigmf-meta"), SAMPLES)


@pytest.mark.parametrize(
    "lacking", [["renameat2:error=EINVAL"], ["renameat2:error=EINVAL", "?link,linkat:error=EPERM"]]
)
def test_keeping_works_where_a_rename_cannot_refuse_to_replace(cpu, lacking):
    cpu.write("out.i16", b"earlier")
    cpu.write("out-kept1.i16", b"earliest")
    cpu.launcher = strace(*(f"--inject={call}" for call in lacking))
    record(cpu, SAMPLES, sink("out.i16"))
    expected = {"out-kept1.i16": b"earliest", "out-kept2.i16": b"earlier", "out.i16": SAMPLES.tobytes()}
    assert contents(cpu.folder, "out*") == expected


def test_a_pair_is_kept_whole_or_not_at_all(cpu):
    record(cpu, SAMPLES, sink("out.sigmf-meta"))
    before = contents(cpu.folder, "out*")
    cpu.launcher = strace("--inject=renameat2:error=EIO:when=2")
    record(cpu, SAMPLES[:0], sink("out.sigmf-meta"), status=1)
    assert "cannot rename 'out.sigmf-meta'" in cpu.log
    assert contents(cpu.folder, "out*") == before


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("roll", [{}, {"roll_time": 1}])
def test_restarts_with_no_packets_cut_nothing_and_pile_up_nothing(cpu, name, roll):
    source = {"protocol": "counter", "dtype": "i16", "sample_rate": 1000, "idle_timeout": None}
    record(cpu, SAMPLES[:1500], sink(name, **roll))
    recorded = contents(cpu.folder, "out*")
    counts = []
    for number in (signal.SIGTERM, signal.SIGKILL, signal.SIGTERM):
        process, _ = receive.listen(cpu, source, sink(name, **roll))
        wait_until(lambda: len(list(cpu.folder.glob("out*"))) > len(recorded))
        process.send_signal(number)
        cpu.finish(process, 0 if number == signal.SIGTERM else -number)
        counts.append(len(contents(cpu.folder, "out*")))
    assert counts[0] == counts[2] == len(recorded) + (2 if "sigmf" in name else 1)
    kept = contents(cpu.folder, "out_000[01].*" if roll else "out-kept1.*")
    assert list(kept.values()) == list(recorded.values())


@pytest.mark.parametrize("name", NAMES)
def test_a_live_series_goes_on_from_the_next_number(cpu, name):
    record(cpu, SAMPLES[:1500], sink(name, roll_time=1))
    record(cpu, SAMPLES[:0], sink(name, roll_time=1))
    record(cpu, SAMPLES[1500:], sink(name, roll_time=1))
    assert f"begins with '{name.replace('.', '_0002.').replace('meta', 'data')}'" in cpu.log
    assert np.array_equal(cpu.read(name.replace(".", "_*.")), SAMPLES)


def test_a_live_series_does_not_fill_the_place_of_files_that_were_cleared_away(cpu):
    cpu.write("o_123456.i16", b"ab")
    record(cpu, SAMPLES, sink("o.i16", roll_time=10))
    assert contents(cpu.folder, "o_*") == {"o_123456.i16": b"ab", "o_123457.i16": SAMPLES.tobytes()}


@pytest.mark.parametrize("name", NAMES)
def test_a_shorter_run_leaves_none_of_the_earlier_rolled_files(cpu, name):
    cpu.run([stored(cpu), sink(name, roll_time=0.5)])
    cpu.run([stored(cpu, SAMPLES[::3]), sink(name, roll_time=0.5)])
    assert {name[:8] for name in contents(cpu.folder, "out_*")} == {"out_0000", "out_0001"}
    assert np.array_equal(cpu.read(name.replace(".", "_*.")), SAMPLES[::3])


def test_replacing_a_series_removes_nothing_else(cpu):
    others = ["o.i16", "o_1.i16", "o_0005.txt", "o_0005_b.i16", "o_20240101.i16", "o_notes.i16", "oo_0005.i16", "kept"]
    others += ["o_0004.i16", "o_99999.i16"]
    for name in [*others, "o_0000.i16", "o_0002.i16"]:
        cpu.write(name, b"ab")
    os.symlink("kept", cpu.folder / "o_0001.i16")
    cpu.run([stored(cpu), sink("o.i16", roll_time=10)])
    assert contents(cpu.folder, "[ok]*") == dict.fromkeys(others, b"ab") | {"o_0000.i16": SAMPLES.tobytes()}
    assert cpu.log.count("removed the earlier 3 files from 'o_0000.i16' to 'o_0002.i16'") == 1


def test_numbered_files_with_no_series_before_them_stay(cpu):
    others = {"obs_1420.wav": b"line", "obs_2024.wav": b"year"}
    for name, data in others.items():
        cpu.write(name, data)
    cpu.run([stored(cpu), sink("obs.wav", roll_time=1)])
    assert contents(cpu.folder, "obs_[12]*") == others
    assert cpu.log.count("left 2 files from 'obs_1420.wav' to 'obs_2024.wav' alone") == 1
    assert "removed" not in cpu.log


@pytest.mark.parametrize("ending", ["wav", "sigmf-meta", "sigmf-data"])
@pytest.mark.parametrize(("number", "status"), [(2, 1), (3, 0)])
def test_a_file_that_the_series_has_counted_up_to_does_not_become_part_of_it(cpu, ending, number, status):
    other = cpu.folder / cpu.write(f"o_000{number}.{ending}", b"precious")
    stages = [stored(cpu), sink(f"o.{ending}", roll_time=1)]
    for _ in range(2):
        cpu.run(stages, status=status)
        assert other.read_bytes() == b"precious"
    other.unlink()
    cpu.run(stages)
    assert np.array_equal(cpu.read(f"o_*.{ending}"), SAMPLES)
    assert not list(cpu.folder.glob(".*"))


@pytest.mark.parametrize("roll", [{}, {"roll_time": 10}])
@pytest.mark.parametrize(("listen", "is_kept"), [({"listen": 5000}, True), ({}, False)])
def test_a_replay_through_a_live_config_keeps_its_recordings(cpu, roll, listen, is_kept):
    record(cpu, SAMPLES, sink("out.i16", **roll))
    capture = cpu.write("in.pcap", wire.pcap([receive.counted(number, SAMPLES[:100]) for number in range(5)]))
    source = {"name": "in", "type": "udp_source", "protocol": "counter", "dtype": "i16", "sample_rate": 1000}
    cpu.run([source | {"pcap": capture} | listen, sink("out.i16", **roll)])
    assert list(contents(cpu.folder, "out*").values()) == [SAMPLES.tobytes()] * is_kept + [SAMPLES[:100].tobytes() * 5]


def test_the_file_behind_a_link_is_kept_and_the_link_stays(cpu):
    (cpu.folder / "disk").mkdir()
    os.symlink("disk/far.npy", cpu.folder / "out.npy")
    record(cpu, SAMPLES, sink("out.npy"))
    record(cpu, SAMPLES[:5], sink("out.npy"))
    assert (cpu.folder / "out.npy").is_symlink()
    assert (len(cpu.load("disk/far-kept1.npy")), len(cpu.load("disk/far.npy"))) == (len(SAMPLES), 5)


def test_pipes_devices_and_descriptors_are_written_as_they_are(cpu):
    os.mkfifo(cpu.folder / "fifo")
    sinks = [sink(path, name=f"s{index}") for index, path in enumerate(["fifo", "/dev/null", "/dev/stdout"])]
    cpu.write("shell", b"earlier")
    with (
        subprocess.Popen(["timeout", "60", "cat", "fifo"], cwd=cpu.folder, stdout=subprocess.PIPE) as reader,
        (cpu.folder / "shell").open("ab") as output,
    ):
        record(cpu, SAMPLES, *sinks, stdout=output)
        assert reader.stdout.read() == SAMPLES.tobytes()
    assert (cpu.folder / "shell").read_bytes() == b"earlier" + SAMPLES.tobytes()
    assert "kept" not in cpu.log


def test_check_touches_nothing(cpu):
    record(cpu, SAMPLES, sink("a.npy"), sink("b.npy", name="b", roll_time=1, if_exists="replace"))
    before = contents(cpu.folder), cpu.folder.stat().st_mtime_ns
    cpu.call("check", "job.yaml")
    assert (contents(cpu.folder), cpu.folder.stat().st_mtime_ns) == before


def test_the_note_that_a_file_is_unfinished_goes_where_the_file_does(cpu):
    for if_exists, notes in [("replace", []), ("keep", [".out-kept1.i16.unfinished"])]:
        cpu.write("out.i16", b"ab")
        cpu.write(".out.i16.unfinished", b"1")
        cpu.run([stored(cpu), sink("out.i16", if_exists=if_exists)])
        assert list(contents(cpu.folder, ".*")) == notes


def test_an_unfinished_file_is_refused_however_it_is_reached(cpu):
    cpu.write("part.sigmf-meta", make.sigmf("ri16_le"))
    cpu.write("other.sigmf-meta", make.sigmf("ri16_le", dataset="part.sigmf-data"))
    for name in (cpu.write("part.sigmf-data", bytes(20)), cpu.save("part.npy", np.ones(5, np.float32))):
        cpu.write(f".{name}.unfinished", b"1")
    (cpu.folder / "link.npy").symlink_to("part.npy")
    for path in ("part", "part.sigmf-meta", "other.sigmf-meta", "p*.npy", "link.npy"):
        assert "has not finished" in cpu.read(path, status=2)
    with (cpu.folder / "part.npy").open("rb") as redirected:
        cpu.run([{"name": "in", "type": "file_source", "path": "-"}, sink("out.npy")], stdin=redirected, status=2)
    assert "has not finished" in cpu.log
    cpu.run([stored(cpu), {"type": "fir", "taps": "part.npy"}, {"type": "null_sink"}], status=2)
    assert "has not finished" in cpu.log


def rewrite(program, name, **settings):
    """Has the file written a second time, and returns the calls of each thread."""
    program.launcher = strace("--trace=fdatasync,fsync,?rename,renameat,renameat2")
    if name.endswith("png"):
        process = program.start([PIPED, {"type": "plot_sink", "path": name} | settings], stdin=subprocess.PIPE)
        wait_until(lambda: (program.folder / name).exists() and (program.folder / name).stat().st_size > 0)
        program.finish(process, feed=SAMPLES.tobytes())
    else:
        source = {"protocol": "counter", "dtype": "i16", "sample_rate": 1000}
        packets = [receive.counted(number, SAMPLES[:100]) for number in (0, 1, 2, 4, 5)]
        receive.receive(program, packets, source, sink(name, **settings))
        assert json.loads((program.folder / name).read_text())["annotations"]
    return calls(program.folder)


@pytest.mark.parametrize("name", ["out.sigmf-meta", "out.png"])
def test_a_new_version_is_on_the_disk_before_it_takes_the_name(cpu, name):
    threads = rewrite(cpu, name)
    renames = [(thread, at) for thread in threads for at, call in enumerate(thread) if call.startswith("rename")]
    assert renames
    for thread, at in renames:
        assert thread[at - 1].startswith(f"fdatasync(<.{name}.millrace>)")
        assert thread[at + 1].startswith("fsync(<.>)")
    assert any(call.startswith("fdatasync(<report.json>)") for thread in threads for call in thread)


@pytest.mark.parametrize("name", ["out.sigmf-meta", "out.png"])
def test_sync_false_waits_for_no_version(cpu, name):
    named = [call.split("(")[0][:6] for thread in rewrite(cpu, name, sync=False) for call in thread if name in call]
    assert set(named) == {"rename"}
