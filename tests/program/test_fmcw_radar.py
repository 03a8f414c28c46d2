"""configs/fmcw_radar.yaml gives each moving target's range and speed, from its own signal, a file or packets."""

import re
import shlex
import struct

import numpy as np
import pytest
from program import ROOT, noise, wait_until
from receive import send
from scipy import constants, fft, signal
from test_alignment import queued
from test_cfar import cfar, cfar_fires

CONFIG = ROOT / "configs/fmcw_radar.yaml"
FROM_PACKETS, FROM_FILE = map(shlex.split, re.findall(r"^#   pipeline \S+ (.*)", CONFIG.read_text(), re.MULTILINE))
CHIRPS, SAMPLES, DWELLS = 32, 128, 4
SMALLER = [f"--set=vars.chirps={CHIRPS}", f"--set=vars.samples={SAMPLES}"]
ADC_RATE, SLOPE, PERIOD, CARRIER = 10e6, 30e12, 60e-6, 77e9
RANGE_STEP = constants.c * ADC_RATE / (2 * SLOPE * SAMPLES)
SPEED_STEP = constants.c / (2 * CARRIER * CHIRPS * PERIOD)
# Metres, metres a second away from the radar, and amplitude. The third is slow, at the wall, and 50 dB weaker.
TARGETS = [(8.1, -7.3, 0.3), (21.4, 12.6, 0.003), (33.0, 2.1, 0.0012)]
WALL = (33.0, 0, 0.4)


def echoes(targets, dwells=DWELLS):
    """[dwell, chirp, antenna, sample] in whole counts: what is sent, times the conjugate of what comes back."""
    dwell, chirp, antenna, sample = np.ogrid[:dwells, :CHIRPS, :4, :SAMPLES]
    fast = (sample - SAMPLES / 2) / ADC_RATE
    mixed = 0.01 * noise((dwells, CHIRPS, 4, SAMPLES), np.complex128)
    for metres, speed, amplitude in targets:
        delay = 2 * (metres + speed * (dwell / 25 + chirp * PERIOD + fast)) / constants.c
        mixed += amplitude * np.exp(2j * np.pi * (delay * (CARRIER + SLOPE * (fast - delay / 2)) + 0.2 * antenna))
    return np.round(mixed * 32768)


def as_stored(samples):
    pairs = samples.reshape(-1, 2)
    return np.hstack([pairs.real, pairs.imag]).astype("<i2").tobytes()


def targets_found(program):
    table = np.genfromtxt(program.folder / "targets.csv", delimiter=",", names=True, usecols=range(11), ndmin=1)
    return np.sort(table, order=["time", "range", "speed"])


def from_a_file(program, samples, *settings):
    program.write("adc_data.bin", as_stored(samples))
    program.run(CONFIG, *FROM_FILE, *SMALLER, *settings)
    return targets_found(program)


def assert_are_the_targets(found, targets, dwells):
    truth = np.array([(metres + speed * dwell / 25, speed) for dwell in dwells for metres, speed, _ in targets])
    assert found["time"] == pytest.approx(np.repeat(dwells, len(targets)) / 25)
    assert found["range"] == pytest.approx(truth[:, 0], abs=0.7 * RANGE_STEP)
    assert found["speed"] == pytest.approx(truth[:, 1], abs=0.6 * SPEED_STEP)


def assert_equals_scipy(found, samples, dwells):
    window = signal.get_window("hann", CHIRPS)[:, None, None] * signal.get_window("hann", SAMPLES)
    maps = (abs(fft.fft2(samples / 32768 * window, axes=(1, 3))) ** 2).mean(2)
    fires = cfar_fires(maps[:, 2:-1], cfar([0, 1], 2, 8, pfa=1e-9, looks=4, wrap=[0, 1]))
    steps = {"time": 1 / 25, "speed": SPEED_STEP, "range": RANGE_STEP}
    peaks = tuple(np.rint(found[name] / step).astype(int) for name, step in steps.items())
    assert found["value"] == pytest.approx(maps[peaks], rel=1e-4)
    assert found["count"].sum() == fires[list(dwells)].sum()
    assert_are_the_targets(found, TARGETS, dwells)


def test_it_finds_the_targets_that_its_comment_names(program):
    program.run(CONFIG)
    assert "warning" not in program.log
    found = targets_found(program)
    assert found["range"] == pytest.approx([11.7, 29.3] * 10, abs=0.05)
    assert found["speed"] == pytest.approx([5.1, -10.1] * 10, abs=0.05)
    assert (program.folder / "targets.png").read_bytes().startswith(b"\x89PNG")


def test_from_a_file(program):
    samples = echoes([*TARGETS, WALL])
    assert_equals_scipy(from_a_file(program, samples), samples, range(DWELLS))


@pytest.mark.parametrize(
    ("lost", "on_loss", "dwells"),
    [([], "zero", [0, 1, 2, 3]), ([60], "zero", [0, 2, 3]), (range(60, 100), "skip", [0, 3])],
    ids=["whole", "lossy", "skipped"],
)
def test_from_packets(program, lost, on_loss, dwells):
    samples = echoes([*TARGETS, WALL])
    stored = as_stored(samples)
    packets = [
        struct.pack("<I", number + 1) + first.to_bytes(6, "little") + stored[first : first + 1456]
        for number, first in enumerate(range(0, len(stored), 1456))
        if number not in lost
    ]
    settings = [f"--set=in/udp.{each}" for each in ("listen=127.0.0.1:0", "idle_timeout=0.5", f"on_loss={on_loss}")]
    process = program.start(CONFIG, *FROM_PACKETS, *settings, *SMALLER, engine={"latency": "20s"})
    port = program.port(process)
    # No more at a time than a socket's least buffer holds.
    for first in range(0, len(packets), 46):
        send(port, packets[first : first + 46])
        wait_until(lambda: queued(port) == 0)
    program.finish(process)
    assert_equals_scipy(targets_found(program), samples, dwells)
    unsearched = program.counts("detect").get("frames_unsearched", 0)
    assert unsearched + program.counts("in/udp").get("frames_skipped", 0) == DWELLS - len(dwells)


def test_a_target_near_the_ends_of_the_axes_is_one_event(program):
    bins = [(metres, speed) for metres in (0.4, 1.5, 2.6, 3.5, 60, 124.5, 126.7) for speed in (-15.7, -12.5, 8, 14.6)]
    targets = [(metres * RANGE_STEP, speed * SPEED_STEP, 0.5) for metres, speed in bins]
    found = from_a_file(program, np.concatenate([echoes([target], 1) for target in targets]))
    assert found["time"] == pytest.approx(np.arange(len(bins)) / 25)
    assert np.column_stack([found["range"] / RANGE_STEP, found["speed"] / SPEED_STEP]) == pytest.approx(
        np.array(bins), abs=0.7
    )
    assert (found["range_low"][0] > found["range_high"][0], found["speed_low"][0] > found["speed_high"][0]) == (1, 1)


def test_targets_four_cells_apart_are_told_apart(program):
    bins = [(20, 5, 0.01), (24, 5, 0.01), (60, -9, 0.01), (60, -5, 0.005)]
    targets = [(metres * RANGE_STEP, speed * SPEED_STEP, amplitude) for metres, speed, amplitude in bins]
    assert_are_the_targets(from_a_file(program, echoes(targets, 1)), targets, [0])


def test_a_target_that_creeps_is_one_event(program):
    speeds = [0.02, -0.1, 0.5, -1, 1.4]
    found = from_a_file(program, np.concatenate([echoes([(20, each * SPEED_STEP, 0.5)], 1) for each in speeds]))
    assert found["time"] == pytest.approx(np.arange(len(speeds)) / 25)
    assert abs(found["speed"]) == pytest.approx([2 * SPEED_STEP] * len(speeds))


def test_false_alarms_are_as_likely_as_pfa_says_at_each_speed(program):
    dwells, pfa = 1000, 0.003
    # The tones are a wall alone. With no reach, each cell is a row.
    settings = [f"in/echoes.frames={dwells}", "in/echoes.tones=[{amplitude: 0.3, phase_step: 42.1875}]"]
    settings += [f"detect.pfa={pfa}", "targets.reach=0"]
    program.run(CONFIG, *SMALLER, *(f"--set={each}" for each in settings))
    speeds, counts = np.unique(np.rint(targets_found(program)["speed"] / SPEED_STEP), return_counts=True)
    assert speeds.tolist() == [*range(-16, -1), *range(2, 16)]
    rates = counts / (dwells * SAMPLES * pfa)
    # A window makes neighbouring training cells alike, which adds a few in a hundred.
    assert rates[abs(speeds) <= 4].mean() == pytest.approx(1.05, abs=0.12)
    assert rates == pytest.approx(1.05, abs=0.3)
