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
FORMULA = {"type": "map", "expr": "x - 0.01"}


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
        [{"type": "integrate", "count": 4, "op": "sum"}],
        [FORMULA, {"type": "integrate", "count": 4, "op": "sum"}],
    ],
    ids=["formula", "smoothed", "sum", "sum of a formula"],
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


@pytest.mark.parametrize("block", [3000, "auto"])
@pytest.mark.cpu_only
def test_a_sum_that_only_lacks_terms_is_searched(program, block):
    samples = (0.01 * noise((1, 64_000))).astype(np.complex64)
    samples[0, 10_500] = 100
    kept = np.ones((1, 4000), bool)
    kept[0, 10_000 // 16] = False
    summed = {"type": "power"}, {"type": "integrate", "count": 1000, "op": "sum"}
    assert places(through(program, samples, kept, *summed, LEVEL, block=block)) == [(10, 0)]
    assert not program.counts("find")


@pytest.mark.parametrize(("count", "frames"), [("all", 1), pytest.param(4, 5, marks=pytest.mark.cpu_only)])
def test_a_peak_hold_leaves_out_a_spectrum_with_a_hole(program, count, frames):
    held = {"type": "integrate", "count": count, "op": "max"}
    assert places(through(program, TONES, without(85), *SPECTRA, held, LEVEL)) == tone_in(range(frames))
    assert not program.counts("find")


@pytest.mark.cpu_only
@pytest.mark.parametrize("engine", [{}, {"fuse": False, "block": 3000}], ids=["fused", "unfused"])
@pytest.mark.parametrize(
    "stages",
    [
        *[[*SPECTRA, {"type": "reduce", "op": op, "axis": 0}] for op in ("max", "sum", "mean")],
        [SPECTRA[0], {"type": "matmul", "weights": [[1, 1]], "axis": 0}, SPECTRA[1]],
    ],
    ids=["max", "sum", "mean", "beam"],
)
def test_what_joins_the_spectra_of_senders_keeps_the_leak_of_one(program, stages, engine):
    found = through(program, TONES, without(85), *stages, LEVEL, engine=engine)
    assert places(found) == [(frame, at) for frame in range(20) if frame != 5 for at in (39, 40, 41)]
    assert program.counts("find") == {"frames_unsearched": 1}


@pytest.mark.parametrize("op", ["mean", pytest.param("max", marks=pytest.mark.cpu_only)])
def test_a_result_with_no_whole_term_gives_no_event(program, op):
    found = through(program, TONES, without(85), *SPECTRA, {"type": "integrate", "count": 1, "op": op}, LEVEL)
    assert places(found) == tone_in(range(20), but=[5])
    assert program.counts("find") == {"frames_unsearched": 1}


@pytest.mark.cpu_only
def test_one_senders_mean_is_searched_beside_anothers_that_has_leaked(program):
    kept = without(70, 85)
    kept[0, 70] = False
    found = through(program, TONES, kept, *SPECTRA, {"type": "integrate", "count": 2}, LEVEL)
    assert places(found) == tone_in(range(10), but=[2])


@pytest.mark.cpu_only
def test_a_transform_along_an_axis_leaks_too(program):
    spectra = {"type": "frame", "size": 256}, {"type": "fft", "axis": -1, "window": "hann"}, {"type": "power"}
    assert places(through(program, TONES, without(85), *spectra, LEVEL)) == tone_in(range(20), but=[5])


@pytest.mark.cpu_only
def test_a_spectrum_across_frames_that_were_left_out_gives_no_event(program):
    found = through(program, TONES[1:], without(85, 86, 87)[1:], *SPECTRA, LEVEL, on_loss="skip")
    assert places(found) == [(frame, at) for frame in [*range(5), *range(6, 19)] for at in (39, 40, 41)]
    assert program.counts("find") == {"frames_unsearched": 1}


@pytest.mark.cpu_only
@pytest.mark.parametrize("block", [3000, "auto"])
@pytest.mark.parametrize(
    "spectra", [SPECTRA, [{"type": "frame", "size": 256}, {"type": "fft", "axis": -1, "window": "hann"}, SPECTRA[1]]]
)
def test_a_beam_leaks_only_where_a_sender_goes_or_comes_back(program, spectra, block):
    beam = {"type": "matmul", "weights": [[1, 1]], "axis": 0}
    found = through(program, TONES, without(*range(85, 150)), beam, *spectra, LEVEL, block=block)
    assert places(found) == [(frame, at) for frame in range(20) if frame not in (5, 9) for at in (39, 40, 41)]
    assert program.counts("find") == {"frames_unsearched": 2}


def tone_with_holes(cpu, spectra):
    """A recording of 20 spectra, with a hole in each of these."""
    tone = np.cos(2 * np.pi * 40 / 256 * np.arange(20 * 256))
    holes = [256 * spectrum + 120 for spectrum in spectra]
    for hole in holes:
        tone[hole : hole + 16] = 0
    return record(cpu, tone, (), [note(hole, 16, "gap", comment="Lost") for hole in holes])


@NEEDS_MPI
@pytest.mark.parametrize(
    ("before", "op", "holes", "is_searched"),
    [
        ([FORMULA], "sum", [5], False),
        ([], "sum", [5], False),
        ([], "max", [5], True),
        ([], "max", range(10), True),
        ([], "max", range(20), False),
        ([], "mean", range(10), True),
        ([FORMULA], "mean", range(10), True),
        ([], "mean", range(20), False),
    ],
)
def test_ranks_find_the_same_events_as_one(cpu, before, op, holes, is_searched):
    stages = *SPECTRA, *before, {"type": "integrate", "count": "all", "op": op}, LEVEL, SINK
    path = tone_with_holes(cpu, holes)
    for ranks in (0, 2):
        play(on(cpu, ranks), path, *stages, engine=BY_TIME)
        assert places(cpu.load()) == [(0, at) for at in (39, 40, 41) if is_searched]
        assert cpu.counts("find") == ({} if is_searched else {"frames_unsearched": 1})


def test_a_sigmf_recording_tells_what_has_leaked(cpu):
    play(cpu, tone_with_holes(cpu, [5]), STOPPED[0], {"type": "file_sink", "path": "filtered.sigmf-meta"})
    play(cpu, "filtered.sigmf-meta", STOPPED[1], LEVEL | {"threshold": 0.1}, SINK)
    # The filter also rings where the stream starts.
    assert cpu.load()[:, 0].max() < 0.101
    assert cpu.counts("find")["frames_unsearched"] > 100


def test_a_mean_of_what_was_there_is_searched(program):
    found = through(program, TONES, without(85), *SPECTRA, {"type": "integrate", "count": 4}, LEVEL)
    assert places(found) == tone_in(range(5))
    assert not program.counts("find")


def test_a_beam_that_lacks_a_sender_is_searched(program):
    found = through(program, TONES, without(*range(16, 320)), {"type": "matmul", "weights": [[1, 1]]}, *SPECTRA, LEVEL)
    assert places(found) == [(frame, at) for frame in range(20) for at in (39, 40, 41)]
    assert not program.counts("find")
