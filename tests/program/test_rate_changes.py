"""Stages behind a sender whose rate changes: each is right afterwards, or ends the run and says why."""

import numpy as np
import pytest
import wire
from program import SINK, assert_close
from receive import receive

# A quarter of a turn in each sample.
TONE = np.tile(np.array([[9000, 0], [0, 9000], [-9000, 0], [0, -9000]], ">i2"), (25, 1)).tobytes()
SETTINGS = {"protocol": "vita49", "dtype": "ci16", "sample_rate": 1000}
FFT = {"type": "fft", "size": 4}
FOLD = {"type": "fold", "period": 1, "bins": 4}
DENSITY = {"scaling": "density"}


def packets(rate):
    """1000 frames at 1 kHz, and then 1000 at this rate."""
    news = wire.vita49(wire.context(16, rate, 10**8)[28:], 1, 10**12, kind=4)
    before = [wire.vita49(TONE, i, i * 10**11) for i in range(10)]
    after = [wire.vita49(TONE, 10 + i, 10**12 + round(i * 10**14 / rate)) for i in range(10)]
    return [wire.context(16, 1000, 10**8), *before, news, *after]


@pytest.mark.parametrize(
    ("stages", "cause"),
    [
        ([FFT | DENSITY], "changes to 2 kHz at frame 1000, and the density is worked out for 1 kHz"),
        ([{"type": "frame", "size": 4}, {"type": "fft", "axis": 0} | DENSITY], "the density is worked out for 250 Hz"),
        ([{"type": "iir", "lowpass": 100}], "lowpass is worked out for 1 kHz"),
        ([{"type": "fir", "bandpass": [100, 200]}], "the filter is worked out for 1 kHz"),
        ([{"type": "fir", "to_rate": 400}], "the filter is worked out for 1 kHz"),
        ([{"type": "mix", "frequency": 100}, FFT], "the shift is worked out for 1 kHz"),
        ([FFT, {"type": "map", "expr": "x * frequency"}], "the axis 'frequency' is worked out for 250 Hz"),
        ([FFT, {"type": "power"}, FOLD | {"dm": 1}], "each channel's delay is worked out for 250 Hz"),
        ([FFT, FFT | {"delays": 1e-3}], "each channel's fringe is worked out for 250 Hz"),
    ],
)
def test_what_was_worked_out_for_the_first_rate_ends_the_run(program, stages, cause):
    receive(program, packets(2000), SETTINGS, *stages, SINK, status=1)
    assert cause in program.log


def test_a_change_in_the_last_step_of_a_replayed_block_is_seen(program):
    # Each block is one frame of 144 samples, and the change lies within the seventh.
    stages = {"type": "frame", "size": 144}, {"type": "fft", "axis": 0} | DENSITY, SINK
    receive(program, packets(2000), SETTINGS, *stages, status=1, engine={"block": 8 * 144, "graphs": True})
    assert "the density is worked out for" in program.log


def test_a_rate_within_a_crystals_error_is_the_same(program):
    assert len(receive(program, packets(1000.0625), SETTINGS, {"type": "iir", "lowpass": 100}, SINK)) == 2000


def test_fm_follows_the_rate(program):
    found = receive(program, packets(2000), SETTINGS, {"type": "demodulate"}, SINK)
    assert_close(found, np.r_[0, [250] * 999, [500] * 1000])


def test_fold_follows_the_rate(program):
    found = receive(program, packets(2000), SETTINGS, {"type": "map", "expr": "t % 1"}, FOLD, SINK)
    times = np.r_[np.arange(1000) / 1000, np.arange(1000) / 2000]
    assert_close(found[0], np.array([times[times // 0.25 == each].mean() for each in range(4)]))


def test_delays_follow_the_rate(program):
    # The fringe is whole turns, and the tone is at a quarter of the rate.
    found = receive(program, packets(2000), SETTINGS, FFT | {"delays": 2.5e-4, "max_delay": 0.004}, SINK)
    assert np.angle(found[[100, 400], 1]) / (2 * np.pi) == pytest.approx([250 * 2.5e-4, 500 * 2.5e-4], abs=1e-5)


def test_stages_that_know_no_hertz_go_on(program):
    stages = {"type": "iir", "sos": [2, 0, 0, 1, 0, 0]}, {"type": "fir", "taps": [0.5]}, FFT | {"scaling": "spectrum"}
    found = receive(program, packets(2000), SETTINGS, *stages, SINK)
    assert_close(found, np.tile([0, 9000 / 32768, 0, 0], (500, 1)))
