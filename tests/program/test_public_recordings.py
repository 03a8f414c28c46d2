"""Files that other people made give the values that their origins state."""

import make
import numpy as np
import pytest
from scipy.io import wavfile

REFUSED = {
    "wav/test-44100Hz-le-1ch-4bytes-early-eof-no-data.wav": "no data chunk",
    "wav/test-44100Hz-le-1ch-4bytes-incomplete-chunk.wav": "ends before its fmt chunk",
    "wav/test-8000Hz-le-1ch-1byte-ulaw.wav": "mu-law",
    "wav/test-8000Hz-le-3ch-5S-24bit-inconsistent.wav": "block size of 4 bytes",
    "npy/structured.npy": "records",
    "raw/modes1.bin": "dtype",
    "sigmf/meta_only/ntia.sigmf-meta": "'rf16'",
    "sigmf/meta_only/30720KSPS_dl_signal.sigmf-meta": "ci32 samples at 30720000 Hz, but its data file",
    "sigmf/meta_only/772850KHz_3840KSPS_low_gain.sigmf-meta": "ci32 samples at 3840000 Hz, but its data file",
    "sigmf/meta_only/prbs15-2M-20dB.sigmf-meta": "cf32 samples at 2000000 Hz, but its data file",
    "vdif/sample_vlbi.vdif": "threads 1 and 0 are 14352384 s apart",
    "guppi/sample_blc.raw": "no data",
    "guppi/sample_vegas.raw": "truncated",
    "vita49/Example1_1Msps_8bits.pcapng": "udp_source replays",
}
KIWI = "wav/20171127T104156Z_77500_DF0KL_iq.wav"


def readable(recordings, pattern):
    return [
        path for path in sorted(recordings.glob(pattern)) if str(path.relative_to(recordings)) not in [*REFUSED, KIWI]
    ]


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_broken_or_unknown_is_refused_by_cause(cpu, recordings, name):
    assert (recordings / name).exists()
    assert REFUSED[name] in cpu.read(recordings / name, status=2)


def test_npy_equals_numpy(program, recordings):
    paths = readable(recordings, "npy/*.npy")
    assert len(paths) == 13
    for path in paths:
        assert np.array_equal(program.read(path), np.atleast_1d(np.load(path)), equal_nan=True)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_wav_equals_scipy(program, recordings):
    paths = readable(recordings, "wav/*.wav")
    assert len(paths) == 20
    for path in paths:
        # Older SciPy reads no RF64.
        rate, expected = wavfile.read(str(path).replace("-rf64", ""))
        assert np.array_equal(program.read(path), expected)
        assert ("warning" in program.log) == ("early-eof" in path.name)
        assert program.info(path)["sample_rate"] == rate


@pytest.mark.parametrize(
    ("name", "frames", "sums"),
    [
        (KIWI, 351744, [-15128924, 206432608]),
        ("sigmf/sigmf_logo", 288000, [-14266661, 347585780]),
        ("sigmf/test1.sigmf-meta", 2048, 258849),
        ("sigmf/sample.sigmf-data", 16, 120),
        ("raw/fsk.complex", 67912, -0.3600888766 - 2.441518258j),
        ("raw/three_channels.complex", 800, -0.0006677359343 + 0.0001068633669j),
        ("raw/ook_overshoot.complex16s", 311736, [-4505161, -3137258]),
    ],
)
def test_sums(program, recordings, name, frames, sums):
    found = program.read(recordings / name)
    assert len(found) == frames
    assert np.allclose(found.sum(axis=0, dtype=np.complex128), sums, rtol=1e-9, atol=0)


def test_vdif(program, recordings):
    found = program.read(recordings / "vdif/sample.vdif")
    assert found.shape == (40000, 8)
    assert found[:12, [1, 0, 3]].astype(int).T.tolist() == [
        [1, 1, 1, -3, 1, 1, -3, -3, -3, 3, 3, -1],
        [-1, -1, 3, -1, 1, -1, 3, -1, 1, 3, -1, 1],
        [-1, 1, -1, 1, -3, -1, 3, -1, 3, -3, 1, 3],
    ]
    assert np.allclose(program.read(recordings / "vdif/sample_mwa.vdif")[0] * 35.5, [73.5 + 124.5j, 96.5 - 102.5j])
    found = program.read(recordings / "vdif/sample_bps1.vdif")
    assert (found.shape, make.pack(found[0] > 0, 1)) == ((8000, 16), b"\x91\x8a")


def test_dada(program, recordings):
    found = program.read(recordings / "dada/sample.dada")
    assert (found.shape, found[2].tolist()) == ((16000, 2, 2), [[-105, 60], [85, -15]])
    assert found[:, 0].sum(axis=0).tolist() == [-8870, -7748]
    found = program.read(recordings / "dada/sample_mkbf.dada")
    assert (found.shape, found[:2, 0, 0].ravel().tolist()) == ((256, 2, 1024, 2), [-1, -3, -6, -7])


def test_guppi(program, recordings):
    found = program.read(recordings / "guppi/sample_puppi.raw") @ [1, 1j]
    assert found.shape == (3904, 2, 4)
    assert found[0].tolist() == [[-7 + 12j, -32 - 10j, -17 + 25j, 16 - 5j], [14 + 21j, -5 - 7j, 19 - 8j, 7 + 7j]]


def test_sigproc(program, recordings):
    found = program.read(recordings / "sigproc/parkes_2bit.fil")
    assert (found.shape, found[0, :8].tolist(), found.sum()) == ((4096, 832), [1, 2, 2, 0, 2, 2, 2, 3], 5150964)
    path = recordings / "sigproc/small.fil"
    assert np.array_equal(program.read(path), np.fromfile(path, np.uint8, offset=389).reshape(10, 336))
