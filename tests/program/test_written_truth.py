"""What file_sink says of time and frequency is true of every frame."""

import csv
import json
import struct

import make
import numpy as np
import pytest
import wire
from program import noise
from receive import counted, receive
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore:Chunk .* not understood")
NOON = np.datetime64("2024-01-01T12:00:00", "ns")


def utc(seconds):
    return f"{NOON + np.timedelta64(round(seconds * 1e9), 'ns')}Z"


def sink(path, **settings):
    return {"name": "out", "type": "file_sink", "path": path} | settings


def recording(program, samples, captures, annotations=(), datatype="cf32_le", **fields):
    meta = json.loads(make.sigmf(datatype, captures, **{"sample_rate": 1000} | fields))
    meta["annotations"] = list(annotations)
    program.write("in.sigmf-data", samples.tobytes())
    return {"name": "in", "type": "file_source", "path": program.write("in.sigmf-meta", json.dumps(meta).encode())}


def core(**fields):
    return {f"core:{key}": value for key, value in fields.items()}


def gap(start, count, comment):
    return core(sample_start=start, sample_count=count, label="gap", comment=comment)


def meta_of(program, stem="out"):
    return json.loads((program.folder / f"{stem}.sigmf-meta").read_text())


def rows_of(path):
    return list(csv.reader(path.read_text().splitlines()))


def outputs(program, ending):
    """In the order in which they were written."""
    return sorted(program.folder.glob(f"out*.{ending}"))


RETUNED = [
    {"sample_start": 0, "frequency": 100e6, "datetime": utc(0)},
    {"sample_start": 64, "frequency": 433e6, "datetime": utc(0.064)},
]
JUMPED = [RETUNED[0], {"sample_start": 64, "frequency": 100e6, "datetime": utc(3600)}]


@pytest.mark.parametrize("block", [80, 100_000])
def test_lines_have_true_time_across_captures(cpu, block):
    stages = [recording(cpu, noise(100), JUMPED), sink("out.csv"), sink("out.jsonl", name="lines") | {"from": "in"}]
    cpu.run(stages, engine={"block": block})
    times = np.r_[np.arange(64) / 1000, 3600 + np.arange(36) / 1000]
    assert [float(row[0]) for row in rows_of(cpu.folder / "out.csv")[1:]] == pytest.approx(times, abs=1e-9)
    lines = [json.loads(line) for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert [line["time"] for line in lines] == pytest.approx(times, abs=1e-9)
    assert [line["utc"] for line in lines] == [utc(time) for time in times]


def test_frames_with_no_rate_keep_their_numbers_after_a_loss(cpu):
    datagrams = [counted(number, [number] * 2) for number in (0, 1, 2, 5)]
    receive(cpu, datagrams, {"protocol": "counter", "dtype": "u8", "on_loss": "skip"}, sink("out.csv"))
    assert rows_of(cpu.folder / "out.csv")[1:] == [[str(n), str(n // 2)] for n in (0, 1, 2, 3, 4, 5, 10, 11)]


def test_events_of_a_live_source_have_their_utc(program):
    pulse = struct.pack(">200h", *(20_000 * (i == 14) for i in range(200)))
    datagrams = [wire.vita49(pulse if number == 4 else bytes(400), number, number * 10**11) for number in (0, 1, 4)]
    live = {"protocol": "vita49", "dtype": "ci16", "sample_rate": 1000, "on_loss": "skip"}
    stages = [{"type": "power"}, {"type": "detect", "threshold": 0.1}, sink("out.jsonl")]
    receive(program, datagrams, live, *stages, way="socket")
    event = json.loads((program.folder / "out.jsonl").read_text())
    assert (event["time"], event["utc"]) == (pytest.approx(0.407), f"{np.datetime64(wire.SECOND, 's')}.407000000Z")


@pytest.mark.parametrize(
    ("second", "written"),
    [
        (RETUNED[1], RETUNED[1]),
        (JUMPED[1], JUMPED[1] | {"global_index": 3_600_000}),
        (
            {"sample_start": 64, "frequency": 1e8, "global_index": 564},
            {"sample_start": 64, "frequency": 1e8, "global_index": 564, "datetime": utc(0.564)},
        ),
    ],
)
def test_sigmf_has_each_capture(cpu, second, written):
    samples = noise(100)
    cpu.run([recording(cpu, samples, [RETUNED[0], second]), sink("out.sigmf-meta")], engine={"block": 200})
    assert meta_of(cpu)["captures"] == [core(**RETUNED[0]), core(**written)]
    assert (cpu.folder / "out.sigmf-data").read_bytes() == samples.tobytes()


def test_rolled_sigmf_keeps_a_jump_with_no_date(cpu):
    captures = [{"sample_start": 0}, {"sample_start": 50, "global_index": 550}]
    cpu.run([recording(cpu, noise(100), captures), sink("out.sigmf-meta", roll_size=320)])
    assert [meta_of(cpu, f"out_000{number}")["captures"] for number in range(3)] == [
        [core(sample_start=0)],
        [core(sample_start=0, global_index=40), core(sample_start=10, global_index=550)],
        [core(sample_start=0, global_index=580)],
    ]
    cpu.run([{"type": "file_source", "path": "out_*.sigmf-meta"}, sink("again.sigmf-meta")])
    assert meta_of(cpu, "again")["captures"][-1] in (core(**captures[1]), core(sample_start=80, global_index=580))


def test_no_capture_or_gap_is_dropped_for_their_number(cpu):
    captures = [{"sample_start": 3 * i, "frequency": 1e6 + i} for i in range(21_000)]
    gaps = [gap(3 * i + 1, 1, "Lost") for i in range(21_000)]
    cpu.run([recording(cpu, noise(63_000), captures, gaps), sink("out.sigmf-meta")])
    assert meta_of(cpu)["captures"] == [core(**capture) for capture in captures]
    assert meta_of(cpu)["annotations"] == gaps


NOTES = [
    core(sample_start=2, sample_count=90, label='long "é"', freq_lower_edge=1.5, freq_upper_edge=2) | {"lab:snr": [3]},
    gap(5, 10, "Lost"),
    core(sample_start=7, sample_count=0),
    gap(15, 30, "Lost: channels 1, 3"),
    gap(20, 10, "Affected by a loss: channels 0"),
    gap(50, 5, "Affected by a loss"),
    gap(60, 4, "Data for these samples was lost"),
    gap(70, 0, "Samples were left out here"),
    gap(75, 0, "overrun"),
    core(sample_start=85, comment="to the end"),
]


@pytest.mark.parametrize("block", [96, 100_000])
def test_a_copy_has_each_annotation_once(program, block):
    source = recording(program, noise((100, 4)), [{"sample_start": 0}], NOTES, num_channels=4)
    program.run([source, {"type": "convert", "to": "cf64"}, sink("out.sigmf-meta")], engine={"block": block})
    assert meta_of(program)["annotations"] == NOTES
    assert [extension["name"] for extension in meta_of(program)["global"]["core:extensions"]] == ["lab"]


def test_annotations_are_cut_to_each_rolled_file(cpu):
    notes = [core(sample_start=30, sample_count=60, label="a"), gap(35, 10, "Lost")]
    source = recording(cpu, noise(100), [{"sample_start": 0}], notes)
    cpu.run([source, sink("out.sigmf-meta", roll_size=320)], engine={"block": 56})
    assert [meta_of(cpu, f"out_000{number}")["annotations"] for number in range(3)] == [
        [core(sample_start=30, sample_count=10, label="a"), gap(35, 5, "Lost")],
        [core(sample_start=0, sample_count=40, label="a"), gap(0, 5, "Lost")],
        [core(sample_start=0, sample_count=10, label="a")],
    ]


def test_a_result_across_a_retune_is_annotated(program):
    stages = [recording(program, noise(200), RETUNED), {"type": "fft", "size": 10}, sink("out.sigmf-meta")]
    program.run(stages)
    assert meta_of(program)["annotations"] == [gap(6, 1, "Leakage from a loss")]


@pytest.mark.parametrize(("captures", "seconds"), [(RETUNED, 0.064), (JUMPED, 3600)])
@pytest.mark.parametrize("ending", ["wav", "fil"])
def test_a_header_with_one_frequency_and_time_gets_a_file_for_each(cpu, ending, captures, seconds):
    cpu.run([recording(cpu, noise(100, np.float32), captures, datatype="rf32_le"), sink(f"out.{ending}")])
    found = [cpu.info(path) for path in outputs(cpu, ending)]
    assert [each["frames"] for each in found] == [64, 36]
    assert [each["center_frequency"] for each in found] == [capture["frequency"] for capture in captures]
    starts = [(np.datetime64(each["start_time"][:-1]) - NOON) / np.timedelta64(1, "s") for each in found]
    assert starts == pytest.approx([0, seconds], abs=2e-6)


@pytest.mark.parametrize(("captures", "centres"), [(RETUNED, [100e6, 433e6]), (JUMPED, [100e6])])
def test_csv_columns_have_the_frequencies_of_their_own_rows(cpu, captures, centres):
    stages = [{"type": "fft", "size": 2}, {"type": "power"}, sink("out.csv")]
    cpu.run([recording(cpu, noise(100), captures), *stages])
    tables = [rows_of(path) for path in outputs(cpu, "csv")]
    assert [table[0] for table in tables] == [
        ["time", f"value_{hz:.0f}Hz", f"value_{hz - 500:.0f}Hz"] for hz in centres
    ]
    assert sum(len(table) - 1 for table in tables) == 50


def stamped(numbers):
    return [wire.vita49(bytes(400), number, number * 10**11) for number in numbers]


@pytest.mark.parametrize("ending", ["sigmf-meta", "wav", "fil"])
def test_a_change_of_rate_starts_a_file_with_that_rate(cpu, ending):
    news = wire.vita49(wire.context(16, 2000, 10**8)[28:], 1, 10**12, kind=4)
    faster = [wire.vita49(bytes(400), 10 + i, 10**12 + i * 5 * 10**10) for i in range(3)]
    datagrams = [wire.context(16, 1000, 10**8), *stamped(range(10)), news, *faster]
    spectra = [{"type": "fft", "size": 10}, {"type": "power"}] if ending == "fil" else []
    receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci16"}, *spectra, sink(f"out.{ending}"))
    found = [cpu.info(path) for path in outputs(cpu, ending)]
    if spectra:
        assert [(each["first_channel"], each["channel_spacing"]) for each in found] == [
            pytest.approx((1e8 - 500, 100), abs=1e-6),
            pytest.approx((1e8 - 1000, 200), abs=1e-6),
        ]
    else:
        assert [(each["sample_rate"], each["frames"]) for each in found] == [(1000, 1000), (2000, 300)]


def tone(turns, frames=256):
    """As ci8."""
    values = 100 * np.exp(2j * np.pi * turns * np.arange(frames))
    return np.stack([values.real, values.imag], -1).round().astype(np.int8)


def dada(program, samples, **keys):
    """At 16 MS/s, about 1400 MHz."""
    data = make.dada(samples.tobytes(), **{"NPOL": 1, "TSAMP": 1 / 16, "BW": -16} | keys)
    return {"name": "in", "type": "file_source", "path": program.write("in.dada", data)}


# Each has a tone at 1396 MHz.
BANDS = {
    "lower": (tone(1 / 4), {}),
    "from 0 Hz": (tone(1 / 4), {"BW": 16, "DSB": 0}),
    "lower from 0 Hz": (tone(3 / 4), {"DSB": 0}),
    "real lower": (tone(3 / 16)[:, 0], {"NDIM": 1, "BW": -8, "FREQ": 1395}),
}


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("ending", ["sigmf-meta", "wav"])
def test_any_reader_finds_the_tone_of_an_unusual_band(cpu, ending, band):
    samples, keys = BANDS[band]
    cpu.run([dada(cpu, samples, **keys), sink(f"out.{ending}")], engine={"block": 37})
    assert cpu.log.count("cannot describe") == 1
    if ending == "wav":
        found = wavfile.read(cpu.folder / "out.wav")[1] - 128.0
        data = (cpu.folder / "out.wav").read_bytes()
        [centre] = struct.unpack_from("<I", data, data.index(b"auxi") + 40)
    else:
        found = np.fromfile(cpu.folder / "out.sigmf-data", np.int8).reshape(samples.shape)
        centre = meta_of(cpu)["captures"][0]["core:frequency"]
    assert np.array_equal(abs(found), abs(samples))
    spectrum = abs(np.fft.fft(found @ [1, 1j]) if found.ndim == 2 else np.fft.rfft(found))
    assert centre + np.fft.fftfreq(256, 1 / 16e6)[spectrum.argmax()] == 1396e6


@pytest.mark.parametrize("band", BANDS)
@pytest.mark.parametrize("shift", [False, True])
def test_spectra_of_an_unusual_band_are_labelled_truly(program, band, shift):
    samples, keys = BANDS[band]
    spectra = [{"type": "fft", "size": 16, "shift": shift and samples.ndim == 2}, {"name": "p", "type": "power"}]
    program.run([dada(program, samples, **keys), *spectra, sink("out.csv"), sink("out.fil", name="f") | {"from": "p"}])
    names, row, *_ = rows_of(program.folder / "out.csv")
    assert names[1 + np.argmax(np.array(row[1:], float))] == "value_1396000000Hz"
    peak = program.read("out.fil")[0].argmax()
    found = program.info("out.fil")
    assert found["first_channel"] + peak * found["channel_spacing"] == pytest.approx(1396e6, abs=1)


@pytest.mark.parametrize("shift", [False, True])
def test_falling_channels_and_their_bins_join_into_one_filterbank(program, shift):
    samples = np.zeros((256, 2, 4, 2), np.int8)
    samples[:, :, 1] = tone(1 / 4)[:, None]
    blocks = make.guppi_blocks(samples, 256, OBSFREQ=1400.0, OBSBW=-16, TBIN=0.25e-6)
    stages = [{"type": "fft", "size": 16, "shift": shift}, {"type": "power"}, sink("out.fil")]
    program.run([{"type": "file_source", "path": program.write("in.raw", b"".join(blocks))}, *stages])
    found = program.info("out.fil")
    assert (found["shape"], found["channel_spacing"]) == ([2, 64], -250e3)
    # A channel's bin at half the rate stands for both its edges, and only the shift says which comes first.
    assert found["first_channel"] in ([1408e6] if shift else [1408e6, 1407.75e6])
    assert found["first_channel"] - 250e3 * program.read("out.fil")[0, 0].argmax() == 1401e6


def test_the_most_negative_value_is_saturated_and_counted(cpu):
    samples = np.array([[-128, -128], [127, 127], [5, 0]], np.int8)
    cpu.run([dada(cpu, samples), sink("out.sigmf-meta"), sink("out.npy", name="same") | {"from": "in"}])
    assert np.fromfile(cpu.folder / "out.sigmf-data", np.int8).tolist() == [-128, 127, 127, -127, 5, 0]
    assert cpu.counts("out") == {"clipped": 1}
    assert np.array_equal(cpu.load(), samples)


@pytest.mark.parametrize("ending", ["sigmf-meta", "wav"])
def test_the_power_of_a_lower_sideband_is_not_mirrored(cpu, ending):
    samples = tone(1 / 4)
    cpu.run([dada(cpu, samples), {"type": "power"}, sink(f"out.{ending}")])
    assert cpu.read(f"out.{ending}") == pytest.approx(abs(samples @ [1, 1j] / 128) ** 2)


@pytest.mark.parametrize(("ending", "settings"), [("sigmf-meta", {}), ("wav", {"iq": True})])
def test_cu8_keeps_its_zero(cpu, ending, settings):
    samples = noise((500, 2), np.uint8)
    cpu.run([recording(cpu, samples, [], datatype="cu8"), sink(f"out.{ending}")])
    stages = [{"type": "convert", "to": "cf32"}, sink("out.npy")]
    cpu.run([{"type": "file_source", "path": f"out.{ending}"} | settings, *stages])
    assert np.array_equal(cpu.load(), (samples - 127.5) @ [1, 1j] / 128)


def test_cu4_keeps_its_zero_in_sigmf(cpu):
    codes = np.arange(256, dtype=np.uint8)
    cpu.run([{"type": "file_source", "path": cpu.write("in.cu4", codes.tobytes())}, sink("out.sigmf-meta")])
    cpu.run([{"type": "file_source", "path": "out.sigmf-meta"}, {"type": "convert", "to": "cf32"}, sink("out.npy")])
    assert np.array_equal(cpu.load(), (codes % 16 - 8.0 + 1j * (codes // 16 - 8.0)) / 8)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_counts_keep_their_values_in_wav(cpu, dtype):
    counts = noise((50, 4), dtype)
    data = make.sigproc(counts.tobytes(), nchans=4, nbits=8 * counts.itemsize)
    cpu.run([{"type": "file_source", "path": cpu.write("in.fil", data)}, sink("out.wav")])
    found = wavfile.read(cpu.folder / "out.wav")[1]
    assert found.dtype.kind == "i"
    assert np.array_equal(found, counts)
