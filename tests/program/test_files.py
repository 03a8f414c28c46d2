import json
import os

import numpy as np
import pytest
from program import SINK, noise


def read(program, source, **options):
    program.run([{"name": "in", "type": "file_source"} | source, SINK], **options)
    return program.load()


@pytest.mark.parametrize("dtype", ["u1", "<i2", ">i2", "<i8", "<f4", ">f8", "<c8", ">c16"])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_is_known_by_its_content(cpu, dtype, version):
    samples = noise((1000, 2, 3), np.dtype(dtype).newbyteorder("<").type).astype(dtype)
    with (cpu.folder / "my data é.bin").open("wb") as file:
        np.lib.format.write_array(file, samples, version)
    assert np.array_equal(read(cpu, {"path": "my data é.bin"}, engine={"block": 1000}), samples)


def test_complex_integers_go_through_npy_with_a_last_axis_of_two(cpu):
    samples = noise((100, 3, 2), np.int16)
    samples.astype(">i2").tofile(cpu.folder / "in.raw")
    assert np.array_equal(read(cpu, {"path": "in.raw", "dtype": "ci16_be", "channels": 3}), samples)
    for setting in ({"dtype": "ci16"}, {"iq": True}):
        assert np.array_equal(read(cpu, {"path": cpu.save("in.npy", samples)} | setting), samples)
        assert "ci16 [3]" in cpu.call("check", "job.yaml")


def test_offset_start_repeat_and_frames_pick_the_samples(cpu):
    samples = noise(1000, np.float32)
    (cpu.folder / "in.f32").write_bytes(b"abc" + samples.tobytes() + b"de")
    source = {"path": "in.f32", "offset": 3, "start": 10}
    assert np.array_equal(read(cpu, source | {"repeat": 3}, engine={"block": 1000}), np.tile(samples[10:], 3))
    assert cpu.stage("in")["counters"] == {"leftover_bytes": 2, "frames_missing": 0}
    assert cpu.log.count("warning: stage 'in'") == 1
    assert np.array_equal(read(cpu, source | {"repeat": "forever", "frames": 2500}), np.tile(samples[10:], 3)[:2500])
    assert np.array_equal(read(cpu, source | {"frames": 5}), samples[10:15])
    assert "warning" not in cpu.log


def test_offsets_past_4_gib_work(cpu):
    with (cpu.folder / "sparse.u8").open("wb") as file:
        file.seek(5 << 30)
        file.write(b"\1\2\3")
    assert list(read(cpu, {"path": "sparse.u8", "start": 5 << 30})) == [1, 2, 3]


@pytest.mark.parametrize("piped", [False, True])
def test_a_truncated_npy_gives_its_whole_frames_and_a_warning(cpu, piped):
    samples = noise((100, 2))
    data = (cpu.folder / cpu.save("in.npy", samples)).read_bytes()[:-20]
    (cpu.folder / "in.npy").write_bytes(data)
    assert np.array_equal(read(cpu, {"path": "-"}, feed=data) if piped else read(cpu, {"path": "in.npy"}), samples[:98])
    assert "cut short" in cpu.log
    assert cpu.stage("in")["counters"]["frames_missing"] == 2
    assert cpu.stage("in")["counters"]["leftover_bytes"] == 12


def test_samples_pass_from_standard_input_to_standard_output(program):
    data = noise(3_000_001, np.uint8).tobytes()
    stages = [
        {"name": "in", "type": "file_source", "path": "-", "dtype": "ci16", "channels": 3, "offset": 5, "start": 1},
        {"type": "h2d"},
        {"type": "d2h"},
        {"type": "file_sink", "path": "-"},
    ]
    assert program.run(stages, feed=data, engine={"block": "100KiB"}) == data[17:-8]
    assert program.stage("in")["counters"]["leftover_bytes"] == 8


def test_standard_input_that_is_a_file_is_read_from_its_position(cpu):
    (cpu.folder / "in.raw").write_bytes(bytes(range(10)))
    with (cpu.folder / "in.raw").open("rb", buffering=0) as file:
        file.seek(4)
        assert list(read(cpu, {"path": "-", "dtype": "u8"}, stdin=file)) == [4, 5, 6, 7, 8, 9]


def test_a_fifo_is_waited_for(cpu):
    os.mkfifo(cpu.folder / "fifo")
    process = cpu.start([{"type": "file_source", "path": "fifo", "dtype": "u8"}, SINK])
    (cpu.folder / "fifo").write_bytes(b"\1\2")
    cpu.finish(process)
    assert list(cpu.load()) == [1, 2]


def test_a_piped_header_is_not_misread_as_samples(cpu):
    data = (cpu.folder / cpu.save("in.npy", noise(100))).read_bytes()
    cpu.run([{"type": "file_source", "path": "-", "dtype": "cf32"}, SINK], feed=data, status=1)
    assert "holds .npy" in cpu.log
    cpu.run([{"type": "file_source", "path": "-", "dtype": "i16"}, SINK], feed=b"RIFF\0\0\0\0WAVEfmt ", status=1)
    assert "is a WAV file" in cpu.log


def test_a_pipe_that_ends_before_start_is_an_error(cpu):
    cpu.run([{"type": "file_source", "path": "-", "dtype": "u8", "start": 50}, SINK], feed=b"abc", status=1)
    assert "ended before start" in cpu.log


@pytest.mark.parametrize("name", ["rec", "rec.sigmf-meta", "rec.sigmf-data"])
def test_sigmf_keeps_its_rate_frequency_and_time(cpu, name):
    samples = noise((50, 2))
    samples.astype(">c8").tofile(cpu.folder / "rec.sigmf-data")
    capture = {"core:sample_start": 0, "core:frequency": 1e9, "core:datetime": "2021-06-18T23:17:51.5Z"}
    meta = {
        "global": {"core:datatype": "cf32_be", "core:num_channels": 2, "core:sample_rate": 10},
        "captures": [capture],
    }
    (cpu.folder / "rec.sigmf-meta").write_text(json.dumps(meta), "utf-8-sig")
    cpu.run([{"type": "file_source", "path": name, "start": 7}, {"type": "file_sink", "path": "out.sigmf-meta"}])
    written = json.loads((cpu.folder / "out.sigmf-meta").read_text())
    assert written["global"].items() >= (meta["global"] | {"core:datatype": "cf32_le"}).items()
    assert written["captures"] == [capture | {"core:datetime": "2021-06-18T23:17:52.200000000Z"}]
    assert (cpu.folder / "out.sigmf-data").read_bytes() == samples[7:].tobytes()


def test_public_sigmf_recordings_give_their_stated_values(cpu, recordings):
    logo = read(cpu, {"path": str(recordings / "sigmf/sigmf_logo")})
    assert (logo.shape, list(logo.sum(axis=0))) == ((288000, 2), [-14266661, 347585780])
    assert read(cpu, {"path": str(recordings / "sigmf/test1.sigmf-meta")}).sum() == 258849
    assert list(read(cpu, {"path": str(recordings / "sigmf/sample.sigmf-data")})) == list(range(16))


def test_public_npy_files_equal_numpy_or_are_refused_by_cause(cpu, recordings):
    paths = sorted((recordings / "npy").glob("*.npy"))
    assert len(paths) > 10
    for path in paths:
        expected = np.atleast_1d(np.load(path))
        if expected.dtype.names or not expected.flags.c_contiguous:
            cpu.run([{"type": "file_source", "path": str(path)}, SINK], status=2)
            assert ("records" if expected.dtype.names else "Fortran order") in cpu.log
        else:
            assert np.array_equal(read(cpu, {"path": str(path)}), expected, equal_nan=True)


def test_joining_recordings_that_start_at_different_times_is_warned_about(cpu):
    noise(50).tofile(cpu.folder / "rec.sigmf-data")
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 10},
        "captures": [{"core:datetime": "2021-06-18T23:17:51Z"}],
    }
    (cpu.folder / "rec.sigmf-meta").write_text(json.dumps(meta))
    sources = [
        {"name": name, "type": "file_source", "path": "rec", "start": start} for name, start in (("a", 0), ("b", 5))
    ]
    cpu.run([*sources, {"type": "map", "from": ["a", "b"], "expr": "x + y"}, SINK])
    assert "start 0.5 s apart" in cpu.log
