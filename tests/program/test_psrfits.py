"""Reading PSRFITS search data."""

import json

import numpy as np
import pytest
from make_psrfits import psrfits
from program import BUILD, assert_close, noise

pytestmark = pytest.mark.skipif(
    not (BUILD / "lib/millrace/plugins/formats/psrfits.so").exists(), reason="built without libcfitsio-dev"
)
CODES = noise((4, 16, 1, 6), np.uint8)
FLAT = CODES.reshape(-1, 6)
WEIGHTS_ONLY = [{"type": "null_sink"}, {"type": "file_sink", "from": "integrate.1", "path": "out.npy"}]


def scales_for(codes):
    rows, _, polarisations, channels = codes.shape
    columns = {
        "DAT_WTS": np.abs(noise((rows, 1, 1, channels), np.float32, 1)),
        "DAT_OFFS": noise((rows, 1, polarisations, channels), np.float32, 2),
        "DAT_SCL": noise((rows, 1, polarisations, channels), np.float32, 3),
    }
    columns["DAT_WTS"][1, ..., 2] = 0
    return columns


def scaled(values, columns, zero=0.0):
    frames = ((values.astype(np.float64) - zero) * columns["DAT_SCL"] + columns["DAT_OFFS"]) * columns["DAT_WTS"]
    return frames.reshape(-1, *values.shape[2:]).squeeze()


def times_of(cpu, path):
    cpu.run([{"name": "in", "type": "file_source", "path": path}, {"type": "file_sink", "path": "out.jsonl"}])
    return np.array([json.loads(line)["time"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()])


@pytest.mark.parametrize("signed", [0, 1])
@pytest.mark.parametrize("bits", [1, 2, 4, 8])
def test_narrow_samples_get_each_rows_scales_offsets_and_weights(program, bits, signed):
    values = np.random.default_rng(bits).integers(0, 2**bits, (3, 40, 3, 7)) - signed * 2 ** (bits - 1)
    columns, zero = scales_for(values), 0 if signed else 2 ** (bits - 1) - 0.5
    data = psrfits(values.astype(np.uint8), bits, columns=columns, SIGNINT=signed, ZERO_OFF=zero)
    assert_close(program.read(data, start=3, engine={"block": 1000}), scaled(values, columns, zero)[3:])


@pytest.mark.parametrize(
    ("dtype", "cards", "shift"),
    [
        (np.int16, {}, 0),
        (np.int16, {"TZERO6": 32768}, 32768),
        (np.uint16, {}, 0),
        (np.int32, {}, 0),
        (np.int32, {"TZERO6": 2**31}, 2**31),
        (np.float32, {}, 0),
        (np.uint8, {"TZERO6": -128, "SIGNINT": 1}, -128),
    ],
)
def test_wide_samples_are_as_their_column_says(cpu, dtype, cards, shift):
    codes = noise((3, 8, 2, 19), dtype) if shift < 2**31 else (noise((3, 8, 2, 19), np.uint8) - 2.0**31).astype(dtype)
    columns = scales_for(codes)
    found = cpu.read(psrfits(codes, 8 * codes.itemsize, columns=columns, **cards))
    assert_close(found, scaled(codes.astype(np.float64) + shift, columns))


def test_a_channel_without_weight_is_zero_and_polarisations_may_share_scales(cpu):
    codes = noise((2, 4, 2, 3), np.float32)
    columns = scales_for(codes[:, :, :1])
    expected = scaled(codes, columns)
    columns["DAT_SCL"][1, ..., 2] = codes[1, ..., 2] = np.nan
    assert_close(cpu.read(psrfits(codes, 32, columns=columns)), expected)


def test_the_headers_describe_the_stream(cpu):
    primary = {"SRC_NAME": "B0329+54", "RA": "03:00:00", "DEC": "-54:30:00", "TELESCOP": "GBT", "OBSERVER": "*"}
    found = cpu.info(psrfits(noise((1, 2, 4, 6), np.uint8), primary=primary, POL_TYPE="IQUV", NSUBOFFS="*"))
    assert (found["format"], found["sample_rate"]) == ("psrfits", 1000)
    assert found["start_time"] == "2024-01-01T12:00:00.250000000Z"
    assert found["meta"] == {"source": "B0329+54", "ra": 45, "dec": -54.5, "telescope": "GBT"}
    stokes, frequency = found["axes"]
    assert (stokes["name"], stokes["values"]) == ("stokes", list("IQUV"))
    assert (frequency["origin"], frequency["step"]) == (1500e6, -2e6)


def test_frequencies_are_even_but_for_rounding_or_else_are_listed(cpu):
    def axis(mhz, **cards):
        return cpu.info(psrfits(CODES, columns={"DAT_FREQ": np.tile(mhz, (4, 1))}, **cards))["axes"][0]

    rising = axis((1400 + 0.01 * np.arange(6)).astype(np.float32), CHAN_BW=-0.01)
    assert (rising["origin"], rising["step"]) == (pytest.approx(1400e6, abs=100), 1e4)
    assert axis(1400 + 3.0 * np.arange(6))["step"] == 3e6
    uneven = np.array([100.0, 101, 102, 110, 111, 112])
    assert axis(uneven)["values"] == list(uneven * 1e6)


@pytest.mark.parametrize(
    ("middles", "earlier", "start"),
    [
        (np.arange(10.5, 14), 10, "410"),
        (np.arange(10.5, 14), 0, "410"),
        (np.arange(0.5, 4), 10, "410"),
        (np.arange(10.0, 14), 10, "410"),
        (np.zeros(4), 10, "410"),
        (None, 10, "410"),
        (np.arange(0.75, 4), 0, "254"),
    ],
)
def test_the_start_is_by_offs_sub_or_else_by_nsuboffs(cpu, middles, earlier, start):
    columns = {"OFFS_SUB": None if middles is None else (middles * 0.016).astype(np.float32)}
    found = cpu.info(psrfits(CODES, columns=columns, NSUBOFFS=earlier))
    assert (found["start_time"], found["frames"]) == (f"2024-01-01T12:00:00.{start}000000Z", 64)
    assert "captures" not in found


def test_a_few_missing_rows_are_a_gap_and_many_are_a_jump(cpu):
    data = psrfits(CODES, numbers=[0, 3, 4, 2004])
    assert np.array_equal(cpu.read(data), np.insert(FLAT, [16] * 32, 0, axis=0))
    assert cpu.counts() == {"frames_filled": 32, "frames_skipped": 1999 * 16}
    assert np.allclose(times_of(cpu, "recording"), np.r_[0:80, 2004 * 16 : 2005 * 16] / 1000, rtol=0, atol=1e-9)
    cpu.run(
        [
            {"type": "file_source", "path": "recording"},
            {"type": "integrate", "count": 64},
            {"type": "file_sink", "path": "out.npy"},
        ]
    )
    assert_close(cpu.load()[0], FLAT[:32].mean(0))


def test_several_files_are_one_stream(cpu):
    for number, first in enumerate([0, 4, 12]):
        cpu.write(f"part{number}.sf", psrfits(CODES + number, numbers=first + np.arange(4), NSUBOFFS=first))
    cpu.write("part3.sf", psrfits(CODES[:0], NSUBOFFS=16))
    assert np.array_equal(cpu.read("part*.sf"), np.concatenate([FLAT, FLAT + 1, FLAT + 2]))
    assert np.allclose(times_of(cpu, "part*.sf"), np.r_[0:128, 192:256] / 1000, rtol=0, atol=1e-9)


def test_a_file_gives_the_frames_that_it_has(cpu):
    whole = psrfits(CODES)
    end = whole.rindex(FLAT[-1].tobytes()) + 6
    assert np.array_equal(cpu.read(whole[: end - 20]), FLAT[:-4])
    assert cpu.counts() == {"frames_missing": 4}
    assert np.array_equal(cpu.read(psrfits(CODES, NSTOT=53)), FLAT[:53])
    assert np.array_equal(cpu.read(psrfits(CODES, NAXIS2=0)), FLAT)
    assert cpu.counts() == {}


@pytest.mark.parametrize("name", ["!a+1", "b(c).fits", "stdin", "mem:", "~d.gz"])
def test_a_path_is_only_a_path(cpu, name):
    assert np.array_equal(cpu.read(cpu.write(name, psrfits(CODES))), FLAT)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (psrfits(CODES, primary={"OBS_MODE": "PSR"}), "fold-mode"),
        (psrfits(CODES)[:8640], "no SUBINT"),
        (psrfits(CODES)[:9000], "ends inside its header"),
        (psrfits(CODES, NSBLK=17), "bytes of DATA"),
        (psrfits(CODES, NBITS=3), "NBITS"),
        (psrfits(CODES, NCHAN=None), "no NCHAN"),
        (psrfits(CODES, TBIN="soon"), "TBIN"),
        (psrfits(CODES, TFIELDS=10**9), "TFIELDS"),
        (psrfits(CODES, NAXIS1=60), "within a row"),
        (psrfits(CODES, TFORM1="1?"), "CFITSIO cannot read"),
        (psrfits(CODES, columns={"DAT_SCL": np.ones((4, 5), np.float32)}), "DAT_SCL"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(cpu, data, cause):
    assert cause in cpu.read(data, status=2)


@pytest.mark.parametrize("polarisations", [1, 2])
def test_a_zero_weight_is_a_gap_unless_its_channel_never_has_any(cpu, polarisations):
    codes = noise((4, 16, polarisations, 6), np.uint8)
    weights = np.ones((4, 6), np.float32)
    weights[:, 0] = weights[1] = weights[2:, 3] = weights[:2, 4] = 0
    for name, rows in [("a.sf", [0, 1]), ("b.sf", [2, 3])]:
        (cpu.folder / name).write_bytes(psrfits(codes[rows], numbers=rows, columns={"DAT_WTS": weights[rows]}))
    mean = {"type": "integrate", "count": "all"}
    cpu.run([{"type": "file_source", "path": "*.sf"}, mean, {"type": "file_sink", "path": "out.npy"}])
    sums = (codes * weights[:, None, None]).sum((0, 1))
    assert_close(cpu.load()[0], (sums / (16 * weights.sum(0)).clip(1)).squeeze())
    (cpu.folder / "c.sf").write_bytes(psrfits(codes, columns={"DAT_WTS": weights[[0] * 4]}))
    cpu.run([{"type": "file_source", "path": "c.sf"}, mean | {"weights": True}, *WEIGHTS_ONLY])
    assert (cpu.load() == 1).all()
