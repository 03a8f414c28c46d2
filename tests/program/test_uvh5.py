"""The UVH5 files that file_sink writes, as h5py sees them. test_peers_telescopes.py gives them to pyuvdata."""

import json
import os
import resource
import subprocess

import make
import numpy as np
import pytest
from outputs import utc
from program import assert_close, noise, wait_until

h5py = pytest.importorskip("h5py")
POSITIONS = np.array([[0, 0, 0], [310.5, -40, 2], [-75, 820, -6]])
ANTENNAS = [
    dict(zip(("east", "north", "up"), each, strict=True), name=f"A{n}") for n, each in enumerate(POSITIONS.tolist())
]
META = {"location": [21.44, -30.71, 1050], "antennas": ANTENNAS, "telescope": "Trio"}
CHANNELS = {"name": "frequency", "unit": "Hz", "origin": 1400e6, "step": 1e6}
FIRST, SECOND = np.triu_indices(3)
NOON_JD = 2460311.0
PRODUCTS = noise((70, 6, 5))


def described(meta=None, **settings):
    usual = {"name": "in", "type": "file_source", "sample_rate": 10, "start_time": utc(0)}
    return usual | {"axes": ["baseline", CHANNELS], "meta": META | (meta or {})} | settings


def write(cpu, samples=PRODUCTS, *stages, sink=None, status=0, options=None, **settings):
    source = described(path=cpu.save("in.npy", samples), **settings)
    source = {key: value for key, value in source.items() if value is not None}
    out = {"name": "out", "type": "file_sink", "path": "out.uvh5"} | (sink or {})
    return cpu.run([source, *stages, out], status=status, **options or {})


def load(cpu, name="out.uvh5"):
    """Each dataset by its name. Those with a row for each baseline at each time become [time, baseline, ...]."""
    with h5py.File(cpu.folder / name) as file:
        found = {key: each[()] for group in file.values() for key, each in group.items() if hasattr(each, "shape")}
    assert found["Nblts"] == found["Ntimes"] * found["Nbls"]
    for key in (
        "visdata",
        "nsamples",
        "flags",
        "time_array",
        "integration_time",
        "uvw_array",
        "ant_1_array",
        "ant_2_array",
    ):
        found[key] = found[key].reshape(found["Ntimes"], found["Nbls"], *found[key].shape[1:])
    return found


def as_written(products):
    return np.where((FIRST == SECOND)[:, None], products.real, products.conj())[..., None]


def seconds_of(found):
    return (found["time_array"][:, 0] - NOON_JD) * 86400


def point_source(direction, sideband):
    """Voltages of the antennas in 8 MHz round 1400 MHz, with a tone in each of 8 channels."""
    sign = 1 if sideband == "upper" else -1
    offsets = np.fft.fftfreq(8, 1 / 8e6)
    sooner = direction @ POSITIONS.T / 299792458
    spectra = np.exp(2j * np.pi * sign * sooner[..., None] * (1400e6 + sign * offsets))
    return np.tile(np.fft.ifft(spectra).T, (2000, 1))


@pytest.mark.parametrize("count", [1, 2, 4, 5, 17, 70])
def test_a_triangle_is_written_with_its_antennas_times_and_channels(cpu, count):
    write(cpu, PRODUCTS[:count], options={"engine": {"block": 1000}})
    found = load(cpu)
    assert np.array_equal(found["visdata"], as_written(PRODUCTS[:count]))
    assert (found["nsamples"] == 1).all()
    assert found["flags"].dtype == bool
    assert not found["flags"].any()
    assert np.allclose(seconds_of(found), (np.arange(count) + 0.5) / 10, rtol=0, atol=3e-5)
    assert (found["integration_time"] == 0.1).all()
    assert (found["ant_1_array"] == FIRST).all()
    assert (found["ant_2_array"] == SECOND).all()
    assert (found["uvw_array"] == POSITIONS[SECOND] - POSITIONS[FIRST]).all()
    assert list(found["freq_array"]) == list(1400e6 + 1e6 * np.arange(5))
    assert list(found["antenna_names"]) == [b"A0", b"A1", b"A2"]


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_source_along_uvw_has_a_positive_phase_in_either_sideband(program, sideband):
    direction = np.array([0.3, -0.4, 0.75**0.5])
    voltages = point_source(direction, sideband)
    stages = [{"type": "fft", "size": 8}, {"type": "correlate", "count": 1000}]
    write(program, voltages, *stages, axes=None, sample_rate=8e6, center_frequency=1400e6, sideband=sideband)
    found = load(program)
    assert (np.diff(found["freq_array"]) == 1e6).all()
    turns = (found["uvw_array"] @ direction)[..., None] * found["freq_array"] / 299792458
    assert np.allclose(found["visdata"][..., 0], np.exp(2j * np.pi * turns), rtol=0, atol=1e-6)
    assert np.allclose(seconds_of(found), [0.0005, 0.0015], rtol=0, atol=3e-5)


def test_two_feeds_in_a_row_give_four_products_and_an_axis_of_them_gives_two(cpu):
    voltages = noise((8, 5, 3, 2))
    pairs = np.einsum("tfap,tfbq->abfpq", voltages.conj(), voltages)[FIRST, SECOND] / 8
    correlate = {"type": "correlate", "count": 8, "axis": 1}
    falling = CHANNELS | {"step": -1e6}
    write(cpu, voltages.reshape(8, 5, 6), correlate, axes=[falling, "input"], meta={"polarizations": ["Y", "X"]})
    found = load(cpu)
    assert list(found["polarization_array"]) == [-5, -6, -7, -8]
    assert_close(found["visdata"][0], pairs[:, ::-1, [1, 0, 1, 0], [1, 0, 0, 1]])
    write(cpu, voltages, correlate, axes=[CHANNELS, "antenna", "pol"], meta={"polarisations": ["r", "l"]})
    found = load(cpu)
    assert list(found["polarization_array"]) == [-1, -2]
    assert_close(found["visdata"][0], pairs[..., [0, 1], [0, 1]])


def test_what_was_lost_lowers_nsamples_and_is_flagged_if_it_is_all(cpu):
    codes = noise((64, 3, 2, 2), np.uint8)
    packets = make.vdif_packets(codes, 8, 8, 8)
    for lost in [(2, 1), (4, 2), (5, 2), (6, 2), (7, 2)]:
        del packets[lost]
    source = described(path=cpu.write("in.vdif", b"".join(packets.values())), sample_rate=64, axes=["input", CHANNELS])
    cpu.run([source, {"type": "correlate", "count": 32}, {"type": "file_sink", "path": "out.uvh5"}])
    found = load(cpu)
    shares = np.array([[1, 0.75, 1, 0.75, 0.75, 1], [1, 1, 0, 1, 0, 0]])[..., None, None]
    assert (found["nsamples"] == shares).all()
    assert (found["flags"] == (shares == 0)).all()
    levels = (codes[np.r_[0:16, 24:32]] - 127.5) / 35.5 @ [1, 1j]
    assert_close(found["visdata"][0, 1, :, 0], (levels[:, 0].conj() * levels[:, 1]).mean(0))


@pytest.mark.parametrize(
    "sink", [{"roll_time": "2s"}, {"roll_size": "200kB"}, {"roll_size": "200kB", "folders": ["a", "b"], "direct": True}]
)
def test_each_rolled_file_is_whole(cpu, sink):
    for folder in "ab":
        (cpu.folder / folder).mkdir()
    write(cpu, sink=sink)
    paths = sorted(cpu.folder.rglob("out_*.uvh5"), key=lambda path: path.name)
    assert len(paths) > 2
    assert all(path.stat().st_size <= 200_000 for path in paths)
    parts = [load(cpu, path) for path in paths]
    assert np.array_equal(np.concatenate([part["visdata"] for part in parts]), as_written(PRODUCTS))
    assert np.allclose(np.concatenate([seconds_of(part) for part in parts]), np.arange(0.05, 7, 0.1), rtol=0, atol=3e-5)


def test_a_jump_stays_in_its_file_and_a_retune_or_an_earlier_time_starts_another(cpu):
    cpu.write("in.sigmf-data", PRODUCTS[:8].tobytes())
    captures = [(0, 0, 1e9), (2, 5000, 1e9), (4, 5200, 2e9), (6, 0, 2e9)]
    listed = [{"sample_start": first, "datetime": utc(ms), "frequency": hz} for first, ms, hz in captures]
    path = cpu.write("in.sigmf-meta", make.sigmf("cf32_le", listed, sample_rate=10, num_channels=30))
    label = {"type": "label", "axes": ["baseline", CHANNELS | {"origin": 1e9}], "meta": META}
    stages = [{"type": "reshape", "shape": [6, 5]}, label, {"type": "file_sink", "path": "out.uvh5"}]
    cpu.run([{"type": "file_source", "path": path}, *stages])
    parts = [load(cpu, f"out{number}.uvh5") for number in ("", "_0001", "_0002")]
    assert [part["freq_array"][0] for part in parts] == [1e9, 2e9, 2e9]
    assert [list(seconds_of(part).round(3)) for part in parts] == [[0.05, 0.15, 5.05, 5.15], [5.25, 5.35], [0.05, 0.15]]


def test_a_file_opens_while_it_is_written_and_after_a_kill_and_is_kept(cpu):
    def times():
        try:
            return load(cpu)["Ntimes"]
        except (OSError, AssertionError, ValueError):
            return None

    source = described({"ra": 10, "dec": -20, "phased": True}, path="-", format="raw", dtype="cf32", shape=[6, 5])
    config = [source, {"type": "file_sink", "path": "out.uvh5"}]
    process = cpu.start(config, stdin=subprocess.PIPE)
    wait_until(lambda: times() == 0)
    empty = (cpu.folder / "out.uvh5").read_bytes()
    os.write(process.stdin.fileno(), PRODUCTS.tobytes())
    wait_until(lambda: times() == 70)
    process.kill()
    process.wait()
    assert (cpu.folder / "out.uvh5").read_bytes()[4096 : len(empty)] == empty[4096:], "only one page is rewritten"
    cpu.run(config, feed=PRODUCTS[:1].tobytes())
    assert np.array_equal(load(cpu, "out-kept1.uvh5")["visdata"], as_written(PRODUCTS))


def test_a_full_disk_leaves_whole_integrations(cpu):
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_001, 200_001))}
    write(cpu, status=1, options=limit)
    found = load(cpu)["visdata"]
    assert len(found) > 10
    assert np.array_equal(found, as_written(PRODUCTS[: len(found)]))


def test_a_pipe_gets_the_same_bytes(cpu):
    write(cpu)
    assert write(cpu, sink={"path": "-", "format": "uvh5"}) == (cpu.folder / "out.uvh5").read_bytes()


@pytest.mark.parametrize(
    "antennas",
    [
        "[[0, 0], [310.5 m, -40m, +2], [-75., 8.2e2, -6]]",
        "{7: [0, 0, 0], b: [310.5, -40, 2], c: {east: -75, north: 820, up: -6}}",
    ],
)
def test_antennas_may_be_typed_in_other_ways(cpu, antennas):
    source = described({"antennas": "TYPED"}, path=cpu.save("in.npy", PRODUCTS[:1]))
    config = json.dumps({"stages": [source, {"type": "file_sink", "path": "out.uvh5"}]})
    cpu.run(config.replace('"TYPED"', antennas))
    assert (load(cpu)["uvw_array"] == POSITIONS[SECOND] - POSITIONS[FIRST]).all()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"meta": {"location": ""}}, "needs location"),
        ({"meta": {"antennas": ""}}, "needs antennas"),
        ({"meta": {"antennas": ANTENNAS[:2]}}, "3 inputs, and the meta has 2 antennas"),
        ({"meta": {"antennas": [*ANTENNAS[:2], {"name": "C", "east": 1}]}}, "'C' of the meta's antennas has no north"),
        ({"meta": {"antennas": [*ANTENNAS[:2], [1, "2 km"]]}}, "number of metres"),
        ({"meta": {"antennas": [*ANTENNAS[:2], {"east": 1, "north": 1, "z": 5}]}}, "the key 'z'"),
        ({"meta": {"antennas": [*ANTENNAS[:2], [0, 0]]}}, "same place"),
        ({"meta": {"polarizations": ["x", "r"]}}, "feeds of an antenna"),
        ({"meta": {"ra": 1, "dec": 2}}, "phased: true"),
        ({"meta": {"ra": 1, "phased": True}}, "no dec"),
        ({"meta": {"ra": 1, "dec": 2, "phased": True, "antennas": [*ANTENNAS[:2], [2e4, 0]]}}, "dut1"),
        ({"start_time": None}, "start_time"),
        ({"sample_rate": None}, "sample_rate"),
        ({"sample_rate": 1e6}, "larger count"),
        ({"axes": ["baseline", "bin"]}, "frequencies"),
        ({"axes": ["baseline", CHANNELS | {"origin": -2e6}]}, "center_frequency"),
        ({"axes": ["input", CHANNELS]}, "what correlate makes"),
    ],
)
def test_what_is_missing_is_named_before_the_run(cpu, settings, cause):
    write(cpu, status=2, **settings)
    assert cause in cpu.log
    assert not (cpu.folder / "out.uvh5").exists()


def test_a_last_integration_that_may_be_short_is_refused(cpu):
    stages = [{"type": "fft", "size": 8}, {"type": "correlate", "count": 999, "tail": "keep"}]
    voltages = point_source(np.array([0, 0, 1]), "upper")
    write(cpu, voltages, *stages, status=2, axes=None, sample_rate=8e6, center_frequency=1400e6)
    assert "tail: keep" in cpu.log
