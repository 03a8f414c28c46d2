import resource

import make
import numpy as np
import pytest
from program import SINK, noise

SAMPLES = noise((1200, 2), np.int16)


def test_raw_files_join_by_bytes_in_natural_order_however_many_there_are(cpu):
    (cpu.folder / "take [1]").mkdir()
    for number, part in enumerate(np.array_split(SAMPLES.view(np.uint8).ravel(), 333)):
        cpu.write(f"take [1]/part {number}.cs16", b"hd" + part.tobytes())
    source = {"type": "file_source", "path": "take [1]/part *.cs16", "offset": 2}
    cpu.run([source, SINK], preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100)))
    assert np.array_equal(cpu.load(), SAMPLES)


def test_a_list_keeps_its_order_and_repeats(program):
    for name, part in zip("bac", np.split(SAMPLES.astype(">i2"), 3), strict=True):
        program.write(f"{name}.npy", make.npy(part))
    assert np.array_equal(program.read(["b.npy", "[ac].npy"], start=500, repeat=2), np.vstack([SAMPLES[500:]] * 2))


def test_a_pattern_takes_each_sigmf_recording_once(cpu):
    for number, part in enumerate(np.split(SAMPLES, 12)):
        cpu.write(f"r{number}.sigmf-data", part.tobytes())
        cpu.write(f"r{number}.sigmf-meta", make.sigmf("ci16_le"))
    assert np.array_equal(cpu.read("r*.sigmf-*"), SAMPLES)


def test_overlaps_between_files_are_read_once(cpu):
    samples = noise((1000, 2, 3, 2), np.int8)
    for number, block in enumerate(make.guppi_blocks(samples, 100, 10)):
        cpu.write(f"a.{number}.raw", block)
    assert np.array_equal(cpu.read("a.*.raw"), samples)
    for first in (0, 400):
        data = samples[first : first + 600].tobytes()
        cpu.write(f"{first}.dada", make.dada(data, NCHAN=3, ORDER="TPF", OBS_OFFSET=12 * first, OBS_OVERLAP=2400))
    assert np.array_equal(cpu.read("*.dada"), samples)
    assert "warning" not in cpu.log


def test_a_gap_between_files_is_counted(cpu):
    for second in (1, 3):
        cpu.write(f"{second}.wav", make.wav(SAMPLES, 1200, make.auxi(0, 2021, 1, 0, 1, 0, 0, second, 0)))
    cpu.write("4.wav", b"")
    assert len(cpu.read("*.wav")) == 2400
    assert "'4.wav' is empty" in cpu.log
    assert cpu.counts() == {"frames_skipped": 1200}


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (make.wav(SAMPLES, 9000), "its rate is 9000 Hz, and that of 'a' is 8000"),
        (make.wav(SAMPLES[:, :1]), "frames of shape [], and 'a' has i16 of shape [2]"),
        (make.npy(SAMPLES), "'b' is .npy but 'a' is WAV"),
    ],
    ids=["rate", "shape", "format"],
)
def test_files_that_do_not_fit_together_are_refused(cpu, other, cause):
    assert cause in cpu.read([cpu.write("a", make.wav(SAMPLES)), cpu.write("b", other)], status=2)


def test_info_says_what_several_files_hold(cpu):
    table = cpu.call("info", cpu.write("a.wav", make.wav(SAMPLES)), cpu.write("b.wav", make.wav(SAMPLES)[:-4]))
    rows = dict(line.split(None, 1) for line in table.splitlines())
    expected = {"format": "wav", "dtype": "i16", "shape": "[2]", "frames": "2399", "sample_rate": "8 kHz"}
    assert rows.items() >= (expected | {"duration": "0.299875 s", "files": "2", "frames_missing": "1"}).items()
