import csv
import io
import json
import os
import resource
import struct
import subprocess

import make
import numpy as np
import pytest
import wire
from program import BUILD, noise, wait_until
from receive import receive
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore:Chunk .* not understood")
START = "2021-06-18T23:17:51.250000000Z"


def timed(program, samples, datatype, rate=1000):
    """A source with a rate, a frequency and a time."""
    program.write("in.sigmf-data", samples.tobytes())
    captures = [{"sample_start": 0, "frequency": 1e8, "datetime": START}]
    channels = samples[0].size // (2 if datatype.startswith(("ci", "cu")) else 1)
    meta = make.sigmf(datatype, captures, sample_rate=rate, num_channels=channels)
    return {"name": "in", "type": "file_source", "path": program.write("in.sigmf-meta", meta)}


def sink(path, **settings):
    return {"type": "file_sink", "path": path} | settings


@pytest.mark.parametrize(
    ("datatype", "dtype", "shape", "shift"),
    [
        ("ru8", "u1", (), 0),
        ("ci8", "i1", (2,), 128),
        ("ru16_le", "u2", (3,), -32768),
        ("ri32_le", "i4", (), 0),
        ("rf64_le", "f8", (5,), 0),
    ],
)
def test_scipy_opens_our_wav(cpu, datatype, dtype, shape, shift):
    samples = noise((1001, *shape), np.dtype(dtype).type)
    cpu.run([timed(cpu, samples, datatype), sink("out.wav")])
    rate, found = wavfile.read(cpu.folder / "out.wav")
    assert rate == 1000
    assert np.array_equal(found, samples.astype(float) + shift)
    data = (cpu.folder / "out.wav").read_bytes()
    assert struct.unpack_from("<I", data, 4)[0] == len(data) - 8
    assert cpu.info("out.wav").items() >= {"center_frequency": 1e8, "start_time": START}.items()


def test_wav_has_its_chunks_where_simple_readers_look(cpu):
    cpu.run([timed(cpu, noise((10, 2), np.int16), "ci16_le"), sink("out.wav")])
    data = (cpu.folder / "out.wav").read_bytes()
    assert (data[12:16], data[36:40], (data.index(b"data") - data.index(b"JUNK")) % 8) == (b"fmt ", b"auxi", 0)
    cpu.run([timed(cpu, noise(10), "cf32_le"), sink("out.wav")])
    assert (cpu.folder / "out.wav").read_bytes()[38:50] == make.chunk(b"fact", struct.pack("<I", 10))


def test_wav_of_unknown_length_goes_down_a_pipe(cpu):
    samples = noise(999)
    source = {"type": "file_source", "path": "-", "dtype": "cf32", "sample_rate": 5000.5, "center_frequency": 1e10}
    data = cpu.run([source, sink("-", format="wav")], feed=samples.tobytes())
    assert "warning" not in cpu.log
    assert cpu.info(data).items() >= {"sample_rate": 5000.5, "center_frequency": 1e10}.items()
    assert np.array_equal(cpu.read(data, piped=True, iq=True), samples)


@pytest.mark.parametrize("rate", [0.7, 10.5, 1000.11, 4998.5])
def test_wav_refuses_a_rate_that_rounding_would_spoil(cpu, rate):
    source = {"type": "file_source", "path": cpu.save("in.npy", noise(10)), "sample_rate": rate}
    cpu.run([source, sink("out.wav")], status=2)
    assert f"rounding {rate} Hz would make times wrong by more than 1 part in 10,000; write SigMF" in cpu.log
    assert not (cpu.folder / "out.wav").exists()


def test_wav_past_4_gib_is_rf64(cpu):
    source = {"type": "file_source", "path": cpu.write("in.ci16", bytes(4000)), "sample_rate": 1e6, "repeat": 1_100_000}
    process = cpu.start([source, sink("-", format="wav")])
    head = process.stdout.read(1000)
    assert (head[:4], head[12:16], struct.unpack_from("<2Q", head, 28)) == (b"RF64", b"ds64", (44 * 10**8, 11 * 10**8))
    found = cpu.info(head)
    assert found["frames"] + found["frames_missing"] == 11 * 10**8


@pytest.mark.parametrize(("stages", "order"), [([], 1), ([{"type": "slice", "step": -1}], -1)])
def test_a_filterbank_has_its_channels_in_order_of_frequency(cpu, stages, order):
    samples = noise((640, 2))
    cpu.run([timed(cpu, samples, "cf32_le"), {"type": "fft", "size": 10}, {"type": "power"}, *stages, sink("out.fil")])
    spectra = np.fft.fftshift(np.fft.fft(samples.reshape(64, 10, 2), axis=1), 1).transpose(0, 2, 1)
    assert np.allclose(cpu.read("out.fil"), abs(spectra[..., ::order]) ** 2, rtol=1e-3)
    found = cpu.info("out.fil")
    assert found["first_channel"] == pytest.approx(1e8 + (-500 if order == 1 else 400), abs=1e-6)
    assert (found["channel_spacing"], found["sample_rate"]) == (pytest.approx(100 * order), 100)
    assert abs(np.datetime64(found["start_time"][:-1]) - np.datetime64(START[:-1])) < np.timedelta64(1, "us")


def test_events_have_named_fields_and_their_time(program):
    samples = np.zeros((3, 200_000), np.float32)
    samples[1, 100_000], samples[2, 5] = 2.5, np.inf
    stages = [
        {"name": "events", "type": "detect", "threshold": 1},
        sink("out.csv"),
        sink("out.jsonl") | {"from": "events"},
    ]
    program.run([timed(program, samples, "rf32_le"), *stages])
    assert (program.folder / "out.csv").read_text() == "time,index,value\n0.001,100000,2.5\n0.002,5,inf\n"
    assert [json.loads(line) for line in (program.folder / "out.jsonl").read_text().splitlines()] == [
        {"time": 0.001, "index": 100000, "value": 2.5, "utc": "2021-06-18T23:17:51.251000000Z"},
        {"time": 0.002, "index": 5, "value": None, "utc": "2021-06-18T23:17:51.252000000Z"},
    ]


def test_text_reads_back_exactly_and_names_frequencies(cpu):
    stages = [
        {"name": "s", "type": "fft", "size": 2},
        *(sink(f"out.{end}") | {"from": "s"} for end in ("npy", "csv", "jsonl")),
    ]
    cpu.run([timed(cpu, noise(100), "cf32_le"), *stages], engine={"block": 100})
    parts = cpu.load().view(np.float32)
    rows = list(csv.reader(io.StringIO((cpu.folder / "out.csv").read_text())))
    assert rows[0] == ["time", *(f"value_{hz}Hz_{part}" for hz in (100000000, 99999500) for part in ("re", "im"))]
    assert np.array_equal(np.array(rows[1:], np.float32)[:, 1:], parts)
    assert [float(row[0]) for row in rows[1:]] == [frame / 500 for frame in range(50)]
    values = [json.loads(line)["value"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert np.array_equal(np.array(values, np.float32), parts.reshape(50, 2, 2))


def test_text_keeps_every_digit_of_integers(cpu):
    source = {"type": "file_source", "path": cpu.save("in.npy", np.array([2**63 - 1, -3]))}
    assert cpu.run([source, sink("-", format="csv")]) == b"frame,value\n0,9223372036854775807\n1,-3\n"


@pytest.mark.parametrize("name", ["out.npy", "out.wav", "out.sigmf-meta", "out.fil", "out.f32"])
@pytest.mark.parametrize("roll", [{"roll_size": 2000}, {"roll_time": "100ms"}, {"roll_size": 1500, "roll_time": 0.33}])
def test_rolling_over_loses_no_sample_and_keeps_the_time(cpu, name, roll):
    samples = noise(20_001, np.float32)
    cpu.run([timed(cpu, samples, "rf32_le", 2205), sink(name, **roll)], engine={"block": 1000})
    pattern = name.replace(".", "_*.")
    assert np.array_equal(cpu.read(pattern), samples)
    assert "warning" not in cpu.log
    paths = sorted(cpu.folder.glob(pattern.replace("meta", "data")))
    if "roll_size" in roll:
        assert roll["roll_size"] - 5 <= max(path.stat().st_size for path in paths) <= roll["roll_size"]
    else:
        assert (len(paths), [cpu.info(path)["frames"] for path in paths[:3]]) == (91, [221, 220, 221])
    if name == "out.sigmf-meta" and "roll_size" not in roll:
        assert cpu.info(paths[10])["start_time"] == "2021-06-18T23:17:52.250000000Z"


@pytest.mark.parametrize("size", [1000, 1001])
def test_the_padding_of_wav_counts_towards_roll_size(cpu, size):
    samples = noise(3000, np.uint8)
    cpu.run([timed(cpu, samples, "ru8"), sink("out.wav", roll_size=size)], engine={"block": 333})
    assert max(path.stat().st_size for path in cpu.folder.glob("out_*.wav")) == 1000
    assert np.array_equal(cpu.read("out_*.wav"), samples)


def milliseconds(utc):
    """Since the second of the first packet."""
    return round((np.datetime64(utc[:-1]) - np.datetime64(wire.SECOND, "s")) / np.timedelta64(1, "ms"))


def stamped(numbers):
    """VITA 49 packets of 100 frames at 1 kHz, from half a second on."""
    return [wire.vita49(bytes(400), number, (5 + number) * 10**11) for number in numbers]


LIVE = {"protocol": "vita49", "dtype": "ci16", "sample_rate": 1000}


@pytest.mark.parametrize("name", ["out.wav", "out.fil", "out.sigmf-meta"])
def test_each_file_gets_the_time_that_a_live_source_finds(cpu, name):
    receive(cpu, stamped(range(10)), LIVE, {"type": "power"}, sink(name, roll_time=0.4), way="socket")
    found = [cpu.info(name.replace(".", f"_000{number}.")) for number in range(3)]
    assert [(milliseconds(each["start_time"]), each["frames"]) for each in found] == [
        (500, 400),
        (900, 400),
        (1300, 200),
    ]


def test_wav_refuses_a_rate_that_rounding_would_spoil_when_it_comes_later(cpu):
    datagrams = [wire.context(16, 1000, 0), *stamped(range(10)), wire.context(16, 62.5, 0)]
    datagrams += [wire.vita49(bytes(400), 10 + n, (15 + 16 * n) * 10**11) for n in range(5)]
    receive(cpu, datagrams, LIVE | {"dtype": "ci16_be"}, sink("out.wav"), status=1)
    assert "rounding 62.5 Hz would make times wrong" in cpu.log
    assert cpu.info("out.wav")["frames"] == 1000


def test_a_header_down_a_pipe_waits_for_the_time(cpu):
    source = {"type": "udp_source", "pcap": cpu.write("in.pcap", wire.pcap(stamped(range(3))))} | LIVE
    data = cpu.run([source, {"type": "power"}, sink("-", format="sigproc")])
    assert milliseconds(cpu.info(data)["start_time"]) == 500


def test_lines_keep_the_live_time_where_frames_are_left_out(cpu):
    receive(cpu, stamped([0, 1, 3]), LIVE | {"on_loss": "skip"}, sink("out.jsonl"), way="socket")
    lines = [json.loads(line) for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert [milliseconds(line["utc"]) for line in lines] == [*range(500, 700), *range(800, 900)]


def test_a_branch_that_has_ended_is_synced_while_the_others_go_on(cpu):
    """Every call that stores data fails, and a sync is the only one that an empty raw file makes."""
    stages = [{"type": "file_source", "path": cpu.write("in.u8", b"")}, sink("out.u8")]
    stages += [{"type": "file_source", "path": "-", "dtype": "u8"}, {"type": "null_sink"}]
    notes = cpu.folder / cpu.write("notes", b"")
    faults = {"LD_PRELOAD": str(BUILD / "tests/faults/fault_injector.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    faults |= {"FAULT_KIND": "disk", "FAULT_CALL": "0", "FAULT_LOG": str(notes)}
    process = cpu.start(stages, stdin=subprocess.PIPE, env=faults)
    wait_until(lambda: "failed fdatasync" in notes.read_text())
    cpu.finish(process, 1)
    assert "cannot sync 'out.u8'" in cpu.log


def test_a_branch_that_has_ended_closes_its_pipe_while_the_others_go_on(cpu):
    os.mkfifo(cpu.folder / "fifo")
    stages = [{"type": "file_source", "path": cpu.write("in.u8", b"abc")}, sink("fifo")]
    stages += [{"type": "file_source", "path": "-", "dtype": "u8"}, {"type": "null_sink"}]
    process = cpu.start(stages, stdin=subprocess.PIPE)
    found = subprocess.run(["cat", "fifo"], cwd=cpu.folder, capture_output=True, timeout=60, check=True)
    assert found.stdout == b"abc"
    cpu.finish(process)


def test_text_rolls_over_between_lines_and_each_file_has_its_heading(cpu):
    cpu.run([{"type": "file_source", "path": cpu.save("in.npy", np.arange(500))}, sink("out.csv", roll_size=300)])
    paths = sorted(cpu.folder.glob("out_*.csv"))
    assert max(path.stat().st_size for path in paths) <= 300
    assert [row["value"] for path in paths for row in csv.DictReader(path.read_text().splitlines())] == [
        str(n) for n in range(500)
    ]


def test_rolling_minds_the_files_that_are_there(cpu):
    source = {"type": "file_source", "path": cpu.write("out_0007.u8", bytes(10))}
    cpu.run([source, sink("out.u8", roll_size=5)], status=2)
    assert "also read by" in cpu.log
    source["path"] = cpu.write("in.u8", bytes(10))
    cpu.run([source, sink("out.u8", roll_size=5, if_exists="fail")], status=2)
    cpu.run([source, sink("out.u8", roll_size=5)])
    assert sorted(path.name for path in cpu.folder.glob("out_*")) == ["out_0000.u8", "out_0001.u8", "out_0007.u8"]


@pytest.mark.parametrize("name", ["out.wav", "out.csv"])
def test_a_full_disk_leaves_whole_frames(cpu, name):
    samples = noise((9000, 3), np.int16)
    cpu.run(
        [timed(cpu, samples, "ri16_le"), sink(name)],
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10_001, 10_001)),
    )
    path = cpu.folder / name
    found = wavfile.read(path)[1] if name == "out.wav" else np.loadtxt(path, delimiter=",", skiprows=1)[:, 1:]
    assert len(found) > 300
    assert np.array_equal(found, samples[: len(found)])


def test_bins_within_channels_get_their_own_frequencies(cpu):
    samples = noise((40, 2, 3, 2), np.int8)
    stages = [{"type": "file_source", "path": cpu.write("in.raw", b"".join(make.guppi_blocks(samples, 40)))}]
    stages += [
        {"type": "fft", "size": 4},
        {"name": "p", "type": "power"},
        sink("out.fil"),
        sink("out.csv") | {"from": "p"},
    ]
    cpu.run(stages)
    assert (
        cpu.info("out.fil").items() >= {"shape": [2, 12], "first_channel": 1498.5e6, "channel_spacing": 250e3}.items()
    )
    names = (cpu.folder / "out.csv").read_text().split(",")[1:6]
    assert names == [f"value_0_{khz}000Hz" for khz in (1499000, 1499250, 1498500, 1498750, 1500000)]
