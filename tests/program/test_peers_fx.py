"""pyuvdata reads and checks what configs/fx_correlator.yaml writes, and agrees on where the source is."""

import numpy as np
import pytest
from test_fx_correlator import CONFIG, assert_flat, correlate_packets
from test_peers import peer

pytestmark = pytest.mark.peers


def read(program):
    peer("astropy.utils.iers").conf.auto_download = False
    data = peer("pyuvdata").UVData.from_file(program.folder / "visibilities.uvh5")
    assert data.check(strict_uvw_antpos_check=True)
    return data


def cross_phases(data):
    """In degrees, of each baseline at each time."""
    return np.degrees(np.angle(data.data_array[data.ant_1_array != data.ant_2_array, 16:112].sum(axis=1)))


def geometric_delays(data, ra, dec):
    """At the stream's start and a second later, by antenna."""
    coordinates, units = peer("astropy.coordinates"), peer("astropy.units")
    times = peer("astropy.time").Time("2024-01-01T12:00:00") + [0, 1] * units.s
    horizon = coordinates.AltAz(obstime=times, location=data.telescope.location)
    north, east, up = coordinates.SkyCoord(ra, dec, unit="rad").transform_to(horizon).cartesian.xyz.value
    return -np.array([east, north, up]).T @ data.telescope.get_enu_antpos().T / 299_792_458


def test_a_source_beside_the_phase_centre_is_where_pyuvdata_expects_it(program):
    program.run(CONFIG)
    assert "warning" not in program.log
    data = read(program)
    assert (data.Ntimes, data.Nbls, data.Nfreqs, data.freq_array[64]) == (8, 10, 128, 1.4e9)
    assert np.abs(cross_phases(data)).max() < 1.5
    [center] = data.phase_center_catalog.values()
    # pyuvdata works out apparent coordinates more exactly than the file has them, which turns any phases a little.
    data.phase(ra=center["cat_lon"], dec=center["cat_lat"], cat_name="again")
    turned = cross_phases(data)

    ra, dec = center["cat_lon"] + 1.2e-4, center["cat_lat"] + 6e-5
    first, later = geometric_delays(data, ra, dec)
    program.run(CONFIG, f"--set=in/sky.constants={{delay: {first.tolist()}, rate: {(later - first).tolist()}}}")
    data = read(program)
    assert np.abs(cross_phases(data)).mean() > 45
    data.phase(ra=ra, dec=dec, cat_name="source")
    assert np.abs(cross_phases(data) - turned).max() < 2


def test_lost_packets_lower_the_weights_and_not_the_amplitudes(program):
    correlate_packets(program, 0.1)
    data = read(program)
    assert_flat(data.data_array.reshape(data.Ntimes, data.Nbls, data.Nfreqs))
    assert 0.2 < data.nsample_array.min() < data.nsample_array.max() < 0.95
    assert not data.flag_array.any()
