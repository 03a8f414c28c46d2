"""Small inputs as other programs make them give the right answers, which `cases/README.md` in the recordings lists."""

import json
import struct

import numpy as np
import pytest
from program import SINK

NOON_S = "2024-01-01T12:00:00"
NOON = f"{NOON_S}.000000000Z"
QUARTER_PAST = f"{NOON_S}.250000000Z"
TO_FLOAT = {"type": "convert", "to": "cf32"}
SIGMF = {"type": "file_sink", "path": "out.sigmf-meta"}
MARK5B = {"channels": 8, "dtype": "ru2", "sample_rate": 32e6}
DCA1000 = {"protocol": "counter", "header_bytes": 10, "dtype": "i16", "shape": [4, 512]}
DCA1000["counter"] = {"offset": 4, "bytes": 6, "endian": "little", "counts": "bytes"}

# For each file: its parameters, and its sample rate, centre frequency and start.
FILES = {
    "guppi_junk_tail.raw": ({}, 4e6, 1400e6, NOON),
    "guppi_negative_bw.raw": ({}, 4e6, ..., NOON),
    "wav_align_4.wav": ({}, 48e3, None, None),
    "harp_duty_cycle.x.wav": ({}, 10e3, None, NOON),
    "2024-01-01_12-00-00_2400000SPS_137900000Hz.s8": ({}, 2.4e6, 137.9e6, NOON),
    "2024-01-01_12-00-02-250_2400000SPS_137900000Hz.f32": ({}, 2.4e6, 137.9e6, "2024-01-01T12:00:02.250000000Z"),
    "plain_real.f32": ({}, None, None, None),
    "g001_433.92M_250k.cu8": ({}, 250e3, 433.92e6, None),
    "gqrx_20240101_120000_100000000_1800000_fc.raw": ({}, 1.8e6, 100e6, NOON),
    "BBD_0001.C16": ({}, 500e3, 433.92e6, None),
    "gr_meta_inline.dat": ({}, 1e6, 100e6, QUARTER_PAST),
    "gr_meta_detached.dat": ({}, 1e6, 100e6, QUARTER_PAST),
    "sdrangel_24_bit.sigmf-meta": ({}, 1e6, 100e6, NOON),
    "sdrangel_narrowed.sigmf-meta": ({}, 1e6, 100e6, NOON),
    "sdriq_16_bit.sdriq": ({}, 2e6, 435e6, NOON),
    "sdriq_24_bit.sdriq": ({}, 2e6, 435e6, QUARTER_PAST),
    "blue_complex.tmp": ({}, 1e6, 915e6, NOON),
    "mark5b.m5b": (MARK5B, 32e6, None, ...),
    "dada_ftp.dada": ({}, 800e6, 1200e6, NOON),
    "dada_lower_complex.dada": ({}, 16e6, ..., ...),
    "dada_dsb_0.dada": ({}, 16e6, ..., ...),
    "sigmf_wrapped.sigmf-meta": ({}, 1e6, ..., ...),
    "sigmf_retuned.sigmf-meta": ({}, 1e6, 100e6, ...),
    "sigmf_index_jump.sigmf-meta": ({}, 1e6, ..., NOON),
    "sigmf_described.sigmf-meta": ({}, ..., ..., ...),
    "fil_described.fil": ({}, ..., ..., ...),
    "fil_own_keys.fil": ({}, 15625, ..., NOON),
    "vdif_epoch_2000.vdif": ({}, 32e6, None, NOON),
    "vdif_stale_header.vdif": ({}, 32e6, None, ...),
    "vdif_stale_first.vdif": ({}, 32e6, None, f"{NOON_S}.000125000Z"),
    "dca1000_two_lanes.bin": ({"dtype": "ci16", "shape": [4, 64], "iq_order": "iiqq"}, None, None, None),
}
CONVERTED = {"sdrangel_24_bit.sigmf-meta", "sdrangel_narrowed.sigmf-meta", "sdriq_24_bit.sdriq"}
WARNED = {"wav_align_4.wav": "align", "fil_own_keys.fil": "key"}
COUNTED = {
    "guppi_junk_tail.raw": {"leftover_bytes": 7000},
    "vdif_stale_header.vdif": {"frames_filled": 4000},
    "vdif_stale_first.vdif": {"leftover_bytes": 1032},
}
CAPTURES = {
    "vita_cf32_le": {"dtype": "cf32_le", "sample_rate": 48000},
    "vita_ci16_le": {"dtype": "ci16_le", "sample_rate": 1e6},
    "vita_gap_5_packets": {},
    "vita_gap_50_samples": {},
    "vita_loss_flag": {},
    "vita_if_reference": {},
    "vita_inverted": {},
    "gr_difi_8_bit": {},
    "gr_difi_16_bit": {"dtype": "ci16_le"},
    "dca1000_mid_frame": DCA1000,
}


@pytest.fixture
def cases(recordings):
    return recordings / "cases"


def played(cases, name):
    if name in CAPTURES:
        return {
            "name": "in",
            "type": "udp_source",
            "pcap": str(cases / f"{name}.pcap"),
            "protocol": "vita49",
        } | CAPTURES[name]
    return {"name": "in", "type": "file_source", "path": str(cases / name)} | FILES[name][0]


def assert_gives_what_is_expected(program, cases, name, stem):
    there_and_back = [{"type": "transpose"}] * 2 if program.backend == "cuda" else []
    program.run([played(cases, name), *[TO_FLOAT] * (name in CONVERTED), *there_and_back, SINK])
    found, expected = program.load(), np.load(cases / f"{stem}.expected.npy")
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(found, expected)


def as_sigmf(program, cases, name):
    program.run([played(cases, name), SIGMF])
    return json.loads((program.folder / SIGMF["path"]).read_text())


def strongest_frequency(program, cases, name, size):
    """By the names of the columns of a CSV file, which are returned too."""
    spectra = [{"type": "fft", "size": size}, {"type": "power"}, {"type": "file_sink", "path": "out.csv"}]
    program.run([played(cases, name), *spectra])
    heading, first, *_ = (program.folder / "out.csv").read_text().splitlines()
    frequencies = np.array([column.split("_")[-1].removesuffix("Hz") for column in heading.split(",")[1:]], float)
    return frequencies[np.array(first.split(",")[1:], float).argmax()], frequencies


def test_every_input_that_has_an_answer_is_tried(cases):
    tried = {name.rsplit(".", 1)[0] for name in FILES} | set(CAPTURES) | {"taps_column", "taps_row"}
    assert {path.name.removesuffix(".expected.npy") for path in cases.glob("*.expected.npy")} == tried


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_its_samples_rate_frequency_and_time(program, cases, name):
    assert_gives_what_is_expected(program, cases, name, name.rsplit(".", 1)[0])
    assert COUNTED.get(name, {}).items() <= program.counts().items()
    assert name not in WARNED or ("warning" in program.log and WARNED[name] in program.log)
    settings, *facts = FILES[name]
    found = program.info(cases / name, *(f"--set={key}={value}" for key, value in settings.items()))
    for key, fact in zip(("sample_rate", "center_frequency", "start_time"), facts, strict=True):
        assert fact is ... or found[key] == fact, key


@pytest.mark.parametrize("name", CAPTURES)
def test_a_capture_gives_its_samples(program, cases, name):
    assert_gives_what_is_expected(program, cases, name, name)
    assert name != "dca1000_mid_frame" or program.counts()["leftover_bytes"] == 2368


@pytest.mark.parametrize("name", ["taps_column", "taps_row"])
def test_taps_that_start_with_a_zero_keep_it(program, cases, name):
    impulse = {"type": "file_source", "path": str(cases / "impulse.f32")}
    program.run([impulse, {"type": "fir", "taps": str(cases / f"{name}.txt")}, SINK])
    assert np.allclose(program.load(), np.load(cases / f"{name}.expected.npy"), atol=1e-6)


def test_mark5b_is_at_noon_in_the_thousand_days_that_are_given(cpu, cases):
    settings = MARK5B | {"start_time": "2024-01-01T12:00:00Z"}
    assert (
        cpu.info(cases / "mark5b.m5b", *(f"--set={key}={value}" for key, value in settings.items()))["start_time"]
        == NOON
    )
    assert "Mark 5B" in cpu.read(cases / "mark5b.m5b", status=2)


@pytest.mark.parametrize("name", ["uff58_text.uff", "uff58_binary.uff"])
@pytest.mark.parametrize("settings", [{}, {"dtype": "f32"}])
def test_uff_is_refused_by_name(cpu, cases, name, settings):
    assert "UFF" in cpu.read(cases / name, status=2, **settings)


@pytest.mark.parametrize("ending", ["parquet", "tdms", "fits", "mat"])
def test_an_output_named_for_a_format_that_is_not_written_is_refused(cpu, cases, ending):
    sink = {"type": "file_sink", "path": f"out.{ending}"}
    cpu.run([played(cases, "plain_real.f32"), sink], status=2)
    cpu.run([played(cases, "plain_real.f32"), sink | {"format": "raw"}])
    assert (cpu.folder / sink["path"]).read_bytes() == (cases / "plain_real.f32").read_bytes()


@pytest.mark.parametrize(
    ("name", "rate", "frequency"),
    [
        ("vita_cf32_le", 48e3, None),
        ("vita_ci16_le", 1e6, None),
        ("gr_difi_8_bit", 1e6, 7.5e9),
        ("gr_difi_16_bit", 1e6, 7.5e9),
        ("vita_if_reference", 1e6, 99.75e6),
    ],
)
def test_packets_give_their_rate_frequency_and_time(cpu, cases, name, rate, frequency):
    meta = as_sigmf(cpu, cases, name)
    [capture] = meta["captures"]
    assert (meta["global"]["core:sample_rate"], capture["core:datetime"]) == (rate, NOON)
    assert frequency is None or capture["core:frequency"] == frequency


@pytest.mark.parametrize(
    ("name", "frames"), [("vita_gap_5_packets", 640), ("vita_gap_50_samples", 50), ("vita_loss_flag", 128)]
)
def test_what_a_sender_has_lost_is_marked_and_counted(cpu, cases, name, frames):
    [gap] = as_sigmf(cpu, cases, name)["annotations"]
    assert (gap["core:label"], gap["core:sample_start"], gap["core:sample_count"]) == ("gap", 3072, frames)
    assert "warning" in cpu.log
    assert cpu.counts().keys() - {"packets", "packets_received"}


@pytest.mark.parametrize(
    ("name", "tone"),
    [
        ("vita_if_reference", 100e6),
        ("vita_inverted", 99.75e6),
        ("dada_lower_complex.dada", 1396e6),
        ("dada_dsb_0.dada", 1396e6),
    ],
)
def test_a_tone_is_at_its_true_frequency(program, cases, name, tone):
    found, frequencies = strongest_frequency(program, cases, name, 16)
    assert found == tone
    assert name != "dada_dsb_0.dada" or sorted(frequencies) == list(np.arange(1392, 1408) * 1e6)


def test_channels_that_fall_join_into_one_band(program, cases):
    spectra = [{"type": "fft", "size": 16, "shift": True}, {"type": "power"}, {"type": "file_sink", "path": "out.fil"}]
    program.run([played(cases, "guppi_negative_bw.raw"), *spectra])
    found = program.info("out.fil")
    assert (found["shape"][-1], found["first_channel"], found["channel_spacing"]) == (64, 1408e6, -0.25e6)
    assert 1408 - 0.25 * program.read("out.fil").reshape(-1, 64).sum(0).argmax() == 1401


def test_captures_keep_their_own_time_and_frequency(cpu, cases):
    later = as_sigmf(cpu, cases, "sigmf_retuned.sigmf-meta")["captures"][1]
    assert (later["core:sample_start"], later["core:frequency"]) == (1024, 101e6)
    later = as_sigmf(cpu, cases, "sigmf_index_jump.sigmf-meta")["captures"][1]
    assert (later["core:sample_start"], later["core:global_index"]) == (1024, 1524)
    assert later["core:datetime"] == f"{NOON_S}.001524000Z"
    [_, later] = as_sigmf(cpu, cases, "harp_duty_cycle.x.wav")["captures"]
    assert (later["core:sample_start"], later["core:datetime"]) == (10000, "2024-01-01T12:05:00.000000000Z")


def test_a_copy_keeps_the_description(cpu, cases):
    copy, original = (
        as_sigmf(cpu, cases, "sigmf_described.sigmf-meta"),
        json.loads((cases / "sigmf_described.sigmf-meta").read_text()),
    )
    assert all(copy["global"][key] == original["global"][key] for key in ("core:hw", "core:geolocation"))
    assert copy["annotations"] == original["annotations"]

    cpu.run([played(cases, "fil_described.fil"), {"type": "file_sink", "path": "out.fil"}])
    header = (cpu.folder / "out.fil").read_bytes()
    assert b"source_name" + struct.pack("<i", 8) + b"B0329+54" in header
    for key, form, value in (
        ("src_raj", "d", 33259.37),
        ("src_dej", "d", 543443.57),
        ("telescope_id", "i", 6),
        ("machine_id", "i", 10),
    ):
        assert key.encode() + struct.pack(f"<{form}", value) in header, key
