"""The one file that the ranks of a job split by time write together."""

import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on, processes_of
from outputs import PIPED, SAMPLES, calls, captured, contents, sink, stored, strace
from program import wait_until

pytestmark = NEEDS_MPI
NAMES = ["out.i16", "out.sigmf-meta", "out.fil", "out.npy", "out.wav"]


def sinks(folder=".", **settings):
    return [sink(f"{folder}/{name}", name=f"s{index}", **settings) for index, name in enumerate(NAMES)]


def test_a_killed_job_leaves_nothing_that_passes_for_its_output(cpu):
    cpu.run([stored(cpu), *sinks()])
    earlier = contents(cpu.folder, "out.*")
    thinned = {"name": "in", "type": "integrate", "count": 1000, "op": "max"}
    launcher = on(cpu, 2).start([stored(cpu) | {"name": "file", "repeat": 10**8}, thinned, *sinks()], engine=BY_TIME)
    wait_until(lambda: sum(draft.stat().st_size > 10**7 for draft in cpu.folder.glob(".out.*/draft")) == len(NAMES))

    cpu.write("second.yaml", json.dumps({"stages": [PIPED, sink("out.wav")]}).encode())
    on(cpu, 0).call("second.yaml", "--set=engine.backend=cpu", status=2)
    assert "another run is writing" in cpu.log

    for rank in processes_of(launcher).values():
        os.kill(rank, signal.SIGKILL)
    launcher.communicate(timeout=60)
    assert not list(cpu.folder.glob("out*"))
    for name in NAMES[2:]:
        with next(cpu.folder.glob(f".{name}*/draft")).open("rb") as draft:
            assert draft.read(64) == bytes(64)
    on(cpu, 2).run([stored(cpu), *sinks()], engine=BY_TIME)
    assert contents(cpu.folder, "out.*") == earlier
    assert not list(cpu.folder.glob(".*"))


@pytest.mark.parametrize(("ranks", "block"), [(2, "auto"), (3, 300)])
def test_the_captures_and_annotations_of_all_parts_come_out_as_from_one_process(cpu, ranks, block):
    # Some are on the first frame of a part, and some run from one part into the next.
    source = captured(cpu, [(0, 0, 1e8), (1000, 1000, 2e8), (1500, 9000, 2e8), (2999, 20_000, 3e8)])
    meta = json.loads((cpu.folder / source["path"]).read_text())
    spans = [(10, 5), (900, 1500), (1500, 1), (2000, 10), (2700, 300)]
    meta["annotations"] = [
        {"core:sample_start": first, "core:sample_count": count, "core:label": f"at {first}"} for first, count in spans
    ]
    lost = {"core:sample_start": 1400, "core:sample_count": 700, "core:label": "gap", "core:comment": "Lost"}
    meta["annotations"].insert(2, lost)
    cpu.write(source["path"], json.dumps(meta).encode())
    for count, folder in [(0, "one"), (ranks, "all")]:
        (cpu.folder / folder).mkdir()
        # A gap that a stage has passed on comes as a mark alone, with no annotation.
        doubled = [{"type": "map", "from": "in", "expr": "2 * x"}, sink(f"{folder}/x.sigmf-meta") | {"from": "map"}]
        on(cpu, count).run([source, *sinks(folder), *doubled], engine=BY_TIME | {"block": block})
    found = contents(cpu.folder / "all")
    expected = contents(cpu.folder / "one")
    # These lists have each file's number, and then its inode and time.
    for files in (found, expected):
        for name in (".out.fil.continued", ".out.wav.continued"):
            files[name] = [line.split()[0] for line in files[name].splitlines()]
    assert found == expected
    written = json.loads(found["out.sigmf-meta"])
    assert [capture["core:sample_start"] for capture in written["captures"]] == [0, 1000, 1500, 2999]
    assert written["annotations"] == meta["annotations"]
    assert json.loads(found["x.sigmf-meta"])["annotations"] == [lost]
    assert {"out_0003.wav", "out_0003.fil"} <= found.keys()


def test_a_split_output_keeps_its_link_its_mode_and_an_earlier_file_if_told(cpu):
    (cpu.folder / "disk").mkdir()
    os.symlink("disk/far.npy", cpu.folder / "out.npy")
    (cpu.folder / cpu.write("disk/far.npy", b"earlier")).chmod(0o640)
    on(cpu, 2).run([stored(cpu), sink("out.npy")], engine=BY_TIME)
    assert (cpu.folder / "disk/far.npy").stat().st_mode & 0o777 == 0o640
    cpu.run([stored(cpu, SAMPLES[:7]), sink("out.npy", if_exists="keep")], engine=BY_TIME)
    assert sorted(os.listdir(cpu.folder / "disk")) == ["far-kept1.npy", "far.npy"]
    assert np.array_equal(cpu.load("disk/far-kept1.npy"), SAMPLES)
    assert np.array_equal(cpu.load(), SAMPLES[:7])


def test_a_job_whose_output_is_in_use_is_refused_before_any_rank_touches_a_file(cpu):
    process = cpu.start([PIPED, sink("out.npy")], stdin=subprocess.PIPE)
    wait_until((cpu.folder / "out.npy").exists)
    on(cpu, 2).run([stored(cpu), sink("out.npy")], "--trace=trace${rank}.json", engine=BY_TIME, status=2)
    assert cpu.log.count("another run is writing 'out.npy'") == 1
    assert not list(cpu.folder.glob("trace*"))
    cpu.finish(process, feed=SAMPLES.tobytes())
    assert np.array_equal(cpu.load(), SAMPLES)


def test_a_rank_writes_only_bytes_that_it_has_locked(cpu):
    on(cpu, 3).launcher += strace("--trace=fcntl,pwrite64")
    cpu.run([stored(cpu, SAMPLES[:2999]), sink("out.i16")], engine=BY_TIME | {"block": 300})
    written = 0
    for thread in calls(cpu.folder):
        locked = set()
        for call in (call for call in thread if "/draft>" in call):
            if found := re.search(r"F_WRLCK.*l_start=(\d+), l_len=(\d+)\}\) += 0", call):
                locked |= set(range(int(found[1]), int(found[1]) + int(found[2])))
            if found := re.search(r"^pwrite64.* (\d+), (\d+)\)", call):
                assert set(range(int(found[2]), int(found[2]) + int(found[1]))) <= locked
                written += int(found[1])
    assert written == 2 * 2999
    assert (cpu.folder / "out.i16").read_bytes() == SAMPLES[:2999].tobytes()


def test_a_rank_that_cannot_write_leaves_a_first_part(cpu):
    # The last rank's writes fail.
    script = '[ "$OMPI_COMM_WORLD_RANK" != 2 ] || set -- %s "$@"; exec "$@"'
    on(cpu, 3).launcher += ["sh", "-c", script % " ".join(strace("--inject=pwrite64:error=ENOSPC")), "sh"]
    cpu.run([stored(cpu), sink("out.npy")], engine=BY_TIME, status=1)
    assert "cannot write 'out.npy': No space left" in cpu.log
    found = cpu.load()
    assert np.array_equal(found, SAMPLES[:2000][: len(found)])
    assert (cpu.folder / "out.npy").stat().st_size == 128 + found.nbytes
    assert not list(cpu.folder.glob(".*"))
