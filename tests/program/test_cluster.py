"""cluster gives one event for each group of cells, in the units of their axes."""

import numpy as np
import pytest
import wire
from program import SINK, noise, wait_until
from receive import counted, listen, receive, send, stop
from scipy import ndimage
from tables import TABLE, TABLING, events, read_table
from test_captures import record, since_noon, stamp

DETECT = {"type": "detect", "threshold": 0.5}
CLUSTER = {"name": "groups", "type": "cluster"}


def clustered(program, cells, source=None, engine=None, **settings):
    first = {"type": "file_source", "path": program.save("in.npy", cells.astype(np.float32)), "sample_rate": 1000}
    program.run([first | (source or {}), DETECT, CLUSTER | settings, TABLE], engine=engine)
    return read_table(program)


def cells_at(shape, *places):
    cells = np.zeros(shape)
    for value, place in enumerate(places, 1):
        cells[place] = value
    return cells


@pytest.mark.parametrize(("shape", "share"), [((), 0.6), ((40,), 0.3), ((9, 12), 0.08), ((4, 5, 6), 0.02)])
@pytest.mark.parametrize("block", [2000, "auto"])
def test_groups_are_those_that_scipy_labels(program, shape, share, block):
    rng = np.random.default_rng(1)
    cells = (rng.uniform(1, 2, (150, *shape)) * (rng.random((150, *shape)) < share)).astype(np.float32)
    labels, count = ndimage.label(cells, np.ones((3,) * cells.ndim))
    expected = []
    for label, (frames, *box) in enumerate(ndimage.find_objects(labels), 1):
        frame, *peak = ndimage.maximum_position(cells, labels, label)
        row = [frames.start / 1e3, (frames.stop - frames.start) / 1e3, frame / 1e3, cells[frame, *peak]]
        row.append((labels == label).sum())
        expected.append(row + [n for at, span in zip(peak, box, strict=True) for n in (at, span.start, span.stop - 1)])
    found = clustered(program, cells, engine={"block": block})
    axes = [f"axis{i}{end}" for i in range(len(shape)) for end in ("", "_low", "_high")]
    assert list(found) == ["time", "duration", "peak_time", "value", "count", *axes]
    assert count > 20
    np.testing.assert_allclose(np.column_stack(list(found.values())), expected, rtol=1e-12)


def test_gap_reach_and_the_least_count_and_value(cpu):
    cells = cells_at((20, 8, 8), (0, 0, 0), (3, 0, 0), (10, 0, 0), (10, 3, 0), (15, 0, 0), (15, 0, 3))
    assert clustered(cpu, cells)["count"] == [1] * 6
    assert clustered(cpu, cells, gap="3ms", reach=[3, 2])["count"] == [2, 2, 1, 1]
    assert clustered(cpu, cells, gap="2.9ms", reach=3, min_count=2)["time"] == [0.01, 0.015]
    assert clustered(cpu, cells, reach=3, min_value=4)["value"] == [4, 6]
    assert clustered(cpu, np.ones((3, 2)), gap=0)["count"] == [2, 2, 2]


@pytest.mark.parametrize("step", [10, -10])
def test_groups_pass_the_ends_of_the_axes_that_wrap(cpu, step):
    cells = cells_at((3, 6, 8), (0, 0, 7), (0, 5, 0), (0, 1, 7), (2, slice(None), 3))
    source = {"axes": ["row", {"name": "range", "unit": "m", "origin": 100, "step": step}]}
    assert clustered(cpu, cells, source, wrap="row")["count"] == [2, 1, 6]
    found = clustered(cpu, cells, source, wrap=["range", 0])
    assert [found[name] for name in ("count", "row", "row_low", "row_high")] == [[3, 6], [1, 0], [5, 0], [1, 5]]
    assert [found["range_low"][0], found["range_high"][0]] == sorted([100, 100 + 7 * step], reverse=True)


def test_without_a_rate_times_are_frames(cpu):
    found = clustered(cpu, cells_at(20, 3, 5, 9), {"sample_rate": None}, gap=2)
    assert (found["time"], found["duration"]) == ([3, 9], [3, 1])


def test_axes_give_their_names_and_units_and_never_clash(cpu):
    axes = [
        {"name": "time", "unit": "m", "origin": 100, "step": -15},
        {"name": "dm", "values": [30, 0, 100, 10]},
        {"name": "dm_low", "values": ["X", "Y"]},
    ]
    found = clustered(cpu, cells_at((1, 3, 4, 2), (0, 0, 3, 0), (0, 1, 0, 1)), {"axes": axes})
    assert found.pop("dm_low_2_name") == ["Y"]
    assert dict(list(found.items())[5:]) == {
        name + end: [value]
        for name, values in [("time_2", (85, 85, 100)), ("dm", (30, 10, 30)), ("dm_low_2", (1, 0, 1))]
        for end, value in zip(("", "_low", "_high"), values, strict=True)
    }


@pytest.mark.parametrize("sideband", ["upper", "lower"])
@pytest.mark.parametrize("shift", [False, True])
def test_bins_are_neighbours_by_their_true_frequencies(program, sideband, shift):
    # The bins on both sides of 0 Hz, and those at the two ends of the band.
    tones = [{"frequency": hertz, "amplitude": level} for hertz, level in [(-100, 2), (0, 1), (700, 1), (-800, 1)]]
    source = {"type": "signal_source", "sample_rate": 1600, "frames": 32, "tones": tones, "sideband": sideband}
    spectra = [{"type": "fft", "size": 16, "shift": shift}, {"type": "power"}]
    program.run([source | {"center_frequency": 1e6}, *spectra, DETECT, CLUSTER, TABLE])
    found = read_table(program)
    edges = sorted(zip(*(found["frequency" + end] for end in ("_low", "", "_high")), strict=True))
    expected = np.array([[-800] * 3, [-100, -100, 0], [700] * 3])
    assert np.array_equal(edges, 1e6 + (expected if sideband == "upper" else -expected[::-1, ::-1]))


def test_a_bin_that_is_sliced_out_keeps_its_neighbours_apart(cpu):
    source = {"type": "signal_source", "sample_rate": 1600, "frames": 16, "tones": [-100, 100]}
    stages = [source, {"type": "fft", "size": 16}, {"type": "power"}, {"type": "slice", "start": 1}, DETECT]
    for settings, expected in [({}, [100, -100]), ({"reach": 2}, [-100]), ({"wrap": 0}, [-100])]:
        cpu.run([*stages, CLUSTER | settings, TABLE])
        assert read_table(cpu)["frequency_low"] == expected


@pytest.mark.parametrize("block", [64, "auto"])
def test_a_retune_ends_groups_and_a_jump_counts_in_true_time(cpu, block):
    captures = [(0, 0, 1e6), (10, 0.012, 1e6), (20, 0.025, 1e6), (30, 0.035, 2e6)]
    captures = [{"sample_start": at, "datetime": stamp(time), "frequency": hz} for at, time, hz in captures]
    source = {"type": "file_source", "path": record(cpu, cells_at((40, 2), (slice(5, None), 1)), captures)}
    axes = [{"name": "frequency", "unit": "Hz", "origin": 1e6, "step": 50}]
    cpu.run([source | {"axes": axes}, DETECT, CLUSTER | {"gap": "3ms"}, TABLE], engine={"block": block})
    found = read_table(cpu)
    assert found["time"] == pytest.approx([0.005, 0.025, 0.035]) == [since_noon(utc) for utc in found["utc"]]
    assert found["duration"] == [0.017, 0.01, 0.01]
    assert found["frequency"] == [1000050, 1000050, 2000050]


@pytest.mark.parametrize("block", [64, "auto"])
def test_max_duration_cuts_a_carrier_and_counts_that(cpu, block):
    cells = cells_at((25, 4), (slice(None), 0), (12, 3))
    found = clustered(cpu, cells, engine={"block": block}, max_duration="10ms")
    assert (found["time"], found["count"]) == ([0, 0.01, 0.012, 0.02], [10, 10, 1, 5])
    assert cpu.counts("groups") == {"groups_cut": 2}
    assert "groups_cut" in cpu.log


def test_a_carrier_is_cut_only_once_it_holds_back_too_many(cpu):
    cells = np.zeros((3000, 202), np.float32)
    cells[:, 0] = cells[::2, 2::2] = 1
    rows = cpu.apply(cells, DETECT, CLUSTER)
    assert len(rows) == 1500 * 100 + 3
    assert (rows[:, 4].sum(), cpu.counts("groups")) == (cells.sum(), {"groups_cut": 2})
    assert (np.diff(rows[:, 0]) >= 0).all()
    assert cpu.apply(cells, DETECT, CLUSTER | {"min_count": 2})[:, 4].tolist() == [3000]


def test_a_live_group_is_written_while_no_further_event_comes_and_a_carrier_is_cut(cpu):
    settings = {"protocol": "counter", "dtype": "i8", "sample_rate": 10, "idle_timeout": None}
    process, [port] = listen(cpu, settings, DETECT, CLUSTER, TABLE, engine={"latency": "50ms"})
    send(port, [counted(number, [100 * (number < 15)] * 10) for number in range(20)])
    table = cpu.folder / "out.csv"
    wait_until(lambda: table.exists() and table.read_text().count("\n") == 3)
    stop(cpu, process)
    assert read_table(cpu)["duration"] == pytest.approx([10, 5])


def test_events_that_are_no_cells_are_counted(cpu):
    table = events(cpu, value=[1, 2, 3, np.nan], index=[0, 3, np.nan, 1], time=[0, 0, 0, 0])
    cpu.run([*table, CLUSTER, TABLE], TABLING)
    assert [read_table(cpu)[name] for name in ("count", "value")] == [[2], [1]]
    assert cpu.counts("groups") == {"events_invalid": 2}


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([CLUSTER], "put a detect stage in front"),
        ([DETECT, {"type": "slice", "start": 1}, CLUSTER], "no column 'time'"),
        ([DETECT, {"type": "cluster"}, CLUSTER], "no column 'index'"),
        ([DETECT, CLUSTER | {"reach": [1, 1]}], "give one number, or one for each axis"),
        ([DETECT, CLUSTER | {"reach": -1}], "reach"),
        ([DETECT, CLUSTER | {"wrap": ["speed"]}], "no axis named 'speed'"),
        ([DETECT, CLUSTER | {"gap": "2ms"}], "gap in seconds needs a sample_rate"),
    ],
)
def test_what_cannot_be_clustered_is_refused(cpu, stages, message):
    source = {"type": "file_source", "path": cpu.save("in.npy", noise((10, 4), np.float32))}
    cpu.run([source, *stages, SINK], status=2)
    assert message in cpu.log


def test_a_change_of_rate_changes_the_bins_and_the_frames(cpu):
    tone = np.tile(np.array([[9000, 0], [0, 9000], [-9000, 0], [0, -9000]], ">i2"), (25, 1)).tobytes()
    news = wire.vita49(wire.context(16, 2000, 10**8)[28:], 1, 2 * 10**11, kind=4)
    slow = [wire.vita49(tone, i, i * 10**11) for i in range(2)]
    fast = [wire.vita49(tone, 2 + i, 2 * 10**11 + i * 5 * 10**10) for i in range(2)]
    stages = [{"type": "fft", "size": 4}, {"type": "power"}, DETECT, CLUSTER, TABLE]
    settings = {"protocol": "vita49", "dtype": "ci16", "sample_rate": 1000}
    receive(cpu, [wire.context(16, 1000, 10**8), *slow, news, *fast], settings, *stages, way="socket")
    found = read_table(cpu)
    assert (found["time"], found["duration"]) == (pytest.approx([0, 0.2]), pytest.approx([0.2, 0.1]))
    assert found["frequency"] == [1e8 + 250, 1e8 + 500]
