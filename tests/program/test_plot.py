import json

import make
import numpy as np
import pytest
from PIL import Image
from program import noise, wait_until
from watch import Site

# The inside of a lone panel.
PANEL = np.s_[44 : 44 + 512, 88 : 88 + 1024]


def draw(program, stages, **settings):
    program.run([*stages, {"type": "plot_sink", "path": "out.png"} | settings])
    return load(program)


def load(program):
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
        ([], {"db": True}, "no effect on samples"),
        ([32], {"db": False}, "no effect on complex ones"),
        ([32], {"window": "hann"}, "window has no effect"),
        ([], {"window": "hannn"}, "unknown window"),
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


def recording(program, samples, captures=({"sample_start": 0},), gaps=(), datatype="cf32_le"):
    """At 1 MS/s. Each gap is a start, a count and a comment."""
    meta = json.loads(make.sigmf(datatype, captures, sample_rate=1e6, num_channels=samples[0].size))
    keys = ("core:sample_start", "core:sample_count", "core:comment")
    meta["annotations"] = [dict(zip(keys, gap, strict=True)) | {"core:label": "gap"} for gap in gaps]
    program.write("in.sigmf-data", samples.tobytes())
    return {"type": "file_source", "path": program.write("in.sigmf-meta", json.dumps(meta).encode())}


def tone(turns, frames=1 << 16):
    return np.exp(2j * np.pi * turns * np.arange(frames)).astype(np.complex64)


def peak_of_line(picture):
    """The level, on an axis from -20 to 12 dB, and the column."""
    rows, columns = np.nonzero(picture[PANEL][..., 2] - picture[PANEL][..., 0] > 40)
    return 12 - rows.min() / 16, columns[rows.argmin()]


LINE = {"kind": "spectrum", "min": -20, "max": 12}
EMPTY = 0x99
# Above this, the colour is the lightest.
LOUD = {"min": -30, "max": -0.1}


def is_loud(picture):
    return (picture == [0xFF, 0xFB, 0xD0]).all(axis=2)


@pytest.mark.parametrize(
    ("samples", "window"),
    [
        (tone(1 / 8), {}),
        (tone(1 / 8), {"window": "none"}),
        (tone(1 / 8).real, {}),
        (tone(1 / 8).real, {"window": ["kaiser", 8]}),
        (tone(0).real, {}),
        (tone(1 / 2).real, {"window": "none"}),
    ],
)
def test_a_full_scale_tone_is_at_0_db(program, samples, window):
    source = {"type": "file_source", "path": program.save("in.npy", samples)}
    assert peak_of_line(draw(program, [source], **LINE, **window))[0] == pytest.approx(0, abs=0.15)


def test_a_tone_keeps_its_level_where_bins_share_a_pixel(cpu):
    source = recording(cpu, np.stack([tone(1 / 8)] * 2, 1))
    assert is_loud(draw(cpu, [source], **LOUD)[66 : 66 + 512, 88 : 88 + 512]).any(axis=1).all()


def test_the_live_page_has_the_true_level(cpu):
    tones = [{"frequency": 125e3, "amplitude": 1}]
    source = {"type": "signal_source", "dtype": "f32", "sample_rate": 1e6, "noise": 0, "tones": tones}
    site = Site(cpu.start([source, {"type": "plot_sink", "path": "out.png", "size": 16384}], "--metrics=0"))
    wait_until(lambda: json.loads(site.ask("/page-data")[1])["pictures"])
    levels = json.loads(site.ask("/page-data")[1])["pictures"][0]["rows"][0]["levels"]
    assert max(level for level in levels if level is not None) == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("block", [10_000, 1 << 20])
def test_each_capture_is_drawn_at_its_own_time_and_frequency(cpu, block):
    """The second is a band higher, and comes after a pause as long as each of them."""
    captures = [{"sample_start": 0, "frequency": 100e6}, {"sample_start": 1 << 16, "frequency": 101e6}]
    captures[1]["global_index"] = 1 << 17
    stages = [recording(cpu, tone(1 / 4, 1 << 17), captures), {"type": "plot_sink", "path": "out.png"} | LOUD]
    cpu.run(stages, engine={"block": block})
    picture = load(cpu)[PANEL]
    rows, columns = np.nonzero(picture.sum(axis=2) > 500)
    assert set(zip(rows, columns, strict=True)) >= {(row, 384) for row in range(171)} | {
        (row, 896) for row in range(341, 512)
    }
    assert abs(columns - np.where(rows < 256, 384, 896)).max() <= 1
    assert all((part == EMPTY).all() for part in (picture[171:341], picture[:171, 512:], picture[341:, :512]))


def test_far_off_tunings_get_a_section_each_and_no_spectrum_mixes_them(cpu):
    captures = [{"sample_start": 0, "frequency": 100e6}, {"sample_start": 8700, "frequency": 433e6}]
    samples = np.r_[tone(-1 / 4, 8700), tone(1 / 4, 7684)]
    lightness = draw(cpu, [recording(cpu, samples, captures)], min=-30, max=-3)[PANEL].sum(axis=2)
    lightness[:, 505:519] = 0
    rows, columns = np.nonzero(lightness > 500)
    assert set(rows) == set(range(256)) | set(range(288, 512))
    assert abs(columns - np.where(rows < 256, 506 / 4, 518 + 506 * 3 / 4)).max() <= 2


def test_a_lower_sideband_is_drawn_at_its_true_frequency(program):
    data = make.dada(tone(1 / 4).tobytes(), NBIT=-32, NPOL=1, BW=-2)
    picture = draw(program, [{"type": "file_source", "path": program.write("in.dada", data)}], **LINE)
    assert peak_of_line(picture) == (pytest.approx(0, abs=0.15), pytest.approx(256, abs=2))


@pytest.mark.parametrize(
    "stages",
    [[], [{"type": "fft", "size": 1024, "norm": "forward"}, {"type": "power", "db": True}]],
    ids=["samples", "dB"],
)
def test_what_was_lost_is_left_out_of_the_mean(program, stages):
    samples = tone(1 / 8)
    gaps = [(start, 3000, "Lost") for start in range(500, 60_000, 6000)]
    for start, count, _ in gaps:
        samples[start : start + count] = 0
    picture = draw(program, [recording(program, samples, gaps=gaps), *stages], **LINE)
    assert peak_of_line(picture)[0] == pytest.approx(0, abs=0.15)


def test_a_dead_channel_is_empty_and_leaves_the_other_panel_whole(program):
    samples = np.stack([tone(1 / 8)] * 2, 1)
    samples[1 << 15 :, 1] = 0
    picture = draw(program, [recording(program, samples, gaps=[(1 << 15, 1 << 15, "Lost: channels 1")])], **LOUD)
    whole, dead = (picture[66 : 66 + 512, left : left + 512] for left in (88, 696))
    assert is_loud(whole).any(axis=1).all()
    assert np.array_equal(dead[:256], whole[:256])
    assert (dead[256:] == EMPTY).all()


def test_flawed_values_are_drawn_if_there_are_no_others(cpu):
    source = recording(cpu, tone(1 / 8), gaps=[(0, 1 << 16, "Affected by a loss")])
    assert peak_of_line(draw(cpu, [source], **LINE))[0] == pytest.approx(0, abs=0.15)


def test_counts_are_drawn_as_they_are(cpu):
    counts = np.ones((10, 64), np.uint8)
    counts[:, 16] = 10
    source = {"type": "file_source", "path": cpu.write("in.fil", make.sigproc(counts.tobytes(), nchans=64, nbits=8))}
    assert peak_of_line(draw(cpu, [source], **LINE)) == (pytest.approx(10, abs=0.15), pytest.approx(47.5 * 16, abs=2))
