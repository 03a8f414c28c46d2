"""Small inputs for each fuzz target to start from."""

import io
import json
import struct
import tarfile
from pathlib import Path

import foreign
import h5py
import heaps
import make
import make_sdr
import numpy as np
import wire
from make_psrfits import psrfits
from program import ROOT, noise
from test_as_typed import CONFIG, TABLES
from test_wav import XML
from test_wav_tags import GUANO, bext, info

SAMPLES = noise((12, 2), np.int16)
INCLUDING = b"""vars: {rate: 2.4 MS/s, bin-count: 4Ki, width: "${rate / bin-count}"}
stages:
  - {include: part.yaml, name: a, from: [x, y.1], place: cpu, rank: 1, vars: {n: "${-(1e-3 s + 0x10 / width) * rate}"}}
  - {include: part.yaml, overflow: drop}
---
vars: {n: 8}
stages: [{type: fft, from: input.1, size: "${n - 1}", path: "${config_dir}/${ranks * 2 MiB}"}]
"""


def vdif(bits, threads, channels, parts, **options):
    codes = noise((4 * 160, threads, channels, parts), np.uint8) >> (8 - bits)
    return b"".join(make.vdif_packets(codes, bits, 160 if bits < 8 else 16, 3, first=1, **options).values())


def mark5b(*slots, **options):
    return b"".join(make.mark5b_packet(np.zeros(40000), 2, slot, 25, **options) for slot in slots)


def described_sigmf():
    point = {"type": "Point", "coordinates": [1, 2]}
    meta = json.loads(make.sigmf("cf32", [{"sample_start": 0, "geolocation": point}], num_channels=2, hw="a"))
    meta["global"] |= {"millrace:meta": {"ra": 1}, "millrace:values": "dB", "sdrangel:rx_bits": 24}
    for axis in ({"name": "a", "unit": "Hz", "origin": 0, "step": 1, "period": 2}, {"values": ["a", "b"]}):
        meta["global"]["millrace:axis"] = axis
        yield json.dumps(meta).encode()
    yield json.dumps({"_metadata": meta}).encode()


def recordings():
    captures = [{"sample_start": 0, "frequency": 1e6, "datetime": "2020-01-01T00:00:00.5Z", "header_bytes": 4}]
    captures += [{"sample_start": 3, "global_index": 9, "datetime": "2020-01-01T00:00:01+01:00", "header_bytes": 2}]
    extensions = [{"name": "antenna", "optional": False}, {"name": "x", "optional": True}]
    meta = make.sigmf(
        "ci16_be", captures, sample_rate=10, num_channels=2, trailing_bytes=1, offset=0, extensions=extensions
    )
    members = {"é" * 60 + "/a.sigmf-data": SAMPLES.tobytes(), "é" * 60 + "/a.sigmf-meta": meta}
    long_size = make.chunk(b"ds64", struct.pack("<3QI", 0, 18, 0, 0))
    comment = "Millrace: sample_rate=8000.25 center_frequency=5.8e9 zero=128"
    voltages = noise((20, 2, 4, 2), np.int8)
    cards = [
        {},
        {"DIRECTIO": 1, "NANTS": 2, "PIPERBLK": 3, "SYNCTIME": 9},
        {"PKTFMT": "'SIMPLE'", "NBITS": 4, "NPOL": 2},
        {"NBITS": 2, "RA_STR": "'01:02:03'", "DEC": 4.5},
    ]
    return {
        "npy": [make.npy(SAMPLES), make.npy(np.asfortranarray(noise((3, 2, 2)).astype(">c8")), (2, 0))],
        "wav": [
            make.wav(SAMPLES, before=make.auxi(1, 2020, 1, 1, 1, 1, 1, 1, 1), after=make.chunk(b"data", b"abcde")),
            make.wav(SAMPLES.astype(np.float32), before=make.chunk(b"auxi", XML.encode()), size=0),
            make.wav(SAMPLES, before=bext(reference=9) + info(IART="a", ICMT="b", MLRC='{"ra": [1]}'), after=GUANO),
            make.wav(SAMPLES.astype(np.uint8), before=make.comment(comment)) * 2,
            make.riff(long_size, make.wav_format(3, 3), make.chunk(b"data", bytes(18), size=2**32 - 1), kind=b"RF64"),
            make.riff(
                make.wav_format(1, 5, order=">", extensible=True), make.chunk(b"data", bytes(15), ">"), kind=b"RIFX"
            ),
        ],
        "flac": [make.flac(SAMPLES, [5, 4, 3]), b"ID3\4\0\0\0\0\0\1x" + make.flac(SAMPLES[:, :1], [6, 6])[:-3]],
        "psrfits": [
            psrfits(noise((3, 4, 2, 3), np.uint8), 2, [1, 3, 2000], ZERO_OFF=1.5, NSTOT=11, POL_TYPE="AABB"),
            psrfits(noise((2, 2, 1, 2), np.int16), 16, columns={"DAT_SCL": np.ones((2, 2), np.float32)}, NAXIS2=0),
        ],
        "csv": [
            b'Log\r\ntime,a,"b,\r\n""c"""\r\n(ms),V,V\r\n0,1.50,2\r\n10,NA,nan\r\n20,2.50,3\r\n30,1,1\r\n50,1,1\r\n60,1,',
            "sep=;\nDatum;Zeit;x\n31.01.2024;23:59:59,5;0,5\n01.02.2024;00:00:00,0;-1\n".encode("utf-16"),
            b"# t  x\n1711368000.0 1e3\n1711368000.5 2\n1711368001.0 3\n",
            b",when,x\n0,03/03/24 11:59 PM,1\n1,03/04/24 12:00 AM,2\n2,2024-03-04T00:01:00+01:00,3\n",
            b"frame,value_0_5Hz_re,value_0_5Hz_im,value_0_7Hz_re,value_0_7Hz_im\n0,1,2,3,4\n5,1,2,3,4\n",
        ],
        "sigmf": [meta, make.sigmf("ru8", dataset="pair.sigmf-data"), *described_sigmf()],
        "tar": [
            make.tar(members, form)[:6144] for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT)
        ],
        "dada": [
            make.dada(bytes(48), 600, NCHAN=3, ORDER="TFP", MJD_START="58000.12345678901234", OBS_OVERLAP=12) * 2,
            make.dada(bytes(2100), 600, INSTRUMENT="MKBF", NBIT=16, ENDIAN="BIG", PICOSECONDS=5),
        ],
        "guppi": [b"".join(make.guppi_blocks(voltages, 4, 1, **each)[::2]) for each in cards],
        "vdif": [vdif(2, 2, 1, 1, khz=4), vdif(3, 1, 1, 2, legacy=True), vdif(8, 3, 2, 2), vdif(1, 1, 4, 1, khz=2)],
        "sigproc": [
            make.sigproc(bytes(30), nchans=3, nifs=2, nbits=2, signed=b"\1", npuls=bytes(8)),
            make.sigproc(bytes(30), ">", nbits=16, FREQUENCY_START=b"", fchannel=1.0, FREQUENCY_END=b""),
            make.sigproc(bytes(30), nchans=3, nbits=8, nsamples=11, src_raj=1234.5, mood=1.0, site="here") * 2,
        ],
        "mark5b": [mark5b(23, 24, 26)],
        "mark5b_rate": [mark5b(0, 2, 900), b"cut" + mark5b(24, 25, plain=True)],
    }


def radio_recordings():
    keywords = [("RF_FREQ", 1e6), ("A", "text"), ("A", np.int16([1, 2]))]
    framed = {"type": 2000, "subsize": 4, "x": (-2, 1, 3), "y": (0, 1, 1), "keywords_first": True}
    extras = {"rx_freq": 1e6, "a": (1, "b", {"c": True}), "v": struct.pack(">BBIB3x", 10, 2, 1, 1)}
    segments = [(SAMPLES, 5, 0.5, extras), (SAMPLES[:0],), (SAMPLES, make_sdr.NOON, 0.0, None, True)]
    return {
        "blue": [
            make_sdr.blue(SAMPLES, "CI", keywords=keywords, main="TC_PREC=1e-9", timecode=2e9),
            make_sdr.blue(SAMPLES.astype(">i2"), "2I", ">", keywords, **framed),
        ],
        "sdriq": [make_sdr.sdriq(SAMPLES), make_sdr.sdriq(SAMPLES.astype(np.int32), make_sdr.NOON * 1000)],
        "gnuradio": [b"".join(make_sdr.gnuradio(*segment) for segment in segments)],
        "gnuradio_hdr": [b"".join(make_sdr.gnuradio_header(*segment) for segment in segments)],
        "names": [
            b"2024-01-01_12-00-02-250_2400000SPS_137900000Hz.s8",
            b"g001_433.92M_250k.cu8",
            b"gqrx_20240101_120000_100000000_1800000_fc.raw",
            b"center_frequency=1\r\nsample_rate=2\r\n",
        ],
    }


def captures():
    numbers = [1, 0, 2, 2, 5, 900, 6, 200, 201, *range(10)]
    fragments = [part for version in (4, 6) for part in wire.ip_packets(bytes(30), 5, 1, version, 16)]
    signal = [wire.vita49(bytes(12), n, n * 4 * 10**9, trailer=0) for n in numbers]
    counted = [struct.pack(">H", n) + b"abc" for n in numbers]
    uneven = [struct.pack(">H", n * n % 65536) + bytes(2 * n + 1) for n in numbers]
    threads = [wire.vdif(np.zeros(32), n, 125, k, khz=2) for n in numbers for k in (0, 1)]

    def merged(packets):
        return wire.pcap((1, b"".join(packets[at : at + 3])) for at in range(0, len(packets), 3))

    return {
        "pcap": [wire.pcap_of(wire.ethernet(part, True) for part in fragments), wire.pcapng_of(fragments, 101)],
        "counter": [wire.pcap((port, packet) for packet in counted for port in (1, 2)), merged(counted[9:])],
        "byte_counter": [wire.pcap((port, packet) for packet in uneven for port in (1, 2)), merged(uneven[9:])],
        "frame_counter": [wire.pcap(struct.pack(">H", 2 * n * n % 65536) + bytes(2 * n + 1) for n in numbers)],
        "vita49": [wire.pcap([wire.context(bits, 1000, 5), *signal]) for bits in (8, 12)]
        + [merged([wire.context(8, 1000, 5), *signal])],
        "vdif_udp": [wire.pcap(threads), merged(threads)],
    }


def spead_captures():
    samples = noise(600, np.uint8)
    about = [(heaps.DESCRIPTOR, b"about"), (heaps.NULL, 0)]
    start, stop = heaps.control(1, heaps.START, *about), heaps.control(99, heaps.STOP)

    def capture(*streams):
        parts = start + heaps.joined(heaps.in_turns(streams)) + stop
        kept = heaps.datagrams(part for n, part in enumerate(parts) if n % 7 != 3)
        return wire.pcap((1, kept[min(n ^ 1, len(kept) - 1)], n / 100) for n in range(len(kept)))

    def stream(**options):
        return heaps.heaps_of(samples, 80, datagram=100, **options)

    addressed = [
        heaps.heap(
            n + 2, [(heaps.TIME, (500 * n).to_bytes(8, "big")), (heaps.DATA, bytes(40)), (heaps.STREAM, b"\2")], 90
        )
        for n in range(8)
    ]
    return {
        "spead": [capture(stream(count=2, step=0)), capture(stream(count=4, stride=4, bits=40, after=about))],
        "spead_streams": [
            *(
                capture(*(stream(named=k, count=1 + k, stride=2, repeat=repeat) for k in (1, 2)))
                for repeat in (False, True)
            ),
            capture(addressed),
        ],
    }


def hdf5_with_texts():
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        data = file.create_dataset("data", data=SAMPLES)
        data.attrs.update(start_time="2024-01-01T12:00:00Z", meta='{"a": [1]}', ra="03:32:59", tags=["x", "y"])
        file["pol"] = np.array(["X", "Y"], h5py.string_dtype())
        file["pol"].make_scale()
        data.dims[1].attach_scale(file["pol"])
        data.dims[1].label = "pol"
    return buffer.getvalue()


def all_seeds(plugin):
    seeds = recordings() | radio_recordings()
    hdf5 = hdf5_with_texts()
    return (
        seeds
        | captures()
        | spead_captures()
        | {
            "any": [seed for name in seeds if name != "sigmf" for seed in seeds[name]]
            + [data[:4096] for files in foreign.files().values() for data in files],
            "array": [*seeds["npy"], *(text.encode() for text, _ in TABLES.values()), "1\t2".encode("utf-16")],
            "formula": [b"10 * log10(abs(x)**2 + 1e-3)", b"where(real(x) < 2, conj(x) * 1j, -x % 3) / exp(pi)"],
            "config": [
                CONFIG.encode(),
                INCLUDING,
                b"2.4 MHz",
                b"ci16_be",
                *(path.read_bytes() for path in ROOT.glob("configs/*.yaml")),
            ],
            "description": [b"2024-01-01T12:00:00.25+01:00", b"20240101T1200Z", b"-03h32m59.37s", b"1.5 GHz", b"X"],
            "hdf5_heap": [hdf5[hdf5.index(b"GCOL") :][:1024]],
            "zmq_tags": [
                wire.tagged(
                    5, SAMPLES, (0, "rx_time", (1_700_000_000, 0.25)), (0, "rx_rate", 1e6), (3, "rx_freq", 1e8)
                ),
                wire.tagged(0, SAMPLES, (1, "burst", 1)),
                wire.tagged(2**64 - 1, SAMPLES),
            ],
            "listing": [Path(plugin).read_bytes()[:2000]],
        }
    )
