"""What the fields of a WAV header cannot hold is in its comment, and reads back."""

import subprocess
import wave

import make
import numpy as np
import pytest
import wire
from program import SINK, noise, wait_until
from receive import receive
from scipy.io import wavfile

pytestmark = pytest.mark.filterwarnings("ignore:Chunk .auxi. not understood", "ignore:Chunk .non-data. not understood")
SAMPLES = noise((5000, 2), np.int8)
VALUES = SAMPLES @ [1, 1j] / 128
TUNING = {"sample_rate": 7812.5, "center_frequency": 5.8e9}


def source(program, **settings):
    return {"type": "file_source", "path": program.write("in.ci8", SAMPLES.tobytes())} | TUNING | settings


def sink(path="out.wav", **settings):
    return {"type": "file_sink", "path": path, "format": "wav"} | settings


def values(program, path, **options):
    stages = [{"type": "file_source", "path": path, "iq": True}, {"type": "convert", "to": "cf32"}, SINK]
    program.run(stages, **options)
    return program.load()


def assert_true(program, path, expected=VALUES):
    assert program.info(path).items() >= TUNING.items()
    assert np.array_equal(values(program, path), expected)


def test_ci8_with_any_rate_and_centre_reads_back_exactly(cpu):
    cpu.run([source(cpu), sink()])
    assert "warning" not in cpu.log
    assert_true(cpu, "out.wav")


def test_other_readers_pass_over_the_comment(cpu):
    cpu.run([source(cpu), sink()])
    path = cpu.folder / "out.wav"
    assert b"Millrace: sample_rate=7812.5 center_frequency=5800000000 zero=128\0" in path.read_bytes()
    codes = (SAMPLES + 128.0).astype(np.uint8)
    rate, found = wavfile.read(path)
    assert (rate, found.tobytes()) == (7813, codes.tobytes())
    with wave.open(str(path)) as file:
        assert (file.getframerate(), file.readframes(9999)) == (7813, codes.tobytes())


@pytest.mark.parametrize("dtype", ["cu8", "ci16", "i8"])
def test_there_is_no_comment_where_the_fields_hold_everything(cpu, dtype):
    cpu.run([source(cpu, dtype=dtype, sample_rate=8000, center_frequency=4e9), sink()])
    assert b"LIST" not in (cpu.folder / "out.wav").read_bytes()[:500]


@pytest.mark.parametrize("center", [137_000.25, 2.0**32, -1e3, 1e11 / 3])
def test_any_centre_is_kept(cpu, center):
    cpu.run([source(cpu, sample_rate=1e6 / 3, center_frequency=center), sink()])
    found = cpu.info("out.wav")
    assert (found["sample_rate"], found["center_frequency"]) == pytest.approx((1e6 / 3, center), rel=1e-14)


def test_the_zero_is_kept_for_cu4_for_pairs_of_i8_and_in_a_copy(cpu):
    codes = np.arange(256, dtype=np.uint8)
    cpu.run([source(cpu, path=cpu.write("in.cu4", codes.tobytes())), sink()])
    assert_true(cpu, "out.wav", (codes % 16 - 8.0 + 1j * (codes // 16 - 8.0)) / 8)
    cpu.run([source(cpu, path=cpu.save("in.npy", SAMPLES)), sink()])
    for iq in (False, True):
        cpu.run([{"type": "file_source", "path": "out.wav", "iq": iq}, sink("copy.wav")])
        assert_true(cpu, "copy.wav")


def test_rolled_files_read_back_as_one_stream(cpu):
    cpu.write("in.sigmf-data", SAMPLES.tobytes())
    capture = {"sample_start": 0, "frequency": 5.8e9, "datetime": "2024-01-01T12:00:00Z"}
    meta = cpu.write("in.sigmf-meta", make.sigmf("ci8", [capture], sample_rate=7812.5))
    cpu.run([{"type": "file_source", "path": meta}, sink(roll_size=3000)])
    assert_true(cpu, "out_*.wav")
    assert "captures" not in cpu.info("out_*.wav")
    assert_true(cpu, cpu.write("joined.wav", b"".join(p.read_bytes() for p in sorted(cpu.folder.glob("out_*.wav")))))


def test_the_comment_goes_down_a_pipe(cpu):
    data = cpu.run([source(cpu, path="-", dtype="ci8"), sink("-")], feed=SAMPLES.tobytes())
    assert np.array_equal(values(cpu, "-", feed=data), VALUES)
    cpu.run([{"type": "file_source", "path": "-"}, sink()], feed=data)
    assert_true(cpu, "out.wav")


def test_rf64_has_the_comment(cpu):
    head = cpu.start([source(cpu, repeat=500_000), sink("-")]).stdout.read(20_000)
    assert head.startswith(b"RF64")
    cpu.write("head.wav", head[: head.index(b"data") + 8 + SAMPLES.size])
    assert_true(cpu, "head.wav")


def test_a_killed_run_leaves_the_comment(cpu):
    process = cpu.start([source(cpu, path="-", dtype="ci8"), sink()], stdin=subprocess.PIPE)
    process.stdin.write(SAMPLES.tobytes())
    process.stdin.flush()
    path = cpu.folder / "out.wav"
    wait_until(lambda: path.exists() and path.stat().st_size > SAMPLES.size)
    process.kill()
    process.wait()
    assert_true(cpu, "out.wav")


def test_a_centre_that_a_live_source_finds_later_is_kept(cpu):
    datagrams = [wire.context(16, 7812.5, 5_800_000_000)]
    datagrams += [wire.vita49(bytes(400), n, n * 128 * 10**8) for n in range(10)]
    receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci16_be", "sample_rate": 7812.5}, sink(), way="socket")
    assert cpu.info("out.wav").items() >= (TUNING | {"frames": 1000}).items()


@pytest.mark.parametrize(
    "text",
    [
        "sample_rate=8000.25 center_frequency=7100000.25 zero=128",
        "Millrace: sample_rate=7812.5 center_frequency=5800000000",
        "Millrace: sample_rate=nan center_frequency= zero=1 mood=good =",
    ],
)
def test_a_comment_that_is_foreign_stale_or_garbled_is_passed_over(cpu, text):
    codes = SAMPLES.view(np.uint8)
    path = cpu.write("in.wav", make.wav(codes, before=make.comment(text) + make.auxi(7_100_000, *[0] * 8)))
    assert cpu.info(path).items() >= {"sample_rate": 8000, "center_frequency": 7.1e6}.items()
    assert np.array_equal(values(cpu, path), (codes - 127.5) @ [1, 1j] / 128)


@pytest.mark.parametrize("text", ["Millrace: sample_rate=8000.25", "Millrace: zero=128"])
def test_files_whose_comments_disagree_are_not_one_stream(cpu, text):
    files = [make.wav(SAMPLES.view(np.uint8), before=before) for before in (b"", make.comment(text))]
    assert "by its comment" in cpu.read(b"".join(files), status=2)
    cpu.read([cpu.write(f"{number}.wav", data) for number, data in enumerate(files)], status=2)
