"""configs/vibration_monitor.yaml and sta_lta.yaml, against SciPy."""

import json
import re

import numpy as np
import pytest
from program import ROOT, SINK, assert_close, noise, wide
from scipy import signal
from tables import read_table

CONFIG = ROOT / "configs/vibration_monitor.yaml"
FROM_CSV, FROM_HDF5 = (line.split() for line in re.findall(r"^#   pipeline \S+ (.*)", CONFIG.read_text(), re.MULTILINE))
RATE = 2000
# 8 / low + 8 / (high - low), in whole frames.
SETTLE = 1641 / RATE


def sta_lta(samples, sta, lta, settle=1.0):
    """Of [time, channel]."""
    t = np.arange(len(samples))[:, None] / RATE - settle
    power = abs(wide(samples)) ** 2 * (t >= 0)
    lowpasses = [signal.butter(1, 1 / (2 * np.pi * tau), fs=RATE) for tau in (sta, lta)]
    shares = [signal.lfilter(*each, 1.0 * (t >= 0), axis=0) for each in lowpasses]
    begun = shares[0][:, 0] > 0.632
    short, long = (
        signal.lfilter(*each, power, axis=0)[begun] / share[begun]
        for each, share in zip(lowpasses, shares, strict=True)
    )
    return np.pad(short / long, [(np.count_nonzero(~begun), 0), (0, 0)])


def sensor(channels, *knocks):
    """15 s with a steady level of 1000 times the noise, and a knock on the last channel at each of these times."""
    samples = 10 + 0.01 * noise((15 * RATE, channels), np.float64)
    t = np.arange(RATE) / RATE
    for knock in knocks:
        samples[knock * RATE :][:RATE, -1] += 0.2 * np.exp(-8 * t) * np.sin(2 * np.pi * 90 * t)
    return samples


def assert_density(program, samples):
    """Welch's, over the segments that are all finite."""
    found = np.array(list(read_table(program, "density.csv").values()))[1:].reshape(samples.shape[1], -1)
    known = np.where(np.isfinite(samples), wide(samples), np.nan)
    segments = signal.spectrogram(known.T, RATE, "hann", 1024, 512, detrend=False)[2]
    assert np.allclose(found, np.nanmean(segments, axis=-1), rtol=1e-4, atol=0)


def assert_agrees(program, samples, knocks):
    assert_density(program, samples)

    band = signal.sosfilt(signal.butter(4, [10, 400], "bandpass", fs=RATE, output="sos"), wide(samples), axis=0)
    ratio = sta_lta(band, 0.1, 10, SETTLE)
    above = np.flatnonzero(ratio.max(axis=1) > 4)
    groups = np.split(above, np.flatnonzero(np.diff(above) > RATE / 2) + 1) if knocks else []
    table = read_table(program, "events.csv")
    assert table["time"] == pytest.approx(knocks, abs=0.02)
    assert table["time"] == pytest.approx([group[0] / RATE for group in groups])
    assert table["value"] == pytest.approx([ratio[group].max() for group in groups], rel=1e-4)

    pieces = [samples[group[0] - 2 * RATE : group[-1] + 1 + RATE] for group in groups]
    assert (program.folder / "events.sigmf-data").read_bytes() == b"".join(piece.tobytes() for piece in pieces)
    if knocks:
        captures = json.loads((program.folder / "events.sigmf-meta").read_text())["captures"]
        assert [each["core:global_index"] for each in captures] == [group[0] - 2 * RATE for group in groups]
    for name in ("density", "trigger", "events"):
        assert (program.folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_it_records_the_knocks_of_its_own_signal(program):
    program.run([{"include": "sources/accelerometer.yaml"}, SINK])
    program.run(CONFIG)
    assert_agrees(program, program.load(), [20, 45])
    assert read_table(program, "events.csv")["channel_name"] == ["y", "y"]


@pytest.mark.parametrize(("channels", "knocks"), [(2, [4, 11]), (1, [6]), (2, [])])
def test_it_reads_csv_and_a_steady_level_neither_triggers_nor_deafens_it(program, channels, knocks):
    samples = sensor(channels, *knocks)
    rows = np.column_stack([np.arange(len(samples)) / RATE, samples])
    heading = ",".join(["time", "left", "right"][: channels + 1])
    np.savetxt(program.folder / "in.csv", rows, "%.17g", ",", header=heading, comments="")
    program.run(CONFIG, *FROM_CSV)
    assert_agrees(program, samples, knocks)


def write_csv(program, times, samples, missing="nan"):
    rows = [",".join(map(repr, row)) for row in np.column_stack([times, samples]).tolist()]
    program.write("in.csv", "\n".join(["time,x,z", *rows, ""]).replace("nan", missing).encode())


@pytest.mark.parametrize("missing", ["nan", "", "inf"])
def test_missing_values_beside_gravity_give_no_event_and_hide_none(program, missing):
    samples = sensor(2, 5, 9, 13)
    # A late start, single values at a knock and within one, and a run of 2 s that ends just before one.
    for first, end in (0, 1.5), (4, 4.0005), (4.95, 4.9505), (6.9, 8.9), (13.05, 13.0505):
        samples[round(first * RATE) : round(end * RATE), 1] = np.nan
    samples[11 * RATE] = np.nan
    write_csv(program, np.arange(len(samples)) / RATE, samples, missing)
    program.run(CONFIG, *FROM_CSV, "--set=in/file.columns=[x, z]")
    table = read_table(program, "events.csv")
    assert (table["time"], table["axis0_name"]) == (pytest.approx([5, 9, 13], abs=0.02), ["z"] * 3)
    assert_density(program, samples)


@pytest.mark.parametrize(("tilt", "knocks"), [(0, [7]), (0.5, [])])
def test_a_pause_is_no_event_even_if_the_level_has_moved(program, tilt, knocks):
    samples = sensor(2, *knocks)
    times = np.arange(len(samples)) / RATE
    times[5 * RATE :] += 100
    samples[5 * RATE :] += tilt
    write_csv(program, times, samples)
    program.run(CONFIG, *FROM_CSV)
    assert read_table(program, "events.csv")["time"] == pytest.approx([100 + knock for knock in knocks], abs=0.02)


@pytest.mark.parametrize(("low", "knock"), [(10, 2), (1, 10)])
def test_the_ringing_at_the_start_neither_triggers_nor_deafens_it(program, low, knock):
    samples = sensor(2, knock) + 100
    write_csv(program, np.arange(len(samples)) / RATE, samples)
    program.run(CONFIG, *FROM_CSV, f"--set=vars.low={low}Hz")
    assert read_table(program, "events.csv")["time"] == pytest.approx([knock], abs=0.02)


def test_it_reads_hdf5(program):
    h5py = pytest.importorskip("h5py")
    samples = sensor(4, 5)
    with h5py.File(program.folder / "in.h5", "w") as file:
        file["acceleration"], file["temperature"] = samples, np.zeros(15)
    program.run(CONFIG, *FROM_HDF5, engine={"block": "16KiB"})
    assert_agrees(program, samples, [5])


def test_sta_lta_is_near_1_from_the_start_at_any_level_and_0_for_a_dead_channel(program):
    samples = noise((10 * RATE, 3)) * np.float32([1e-9, 1e6, 0])
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": RATE}
    program.run([source, {"include": "sta_lta.yaml"}, SINK])
    found = program.load()
    assert_close(found[:, :2], sta_lta(samples[:, :2], 0.5, 10))
    assert abs(found[3001:, :2] - 1).max() < 0.1
    assert not found[:, 2].any()


@pytest.mark.parametrize(("part", "level"), [("sta_lta.yaml", 1), ("agc.yaml", 0.25)])
def test_the_parts_are_level_from_the_start_of_a_piece_that_comes_late(cpu, part, level):
    marker = np.float32(np.arange(30 * RATE) == 26 * RATE)
    stored = {"type": "file_source", "sample_rate": RATE}
    stages = [stored | {"name": "in", "path": cpu.save("in.npy", np.ones_like(marker))}]
    stages += [stored | {"path": cpu.save("marker.npy", marker)}, {"type": "detect", "threshold": 0.5}]
    cpu.run([*stages, {"type": "gate", "from": ["in", "detect"], "after": 3}, {"include": part}, SINK])
    assert cpu.load()[2 * RATE :] == pytest.approx(level, rel=1e-4)
    assert cpu.load().max() == pytest.approx(level, rel=1e-4)


@pytest.mark.parametrize(("part", "level"), [("sta_lta.yaml", 1), ("agc.yaml", 0.25)])
def test_the_parts_are_level_after_long_runs_of_nan(program, part, level):
    samples = np.ones(40 * RATE, np.float32)
    samples[: 3 * RATE] = samples[6 * RATE : 36 * RATE] = np.nan
    source = {"type": "file_source", "path": program.save("in.npy", samples), "sample_rate": RATE}
    program.run([source, {"include": part}, SINK])
    assert program.load()[36 * RATE :] == pytest.approx(level, rel=1e-4)
    assert np.nanmax(program.load()) == pytest.approx(level, rel=1e-4)
