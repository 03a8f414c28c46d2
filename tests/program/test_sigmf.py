import json
import tarfile

import make
import numpy as np
import pytest
from program import noise

TYPES = {"f32": "f4", "f64": "f8", "i32": "i4", "i16": "i2", "u32": "u4", "u16": "u2"}
DATATYPES = [
    (f"{name}_{end}", order + code) for name, code in TYPES.items() for end, order in (("le", "<"), ("be", ">"))
]


def record(program, data, meta, stem="rec"):
    program.write(f"{stem}.sigmf-data", data)
    return program.write(f"{stem}.sigmf-meta", meta)


@pytest.mark.parametrize(("name", "dtype"), [*DATATYPES, ("i8", "i1"), ("u8", "u1")])
@pytest.mark.parametrize("kind", "rc")
def test_every_core_datatype(program, kind, name, dtype):
    parts = noise((500, 3, 2), np.dtype(dtype).newbyteorder("<").type)
    path = record(program, parts.astype(dtype).tobytes(), make.sigmf(kind + name, num_channels=3 if kind == "c" else 6))
    found = program.read(path)
    assert found.shape[1] == (3 if kind == "c" else 6)
    assert np.iscomplexobj(found) == (kind + name[0] == "cf")
    assert found.tobytes() == parts.tobytes()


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


def test_header_and_trailing_bytes_are_left_out(program):
    samples = noise(1000, np.int16)
    data = b"head" + samples[:300].tobytes() + b"between" + samples[300:].tobytes() + b"trailer"
    program.write("other.dat", data)
    captures = [
        {"sample_start": 5000, "header_bytes": 4},
        {"sample_start": 5100},
        {"sample_start": 5300, "header_bytes": 7},
    ]
    meta = make.sigmf("ri16_le", captures, dataset="other.dat", trailing_bytes=7, offset=5000)
    assert np.array_equal(program.read(program.write("rec.sigmf-meta", meta), engine={"block": 256}), samples)
    assert "warning" not in program.log


def test_start_takes_the_frequency_and_time_of_its_capture(cpu):
    captures = [
        {"sample_start": 0, "frequency": 1e6, "datetime": "2020-01-01T00:00:00Z"},
        {"sample_start": 10, "frequency": 2e6, "datetime": "2020-01-01T02:01:00+02:00", "global_index": 600},
    ]
    path = record(cpu, bytes(30), make.sigmf("ru8", captures, sample_rate=10))
    assert cpu.info(path)["captures"] == 2
    assert "warning" not in cpu.log
    later = cpu.info(path, "--set=start=15")
    assert (later["center_frequency"], later["start_time"]) == (2e6, "2020-01-01T00:01:00.500000000Z")


@pytest.mark.parametrize("first", [5000, 17 * 10**16 + 1])
@pytest.mark.parametrize("lost", [0, 3])
def test_indices_are_exact_and_count_from_the_offset(cpu, first, lost):
    captures = [
        {"sample_start": first, "datetime": "2020-01-01T00:00:00Z"},
        {"sample_start": first + 7, "global_index": first + 7 + lost},
    ]
    path = record(cpu, bytes(30), make.sigmf("ru8", captures, sample_rate=1, offset=first))
    assert cpu.info(path, "--set=start=7")["start_time"] == f"2020-01-01T00:00:{7 + lost:02}.000000000Z"
    cpu.read(path)
    assert cpu.counts() == ({"frames_skipped": lost} if lost else {})


@pytest.mark.parametrize("written", ["2024-01-01 12:00:00 UTC", "2024-01-01T12:00:00.000 UTC"])
def test_a_time_may_end_in_utc(cpu, written):
    path = record(cpu, bytes(4), make.sigmf("ru8", [{"sample_start": 0, "datetime": written}]))
    assert cpu.info(path)["start_time"] == "2024-01-01T12:00:00.000000000Z"


@pytest.mark.parametrize("extensions", [[{"name": "packed", "version": "1", "optional": False}], {"packed": "v1"}])
def test_an_extension_that_is_needed_and_unknown_is_refused(cpu, extensions):
    path = record(cpu, bytes(4), make.sigmf("ru8", extensions=extensions))
    assert "it needs the extension 'packed'" in cpu.read(path, status=2)


@pytest.mark.parametrize(
    "extensions",
    [[{"name": "packed", "optional": True}, {"name": "antenna", "optional": False}], {"packed": "optional"}],
)
def test_an_extension_that_is_optional_or_only_describes_is_passed_over(cpu, extensions):
    assert len(cpu.read(record(cpu, bytes(4), make.sigmf("ru8", extensions=extensions)))) == 4
    assert "warning" not in cpu.log


def test_a_recording_cannot_name_a_file_in_another_folder(cpu):
    elsewhere = cpu.folder / cpu.write("other.dat", bytes(4))
    assert "with no folder" in cpu.read(record(cpu, b"", make.sigmf("ru8", dataset=str(elsewhere))), status=2)


def test_a_capture_beyond_the_data_shows_that_it_is_cut_short(cpu):
    path = record(cpu, bytes(31), make.sigmf("cu8", [{"sample_start": 0}, {"sample_start": 20}]))
    assert len(cpu.read(path)) == 15
    assert cpu.counts() == {"frames_missing": 5, "leftover_bytes": 1}


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("name", ["rec.sigmf", "rec"])
def test_an_archive_is_read_in_place(cpu, form, name):
    samples = noise(777)
    stem = "é" * 40 + "/" + "x" * 70
    members = {
        f"{stem}.sigmf-data": samples.tobytes(),
        "._x.sigmf-meta": b"\0\5",
        f"{stem}.sigmf-meta": make.sigmf("cf32_le"),
    }
    cpu.write("rec.sigmf", make.tar(members, form))
    assert np.array_equal(cpu.read(name), samples)
    assert "warning" not in cpu.log


def test_a_truncated_archive_gives_its_whole_frames_and_a_warning(cpu):
    data = make.tar({"a.sigmf-meta": make.sigmf("ri16_le"), "a.sigmf-data": bytes(5000)}, tarfile.GNU_FORMAT)
    assert len(cpu.read(data[: 3 * 512 + 100])) == 50
    assert "100 of its 5000 bytes" in cpu.log


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"a.txt": b""}, "no tar archive with a .sigmf-meta"),
        ({"a.sigmf-meta": b"{}", "b.sigmf-meta": b"{}"}, "holds 2 recordings"),
        ({"a.sigmf-meta": make.sigmf("cu8")}, "lacks the data file 'a.sigmf-data'"),
        ({"a.sigmf-meta": b"{'global'}"}, "not valid JSON"),
        ({"a.sigmf-meta": make.sigmf("ci12_le")}, "'ci12_le', is not one of SigMF's core types"),
        ({"a.sigmf-meta": make.sigmf("cu8", num_channels=0)}, "core:num_channels must be from 1"),
        ({"a.sigmf-meta": make.sigmf("cu8", sample_rate="fast")}, "core:sample_rate must be a number"),
        ({"a.sigmf-meta": make.sigmf("cu8", [{"sample_start": 5}, {"sample_start": 1}])}, "not in the order"),
    ],
)
def test_a_broken_recording_is_refused_by_cause(cpu, members, cause):
    assert cause in cpu.read(make.tar(members), status=2)
