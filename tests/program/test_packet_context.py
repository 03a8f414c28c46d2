"""What packets say of frequency, sideband, time and loss, as udp_source reads it and udp_sink sends it."""

import json
import socket
import struct

import make
import numpy as np
import pytest
import wire
from program import SINK, noise
from receive import counted, receive

INVERTED = 1 << 26 | 1 << 14
UPRIGHT = 1 << 26
VITA = {"protocol": "vita49", "dtype": "ci16", "sample_rate": 10**6, "center_frequency": 10**8}
TONE = np.tile(np.array([[9000, 0], [0, 9000], [-9000, 0], [0, -9000]], ">i2"), (32, 1))
SPECTRUM = [{"type": "fft", "size": 16}, {"type": "power"}, {"type": "file_sink", "path": "out.csv"}]
SIGMF = {"type": "file_sink", "path": "out.sigmf-meta"}


def tone(numbers, trailer=None):
    """A quarter of the rate above the centre, as it is stored."""
    return [wire.vita49(TONE.tobytes(), n, n * 128 * 10**6, trailer=trailer) for n in numbers]


def peaks(program):
    """The frequency of each spectrum's strongest bin."""
    heading, *rows = (line.split(",") for line in (program.folder / "out.csv").read_text().splitlines())
    return [float(heading[-16:][np.argmax(np.array(row[-16:], float))][len("value_") : -len("Hz")]) for row in rows]


def captures(program):
    return json.loads((program.folder / "out.sigmf-meta").read_text())["captures"]


@pytest.mark.parametrize("way", ["pcap", "gso"])
@pytest.mark.parametrize("flag", ["context", "trailer", "parameter"])
def test_an_inverted_spectrum_has_true_frequencies(program, flag, way):
    context = wire.context(16, 10**6, 10**8, states=INVERTED * (flag == "context"))
    datagrams = [context, *tone(range(100), INVERTED if flag == "trailer" else None)]
    receive(program, datagrams, VITA | ({"sideband": "lower"} if flag == "parameter" else {}), *SPECTRUM, way=way)
    assert peaks(program) == [99.75e6] * 800


def test_an_inverted_capture_keeps_its_samples(cpu, recordings):
    source = {"type": "udp_source", "protocol": "vita49", "pcap": str(recordings / "cases/vita_inverted.pcap")}
    cpu.run([source | {"name": "in"}, *SPECTRUM, SINK | {"from": "in"}])
    assert np.array_equal(cpu.load(), np.load(recordings / "cases/vita_inverted.expected.npy"))
    assert set(peaks(cpu)) == {99.75e6}


@pytest.mark.parametrize("bits", [5, 8, 12, 16])
def test_packets_whose_sideband_changes_are_conjugated(cpu, bits):
    codes = noise((100, 32, 2), np.int16) >> (16 - bits)
    codes[60, 0] = -(1 << bits - 1)
    datagrams = [
        wire.vita49(make.pack(codes[n].ravel(), bits, "big"), n, trailer=UPRIGHT if n < 50 else INVERTED)
        for n in range(100)
    ]
    expected = codes.astype(int)
    expected[50:, :, 1] = np.minimum(-expected[50:, :, 1], (1 << bits - 1) - 1)
    found = receive(cpu, datagrams, {"protocol": "vita49", "dtype": f"ci{bits}"})
    assert np.array_equal(found >> -bits % 8, expected.reshape(-1, 2))


def test_a_flag_that_comes_after_samples_have_gone_by_asks_for_the_setting(cpu):
    datagrams = [*tone(range(100)), wire.context(16, 10**6, 10**8, states=INVERTED), *tone(range(100, 200))]
    receive(cpu, datagrams, VITA, way="gso", status=1)
    assert "set sideband: lower" in cpu.log


@pytest.mark.parametrize("way", ["pcap", "gso"])
def test_a_retune_holds_from_the_packet_that_follows_it(cpu, way):
    datagrams = []
    for step, numbers in enumerate([range(10), range(10, 100), range(100, 103), range(103, 150)]):
        datagrams += [wire.context(16, 10**6, (100 + step) * 10**6), *tone(numbers)]
    receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci16"}, SIGMF, way=way)
    found = [(each["core:sample_start"], each["core:frequency"]) for each in captures(cpu)]
    assert found == [(0, 100e6), (1280, 101e6), (12_800, 102e6), (13_184, 103e6)]


@pytest.mark.parametrize("way", ["pcap", "gso"])
@pytest.mark.parametrize("pause", [0, 50])
@pytest.mark.parametrize(("before", "rate"), [(2, 2000), (10, 2000), (10, 100), (100, 32_000)])
def test_a_change_of_rate_is_no_loss(cpu, before, rate, pause, way):
    """The sender may pause for some of the earlier frames as it changes."""
    change = (128 * before + pause) * 10**9
    datagrams = [wire.context(16, 1000, 0), *(wire.vita49(TONE.tobytes(), n, 128 * n * 10**9) for n in range(before))]
    datagrams += [wire.context(16, rate, 0)]
    datagrams += [wire.vita49(TONE.tobytes(), before + n, change + 128 * n * 10**12 // rate) for n in range(100)]
    receive(cpu, datagrams, VITA | {"sample_rate": 1000}, {"type": "file_sink", "path": "out.jsonl"}, way=way)
    times = [json.loads(line)["time"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert np.allclose(times, [*np.arange(128 * before + pause) / 1000, *(change / 1e12 + np.arange(12_800) / rate)])
    assert cpu.counts() == {"packets_received": before + 102} | ({"frames_filled": pause} if pause else {})


def relay(program, datagrams, source, sink):
    """Returns what udp_sink sends of a capture."""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        receive(
            program, datagrams, source, {"type": "udp_sink", "connect": receiver.getsockname()[1], "rate": 0} | sink
        )
        receiver.settimeout(10)
        return [receiver.recv(9000) for _ in range(program.counts("udp_sink")["packets_sent"])]


@pytest.mark.parametrize("policy", ["zero", "skip"])
def test_vita49_is_sent_with_true_stamps_context_and_flags(cpu, policy):
    numbers = [*range(10), *range(13, 20), *range(10**5, 10**5 + 10)]
    datagrams = [wire.context(16, 10**6, 10**8, states=INVERTED), *tone(numbers[:15])]
    datagrams += [wire.context(16, 10**6, 2 * 10**8), *tone(numbers[15:])]
    source = {"protocol": "vita49", "max_gap": "1MB", "on_loss": policy}
    sent = relay(cpu, datagrams, source, {"protocol": "vita49", "payload_bytes": 400})
    frames, contexts = [], []
    for datagram in sent:
        second, picoseconds = struct.unpack_from(">IQ", datagram, 16)
        first = ((second - wire.SECOND) * 10**12 + picoseconds) / 10**6
        if datagram[0] >> 4 == 4:
            contexts.append((first, struct.unpack_from(">q", datagram, 52)[0] >> 20, datagram[96:100]))
            continue
        has_trailer = datagram[0] & 4
        present = np.frombuffer(datagram[28 : len(datagram) - has_trailer], ">i2").reshape(-1, 2).any(axis=1)
        frames += (first + np.flatnonzero(present)).tolist()
        flags = struct.pack(">I", 1 << 30 | 1 << 24 | 1 << 12 | int(present.any()) << 18)
        assert not has_trailer if present.all() else datagram[-4:] == flags
    assert frames == [128 * n + frame for n in numbers for frame in range(128)]
    assert contexts == [(0, 10**8, struct.pack(">I", INVERTED)), (18 * 128, 2 * 10**8, struct.pack(">I", INVERTED))]

    receive(cpu, sent, source, SIGMF)
    retune = next(each for each in captures(cpu) if each["core:frequency"] == 2e8)
    assert retune["core:datetime"].startswith("2023-11-14T22:13:20.002304")


def test_vdif_is_sent_with_true_times_and_lost_frames_invalid(cpu):
    codes = noise((2, 200), np.uint8) >> 6
    numbers = [*range(5, 25), *range(10**5, 10**5 + 10)]
    slots = [(n, thread) for n in numbers for thread in range(2) if (n, thread) != (10, 1)]
    datagrams = [wire.vdif(codes[thread, :96], n, 125, thread, khz=6) for n, thread in slots]
    source = {"protocol": "vdif", "max_gap": "1MB"}
    sent = relay(cpu, datagrams, source | {"shape": [1]}, {"protocol": "vdif", "dtype": "ru2", "payload_bytes": 24})
    assert [each[3] >> 7 for each in sent] == [(n, thread) == (10, 1) for n in numbers for thread in range(2)]
    results = []
    for packets in (datagrams, sent):
        receive(cpu, packets, source, SIGMF)
        results.append(((cpu.folder / "out.sigmf-data").read_bytes(), captures(cpu)))
    assert results[0] == results[1]
    assert len(captures(cpu)) == 2


@pytest.mark.parametrize("policy", ["zero", "skip"])
def test_a_counter_is_sent_on_past_what_was_lost(cpu, policy):
    numbers = [*range(10), *range(13, 20), *range(10**5, 10**5 + 10)]
    datagrams = [counted(n, bytes([n % 100]) * 100) for n in numbers]
    source = {"protocol": "counter", "dtype": "i8", "max_gap": "1MB", "on_loss": policy}
    assert relay(cpu, datagrams, source, {"protocol": "counter", "payload_bytes": 100}) == datagrams
