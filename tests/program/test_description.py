"""A stream's start time, sideband, axes and meta: from sources and `label`, through stages, to plugins and ranks."""

import json

import numpy as np
import pytest
from job import BY_TIME, NEEDS_MPI, on
from program import BUILD, SINK, Program, assert_close, noise, windows

NOON = "2024-01-01T12:00:00.000000000Z"
PLUGINS = f"--plugin-dir={BUILD}/tests/describing"
SKY = {"name": "frequency", "unit": "Hz", "origin": 1.5e9, "step": -1e6}
UNEVEN = {"name": "frequency", "unit": "Hz", "values": [1500e6, 1499e6, 1450e6, 1400e6]}
DOPPLER = {"name": "doppler", "unit": "Hz", "origin": -500, "step": 250}
POLS = {"name": "pol", "values": ["X", "Y", "a|b", "007"]}
HEIGHTS = {"name": "height", "unit": "m", "values": [1, 2, 5, 11]}
META = {"source": "B0329+54", "run": 7, "notes": {"by": "Zoë", "gains": [1.5, 2]}}
H5 = {"type": "file_sink", "path": "out.h5"}
NEEDS_HDF5 = pytest.mark.skipif(not list(BUILD.glob("lib/millrace/**/hdf5*.so")), reason="built without libhdf5")


def source(program, shape=(4, 4), dtype=np.float32, **settings):
    path = program.save("in.npy", noise((64, *shape), dtype))
    return {"name": "in", "type": "file_source", "path": path, "sample_rate": 1000} | settings


def told(program, shape=(4,), status=0, **settings):
    """What info says of a file that is given these settings."""
    options = [
        f"--set={key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in settings.items()
    ]
    path = program.save("in.npy", noise((8, *shape)))
    return program.info(path, *options) if status == 0 else program.call("info", path, *options, status=status)


def described(program, *stages, arguments=(), engine=None):
    program.run([*stages, H5], *arguments, engine=engine)
    with Program(program.folder, "cpu") as reader:
        return reader.info("out.h5")


def names(found):
    return [axis["name"] for axis in found["axes"]]


def values(axis, length):
    return np.array(axis["values"]) if "values" in axis else axis["origin"] + axis["step"] * np.arange(length)


def test_a_stream_that_says_nothing_has_numbered_axes_and_no_meta(cpu):
    found = told(cpu, (2, 3))
    assert (found["axes"], found["meta"], found["sideband"]) == ([{"name": "axis0"}, {"name": "axis1"}], {}, "upper")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("[antenna]", {"name": "antenna"}),
        ("antenna", {"name": "antenna"}),
        ("[{name: frequency, unit: Hz, origin: 1500 MHz, step: -1 MHz}]", SKY),
        ("{name: frequency, origin: 1.5 GHz, step: -1MHz}", SKY),
        ("[{name: frequency, unit: MHz, origin: 1500, step: -1}]", SKY),
        ("[{name: frequency, unit: GHz, values: [1.5, 1499 MHz, 1.498, 1.497]}]", SKY),
        ("[{name: range, unit: m, step: 0.15 m}]", {"name": "range", "unit": "m", "origin": 0, "step": 0.15}),
        ("[{name: lag, unit: ms, origin: -2, step: 1}]", {"name": "lag", "unit": "s", "origin": -0.002, "step": 0.001}),
        ("[{values: [1, 2, 4, 8]}]", {"name": "axis0", "values": [1, 2, 4, 8]}),
        ("[{name: pol, values: [X, Y, a|b, 007]}]", POLS),
        ("[{name: height, unit: m, values: [1, 2m, 5 m, 11]}]", HEIGHTS),
        ("[{values: [1h, 1k, 2h, 2k]}]", {"name": "axis0", "values": ["1h", "1k", "2h", "2k"]}),
        ("[{values: ['1', '2', '3', '4']}]", {"name": "axis0", "values": ["1", "2", "3", "4"]}),
        ("[null]", {"name": "axis0"}),
    ],
)
def test_axes_are_read_as_people_write_them(cpu, written, meant):
    assert told(cpu, axes=written)["axes"] == [meant]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"axes": "[time, antenna]"}, "time is not an axis"),
        ({"axes": "[{name: range, unit: m}]"}, "needs a step or values"),
        ({"axes": "[{step: 0}]"}, "step cannot be 0"),
        ({"axes": "[{step: 1, values: [1, 2, 3, 4]}]"}, "not both"),
        ({"axes": "[{values: [1, 2, 3]}]"}, "has length 4, but is given 3 values"),
        ({"axes": "[{unit: m, step: 5 kHz}]"}, "expected a number in m"),
        ({"axes": "[{unit: MHz, step: 5k}]"}, "expected a number in MHz"),
        ({"axes": "[{start: 1}]"}, "unknown key 'start'"),
        ({"axes": "[{period: 1}]"}, "a period needs a step"),
        ({"axes": "[{step: 1, period: 0}]"}, "period must be above 0"),
        ({"axes": "[3]"}, "taken for a number"),
        ({"start_time": "noon"}, "such as 2024-01-01T12:00:00.25Z"),
        ({"start_time": "2024-02-30T00:00:00Z"}, "not '2024-02-30"),
        ({"meta": "Crab"}, "must be a map"),
        ({"meta": "{ra: 25:00:00}"}, "ra must be"),
        ({"meta": "{dec: 91}"}, "dec must be"),
        ({"meta": "{dec: 10:75:00}"}, "dec must be"),
        ({"meta": "{location: [38.4, -100]}"}, "longitude, latitude"),
        ({"meta": "{source: [a, b]}"}, "source must be text"),
    ],
)
def test_a_description_that_cannot_be_right_is_refused(cpu, settings, cause):
    told(cpu, status=2, **settings)
    assert cause in cpu.log


def test_two_axes_cannot_be_given_one_name(cpu):
    told(cpu, (2, 2), status=2, axes="[a, a]")
    assert "two axes are named 'a'" in cpu.log


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("{ra: '03:32:59.37', dec: '+54:34:43.57'}", {"ra": 53.247375, "dec": 54.578769444}),
        ("{ra: 3h32m59.37s, dec: -00 30 00}", {"ra": 53.247375, "dec": -0.5}),
        ("{RA: 53d15m, dec: -7.25}", {"ra": 53.25, "dec": -7.25}),
        ("{source: 0329, serial: 007, gain: 20 dB, run: 7, cal: true}", None),
        ("{version: '1.10', flag: 'true', gain: 1.50}", {"version": "1.10", "flag": "true", "gain": 1.5}),
        ("{location: {latitude: 38.4, longitude: -79.8, height: 807}}", {"location": [-79.8, 38.4, 807]}),
    ],
)
def test_known_meta_keys_have_one_form_and_other_text_stays_text(cpu, written, meant):
    meant = meant or {"source": "0329", "serial": "007", "gain": "20 dB", "run": 7, "cal": True}
    found = told(cpu, meta=written)["meta"]
    assert found == {key: pytest.approx(value) if isinstance(value, float) else value for key, value in meant.items()}


@pytest.mark.parametrize("written", ["2024-01-01T13:00+01:00", "2024-01-01 12:00", "20240101T120000Z", "2024-01-01"])
def test_start_time_may_leave_out_what_iso_8601_lets_it(cpu, written):
    assert told(cpu, start_time=written)["start_time"] == (NOON if len(written) > 10 else NOON.replace("T12", "T00"))


def test_start_time_is_that_of_the_recording_and_moves_its_later_captures(cpu):
    captures = [{"core:sample_start": 10 * i, "core:datetime": f"2020-05-05T00:00:0{5 * i}Z"} for i in (0, 1)]
    meta = {"global": {"core:datatype": "rf32_le", "core:sample_rate": 10}, "captures": captures}
    cpu.write("in.sigmf-meta", json.dumps(meta).encode())
    cpu.write("in.sigmf-data", bytes(80))
    played = {"type": "file_source", "path": "in.sigmf-meta", "start": 5, "start_time": NOON}
    cpu.run([played, {"type": "file_sink", "path": "out.sigmf-meta"}])
    assert "in place of the file's own 2020-05-05" in cpu.log
    written = json.loads((cpu.folder / "out.sigmf-meta").read_text())["captures"]
    assert [each["core:datetime"][:21] for each in written] == ["2024-01-01T12:00:00.5", "2024-01-01T12:00:05.0"]


@NEEDS_HDF5
@pytest.mark.parametrize("kind", ["file_source", "signal_source", "label"])
def test_sources_and_label_take_the_whole_description(cpu, kind):
    about = {"start_time": NOON, "sideband": "lower", "axes": [POLS, SKY], "meta": META}
    made = {"type": "signal_source", "shape": [4, 4], "frames": 9, "sample_rate": 1000} | about
    stages = {
        "file_source": [source(cpu, **about)],
        "signal_source": [made],
        "label": [source(cpu, meta={"run": 6, "source": "B0329+54"}), {"type": "label"} | about],
    }[kind]
    found = described(cpu, *stages)
    assert {key: found[key] for key in about} == about


@NEEDS_HDF5
@pytest.mark.parametrize(
    ("stages", "axes"),
    [
        ([{"type": "transpose", "axes": ["height", "pol"]}], [HEIGHTS, POLS]),
        ([{"type": "reduce", "axis": "pol"}], [HEIGHTS]),
        ([{"type": "slice", "axis": "pol", "step": -2}], [POLS | {"values": ["007", "Y"]}, HEIGHTS]),
        ([{"type": "slice", "axis": "height", "start": 1}], [POLS, HEIGHTS | {"values": [2, 5, 11]}]),
        ([{"type": "correlate", "axis": "pol", "count": 8}], [POLS, POLS | {"name": "pol_2"}, HEIGHTS]),
        ([{"type": "matmul", "axis": "pol", "weights": np.eye(4).tolist()}], [{"name": "axis0"}, HEIGHTS]),
        ([{"type": "fft", "axis": "height"}], [POLS, {"name": "frequency"}]),
        ([{"type": "frame", "size": 2}], [POLS, HEIGHTS, {"name": "time", "unit": "s", "origin": 0, "step": 0.001}]),
        (
            [
                {"type": "map", "expr": "c * x", "constants": {"c": [1, 2, 3, 4]}},
                {"type": "mix", "frequency": 10},
                {"type": "fir", "taps": [1, 2], "down": 2},
                {"type": "power"},
                {"type": "integrate", "count": 4},
                {"type": "convert", "to": "f64"},
            ],
            [POLS, HEIGHTS],
        ),
    ],
    ids=lambda each: each[0].get("type", ""),
)
def test_stages_take_axes_by_name_and_keep_the_description_true(program, stages, axes):
    found = described(program, source(program, dtype=np.complex64, axes=[POLS, HEIGHTS], meta=META), *stages)
    assert (found["axes"], found["meta"]) == (axes, META)


@NEEDS_HDF5
def test_an_axis_that_a_stage_makes_takes_the_next_free_name(cpu):
    start = [source(cpu, (), np.complex64), {"type": "fft", "size": 4}, {"type": "fft", "size": 2}]
    assert names(described(cpu, *start, {"type": "fft", "size": 2})) == ["frequency", "frequency_2", "frequency_3"]
    assert names(described(cpu, *start, {"type": "fft", "axis": "frequency", "inverse": True})) == [
        "time",
        "frequency_2",
    ]
    cpu.run([*start, {"type": "reduce", "axis": "freq"}, SINK], status=2)
    assert "no axis named 'freq'; theirs are frequency, frequency_2" in cpu.log


@NEEDS_HDF5
@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_tone_in_a_channel_that_the_user_describes_has_its_sky_frequency(cpu, sideband):
    samples = np.zeros((16, 4), np.complex64)
    samples[:, 2] = np.exp(2j * np.pi * np.arange(16) / 4)
    played = source(cpu, sample_rate=1e6, sideband=sideband, axes=[SKY])
    cpu.save("in.npy", samples)
    spectra = [played, {"type": "fft", "size": 16}, {"type": "power"}]
    cpu.run([*spectra, SINK])
    channel, fine = np.unravel_index(cpu.load().argmax(), (4, 16))
    axes = described(cpu, *spectra)["axes"]
    assert values(axes[0], 4)[channel] + values(axes[1], 16)[fine] == 1498e6 + (
        250e3 if sideband == "upper" else -250e3
    )


@NEEDS_HDF5
@pytest.mark.parametrize("channels", [SKY, {"unit": "MHz", "values": [1500, 1499, 1498, 1400]}])
def test_one_channel_on_its_own_is_centred_on_its_frequency(cpu, channels):
    found = described(cpu, source(cpu, (4,), axes=[channels]), {"type": "slice", "start": 2, "stop": 3})
    assert found["center_frequency"] == values(found["axes"][0], 1)[0] == 1498e6


@NEEDS_HDF5
@pytest.mark.parametrize(
    ("dtype", "bins", "middle"),
    [
        (np.complex64, {}, 0),
        (np.complex64, {"start": 1, "stop": 4}, 250),
        (np.float32, {}, 250),
        (np.float32, {"start": 3}, 437.5),
    ],
)
def test_a_sum_of_bins_lies_at_their_middle(cpu, dtype, bins, middle):
    spectra = [source(cpu, (4,), dtype, axes=[SKY]), {"type": "fft", "size": 8}, {"type": "power"}]
    found = described(cpu, *spectra, {"type": "slice"} | bins, {"type": "reduce"})
    assert found["axes"] == [SKY | {"origin": 1.5e9 + middle}]


@NEEDS_HDF5
@pytest.mark.parametrize("channels", [SKY, SKY | {"origin": 4e8}, UNEVEN, DOPPLER])
@pytest.mark.parametrize(
    "stage",
    [
        {"type": "power", "from": "b"},
        {"type": "map", "from": "b", "expr": "abs(x)"},
        {"type": "map", "from": ["a", "b"], "expr": "x * y"},
        {"type": "matmul", "from": ["a", "b"]},
    ],
)
def test_frequencies_stay_true_through_a_detector_or_a_join(cpu, channels, stage):
    other = {"name": "a", "type": "signal_source", "shape": [4, 4], "center_frequency": 1e6, "frames": 64}
    first = source(cpu, dtype=np.complex64, axes=[None, SKY | {"origin": 2e9}])
    stages = [first, {"name": "b", "type": "label", "axes": [None, channels]}, other, {"type": "null_sink"}]
    found = described(cpu, *stages, stage)
    assert found["axes"][1] == channels
    assert channels is DOPPLER or found["center_frequency"] == np.mean(values(channels, 4)[[0, -1]])


@pytest.mark.parametrize(
    ("stages", "centers"),
    [
        ([], [11e9, 11.001e9]),
        ([{"type": "mix", "frequency": 1000}], [11e9, 11.001e9]),
        ([{"type": "power"}], [11e9] * 2),
    ],
)
def test_a_live_sources_retunes_keep_their_distance_from_a_labels_centre(cpu, stages, centers):
    captures = [{"core:sample_start": 4096 * i, "core:frequency": 1e8 + 1e6 * i} for i in (0, 1)]
    meta = {"global": {"core:datatype": "ci16_le", "core:sample_rate": 1e5}, "captures": captures}
    cpu.write("in.sigmf-meta", json.dumps(meta).encode())
    cpu.write("in.sigmf-data", noise(16384, np.int16).tobytes())
    live = {"type": "udp_source", "listen": "127.0.0.1:0", "protocol": "vita49", "dtype": "ci16", "sample_rate": 1e5}
    label = {"type": "label", "center_frequency": 11e9}
    receiver = cpu.start(
        [live | {"idle_timeout": 0.5}, *stages, label, {"type": "file_sink", "path": "out.sigmf-meta"}]
    )
    sink = {"type": "udp_sink", "connect": f"127.0.0.1:{cpu.port(receiver)}", "protocol": "vita49"}
    (cpu.folder / "send.yaml").write_text(
        json.dumps({"stages": [{"type": "file_source", "path": "in.sigmf-meta"}, sink]})
    )
    cpu.call("send.yaml")
    cpu.finish(receiver)
    found = json.loads((cpu.folder / "out.sigmf-meta").read_text())["captures"]
    assert {each["core:frequency"] for each in found} == set(centers)


def test_frames_cross_the_link_once_however_many_labels_describe_them(cpu):
    if not list(BUILD.glob("lib/millrace/plugins/fft_cuda.so")):
        pytest.skip("built without CUDA")
    label = {"type": "label", "meta": META}
    stages = [source(cpu), label, {"name": "a", "type": "fft", "size": 4}, SINK, label | {"from": "a"}]
    stages += [{"type": "null_sink"}, {"type": "power", "from": "in", "place": "gpu"}, {"type": "null_sink"}]
    (cpu.folder / "job.yaml").write_text(json.dumps({"stages": stages}))
    plan = cpu.call("check", "job.yaml", "--set=engine.backend=cuda")
    assert (plan.count("h2d (inserted)"), plan.count("d2h (inserted)")) == (1, 2)


@NEEDS_HDF5
def test_a_meta_key_with_no_value_is_removed(cpu):
    found = described(cpu, source(cpu, meta=META), {"type": "label", "meta": {"source": None, "notes": None}})
    assert found["meta"] == {"run": 7}


def test_a_label_moves_no_data_and_stops_no_fusion(program):
    samples = noise((4096, 2), np.int16)
    stored = {"name": "in", "type": "file_source", "path": program.write("in", samples.byteswap().tobytes())}
    stages = [{"type": "fft", "size": 64}, {"type": "power"}, {"type": "integrate", "count": 8}]
    label = {"type": "label", "meta": META}
    plans = []
    for chain in (stages, [label, label, *(each for stage in stages for each in (stage, label))]):
        program.run([stored | {"dtype": "ci16_be"}, *chain, SINK])
        found = program.report["stages"]
        plans.append(
            [(each["name"], each.get("fused_into"), each["bytes_in"]) for each in found if each["type"] != "label"]
        )
        power = abs(np.fft.fft(windows((samples @ [1, 1j]) / 32768, 64))) ** 2
        assert_close(program.load(), power.reshape(8, 8, 64).mean(1))
    assert plans[0] == plans[1]
    assert program.stage("label_5")["frames_out"] == 8


def test_a_label_on_one_branch_moves_its_captures_and_keeps_its_gaps(program):
    captures = [{"core:sample_start": 0, "core:frequency": 1e8}]
    captures += [{"core:sample_start": 100, "core:frequency": 1.01e8, "core:global_index": 1100}]
    gap = {"core:sample_start": 20, "core:sample_count": 5, "core:label": "gap", "core:comment": "Lost"}
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 1000},
        "captures": captures,
        "annotations": [gap],
    }
    meta["captures"][0]["core:global_index"] = 0
    program.write("in.sigmf-meta", json.dumps(meta).encode())
    program.write("in.sigmf-data", noise(200).tobytes())
    program.run(
        [
            {"name": "in", "type": "file_source", "path": "in.sigmf-meta"},
            {"name": "twice", "type": "map", "expr": "2 * x"},
            {"name": "sky", "type": "label", "center_frequency": "11 GHz", "start_time": NOON},
            {"type": "file_sink", "path": "sky.sigmf-meta"},
            {"type": "map", "from": "sky", "expr": "x / 2"},
            {"type": "file_sink", "path": "later.sigmf-meta"},
            {"type": "file_sink", "from": "twice", "path": "plain.sigmf-meta"},
        ],
        engine={"block": 256},
    )
    for name, first, times in (
        ("plain", 1e8, [None] * 2),
        *((name, 11e9, ["00.0", "01.1"]) for name in ("sky", "later")),
    ):
        found = json.loads((program.folder / f"{name}.sigmf-meta").read_text())
        assert [each["core:frequency"] for each in found["captures"]] == [first, first + 1e6]
        assert [each.get("core:datetime", "")[17:21] or None for each in found["captures"]] == times
        assert found["annotations"] == [gap]


def test_check_shows_the_names_of_axes(cpu):
    (cpu.folder / "job.yaml").write_text(
        json.dumps({"stages": [source(cpu, (4,), axes=["antenna"]), {"type": "fft", "size": 8}, SINK]})
    )
    assert "antenna, frequency" in cpu.call("check", "job.yaml")


@NEEDS_HDF5
def test_a_plugin_reads_and_changes_the_description(cpu):
    stages = [source(cpu, (4,), axes=[POLS], meta={"hardware": "IWR1443"}), {"type": "fft", "size": 4}]
    found = described(cpu, *stages, {"type": "ranging", "axis": "frequency"}, arguments=[PLUGINS])
    assert 'frequency in Hz from 0 with {"hardware":"IWR1443"}' in cpu.log
    assert found["axes"] == [POLS, {"name": "range", "unit": "m", "origin": 0, "step": 2.5}]


@NEEDS_HDF5
@pytest.mark.parametrize(
    ("how", "axes"),
    [
        ("swap", [HEIGHTS, POLS]),
        ("odd", [POLS, HEIGHTS | {"values": [2, 11]}]),
        ("halve", [POLS, {"name": "axis1"}]),
        ("reshape", [{"name": "axis0"}, {"name": "axis1"}]),
    ],
)
def test_a_plugin_that_knows_only_of_scales_leaves_no_label_untrue(cpu, how, axes):
    stages = [source(cpu, axes=[POLS, HEIGHTS], meta=META), {"type": "rearrange", "how": how}]
    found = described(cpu, *stages, arguments=[PLUGINS])
    assert found["meta"] == META
    assert [(each["name"], each.get("unit")) for each in found["axes"]] == [(a["name"], a.get("unit")) for a in axes]
    for each, axis in zip(found["axes"], axes, strict=True):
        assert "values" not in axis or list(values(each, len(axis["values"]))) == axis["values"]


@NEEDS_MPI
@NEEDS_HDF5
@pytest.mark.parametrize("engine", [{}, BY_TIME], ids=["by stage", "by time"])
def test_the_description_passes_between_ranks(cpu, engine):
    about = {"start_time": NOON, "sideband": "lower", "axes": [POLS, HEIGHTS], "meta": META}
    mean = {"type": "integrate", "count": "all"} | ({} if engine else {"rank": 1})
    stages = [source(cpu), {"type": "label"} | about, mean, {"type": "label", "meta": {"run": 8}}]
    found = described(on(cpu, 2), *stages, engine=engine)
    assert {key: found[key] for key in about} == about | {"meta": META | {"run": 8}}
