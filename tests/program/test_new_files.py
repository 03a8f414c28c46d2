"""A stream goes on in a new file where a header could not tell the truth about it."""

import numpy as np
import pytest
from outputs import PIPED, SAMPLES, captured, contents, sink, stored, utc

# The second goes on as the first did. Then come a retune and a pause.
CAPTURES = [(0, 0, 1e8), (500, 500, 1e8), (1000, 1000, 2e8), (2200, 60_000, 2e8)]


def described(program, name):
    found = program.info(name)
    milliseconds = (np.datetime64(found["start_time"][:-1]) - np.datetime64(utc(0)[:-1])) / np.timedelta64(1, "ms")
    return found["frames"], round(milliseconds), found.get("first_channel", found.get("center_frequency"))


@pytest.mark.parametrize("ending", ["wav", "fil"])
@pytest.mark.parametrize("block", [64, "auto"])
def test_each_capture_that_a_header_cannot_hold_gets_its_own_file(cpu, ending, block):
    cpu.run([captured(cpu, CAPTURES), sink(f"out.{ending}")], engine={"block": block})
    assert f"changes to 200000000 Hz at frame 1000, which 'out.{ending}' cannot record" in cpu.log
    assert f"goes on in 'out_0001.{ending}'" in cpu.log
    names = list(contents(cpu.folder, f"out*.{ending}"))
    assert names == [f"out{number}.{ending}" for number in ("", "_0001", "_0002")]
    assert [described(cpu, name) for name in names] == [(1000, 0, 1e8), (1200, 1000, 2e8), (800, 60_000, 2e8)]
    assert np.array_equal(np.concatenate([cpu.read(name) for name in names]), SAMPLES)


def test_columns_are_named_for_the_frequencies_of_their_own_file(cpu):
    spectra = {"name": "fft", "type": "fft", "size": 4}
    cpu.run(
        [
            captured(cpu, [(0, 0, 9e5), (1000, 1000, 2e8)]),
            spectra,
            {"type": "power"},
            sink("out.csv") | {"from": "power"},
        ]
    )
    first, second = (data.decode().splitlines() for data in contents(cpu.folder, "out*.csv").values())
    assert (first[0].split(",")[1], second[0].split(",")[1]) == ("value_900000Hz", "value_200000000Hz")
    assert (len(first), len(second), second[1].split(",")[0]) == (251, 501, "1")


def test_the_files_that_followed_are_replaced_or_kept_with_the_first(cpu):
    cpu.run([captured(cpu, CAPTURES), sink("out.wav")])
    earlier = contents(cpu.folder, "out*")
    cpu.run([captured(cpu, CAPTURES), sink("out.wav", if_exists="keep")])
    assert contents(cpu.folder, "out-*") == {name.replace("out", "out-kept1"): data for name, data in earlier.items()}
    assert contents(cpu.folder, "out[._]*") == earlier
    cpu.run([stored(cpu), sink("out.wav")])
    assert list(contents(cpu.folder, "out[._]*")) == ["out.wav"]
    assert not list(cpu.folder.glob(".*"))


def test_a_numbered_file_that_the_sink_did_not_make_is_left_alone(cpu):
    cpu.write("out_0001.wav", b"precious")
    for _ in range(2):
        cpu.run([captured(cpu, CAPTURES), sink("out.wav")])
        assert list(contents(cpu.folder, "out_*")) == ["out_0001.wav", "out_0002.wav", "out_0003.wav"]
    assert (cpu.folder / "out_0001.wav").read_bytes() == b"precious"
    cpu.run([{"name": "in", "type": "file_source", "path": "out_0002.wav"}, sink("out.wav")], status=2)
    assert "also read by" in cpu.log


@pytest.mark.parametrize("if_exists", ["replace", "keep"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_that_has_taken_the_place_of_one_that_followed_is_left_alone(cpu, if_exists, in_place):
    cpu.run([captured(cpu, CAPTURES), sink("out.wav")])
    if not in_place:
        (cpu.folder / "out.wav").unlink()
        (cpu.folder / "out_0001.wav").unlink()
    # As long as the file before it.
    live = SAMPLES[:1200]
    cpu.run([PIPED, sink("out_0001.wav", if_exists="replace")], feed=live.tobytes())
    cpu.run([stored(cpu), sink("out.wav", if_exists=if_exists)])
    assert list(contents(cpu.folder, "out_*")) == ["out_0001.wav"]
    assert np.array_equal(cpu.read("out_0001.wav"), live)


def test_rolled_files_can_be_joined_under_the_name_of_their_series(cpu):
    cpu.run([stored(cpu), sink("all.wav", roll_time=1)])
    cpu.run([{"name": "in", "type": "file_source", "path": "all_*.wav"}, sink("all.wav")])
    assert len(contents(cpu.folder, "all_*")) == 3
    assert np.array_equal(cpu.read("all.wav"), SAMPLES)


def test_a_pipe_fails_rather_than_mislabel(cpu):
    data = cpu.run([captured(cpu, CAPTURES), sink("-", format="wav")], status=1)
    assert "at frame 1000, which standard output cannot record" in cpu.log
    assert data.endswith(SAMPLES[:1000].tobytes())
    cpu.run([captured(cpu, CAPTURES), sink("/dev/null", format="wav")])


@pytest.mark.parametrize("block", [64, "auto"])
@pytest.mark.parametrize(
    ("name", "files"),
    [
        (
            "out.sigmf-meta",
            [(700, 0, 1e8), (1000, 1000, 2e8), (500, 2000, 2e8), (300, 60_700, 3e8), (500, 61_000, 3e8)],
        ),
        (
            "out.wav",
            [
                (300, 0, 1e8),
                (400, 600, 1e8),
                (1000, 1000, 2e8),
                (500, 2000, 2e8),
                (300, 60_700, 3e8),
                (500, 61_000, 3e8),
            ],
        ),
    ],
)
def test_files_roll_by_true_time_and_have_that_of_their_first_frame(cpu, name, files, block):
    captures = [(0, 0, 1e8), (300, 600, 1e8), (700, 1000, 2e8), (2200, 60_700, 3e8)]
    cpu.run([captured(cpu, captures), sink(name, roll_time=1)], engine={"block": block})
    assert [described(cpu, found) for found in contents(cpu.folder, name.replace(".", "_*."))] == files
    assert np.array_equal(cpu.read(name.replace(".", "_*.")), SAMPLES)
