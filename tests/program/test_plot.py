import numpy as np
import pytest
from PIL import Image
from program import noise

# The inside of a lone panel.
PANEL = np.s_[44 : 44 + 512, 88 : 88 + 1024]


def draw(program, stages, **settings):
    program.run([*stages, {"type": "plot_sink", "path": "out.png"} | settings])
    with Image.open(program.folder / "out.png") as picture:
        return np.asarray(picture.convert("RGB"), int)


def burst(frames=1_000_000):
    """A quarter of the way up the band, from half to three quarters of the time."""
    tone = {"frequency": -250e3, "amplitude": 0.5, "delay": frames / 2e6, "width": frames / 4e6, "period": 1e3}
    return {"type": "signal_source", "sample_rate": 1e6, "frames": frames, "noise": 0.01, "tones": [tone]}


@pytest.mark.parametrize(
    "stages",
    [
        [],
        [{"type": "fft", "size": 256, "window": "hann"}],
        [{"type": "fft", "size": 4096, "window": "hann", "shift": True}, {"type": "power", "db": True}],
        [
            {"type": "pfb", "channels": 256},
            {"type": "slice", "step": -1},
            {"type": "map", "expr": "200 + 20*log10(abs(x))"},
        ],
    ],
)
def test_a_waterfall_shows_a_burst_at_its_time_and_frequency(program, stages):
    lightness = draw(program, [burst(), *stages]).sum(axis=2)
    rows, columns = np.nonzero(lightness[PANEL] > 0.9 * lightness[PANEL].max())
    assert (rows.min(), rows.max(), np.median(columns)) == pytest.approx((256, 384, 256), abs=4)
    # Labels below and beside it, and a colour bar that is light at the top.
    assert (lightness[562:, 88:1112] < 300).sum() > 100
    assert (lightness[PANEL[0], :80] < 300).sum() > 100
    assert lightness[50, 1150] > lightness[300, 1150] > lightness[550, 1150]


@pytest.mark.parametrize(("op", "level"), [("mean", -26.02), ("max", -20)])
@pytest.mark.parametrize("db", [False, True])
def test_a_spectrum_shows_the_level_in_db(cpu, op, level, db):
    power = np.full((4000, 64), 1e-7, np.float32)
    power[::4, 48] = 0.01
    source = {"type": "file_source", "path": cpu.save("in.npy", 10 * np.log10(power) if db else power)}
    picture = draw(cpu, [source], kind="spectrum", min=-80, max=0, op=op, db=db)[PANEL]
    rows, columns = np.nonzero(picture[..., 2] - picture[..., 0] > 40)
    assert (rows.min(), columns[rows.argmin()]) == pytest.approx((-level / 80 * 512, 48.5 * 16), abs=2)


@pytest.mark.parametrize("kind", ["waterfall", "spectrum"])
@pytest.mark.parametrize(
    "samples",
    [
        np.zeros((0, 32)),
        np.zeros((5, 32)),
        np.full((5, 32), np.nan),
        noise((5, 3, 32), np.float32),
        noise((1, 1), np.uint8),
    ],
    ids=["empty", "zeros", "nan", "negative", "one value"],
)
def test_any_input_gives_a_picture(cpu, kind, samples):
    picture = draw(cpu, [{"type": "file_source", "path": cpu.save("in.npy", samples)}], kind=kind, title="<é> 100%s")
    assert (picture[:35, :300] < 100).any()


@pytest.mark.parametrize(
    ("shape", "settings", "cause"),
    [
        ([17, 8], {}, "17 panels"),
        ([8], {"path": "out.jpg"}, "should end in .png"),
        ([8], {"min": 1, "max": 0}, "min must be below max"),
    ],
)
def test_what_cannot_be_drawn_is_refused(cpu, shape, settings, cause):
    cpu.run([{"type": "signal_source", "shape": shape}, {"type": "plot_sink", "path": "out.png"} | settings], status=2)
    assert cause in cpu.log


def test_each_channels_spectrum_lies_at_its_own_frequency(cpu):
    tone = {"frequency": 0.3125, "amplitude": 1}
    stages = [{"type": "signal_source", "sample_rate": 1, "frames": 4096, "noise": 0.001, "tones": [tone]}]
    picture = draw(cpu, [*stages, {"type": "pfb", "channels": 4, "taps": 16}], kind="spectrum", size=64)[PANEL]
    rows, columns = np.nonzero(np.ptp(picture, axis=2) > 60)
    assert columns[rows.argmin()] == pytest.approx((0.3125 + 0.625) * 1024, abs=6)
