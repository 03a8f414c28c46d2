"""Changes of fir's `taps` by a schedule and by commands."""

import numpy as np
import pytest
from program import SINK, assert_close, noise
from test_control import PIPED, controlled, frames_changed, scheduled
from test_filters import filtered

# Between them these take each of the GPU's methods: tiles, convolution, plain sums and cuFFT.
FILTERS = [
    (np.complex64, np.float64, 31, 1, 1),
    (np.float32, np.float64, 101, 3, 7),
    (np.float32, np.float64, 1025, 1, 1),
    (np.complex64, np.complex128, 700, 3, 2),
    (np.complex64, np.float64, 30_001, 10_007, 10_009),
    (np.complex128, np.complex128, 301, 1, 1),
]


@pytest.mark.parametrize(("dtype", "tap_type", "length", "up", "down"), FILTERS)
@pytest.mark.parametrize("engine", [{}, {"block": "8KiB", "graphs": True}, {"block": "40KiB", "fuse": False}])
def test_taps_change_at_their_step(program, dtype, tap_type, length, up, down, engine):
    samples = noise(30_011, dtype)
    taps = [noise(length, tap_type), np.abs(noise(length, float, 1)), noise(length, tap_type, 2) * 100]
    names = [program.save(f"h{i}.npy", each) for i, each in enumerate(taps)]
    stages = [
        {"type": "file_source", "path": program.save("in.npy", samples)},
        {"type": "fir", "taps": names[0], "up": up, "down": down},
        {"type": "map", "expr": "x * 2"},
        SINK,
    ]
    program.run(scheduled(stages, (5001, {"fir.taps": names[1]}), (15_003, {"fir.taps": names[2]})), engine=engine)
    steps = [-(-frame // down) for frame in (5001, 15_003)]
    assert frames_changed(program) == [step * down for step in steps]
    found, edges = program.load(), [0, steps[0] * up, steps[1] * up, None]
    for i, each in enumerate(taps):
        part = slice(edges[i], edges[i + 1])
        assert_close(found[part], 2 * filtered(each, samples, up, down)[part])


def test_fragments_in_front_of_taps_that_change(program):
    samples, taps = noise(20_000, np.int16), [noise(600, float, seed) for seed in range(2)]
    stages = [{"type": "file_source", "path": program.save("in.npy", samples)}, {"type": "fir", "taps": list(taps[0])}]
    program.run(scheduled([*stages, SINK], (77, {"fir.taps": list(taps[1])})), engine={"block": "10KiB"})
    before, after = (filtered(each, samples / 32768) for each in taps)
    assert_close(program.load(), np.concatenate([before[:77], after[77:]]))


def test_new_taps_that_are_not_negative_keep_a_power_so(program):
    powers = noise(9000, np.float32) ** 2 * (np.arange(9000) % 1500 < 100)
    smooth = list(np.hanning(1000) ** 8)
    stages = [{"type": "file_source", "path": program.save("in.npy", powers)}, {"type": "fir", "taps": [-1] * 1000}]
    program.run(scheduled([*stages, SINK], (10, {"fir.taps": smooth})))
    assert program.load()[10:].min() >= 0


def test_a_command_changes_them_and_one_that_does_not_fit_changes_nothing(program):
    stages = [PIPED, {"name": "a", "type": "fir", "taps": [1, 0, 0, 0]}, {"name": "b", "type": "fir", "to_rate": 1000}]
    process = controlled(program, [*stages, SINK])
    program.call("set", "run.sock", "a.taps=[0, 2, 0, 0]")
    for setting, message in [
        ("a.taps=[1, 2]", "must stay one row or column of 4"),
        ("a.taps=[[1, 2], [3, 4]]", "must stay one row or column of 4"),
        ("a.taps=[1, 2, 3, 1j]", "start with complex taps"),
        ("a.taps=4", "expected the taps themselves"),
        ("b.taps=[1]", "this filter is designed"),
    ]:
        program.call("set", "run.sock", setting, status=2)
        assert message in program.log
    program.finish(process, feed=np.complex64([1, 2, 3]).tobytes())
    assert program.load().tolist() == [0, 2, 4]


@pytest.mark.parametrize(
    ("taps", "up", "message"),
    [
        ([1, 2], 1, "2 taps in place of 5 taps"),
        ([1] * 9, 1, "9 taps in place of 5 taps"),
        ([1] * 6, 3, "6 taps in place of 5 taps"),
        ([1, 2, 3, 4, "5j"], 1, "complex taps"),
    ],
)
def test_check_refuses_scheduled_taps_that_do_not_fit(cpu, taps, up, message):
    stages = [{"type": "signal_source", "frames": 100}, {"type": "fir", "taps": [1] * 5, "up": up}, SINK]
    cpu.call("check", cpu.write("job.yaml", scheduled(stages, (50, {"fir.taps": taps})).encode()), status=2)
    assert message in cpu.log
