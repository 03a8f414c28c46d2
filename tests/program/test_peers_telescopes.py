"""baseband, `your`, astropy and pyuvdata agree with what we read and write of radio telescopes' formats."""

import warnings

import make
import numpy as np
import pytest
import test_uvh5
from outputs import contents
from program import assert_close, noise
from test_filterbanks import DESCRIBED, copy
from test_peers import peer
from test_telescope_writing import levels, write

pytestmark = pytest.mark.peers


@pytest.mark.parametrize(("channels", "bits"), [(1, 1), (4, 1), (32, 1), (1, 2), (2, 2), (8, 2), (16, 2)])
def test_mark5b_that_baseband_writes(cpu, channels, bits):
    mark5b, units = peer("baseband.mark5b"), peer("astropy.units")
    length = 80000 // (channels * bits)
    start = peer("astropy.time").Time("2014-06-13T05:30:01.99875", precision=9)
    mode = {"sample_rate": 3200 * length * units.Hz, "nchan": channels, "bps": bits}
    with mark5b.open(cpu.folder / "scan", "ws", time=start, squeeze=False, **mode) as stream:
        samples = 2 * noise((9 * length, channels), np.float32)
        stream.write(samples[: 6 * length])
        stream.write(samples[6 * length : 7 * length], valid=False)
        stream.write(samples[7 * length :])
    with mark5b.open(cpu.folder / "scan", "rs", kday=56000, squeeze=False, **mode) as stream:
        expected = stream.read()
    settings = {"channels": channels, "dtype": f"ru{bits}", "start_time": start.isot + "Z"}
    assert np.array_equal(cpu.read("scan", **settings), expected)
    assert cpu.counts() == {"frames_filled": length}
    assert "in place of" not in cpu.log
    found = cpu.info("scan", *(f"--set={key}={value}" for key, value in settings.items()))
    assert (found["sample_rate"], found["start_time"]) == (3200 * length, start.isot + "Z")


def test_your_reads_the_description_in_a_copy(cpu):
    counts = noise((40, 16), np.uint8)
    copy(cpu, make.sigproc(counts.tobytes(), nchans=16, nbits=8, mood=1.5, **DESCRIBED), meta={"ra": 180.25})
    recording = peer("your").Your(str(cpu.folder / "out.fil"))
    header = recording.your_header
    assert (header.source_name, recording.telescope_id, recording.ibeam) == ("J0437-4715", 4, 3)
    assert (header.ra_deg, header.dec_deg) == pytest.approx((180.25, -47.2525307539))
    assert np.array_equal(recording.get_data(0, 40), counts)


def read_with_baseband(path, start):
    ending = str(path[0] if isinstance(path, list) else path).rpartition(".")[2]
    with peer(f"baseband.{ending}").open(path, "rs") as stream:
        assert abs((stream.start_time - peer("astropy.time").Time(start[:-1])).sec) < 1e-10
        assert stream.sample_rate.to_value("Hz") == pytest.approx(16e6, rel=1e-15)
        return stream.read(), stream.header0


@pytest.mark.parametrize("roll", [{}, {"roll_time": "0.5ms"}])
@pytest.mark.parametrize("ending", ["dada", "vdif"])
@pytest.mark.parametrize(("shape", "iq"), [((), False), ((2,), False), ((2, 2), True), ((2, 4, 2), True)])
def test_baseband_reads_our_voltages_with_their_time(cpu, ending, shape, iq, roll):
    samples, start = noise((30_000, *shape), np.int8), "2024-07-01T23:59:59.999125000Z"
    settings = {"sample_rate": 16e6, "start_time": start, "iq": iq, "center_frequency": 1400e6, "sideband": "lower"}
    write(cpu, samples, f"out.{ending}", roll, **settings, meta={"source": "Crab #1 é"})
    paths = [str(cpu.folder / name) for name in contents(cpu.folder, "out*")]
    found, header = read_with_baseband(paths if roll else paths[0], start)
    expected = samples if ending == "dada" else levels(samples)
    assert np.array_equal(found, expected @ [1, 1j] if iq else expected)
    if ending == "dada" and len(shape) < 3:
        assert (header["FREQ"], header["BW"]) == ((1400, -16) if iq else (1396, -8))


def test_baseband_reads_psrdada_whose_length_was_not_known(cpu):
    samples, start = noise((1000, 2), np.int8), "2024-01-01T12:00:00.123456789Z"
    source = {
        "type": "file_source",
        "path": "-",
        "dtype": "i8",
        "channels": 2,
        "sample_rate": 16e6,
        "start_time": start,
    }
    data = cpu.run([source, {"type": "file_sink", "path": "-", "format": "dada"}], feed=samples.tobytes())
    assert np.array_equal(read_with_baseband(cpu.folder / cpu.write("out.dada", data), start)[0], samples)


def test_baseband_reads_the_whole_words_of_psrdada(cpu):
    samples, start = noise((1001, 2), np.int8), "2024-01-01T12:00:00Z"
    write(cpu, samples, "out.dada", sample_rate=16e6, start_time=start)
    assert np.array_equal(read_with_baseband(cpu.folder / "out.dada", start)[0], samples[:1000])


def test_baseband_reads_a_copy_of_its_own_vdif(cpu, recordings):
    cpu.run(
        [
            {"type": "file_source", "path": str(recordings / "vdif/sample.vdif")},
            {"type": "file_sink", "path": "out.vdif"},
        ]
    )
    vdif = peer("baseband.vdif")
    with vdif.open(recordings / "vdif/sample.vdif", "rs") as theirs, vdif.open(cpu.folder / "out.vdif", "rs") as ours:
        assert (ours.bps, ours.sample_rate, ours.start_time.isot) == (2, theirs.sample_rate, theirs.start_time.isot)
        assert np.array_equal(ours.read(), theirs.read())


def test_psrfits_that_your_writes(cpu):
    counts = noise((300, 16), np.uint8)
    cpu.write("in.fil", make.sigproc(counts.tobytes(), nchans=16, nbits=8, **DESCRIBED))
    your = peer("your")
    your.Writer(your.Your(str(cpu.folder / "in.fil")), outdir=str(cpu.folder), outname="made", progress=False).to_fits(
        npsub=100
    )
    theirs = your.Your(str(cpu.folder / "made.fits"))
    assert np.array_equal(cpu.read("made.fits"), counts)
    found = cpu.info("made.fits")
    assert found["axes"][0]["origin"] == pytest.approx(theirs.fch1 * 1e6)
    assert found["axes"][0]["step"] == pytest.approx(theirs.foff * 1e6)
    assert peer("astropy.time").Time(found["start_time"][:-1]).mjd == pytest.approx(theirs.tstart, abs=1e-10, rel=0)


def read_with_pyuvdata(path):
    """With all its checks on, and any warning an error."""
    pyuvdata = peer("pyuvdata")
    peer("astropy.utils.iers").conf.auto_download = False
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        data = pyuvdata.UVData.from_file(path, strict_uvw_antpos_check=True, fix_autos=False)
        data.check(check_freq_spacing=True, check_pol_spacing=True, strict_uvw_antpos_check=True, check_autos=True)
    return data


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_pyuvdata_phases_our_visibilities_to_their_source(cpu, sideband):
    coordinates, units = peer("astropy.coordinates"), peer("astropy.units")
    direction = np.array([0.3, -0.4, 0.75**0.5])
    voltages = np.repeat(test_uvh5.point_source(direction, sideband), 2, axis=1) * np.tile([1, 2j], 3)
    stages = [{"type": "fft", "size": 8}, {"type": "correlate", "count": 1000}]
    settings = {"axes": None, "sample_rate": 8e6, "center_frequency": 1400e6, "sideband": sideband}
    test_uvh5.write(cpu, voltages, *stages, meta={"polarizations": ["x", "y"], "author": "Zoë"}, **settings)
    data = read_with_pyuvdata(cpu.folder / "out.uvh5")
    assert data.get_pols() == ["xx", "yy", "xy", "yx"]
    assert np.allclose(data.telescope.get_enu_antpos(), test_uvh5.POSITIONS, rtol=0, atol=1e-6)
    when = peer("astropy.time").Time(data.time_array[0], format="jd")
    seen = {"az": np.arctan2(0.3, -0.4) * units.rad, "alt": np.arcsin(direction[2]) * units.rad}
    source = coordinates.SkyCoord(**seen, frame="altaz", obstime=when, location=data.telescope.location).icrs
    data.phase(ra=source.ra.rad, dec=source.dec.rad, cat_name="source")
    assert np.allclose(data.get_data("xx"), 1, rtol=0, atol=0.02)
    assert np.allclose(data.get_data("yy"), 4, rtol=0, atol=0.08)


@pytest.mark.parametrize(
    ("start", "ra", "dec"),
    [("2003-03-09T01:00:00", 10, -20), ("2015-09-01T09:30:00", 200, 88), ("2024-01-01T12:00:00", 300, -70)],
)
def test_a_phased_file_has_the_coordinates_that_pyuvdata_works_out(cpu, start, ra, dec):
    peer("astropy.utils.iers").conf.auto_download = False
    dut1 = float(peer("astropy.time").Time(start).delta_ut1_utc)
    meta = {"ra": ra, "dec": dec, "phased": True, "dut1": dut1, "source": "there"}
    test_uvh5.write(cpu, test_uvh5.PRODUCTS[:9], meta=meta, start_time=start + "Z", sample_rate=1e-3)
    ours = read_with_pyuvdata(cpu.folder / "out.uvh5")
    assert_close(ours.data_array, test_uvh5.as_written(test_uvh5.PRODUCTS[:9]).reshape(-1, 5, 1))
    theirs = ours.copy()
    theirs.phase(ra=np.radians(ra), dec=np.radians(dec), cat_name="again")
    limit = np.radians(1.5 / 3600)
    assert np.abs(ours.phase_center_app_dec - theirs.phase_center_app_dec).max() < limit
    assert np.abs(ours.phase_center_app_ra - theirs.phase_center_app_ra).max() * np.cos(np.radians(dec)) < limit
    assert np.abs(ours.uvw_array - theirs.uvw_array)[:, 2].max() < limit * 1000
    # pyuvdata finds north over a whole degree, which is coarse near a pole.
    coordinates = peer("astropy.coordinates")
    pair = coordinates.SkyCoord([ra, ra], [dec, dec + 1e-4], unit="deg").transform_to(coordinates.TETE(obstime=start))
    north = pair[0].position_angle(pair[1]).wrap_at("180d").rad
    assert abs(ours.phase_center_frame_pa[0] - north) * np.cos(np.radians(dec)) < limit
