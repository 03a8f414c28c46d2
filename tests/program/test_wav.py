import struct

import make
import numpy as np
import pytest
from program import noise

SAMPLES = noise((5000, 2), np.int16)
FORMAT = make.wav_format(2, 2)
NOTES = make.chunk(b"LIST", b"odd")
both_ways = pytest.mark.parametrize("piped", [False, True])


@pytest.mark.parametrize(("width", "tag"), [(1, 1), (2, 1), (3, 1), (4, 1), (5, 1), (8, 1), (4, 3), (8, 3)])
@pytest.mark.parametrize(("kind", "extensible"), [(b"RIFF", False), (b"RIFX", True)])
def test_every_sample_format(program, width, tag, kind, extensible):
    order = ">" if kind == b"RIFX" else "<"
    wider = 1 << (width - 1).bit_length()
    dtype = np.dtype(f"{'f' if tag == 3 else 'u' if width == 1 else 'i'}{wider}")
    samples = noise((3001, 3), dtype.type)
    parts = samples.view(np.uint8).reshape(-1, wider)
    parts[:, : wider - width] = 0
    data = parts[:, wider - width :][:, :: -1 if order == ">" else 1].tobytes()
    form = make.wav_format(3, width, 8000, tag, order, extensible)
    found = program.read(make.riff(form, make.chunk(b"data", data, order), kind=kind), engine={"block": 4096})
    assert (found.dtype, found.tobytes()) == (dtype, samples.tobytes())
    assert "warning" not in program.log


@both_ways
@pytest.mark.parametrize(
    "data",
    [
        make.wav(SAMPLES, before=NOTES, after=NOTES + make.chunk(b"abcd", b"x")),
        make.wav(SAMPLES, after=make.chunk(b"abcd", b"xy")),
        make.wav(SAMPLES, before=NOTES[:-1])[:-1],
        make.riff(
            FORMAT,
            *(make.chunk(b"kiwi", bytes(10)) + make.chunk(b"data", part.tobytes()) for part in np.split(SAMPLES, 50)),
        ),
        make.riff(
            make.chunk(b"ds64", struct.pack("<3QI", 0, 20000, 0, 0)),
            FORMAT,
            make.chunk(b"data", SAMPLES.tobytes(), size=2**32 - 1),
            NOTES,
            kind=b"RF64",
        ),
        make.wav(SAMPLES[:100], after=NOTES) + make.wav(SAMPLES[100:]),
        make.wav(SAMPLES, size=0),
        make.wav(SAMPLES, size=2**32 - 1),
        make.wav(SAMPLES, size=0x7FFFF000),
    ],
    ids=["extra chunks", "unknown chunk", "no pad byte", "kiwi", "rf64", "joined", "size 0", "size -1", "sox's size"],
)
def test_only_the_samples_are_read(cpu, data, piped):
    assert np.array_equal(cpu.read(data, piped, start=130), SAMPLES[130:])
    assert not cpu.counts()


def test_an_empty_recording_with_notes_has_no_frames(cpu):
    assert len(cpu.read(make.wav(SAMPLES[:0], after=NOTES))) == 0


@both_ways
def test_a_wrong_length_is_reported(cpu, piped):
    assert np.array_equal(cpu.read(make.wav(SAMPLES)[:-7], piped), SAMPLES[:-2])
    assert cpu.counts() == {"frames_missing": 2, "leftover_bytes": 1}


@both_ways
@pytest.mark.parametrize("size", [4000, 4001, 19_990])
def test_the_samples_after_a_size_that_is_too_small_are_read(cpu, piped, size):
    assert np.array_equal(cpu.read(make.wav(SAMPLES, size=size), piped), SAMPLES)
    assert not cpu.counts()
    assert "read to its end" in cpu.log


@both_ways
@pytest.mark.parametrize(
    "after",
    [b"TAG" + bytes(range(125)), b"ID3\3" + 5000 * b"\xfe", bytes(3000), make.chunk(b"abcd", b"xy") + b"TAG\1"],
    ids=["id3v1", "id3v2", "padding", "chunk and tag"],
)
def test_a_tag_or_padding_is_not_taken_for_samples(cpu, piped, after):
    assert np.array_equal(cpu.read(make.wav(SAMPLES) + after, piped), SAMPLES)


@pytest.mark.parametrize("size", ["wrapped", "wrapped, with notes", "rf64"])
def test_a_file_past_4_gib(cpu, size):
    length = (9 << 30) + 20000
    long_size = make.chunk(b"ds64", struct.pack("<3QI", 0, length, 0, 0)) if size == "rf64" else b""
    head = make.riff(long_size, FORMAT, make.chunk(b"data", b"", size=2**32 - 1 if long_size else length % 2**32))
    with (cpu.folder / "long.wav").open("wb") as file:
        file.write(head)
        file.seek(9 << 30, 1)
        file.write(SAMPLES.tobytes() + (b"" if size == "wrapped" else NOTES))
    assert np.array_equal(cpu.read("long.wav", start=9 << 28), SAMPLES)
    assert "warning" not in cpu.log


XML = '<?xml version="1.0"?><Definition RadioCenterFreq="7100000" UTCSeconds="1614834367"/>'


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize(
    ("auxi", "fraction"),
    [(make.auxi(7_100_000, 2021, 3, 4, 4, 5, 6, 7, 89), "089"), (make.chunk(b"auxi", XML.encode("utf-16-le")), "000")],
    ids=["binary", "xml"],
)
def test_auxi_gives_the_frequency_and_time(cpu, side, auxi, fraction):
    found = cpu.info(make.wav(SAMPLES, **{side: auxi}), "--set=iq=true")
    assert (found["dtype"], found["shape"], found["center_frequency"]) == ("ci16", [], 7.1e6)
    assert found["start_time"] == f"2021-03-04T05:06:07.{fraction}000000Z"


def test_a_setting_that_contradicts_the_header_is_reported(cpu):
    data = make.wav(SAMPLES)
    assert "the file's header says i16" in cpu.read(data, dtype="cf32", status=2)
    assert "the file's header says [2]" in cpu.read(data, channels=4, status=2)
    assert cpu.info(data, "--set=sample_rate=9 kHz")["sample_rate"] == 9000
    assert "used in place of the file's own 8000" in cpu.log
