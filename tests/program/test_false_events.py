"""What a hole in a window leaks is no event."""

import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from program import SINK, noise
from test_captures import note, play, record
from test_means import through

# Two senders of 20 spectra, with a tone in bin 40. A packet is 16 samples.
TONES = (np.exp(2j * np.pi * 40 / 256 * np.arange(20 * 256)) + 1e-3 * noise((2, 20 * 256))).astype(np.complex64)
SPECTRA = [{"type": "fft", "size": 256, "window": "hann"}, {"type": "power"}]
STOPPED = [{"type": "fir", "taps": np.hanning(101).tolist()}, {"type": "power"}]
LEVEL = {"name": "find", "type": "detect", "threshold": 1}
CFAR = LEVEL | {"method": "cfar", "threshold": 30}


def without(*packets):
    """The second sender loses these."""
    kept = np.ones((2, 320), bool)
    kept[1, list(packets)] = False
    return kept


def places(events):
    return [(int(frame), int(index)) for frame, index, _ in events]


def tone_in(frames, but=()):
    """The second sender's is missing from the frames in `but`."""
    return [(frame, at) for frame in frames for at in [39, 40, 41, 295, 296, 297][: 3 if frame in but else 6]]


@pytest.mark.parametrize(
    ("detect", "engine"),
    [(LEVEL, {}), (LEVEL, {"fuse": False, "block": 3000}), (CFAR, {"block": 3000})],
    ids=["level", "unfused", "cfar"],
)
def test_a_spectrum_with_holes_gives_no_event_and_is_counted(program, detect, engine):
    kept = without(*range(80, 96, 2), 200)
    found = through(program, TONES, kept, *SPECTRA, detect, engine=engine)
    assert places(found) == tone_in(range(20), but=[5, 12])
    assert program.counts("find") == {"frames_unsearched": 2}
    assert "frames_unsearched" in program.log


@pytest.mark.parametrize(
    "stages",
    [[LEVEL | {"threshold": 0.1}], [{"type": "frame", "size": 512}, CFAR | {"guard": 60, "train": 100}]],
    ids=["level", "cfar"],
)
def test_a_filters_transient_at_a_hole_is_no_event(program, stages):
    # The filter also rings where the stream starts.
    expected = places(through(program, TONES, without(), *STOPPED, *stages))
    assert places(through(program, TONES, without(170, 171, 172), *STOPPED, *stages)) == expected
    assert program.counts("find")["frames_unsearched"] > 0


@pytest.mark.parametrize(
    "after",
    [
        [{"type": "map", "expr": "x - 0.5"}],
        [{"type": "map", "expr": "x - 0.5"}, {"type": "fir", "taps": [1, 1e-3]}],
        [{"type": "integrate", "count": 4, "op": "max"}],
        [{"type": "integrate", "count": 4, "op": "sum"}],
        [{"type": "map", "expr": "x - 0.01"}, {"type": "integrate", "count": 4, "op": "sum"}],
    ],
    ids=["formula", "smoothed", "max", "sum", "sum of a formula"],
)
def test_what_is_made_from_a_spectrum_with_a_hole_gives_no_event(program, after):
    found = through(program, TONES, without(85), *SPECTRA, *after, LEVEL)
    if after[-1]["type"] == "integrate":
        frames, unsearched = 5, [1]
    else:
        frames, unsearched = 20, [5, 6][: len(after)]
    assert places(found) == tone_in(range(frames), but=unsearched)
    assert program.counts("find") == {"frames_unsearched": len(unsearched)}


def test_a_hole_at_the_very_end_of_a_window_gives_no_event(program):
    sliding = {"type": "fft", "size": 4096, "hop": 193}, {"type": "power"}
    found = through(program, TONES, without(268), *sliding, LEVEL)
    assert {index % 4096 for _, index in places(found)} == {640}


@NEEDS_MPI
def test_nor_does_a_maximum_that_ranks_have_merged(cpu):
    tone = np.cos(2 * np.pi * 40 / 256 * np.arange(20 * 256))
    tone[1400:1416] = 0
    path = record(cpu, tone, (), [note(1400, 16, "gap", comment="Lost")])
    play(on(cpu, 2), path, *SPECTRA, {"type": "integrate", "count": "all", "op": "max"}, LEVEL, SINK, engine=BY_TIME)
    assert len(cpu.load()) == 0
    assert cpu.counts("find") == {"frames_unsearched": 1}


def test_a_mean_of_what_was_there_is_searched(program):
    found = through(program, TONES, without(85), *SPECTRA, {"type": "integrate", "count": 4}, LEVEL)
    assert places(found) == tone_in(range(5))
    assert not program.counts("find")


def test_a_beam_that_lacks_a_sender_is_searched(program):
    found = through(program, TONES, without(*range(16, 320)), {"type": "matmul", "weights": [[1, 1]]}, *SPECTRA, LEVEL)
    assert places(found) == [(frame, at) for frame in range(20) for at in (39, 40, 41)]
    assert not program.counts("find")
