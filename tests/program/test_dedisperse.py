"""dedisperse, against NumPy."""

import numpy as np
import pytest
from bursts import RATE, band, dedispersed, delays, described, filterbank
from holes import values_and_shares
from program import SINK, assert_close, noise
from test_peers import peer


def run(program, x, label, dm, *after, **options):
    source = {"type": "file_source", "path": program.save("in.npy", x), "sample_rate": RATE}
    program.run([source, label, {"type": "dedisperse", "dm": dm}, *after, SINK], **options)
    return program.load() if options.get("status", 0) == 0 else program.log


# Channels, frames of output, and DMs. Tiles have 32 trials, 512 frames, and groups of 4, 64 or 128 channels.
SIZES = {
    "one of each": (1, 1, [3.0]),
    "part of a tile": (7, 45, [0, 10, 20.5]),
    "several tiles": (131, 1100, list(np.arange(70) * 2.5)),
    "unsorted and far apart": (10, 600, [3000, 0, 1500.5, 1, 3000, 2, 900]),
}


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("size", SIZES)
def test_it_equals_numpy(program, dtype, size):
    channels, frames, dms = SIZES[size]
    frequencies = band(channels)
    x = noise((frames + delays(dms, frequencies).max(), channels), dtype)
    found, expected = run(program, x, described(frequencies), dms), dedispersed(x, dms, frequencies)
    assert found.dtype == np.float32
    assert_close(found, expected)
    assert dtype != np.uint8 or np.array_equal(found, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int32])
def test_sums_of_large_integers_are_rounded_only_at_the_end(program, dtype):
    frequencies = band(1100)
    x = np.iinfo(dtype).max - noise((100, 1100), np.uint8).astype(int) // 250
    found = run(program, x.astype(dtype), described(frequencies), [0, 30])
    assert np.array_equal(found, dedispersed(x, [0, 30], frequencies).astype(np.float32))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_other_axes_stay_and_frequencies_come_in_any_order(program, dtype):
    frequencies = np.random.default_rng(0).uniform(1.2e9, 1.6e9, 9)
    x, dms = noise((700, 2, 9, 3), dtype), [40, 0, 7, 100, 55]
    assert_close(run(program, x, described(frequencies, 1, 1), dms), dedispersed(x, dms, frequencies, axis=2))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_block_size_changes_no_bit(program, dtype):
    x, label = noise((900, 70), dtype), described(band(70)[::-1])
    whole = run(program, x, label, [0, 50, 200])
    assert np.array_equal(run(program, x, label, [0, 50, 200], engine={"block": 37 * x[0].nbytes}), whole)


def test_turings_code_is_right_too(gpu):
    x, dms = noise((2000, 133), np.uint8), list(range(0, 800, 20))
    found = run(gpu, x, described(band(133)), dms, env={"MILLRACE_GPU_ARCH": "75"})
    assert np.array_equal(found, dedispersed(x, dms, band(133)))


@pytest.mark.parametrize(
    ("dm", "dms"),
    [
        ({"start": 0.1, "stop": 0.7, "step": 0.2}, [0.1, 0.3, 0.5, 0.7]),
        ({"stop": 25, "step": 10}, [0, 10, 20]),
        ({"start": 30, "stop": 0, "step": -15}, [30, 15, 0]),
        (26.8, [26.8]),
    ],
)
def test_the_frequency_axis_becomes_dm(cpu, dm, dms):
    x, frequencies = noise((100, 8), np.uint8), band(8, bottom=1250e6)
    source = {"type": "file_source", "path": cpu.write("in.fil", filterbank(x, frequencies))}
    cpu.run(
        [
            source,
            {"type": "dedisperse", "dm": dm},
            SINK,
            {"type": "map", "from": "dedisperse", "expr": "0 * x + dm"},
            {"type": "file_sink", "path": "dms.npy"},
        ]
    )
    assert np.array_equal(cpu.load(), dedispersed(x, dms, frequencies))
    assert cpu.load("dms.npy")[0] == pytest.approx(dms)


@pytest.mark.parametrize(
    ("label", "dm", "message"),
    [
        ({"type": "label"}, 1, "axes such as [{name: frequency, unit: Hz"),
        (described([-2e6, -1e6, 0, 1e6]), 1, "needs sky frequencies"),
        (described([1600, 1500, 1400, 1300]), 1, "correct the stream's frequencies"),
        (described(band(4)), [], "the list is empty"),
        (described(band(4)), [5, -1], "from 0 up, not -1"),
        (described(band(4)), {"start": 0, "stop": 5, "step": 0}, "do not lead from 0 to 5"),
        (described(band(4)), {"start": 0, "end": 5, "step": 1}, "just start, stop and step"),
        (described(band(4)), "26,8", "expected a number"),
    ],
)
def test_what_it_cannot_do_is_refused(cpu, label, dm, message):
    assert message in run(cpu, noise((9, 4), np.float32), label, dm, status=2)


def test_a_stream_that_is_shorter_than_the_delay_is_warned_of(cpu):
    assert run(cpu, noise((50, 4), np.uint8), described(band(4)), [0, 100]).shape == (0, 2)
    assert "has 50 frames and the largest delay is 126" in cpu.log


@pytest.mark.parametrize("dms", [[0, 12, 40], list(range(40))], ids=["few", "many"])
def test_lost_values_are_left_out_and_the_sums_that_lack_them_are_marked(program, dms):
    frequencies = band(6)
    x = noise((400, 2, 6), np.uint8) + 1.0
    x[100:170] = x[230:233, 1, 2] = x[300:, 0, 4:] = np.nan
    found, shares = values_and_shares(program, x, described(frequencies, 1), {"type": "dedisperse", "dm": dms})
    assert np.array_equal(found, dedispersed(np.nan_to_num(x), dms, frequencies, axis=2))
    there = dedispersed(~np.isnan(x), dms, frequencies, axis=2)
    assert (shares[there < 6] < 1).all()
    assert (shares[there > 0] > 0).all()
    assert (shares[100:118] == 0).all()
    assert (shares[:48] == 1).all()
    assert (shares[235:, 1] == 1).all()
    assert len(dms) > 32 or np.array_equal(shares[:175, :, 0], there[:175, :, 0] / 6)


def test_frames_of_another_tuning_count_as_lost(program):
    x, frequencies = noise((300, 8), np.uint8), band(8, bottom=1250e6)
    parts = [(x[:100], 0), (x[100:200], -100e6), (x[200:], 0)]
    files = [filterbank(part, frequencies + by, tstart=58849 + i / 864000) for i, (part, by) in enumerate(parts)]
    source = {"type": "file_source", "path": program.write("in.fil", b"".join(files))}
    program.run([source, {"type": "dedisperse", "dm": [0, 20]}, SINK], engine={"block": 300})
    x[100:200] = 0
    assert np.array_equal(program.load(), dedispersed(x, [0, 20], frequencies))
    assert program.counts("dedisperse")["frames_mistuned"] == 100
    assert "retuned" in program.log


def test_a_tuning_within_a_crystals_error_is_the_same(cpu):
    x, frequencies = noise((200, 8), np.uint8), band(8, bottom=1250e6)
    later = filterbank(x[100:], frequencies + 3, tstart=58849.5 + 1 / 86400)
    source = {"type": "file_source", "path": cpu.write("in.fil", filterbank(x[:100], frequencies) + later)}
    cpu.run([source, {"type": "dedisperse", "dm": [0, 20]}, SINK])
    assert np.array_equal(cpu.load(), dedispersed(x, [0, 20], frequencies))


@pytest.mark.peers
def test_your_agrees_on_the_series(cpu):
    x, frequencies = noise((3000, 64), np.uint8), band(64, bottom=1206.25e6)
    path = cpu.write("in.fil", filterbank(x, frequencies, nifs=1, src_raj=0.0, src_dej=0.0))
    cpu.run([{"type": "file_source", "path": path}, {"type": "dedisperse", "dm": [56.7, 475.3]}, SINK])
    for found, dm in zip(cpu.load().T, [56.7, 475.3], strict=True):
        candidate = peer("your.candidate").Candidate(str(cpu.folder / path), dm=dm, tcand=0, width=1)
        candidate.data = candidate.get_data(0, len(x))
        assert np.array_equal(found, candidate.dedispersets()[: len(found)])
