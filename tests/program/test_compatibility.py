"""Programs of the last release still run, and recordings of every release still open. See docs/compatibility.md."""

import hashlib
import json
import sys

import numpy as np
import pytest
from program import BUILD, ROOT, SINK, assert_close, shell
from public_names import KINDS

KEPT = ROOT / "tests/compatibility"
[RELEASE] = (KEPT / "programs").iterdir()
# A recording has its samples, and what `info` said of it, in the folder of results.
RECORDINGS = sorted(path.parents[1] / "stored" / path.stem for path in KEPT.glob("recordings/*/results/*.json"))
HEADERS = pytest.mark.parametrize(
    "built", [BUILD / "tests/1.0-released", BUILD / "tests/1.0-present"], ids=lambda p: p.name
)
# Each has its upgrade step in the changelog.
CHANGED = {f"config {sink}.if_exists default replace" for sink in ("file_sink", "plot_sink")}
RAMP = np.arange(1001, dtype=np.float32) % 251


def needs_python():
    if not (BUILD / "python").exists():
        pytest.skip("built without the Python module")


def assert_has_all_of(found, old, name="report"):
    """Times and the machine may differ, and so may a stage's place, the type that it takes and what does its work."""
    assert type(found) is type(old), name
    if isinstance(old, dict):
        for key, value in old.items():
            if key != "fused_into":
                assert_has_all_of(found.get(key), value, key)
    elif not isinstance(old, float) and name not in ("backend", "device", "bottleneck", "place", "bytes_in"):
        assert found == old, name


@pytest.mark.parametrize("folder", sorted(str(path.relative_to(KEPT)) for path in KEPT.glob("*/*")))
def test_the_released_files_are_as_they_were(folder):
    files = {str(path.relative_to(KEPT / folder)): path for path in (KEPT / folder).rglob("*") if path.is_file()}
    listed = dict(line.split()[::-1] for line in files.pop("SHA256SUMS").read_text().splitlines())
    assert {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()} == listed


@pytest.mark.parametrize("kind", KINDS)
def test_every_released_name_and_default_is_still_there(cpu, kind):
    if kind == "python":
        needs_python()
    released = {line for line in (RELEASE / "names.txt").read_text().splitlines() if line.startswith(kind)}
    assert released
    assert released - set(KINDS[kind](cpu)) == released & CHANGED


@HEADERS
def test_plugins_give_what_they_gave(program, built):
    program.run(RELEASE / "plugins.yaml", f"--plugin-dir={built}")
    smooth = np.convolve(RAMP, np.ones(3))[1:1000:2]
    peaks = np.maximum.reduceat(RAMP, np.arange(0, 1001, 10))
    assert np.array_equal(program.load("running.npy"), 2 * smooth.cumsum())
    assert np.array_equal(program.load("peaks.npy"), peaks[peaks < 100])
    assert np.array_equal(program.load("sums.npy"), -(RAMP**2) / 2 + RAMP)
    assert np.array_equal(program.load("differences.npy"), -(RAMP**2) / 2 - RAMP)
    assert_close(program.load("spectra.npy"), np.fft.rfft(RAMP[:1000].reshape(-1, 8) / 2))
    assert (program.folder / "tally.txt").read_text() == "5.5 2"
    assert program.counts("feed") == {"frames_filled": 2}
    assert [program.stage(name)["fused_into"] for name in ("power", "half_2")] == ["half", "fft"]


@HEADERS
def test_a_gpu_plugin_gives_what_it_gave(program, built):
    if program.backend == "cpu":
        program.run([{"type": "ramp", "frames": 1}, {"type": "weigh"}, SINK], f"--plugin-dir={built}", status=2)
        assert "needs the GPU" in program.log or not (built / "weigh.so").exists()
        return
    found = program.apply(RAMP, {"type": "weigh"}, engine={"block": 300}, env={"MILLRACE_PLUGIN_PATH": str(built)})
    assert np.array_equal(found, RAMP * np.resize([2, 3], 1001))
    assert program.counts("weigh") == {"seen": 1001}


@HEADERS
def test_programs_print_what_they_printed(built):
    lines, _, report = shell(built / "cpp", built).partition("8 frames\n")
    assert lines.splitlines() == [
        "f32[] at 2000",
        "from 0: 2 6 12 20",
        "refused with -2",
        "changed at 4",
        "from 4: 20 60 120 200",
        "timed out: 1",
    ]
    assert json.loads(report)["status"] == "ok"
    assert shell(built / "c", built).splitlines() == ["5 0 7 on GPU -1, with a gap at 1", "1 filled"]


def test_a_script_prints_what_it_printed():
    needs_python()
    assert shell(sys.executable, RELEASE / "script.py", PYTHONPATH=str(BUILD / "python")).splitlines() == [
        "float32 () 2000.0 4",
        "0 [8.0] 0 0",
        "[16.0, 24.0] None",
        "ok 1",
        "refused True",
    ]


def test_a_config_gives_the_results_and_the_report_that_it_gave(program):
    program.run(RELEASE / "instrument.yaml")
    for name in ("beams", "products", "narrow", "channels", "events"):
        old = np.load(RELEASE / f"results/{name}.npy")
        assert program.load(f"{name}.npy").dtype == old.dtype
        assert_close(program.load(f"{name}.npy"), old)
    old = json.loads((RELEASE / "results/report.json").read_text())
    for stage in old.pop("stages"):
        is_inserted = stage["name"].startswith("convert_")
        if not is_inserted:
            assert_has_all_of(program.stage(stage["name"]), stage)
    assert_has_all_of(program.report, old)


@pytest.mark.parametrize("recording", RECORDINGS, ids=lambda path: f"{path.parents[1].name}-{path.name}")
def test_a_stored_recording_opens_whole(cpu, recording):
    results = recording.parents[1] / "results"
    assert np.array_equal(cpu.read(recording), np.load(results / f"{recording.name}.npy"))
    assert not cpu.counts()
    assert json.loads((results / f"{recording.name}.json").read_text()).items() <= cpu.info(recording).items()
