"""Writing PSRDADA, VDIF and SIGPROC time series. test_peers_telescopes.py gives such files to other programs."""

import os
import subprocess

import make
import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from outputs import captured, contents, sink, stored, utc
from program import noise, wait_until

BYTES = noise(4000, np.int8)
RISING = {"name": "frequency", "unit": "Hz", "origin": 1400e6, "step": 1000}
PIPED = {"name": "in", "type": "file_source", "path": "-", "format": "raw", "dtype": "i8", "sample_rate": 2000}


def write(cpu, samples, path, out=None, status=0, engine=None, **settings):
    """Integers whose last axis has 2 are complex if `iq` is set."""
    source = {"name": "in", "type": "file_source", "path": cpu.save("in.npy", samples), "sample_rate": 2000}
    source = {key: value for key, value in (source | {"start_time": utc(0)} | settings).items() if value is not None}
    cpu.run([source, sink(path, **out or {})], status=status, engine=engine)


def copy(cpu, source, path, **settings):
    cpu.run([{"name": "in", "type": "file_source", "path": source}, sink(path, **settings)])


def levels(values):
    return ((values + 0.5) / 35.5).astype(np.float32)


def packets_of(data):
    """The second within its day, the number, the thread and the invalid bit of each packet."""
    words = np.frombuffer(data, "<u4")
    words = words.reshape(-1, 2 * (int(words[2]) & 0xFFFFFF))
    return np.stack(
        [(words[:, 0] & 0x3FFFFFFF) % 86400, words[:, 1] & 0xFFFFFF, words[:, 3] >> 16 & 1023, words[:, 0] >> 31], 1
    )


@pytest.mark.parametrize(
    ("shape", "dtype", "settings"),
    [
        ((), np.int8, {}),
        ((2,), np.int8, {"sideband": "lower"}),
        ((2, 2), np.int8, {"iq": True, "sideband": "lower"}),
        ((2, 3, 2), np.int16, {"iq": True, "axes": ["pol", RISING]}),
        ((3, 2), np.complex64, {"axes": [RISING | {"step": -2000}, "pol"], "sideband": "lower"}),
        ((2, 3), np.float32, {"axes": ["pol", RISING]}),
        ((4, 3), np.float64, {"axes": ["stokes", RISING | {"step": -1e6}]}),
        ((2, 3), np.int8, {}),
    ],
)
def test_psrdada_gives_back_the_samples_time_frequencies_and_sideband(cpu, shape, dtype, settings):
    samples = noise((40, *shape), dtype)
    settings = {"center_frequency": 1400e6, "start_time": "2024-01-01T12:00:00.123456789Z"} | settings
    write(cpu, samples, "out.dada", **settings)
    assert np.array_equal(cpu.read("out.dada"), samples)
    assert cpu.counts() == {}
    found = cpu.info("out.dada")
    assert (found["start_time"], found["sample_rate"]) == (settings["start_time"], 2000)
    assert found["sideband"] == settings.get("sideband", "upper")
    given = [axis for axis in settings.get("axes", []) if isinstance(axis, dict)]
    read = [axis for axis in found["axes"] if "step" in axis] if given else []
    for theirs, ours in zip(read, given, strict=True):
        assert (theirs["origin"], theirs["step"]) == pytest.approx((ours["origin"], ours["step"]), rel=1e-14)
    assert given or found["center_frequency"] == pytest.approx(1400e6, rel=1e-14)


@pytest.mark.parametrize("keys", [{"DSB": 0, "BW": -2}, {"INSTRUMENT": "MKBF", "NCHAN": 2, "BW": 4}])
def test_a_copy_of_psrdada_is_described_alike(cpu, keys):
    keys |= {"FREQ": 1400, "SOURCE": "B1937+21", "RA": "19:39:38.56", "DEC": "-00:34:59.1"}
    copy(cpu, cpu.write("in.dada", make.dada(noise(4096, np.int8).tobytes(), **keys)), "out.dada")
    assert np.array_equal(cpu.read("out.dada"), cpu.read("in.dada"))
    before, after = cpu.info("in.dada"), cpu.info("out.dada")
    before["meta"].pop("hardware", None)
    for key in ("center_frequency", "sideband", "axes", "meta"):
        assert after[key] == before[key]
    assert (b"DSB          0" in contents(cpu.folder)["out.dada"]) == ("DSB" in keys)


def test_psrdada_has_unsigned_samples_signed_and_keeps_counts(cpu):
    codes = noise((40, 4), np.uint8)
    write(cpu, codes, "out.dada")
    assert np.array_equal(cpu.read("out.dada"), codes.astype(int) - 128)
    copy(cpu, cpu.write("in.fil", make.sigproc(codes.tobytes(), nchans=4, nbits=8)), "out.dada")
    assert np.array_equal(cpu.read("out.dada"), codes)
    assert cpu.info("out.dada")["axes"] == cpu.info("in.fil")["axes"]


def test_psrdada_files_of_an_odd_length_can_be_joined(cpu):
    write(cpu, BYTES, "out.dada", {"roll_size": 4096 + 1003})
    assert np.array_equal(cpu.read(b"".join(contents(cpu.folder, "out_*").values())), BYTES)
    assert cpu.counts() == {}


def test_rolled_psrdada_has_exact_offsets_where_a_frame_is_under_a_nanosecond(cpu):
    write(cpu, BYTES, "out.dada", {"roll_size": 4096 + 501}, sample_rate=1712e6)
    files = contents(cpu.folder, "out_*").values()
    assert [int(data.split(b"OBS_OFFSET")[1].split()[0]) for data in files] == list(range(0, 4000, 501))


@NEEDS_MPI
def test_ranks_write_the_same_files_as_one_process(cpu):
    source = captured(cpu, [(0, 0, 1e9), (2000, 2200, 1e9)])
    array = {"location": [21, -30, 1000], "antennas": [[0, 0, 0]]}
    for ranks, folder in [(0, "one"), (2, "all")]:
        (cpu.folder / folder).mkdir()
        stages = [
            source | {"meta": array},
            sink(f"{folder}/out.dada", name="dada"),
            sink(f"{folder}/out.tim", name="tim"),
            sink(f"{folder}/out.vdif", name="vdif", dtype="u8"),
            {"type": "reshape", "from": "in", "shape": [1]},
            {"type": "fft", "size": 10},
            {"type": "correlate", "count": 10},
            {"type": "file_sink", "path": f"{folder}/out.uvh5"},
            stored(cpu) | {"name": "whole", "start_time": utc(0)},
            sink(f"{folder}/whole.dada") | {"from": "whole"},
        ]
        on(cpu, ranks).run(stages, engine=BY_TIME)
    found = contents(cpu.folder / "all", "[ow]*")
    assert len(found) == 7
    assert found == contents(cpu.folder / "one", "[ow]*")


def test_psrdada_goes_on_in_a_new_file_at_a_jump_or_a_retune(cpu):
    samples = noise(3000, np.int16)
    cpu.run([captured(cpu, [(0, 0, 1e9), (1000, 5000, 1e9), (2000, 6000, 2e9)], samples), sink("out.dada")])
    names = list(contents(cpu.folder, "out*.dada"))
    found = [(each["start_time"], each["center_frequency"]) for each in map(cpu.info, names)]
    assert found == [(utc(0), 1e9), (utc(5000), 1e9), (utc(6000), 2e9)]
    assert np.array_equal(cpu.read(names), samples)


@pytest.mark.parametrize("ending", ["dada", "vdif"])
@pytest.mark.parametrize(
    "roll", [{"roll_time": "0.3s"}, {"roll_size": 4500}, {"roll_size": 4500, "folders": ["a", "b"]}]
)
def test_rolled_files_read_back_as_one_stream(cpu, ending, roll):
    for folder in "ab":
        (cpu.folder / folder).mkdir()
    samples = np.tile(BYTES, 4)
    write(cpu, samples, f"out.{ending}", roll, engine={"block": 700}, sample_rate=8000)
    paths = sorted(cpu.folder.rglob(f"out_*.{ending}"), key=lambda path: path.name)
    assert len(paths) > 2
    assert "roll_size" not in roll or all(path.stat().st_size <= 4500 for path in paths)
    assert np.array_equal(cpu.read([str(path) for path in paths]), samples if ending == "dada" else levels(samples))
    assert cpu.counts() == {}


@pytest.mark.parametrize(("ending", "size"), [("dada", 4096 + 4000), ("vdif", 4 * 1032)])
def test_a_killed_run_leaves_what_it_had_written(cpu, ending, size):
    path = cpu.folder / f"out.{ending}"
    process = cpu.start([PIPED | {"start_time": utc(0)}, sink(path.name)], stdin=subprocess.PIPE)
    os.write(process.stdin.fileno(), BYTES.tobytes())
    wait_until(lambda: path.exists() and path.stat().st_size == size)
    process.kill()
    process.wait()
    assert np.array_equal(cpu.read(path), BYTES if ending == "dada" else levels(BYTES))
    assert cpu.counts() == {}


@pytest.mark.parametrize(
    ("bits", "shape"), [(1, (1, 128, 1)), (2, (3, 2, 1)), (2, (2, 1, 2)), (4, (1, 1, 2)), (8, (3, 1, 1))]
)
def test_a_copy_of_vdif_keeps_its_codes_time_and_invalid_packets(cpu, bits, shape):
    codes = noise((640, *shape), np.uint8) >> (8 - bits)
    packets = make.vdif_packets(codes, bits, 64, 125, first=121, khz=4 * shape[2])
    del packets[3, shape[0] - 1]
    threads, payload = shape[0], 8 * bits * shape[1] * shape[2]
    copy(cpu, cpu.write("in.vdif", b"".join(packets.values())), "out.vdif")
    assert cpu.counts("out").get("frames_padded", 0) == 0
    copy(cpu, "in.vdif", "out.vdif", payload_bytes=payload, dtype=f"{'rc'[shape[2] - 1]}u{bits}".replace("ru8", "u8"))
    assert cpu.counts("out") == {}
    assert list(packets_of(contents(cpu.folder)["out.vdif"])[:, 3].nonzero()[0]) == [4 * threads - 1]
    assert np.array_equal(cpu.read("out.vdif"), cpu.read("in.vdif"))
    assert cpu.info("out.vdif")["start_time"] == cpu.info("in.vdif")["start_time"]
    copy(cpu, cpu.write("in.vdif", b"".join(list(packets.values())[: 3 * shape[0]])), "out.vdif")
    assert np.array_equal(cpu.read("out.vdif"), cpu.read("in.vdif"))


def test_vdif_rounds_floats_to_its_levels_and_gives_integers_their_high_bits(cpu):
    samples = 1.5 * noise(4000, np.float32)
    for bits, name in [(1, "ru1"), (2, "ru2"), (4, "ru4"), (8, None)]:
        write(cpu, samples, "out.vdif", {"dtype": name} if name else {}, sample_rate=64000)
        table = make.vdif_levels(bits)
        assert ("clipped" in cpu.counts("out")) == (bits > 2)
        errors = np.abs(cpu.read("out.vdif", frames=4000) - samples)
        assert np.allclose(errors, np.abs(samples[:, None] - table).min(1), rtol=0, atol=1e-5)
    write(cpu, BYTES, "out.vdif", {"dtype": "ru4"})
    assert np.allclose(cpu.read("out.vdif"), (BYTES >> 4) / 2.95)
    write(cpu, BYTES.astype(np.int16) << 8, "out.vdif", {"dtype": "u8"})
    assert np.array_equal(cpu.read("out.vdif"), levels(BYTES))


@pytest.mark.parametrize(("rate", "start"), [(2000, "00.020000000"), (3_200_000_000, "00.000000313")])
def test_vdif_packets_are_sized_to_fit_the_start_and_the_end(cpu, rate, start):
    start = f"2024-01-01T12:00:{start}Z"
    write(cpu, BYTES, "out.vdif", sample_rate=rate, start_time=start, meta={"telescope": "Ef"})
    assert cpu.counts("out") == {}
    assert "moved" not in cpu.log
    assert np.array_equal(cpu.read("out.vdif"), levels(BYTES))
    found = cpu.info("out.vdif")
    assert (found["start_time"], found["sample_rate"], found["meta"]) == (start, rate, {"telescope": "Ef"})


def test_vdif_pads_packets_that_cannot_fit_and_keeps_each_samples_time(cpu):
    write(cpu, BYTES[:1990], "out.vdif", start_time="2024-01-01T12:00:00.5016Z", engine={"block": 300})
    assert "moved to the nearest" in cpu.log
    assert cpu.counts("out") == {"frames_padded": 10}
    assert np.array_equal(cpu.read("out.vdif"), levels(np.pad(BYTES[:1990], (3, 7))))
    assert cpu.info("out.vdif")["start_time"] == utc(500)


@pytest.mark.parametrize("roll", [{}, {"roll_time": "0.1s"}])
def test_vdif_fills_a_short_jump_and_starts_a_file_at_a_long_one(cpu, roll):
    high = BYTES[:400]
    captures = [(0, 0, 1e9), (90, 110, 1e9), (200, 500, 1e9), (280, 60_000, 1e9), (360, 2000, 1e9)]
    source = captured(cpu, captures, high.astype(np.int16) << 8)
    cpu.run([source, sink("out.vdif", dtype="u8", payload_bytes=40, **roll)], engine={"block": 100})
    expected = dict(zip(np.r_[0:90, 110:220, 500:580, 60_000:60_080, 2000:2040], high, strict=True))
    files = contents(cpu.folder, "out*.vdif")
    assert len(files) == 3 or roll
    found = {}
    for data in files.values():
        times = [(second - 43200) * 1000 + number * 40 for second, number, _, _ in packets_of(data)]
        assert (np.diff(times) == 40).all()
        for time, packet in zip(times, np.frombuffer(data, np.uint8).reshape(-1, 72), strict=True):
            assert time not in found
            assert (packet[3] >> 7 == 0) == any(time + n in expected for n in range(40))
            found |= {time + n: int(code) - 128 for n, code in enumerate(packet[32:])}
    assert found == dict.fromkeys(found, 0) | expected


@pytest.mark.parametrize(
    ("ending", "samples", "settings", "cause"),
    [
        ("vdif", BYTES, {"start_time": None}, "start_time"),
        ("vdif", BYTES, {"start_time": "1999-12-31T00:00:00Z"}, "begin in 2000"),
        ("vdif", BYTES, {"sample_rate": 2000.5}, "whole hertz"),
        ("vdif", BYTES, {"sample_rate": 2003}, "none does at 2003 Hz"),
        ("vdif", BYTES, {"out": {"payload_bytes": 24}}, "whole number of times"),
        ("vdif", BYTES, {"out": {"dtype": "cu8"}}, "the stream is i8"),
        ("vdif", BYTES, {"out": {"roll_size": 100}}, "over roll_size"),
        ("vdif", BYTES.astype(np.int16), {}, "up to 8 bits"),
        ("vdif", BYTES.reshape(-1, 2, 5), {}, "power of two"),
        ("dada", BYTES, {"sample_rate": None}, "sample_rate"),
        ("dada", BYTES, {"out": {"dtype": "u8"}}, "is for VDIF"),
        ("dada", BYTES.astype(np.int64), {}, "64-bit"),
        ("dada", BYTES.reshape(-1, 2, 2, 2), {}, "no more axes"),
        ("dada", noise((9, 4)), {"axes": [RISING], "sideband": "lower"}, "turn them round"),
        ("dada", noise((9, 3)), {"axes": [{"unit": "Hz", "values": [1e9, 2e9, 4e9]}]}, "evenly spaced"),
        ("tim", BYTES.reshape(-1, 2), {"axes": [{"name": "dm", "origin": 0, "step": 1}]}, "pick one DM"),
    ],
)
def test_what_cannot_be_written_is_refused_before_the_run(cpu, ending, samples, settings, cause):
    write(cpu, samples, f"out.{ending}", status=2, **settings)
    assert cause in cpu.log
    assert not list(cpu.folder.glob("out*"))


def test_a_time_series_has_its_dm_and_is_copied_as_it_is(cpu):
    trials = noise((50, 4), np.float32)
    source = {"type": "file_source", "path": cpu.save("in.npy", trials), "sample_rate": 1000, "start_time": utc(0)}
    source |= {"axes": [{"name": "dm", "unit": "pc/cm3", "origin": 50, "step": 2.5}], "meta": {"source": "B0531+21"}}
    cpu.run([source, {"type": "slice", "axis": "dm", "start": 3, "stop": 4}, {"type": "file_sink", "path": "out.tim"}])
    assert np.array_equal(cpu.read("out.tim"), trials[:, 3])
    found = cpu.info("out.tim")
    assert (found["meta"]["source"], found["sample_rate"], found["start_time"]) == ("B0531+21", 1000, utc(0))
    assert {"refdm": 57.5, "data_type": 2, "nchans": 1}.items() <= found["meta"]["sigproc"].items()
    copy(cpu, "out.tim", "copy.tim")
    assert cpu.info("copy.tim")["meta"] == found["meta"]
    assert np.array_equal(cpu.read("copy.tim"), trials[:, 3])
