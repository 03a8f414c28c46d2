"""iir, and the configs that are made of it."""

import json

import holes
import make
import numpy as np
import pytest
from program import FLOATS, SINK, assert_close, noise, wide
from scipy import signal

RATE = 48_000
SOS = signal.ellip(9, 0.5, 60, 0.2, output="sos")


def design(kind, edges, order):
    return {"type": "iir", kind: edges, "order": order}


def each_at_rate(program, samples, stages, **options):
    config = [{"name": "in", "type": "file_source", "path": program.save("in.npy", samples), "sample_rate": RATE}]
    for index, stage in enumerate(stages):
        config += [stage | {"from": "in"}, {"type": "file_sink", "path": f"{index}.npy"}]
    program.run(config, **options)
    return [program.load(f"{index}.npy") for index in range(len(stages))]


def assert_equal_to_butter(program, samples, designs, **options):
    results = each_at_rate(program, samples, [design(*each) for each in designs], **options)
    for (kind, edges, order), found in zip(designs, results, strict=True):
        assert_close(found, signal.sosfilt(signal.butter(order, edges, kind, fs=RATE, output="sos"), wide(samples)))


@pytest.mark.parametrize(
    ("dtype", "shape"), [*zip(FLOATS, [(), (3,), (), (2, 5)], strict=True), (np.float32, (300,)), (np.int16, (2,))]
)
def test_iir_equals_sosfilt(program, dtype, shape):
    samples = noise((5003, *shape), dtype)
    found = program.apply(samples, {"type": "iir", "sos": SOS.tolist()}, engine={"block": "12KiB"})
    assert_close(found, signal.sosfilt(SOS, wide(samples) / (32768 if dtype == np.int16 else 1), axis=0))


def test_designs_equal_butter(program):
    kinds = {"lowpass": 3000, "highpass": 15_000, "bandpass": [2000, 2600], "bandstop": [1000, 20_000]}
    designs = [(kind, edges, order) for kind, edges in kinds.items() for order in (1, 4, 5)]
    assert_equal_to_butter(program, noise(3000, np.float64), designs)


@pytest.mark.parametrize("block", ["100KiB", "4MiB"])
def test_low_corners_and_high_orders_keep_their_precision(program, block):
    designs = [
        ("bandpass", [5, 40], 4),
        ("bandpass", [5, 40], 12),
        ("lowpass", 0.5, 8),
        ("highpass", 0.1, 8),
        ("bandstop", [49.5, 50.5], 4),
        ("lowpass", 100, 24),
    ]
    assert_equal_to_butter(program, noise(300_000, np.float32) + 10, designs, engine={"block": block})


def test_sections_come_from_files_or_one_row_and_are_divided_by_a0(program):
    np.savetxt(program.folder / "rows.csv", SOS, delimiter=",")
    samples = noise(500, np.float64)
    given = [program.save("rows.npy", 4 * SOS), "rows.csv", SOS[0].tolist()]
    results = program.apply_each(samples, [{"type": "iir", "sos": sos} for sos in given])
    for sos, found in zip([SOS, SOS, SOS[:1]], results, strict=True):
        assert_close(found, signal.sosfilt(sos, samples))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "needs just one of"),
        ({"lowpass": 1, "highpass": 2}, "needs just one of"),
        ({"sos": [[1, 0, 0, 1, 0, 0], [1, 0, 0, 1, -2.5, 0.9]]}, "unstable: row 2 has a pole of magnitude 2.06"),
        ({"sos": [1, 0, 0, 1, -1, 0]}, "unstable: row 1 has a pole of magnitude 1,"),
        ({"sos": [1, 0, 0, 1, 0, 1]}, "unstable"),
        ({"sos": [1, 0, 0, 1, 1.5, 0.5]}, "unstable"),
        ({"sos": [1, 0, 0, 0, 0, 0]}, "a0, the fourth value of row 1, is 0"),
        ({"sos": [1, "1j", 0, 1, 0, 0]}, "row 1 is complex"),
        ({"sos": "nan.npy"}, "not a finite number"),
        ({"sos": [[1, 0, 0, 0, 0]]}, "its shape is [1, 5]"),
        ({"sos": 3}, "must be rows of"),
        ({"sos": [[1, 0, 0, 1, 0, 0]] * 33}, "the limit is 32"),
        ({"sos": [1, 0, 0, 1, 0, 0], "order": 2}, "not with sos"),
        ({"lowpass": "24 kHz"}, "between 0 and 24 kHz"),
        ({"bandpass": [0, 40]}, "between 0 and 24 kHz"),
        ({"bandpass": [40, 5]}, "first edge must be below"),
        ({"bandstop": 50}, "expected its two edges"),
        ({"bandstop": ["5 s", "6 s"]}, "expected a number in Hz"),
        ({"highpass": 1e-5}, "even for double precision"),
    ],
)
def test_a_bad_filter_is_refused_with_the_cause(cpu, settings, cause):
    cpu.save("nan.npy", np.array([[np.nan, 0, 0, 1, 0, 0]]))
    source = {"type": "signal_source", "dtype": "f32", "sample_rate": RATE, "frames": 1}
    cpu.run([source, {"type": "iir"} | settings, SINK], status=2)
    assert cause in cpu.log


def test_a_design_needs_the_rate(cpu):
    source = {"type": "file_source", "path": cpu.save("in.npy", noise(9))}
    cpu.run([source, design("lowpass", 1, 2), SINK], status=2)
    assert "lowpass needs the stream's rate" in cpu.log


def without_missing(sos, samples):
    """Filters the finite values of each column of [time, column], and leaves 0 for the others."""
    results = np.zeros_like(wide(samples))
    for result, column in zip(results.T, wide(samples).T, strict=True):
        result[np.isfinite(column)] = signal.sosfilt(sos, column[np.isfinite(column)])
    return results


@pytest.mark.parametrize("block", [240, "100KiB", "4MiB"])
def test_a_nan_or_infinity_is_passed_over_and_counted(program, block):
    samples = noise((1000 if block == 240 else 70_001, 3)) + 5
    samples[700:-20_000:97, 0] = samples[800:-30_000, 2] = np.nan
    samples[0, 0], samples[63, 1], samples[500:600, 1], samples[-1] = np.nan, complex(1, np.inf), -np.inf, np.nan
    is_bad = ~np.isfinite(samples)
    found = program.apply(samples, {"type": "iir", "sos": SOS.tolist()}, engine={"block": block})
    np.testing.assert_array_equal(np.isnan(found), is_bad)
    assert_close(found[~is_bad], without_missing(SOS, samples)[~is_bad])
    assert program.counts("iir") == {"samples_not_finite": is_bad.sum()}
    assert "NaN or infinite" in program.log


# Its pole falls by 60 dB in 10 frames, and its delays hold 2 more.
HALVING, SETTLING = [1, 0, 0, 1, -0.5, 0], 12


def events_after(program, source, block, **settings):
    """The time and index of each result that is searched, if all samples are above 0."""
    stages = [{"type": "iir", "sos": HALVING} | settings, {"type": "detect", "threshold": 1e-9}]
    program.run([*source, *stages, SINK], engine={"block": block})
    return program.load()


@pytest.mark.parametrize("block", [48, "1MiB"])
def test_what_was_lost_is_passed_over_and_stays_zero_and_its_ringing_is_no_event(program, block):
    values = np.ones((80, 2))
    values[20:25, 1] = np.nan
    stage = {"type": "iir", "sos": HALVING}
    found, shares = holes.values_and_shares(program, values, stage, engine={"block": block})
    np.testing.assert_allclose(found, without_missing([HALVING], values), rtol=1e-6)
    assert program.counts("iir") == {}
    np.testing.assert_array_equal(shares == 0, np.isnan(values))
    events = events_after(program, holes.source_of(program, values), block)
    assert list(events[events[:, 1] == 0, 0] * 1000) == pytest.approx(range(80))
    assert list(events[events[:, 1] == 1, 0] * 1000) == pytest.approx([*range(20), *range(25 + SETTLING, 80)])


@pytest.mark.parametrize("block", [20, "1MiB"])
def test_the_ringing_after_a_jump_or_a_retune_is_no_event(program, block):
    captures = [
        {"sample_start": 0, "frequency": 1e6},
        {"sample_start": 20, "frequency": 2e6},
        {"sample_start": 50, "frequency": 2e6, "global_index": 1050},
    ]
    program.write("in.sigmf-data", np.ones(80, np.float32).tobytes())
    path = program.write("in.sigmf-meta", make.sigmf("rf32_le", captures, sample_rate=1000))
    events = events_after(program, [{"type": "file_source", "path": path}], block, loss_recovery=0)
    expected = [*range(20), *range(20 + SETTLING, 50), *range(1050 + SETTLING, 1080)]
    assert list(events[:, 0] * 1000) == pytest.approx(expected)


def test_lost_values_are_passed_over_in_a_long_block(program):
    values = np.arange(1200.0).reshape(400, 3) % 7
    values[60:200, 1] = values[333] = np.nan
    program.run([*holes.source_of(program, values), {"type": "iir", "sos": SOS.tolist()}, SINK])
    assert_close(program.load(), without_missing(SOS, values))


@pytest.mark.parametrize(
    ("name", "recovery"), [("recovery", 0), ("recovery", 3), ("recovery", 30), ("loss_recovery", 3)]
)
def test_recovery_says_how_long_results_are_marked(program, name, recovery):
    values = np.ones((80, 1))
    values[20:25] = np.nan
    stages = [{"type": "iir", "sos": HALVING, name: f"{recovery} ms"}, {"type": "detect", "threshold": 1e-9}]
    program.run([*holes.source_of(program, values), *stages, SINK], engine={"block": 48})
    assert list(program.load()[:, 0] * 1000) == pytest.approx([*range(20), *range(25 + recovery, 80)])


def test_recovery_needs_a_rate(cpu):
    cpu.run([{"type": "signal_source", "frames": 10}, {"type": "iir", "sos": HALVING, "recovery": 1}, SINK], status=2)
    assert "recovery" in cpu.log and "sample_rate" in cpu.log


def test_the_description_stays(program):
    source = {"type": "signal_source", "sample_rate": RATE, "center_frequency": 1e6, "frames": 10}
    program.run([source, design("lowpass", 100, 2), {"type": "file_sink", "path": "out.sigmf-meta"}])
    meta = json.loads((program.folder / "out.sigmf-meta").read_text())
    assert (meta["global"]["core:sample_rate"], meta["captures"][0]["core:frequency"]) == (RATE, 1e6)


def test_the_dc_block_and_the_de_emphasis_can_be_included(program):
    samples = noise(3000, np.float32) + 5
    parts = [{"include": "dc_block.yaml"}, {"include": "de_emphasis.yaml", "vars": {"tau": "50 us"}}]
    corners = [(10, "highpass"), (1 / (2 * np.pi * 50e-6), "lowpass")]
    for (corner, kind), found in zip(corners, each_at_rate(program, samples, parts), strict=True):
        assert_close(found, signal.lfilter(*signal.butter(1, corner, kind, fs=RATE), wide(samples)))
