"""file_source on a recording that is spread over several folders, or lacks a part."""

import os

import numpy as np
import pytest
from folders import FEW, FOLDERS, parts, sink, small_set, stored


def test_a_pattern_across_folders_is_in_order_of_the_numbers(cpu):
    small_set(cpu)
    assert np.array_equal(cpu.read("[abc]/rec_*.npy"), FEW)
    assert np.array_equal(cpu.read("[abc]/rec_000[136].npy"), FEW.reshape(10, -1, 3)[[1, 3, 6]].reshape(-1, 3))
    assert "warning" not in cpu.log


def test_a_list_across_folders_that_is_out_of_order_or_lacks_a_part_says_so(cpu):
    small_set(cpu)
    in_order = [str(path.relative_to(cpu.folder)) for path in parts(cpu)]
    assert np.array_equal(cpu.read(in_order), FEW)
    assert "warning" not in cpu.log
    cpu.read(sorted(in_order[:4] + in_order[5:]))
    assert "'b/rec_0001.npy' is listed after 'a/rec_0009.npy'" in cpu.log
    assert "'rec_0004.npy' is missing after 'a/rec_0003.npy'" in cpu.log


def test_folders_that_each_have_a_set_are_read_one_after_the_other(cpu):
    for folder, samples in (("a", FEW[:5000]), ("b", FEW[5000:])):
        cpu.run([stored(cpu, samples), sink(f"{folder}/rec.npy", roll_time=2)])
    assert np.array_equal(cpu.read("[ab]/rec_*.npy"), FEW)


def test_a_missing_part_or_folder_is_named(cpu):
    small_set(cpu)
    assert "'rec_0001.npy' is missing after 'a/rec_0000.npy'" in cpu.read("rec.npy", folders=["a", "c"], status=2)
    assert "there is no folder 'd'" in cpu.read("rec.npy", folders=[*FOLDERS, "d"], status=2)
    for name in ("a/rec_0009.npy", "a/rec_0000.npy"):
        (cpu.folder / name).unlink()
    assert np.array_equal(cpu.read("rec.npy", folders=FOLDERS), FEW[2000:18_000])
    assert "'rec_0000.npy' is missing" in cpu.log
    assert "'rec_0009.npy' is missing" in cpu.log
    (cpu.folder / "b/rec_0004.npy").write_bytes(b"")
    assert "'b/rec_0004.npy' is empty" in cpu.read("rec.npy", folders=FOLDERS, status=2)
    (cpu.folder / "b/rec_0004.npy").unlink()
    assert "'rec_0004.npy' is missing" in cpu.read("rec.npy", folders=FOLDERS, status=2)


def test_a_last_part_that_is_shorter_than_it_was_written_is_named(cpu):
    cpu.run([stored(cpu, FEW), sink("rec.sigmf-meta", roll_time=2, folders=FOLDERS)])
    os.truncate(cpu.folder / "a/rec_0009.sigmf-data", 6000)
    assert np.array_equal(cpu.read("rec.sigmf-meta", folders=FOLDERS), FEW[:19_000])
    assert "'a/rec_0009.sigmf-data' has only 6000 of the 12000 bytes" in cpu.log


@pytest.mark.parametrize("has_note", [True, False])
def test_info_on_one_of_the_folders_says_how_to_name_the_whole_set(cpu, has_note):
    small_set(cpu)
    if not has_note:
        (cpu.folder / "b/.rec.npy.last").unlink()
    cpu.call("info", "b", status=2)
    assert "name 'rec.npy', and set folders" in cpu.log
    assert "--set 'folders=[" in cpu.log
    for path in parts(cpu):
        path.rename(cpu.folder / "b" / path.name)
    cpu.call("info", "b", status=2)
    assert "as in 'b/*'" in cpu.log


def test_a_pattern_names_what_a_rolled_set_lacks(cpu):
    cpu.run([stored(cpu, FEW), sink("rec.npy", roll_time=2)])
    for number in (4, 5):
        (cpu.folder / f"rec_000{number}.npy").unlink()
    cpu.read("rec_*.npy")
    assert "'rec_0004.npy' to 'rec_0005.npy' are missing after 'rec_0003.npy'" in cpu.log
