"""Datagrams that come before the stream, and are no part of it."""

import signal
import socket
import time

import make
import numpy as np
import pytest
import wire
from program import noise
from receive import counted, listen, receive, send
from wire import Datagram

BYTES = noise((200, 64), np.uint8)
JUNK = b"\x55" * 64
FIRST = 100_000


def vita49(number, payload=JUNK, stream=1):
    return wire.vita49(bytes(payload), number, number * 10**9, stream)


def vdif(number, payload=JUNK, thread=1, bits=8):
    codes = np.frombuffer(bytes(payload), np.uint8).reshape(-1, 1, 1) >> (8 - bits)
    return make.vdif_packet(codes, bits, *divmod(number, 1000), thread, khz=32)


STREAMS = {
    "counter": (counted, {"dtype": "i8"}, BYTES.view(np.int8)),
    "vita49": (vita49, {"dtype": "ci8", "sample_rate": 32_000}, BYTES.view(np.int8)),
    "vdif": (vdif, {"dtype": "u8"}, make.vdif_levels(8).astype(np.float32)[BYTES]),
}
STRAYS = {
    "wild count": lambda form: [form(1, JUNK)],
    "count far ahead": lambda form: [form(FIRST + 500, JUNK)],
    "count just behind": lambda form: [form(FIRST - 100, JUNK)],
    "same count": lambda form: [form(FIRST, JUNK)],
    "shorter": lambda form: [form(FIRST - 1, JUNK[:16])],
    "longer": lambda form: [form(FIRST - 1, JUNK * 2)],
    "several": lambda form: [form(7, JUNK), b"hello, is anyone there?", form(7, JUNK), form(10**6, JUNK[:8])],
    "many": lambda form: [form(7, JUNK)] * 100,
}


def stream(protocol, count=200):
    form, settings, values = STREAMS[protocol]
    return [form(FIRST + n, BYTES[n]) for n in range(count)], {"protocol": protocol} | settings, values[:count].ravel()


def assert_clean(program, values, packets, strays):
    assert np.array_equal(program.load().ravel(), values)
    assert program.counts() == {"packets_received": packets + strays, "packets_malformed": strays}


@pytest.mark.parametrize("count", [2, 200])
@pytest.mark.parametrize("kind", STRAYS)
@pytest.mark.parametrize("protocol", STREAMS)
def test_strays_at_the_start_of_a_capture(cpu, protocol, kind, count):
    datagrams, settings, values = stream(protocol, count)
    strays = STRAYS[kind](STREAMS[protocol][0])
    receive(cpu, strays + datagrams, settings)
    assert_clean(cpu, values, count, len(strays))


def trickle(program, settings, strays, datagrams, other_socket=False):
    """Each of the first datagrams comes long after the latency is up."""
    process, [port] = listen(program, settings | {"idle_timeout": None}, engine={"latency": "20ms"})
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for index, datagram in enumerate(strays + datagrams):
            if other_socket and index < len(strays):
                send(port, [datagram])
            else:
                sender.sendto(datagram, ("127.0.0.1", port))
            time.sleep(0.08 * (index < len(strays) + 3))
    process.send_signal(signal.SIGINT)
    program.finish(process)


@pytest.mark.parametrize("kind", ["wild count", "same count", "longer", "several"])
@pytest.mark.parametrize("protocol", STREAMS)
def test_strays_before_a_slow_stream(cpu, protocol, kind):
    datagrams, settings, values = stream(protocol, 20)
    strays = STRAYS[kind](STREAMS[protocol][0])
    trickle(cpu, settings, strays, datagrams)
    assert_clean(cpu, values, 20, len(strays))


@pytest.mark.parametrize("way", ["pcap", "gso", "slow"])
@pytest.mark.parametrize("protocol", ["vita49", "vdif"])
def test_a_stray_of_another_stream_does_not_take_its_place(cpu, protocol, way):
    datagrams, settings, values = stream(protocol, 100)
    strays = [STREAMS[protocol][0](FIRST - 1, JUNK, 9)]
    if way == "slow":
        trickle(cpu, settings, strays, datagrams)
    else:
        receive(cpu, strays + datagrams, settings, way=way)
    assert_clean(cpu, values, 100, 1)


@pytest.mark.parametrize("way", ["host", "port", "slow"])
@pytest.mark.parametrize("protocol", STREAMS)
def test_a_stray_that_only_its_sender_gives_away(cpu, protocol, way):
    datagrams, settings, values = stream(protocol, 100)
    stray = STREAMS[protocol][0](FIRST - 10, JUNK)
    if way == "slow":
        trickle(cpu, settings, [stray], datagrams, other_socket=True)
    else:
        sender = {"sender": 2} if way == "host" else {"sender_port": 1}
        receive(cpu, [Datagram(5000, stray, **sender), *datagrams], settings)
    assert_clean(cpu, values, 100, 1)


@pytest.mark.parametrize("protocol", ["vita49", "vdif"])
def test_a_stray_has_no_say_in_what_a_capture_is_found_to_hold(cpu, protocol):
    datagrams, _, _ = stream(protocol)
    if protocol == "vita49":
        first = [wire.context(16, 5, 7, 9, flags=0x1F << 24), vita49(1, stream=9), wire.context(8, 32_000, 10**9, 1)]
    else:
        first = [vdif(1, JUNK, 0, bits=2)]
    sink = {"type": "file_sink", "path": "out.sigmf-meta"}
    receive(cpu, first + datagrams, {"protocol": protocol}, sink)
    found = cpu.info("out")
    receive(cpu, first[2:] + datagrams, {"protocol": protocol}, sink)
    assert found == cpu.info("out")
    assert found["frames"] == BYTES.size // (2 if protocol == "vita49" else 1)


def test_a_stray_context_does_not_end_a_live_run(cpu):
    datagrams, settings, values = stream("vita49", 100)
    assert np.array_equal(receive(cpu, [wire.context(16, 5, 7, 9), *datagrams], settings, way="gso").ravel(), values)


def test_a_stray_to_a_dead_port_is_not_its_samples(cpu):
    datagrams, settings, values = stream("counter")
    found = receive(cpu, [(2, counted(1, JUNK)), *((1, each) for each in datagrams)], settings | {"listen": [1, 2]})
    assert np.array_equal(found, np.stack([values, 0 * values], 1))
    assert cpu.counts().items() >= {"packets_malformed": 1, "packets_lost": 200}.items()


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("way", ["pcap", "socket"])
@pytest.mark.parametrize("protocol", [*STREAMS, "raw"])
def test_a_very_short_stream_is_no_stray(cpu, protocol, way, count):
    datagrams, settings, values = stream("counter" if protocol == "raw" else protocol, count)
    settings |= {"protocol": "raw", "header_bytes": 8} if protocol == "raw" else {}
    assert np.array_equal(
        receive(cpu, datagrams, settings | {"listen": 0, "idle_timeout": 0.2}, way=way).ravel(), values
    )
    assert cpu.counts() == {"packets_received": count}


RAW = [each.tobytes() for each in BYTES]


@pytest.mark.parametrize(
    "strays",
    [
        [Datagram(5000, b"hello")],
        [Datagram(5000, JUNK, sender=2)],
        [Datagram(5000, JUNK[:16], sender_port=1)],
        [Datagram(5000, b"hello"), Datagram(5000, JUNK, sender=2), Datagram(5000, JUNK * 2, sender_port=1)],
    ],
)
def test_raw_strays_are_told_by_their_sender_or_by_breaking_the_frames(cpu, strays):
    receive(cpu, [*strays, *RAW], {"dtype": "ci16"})
    assert_clean(cpu, BYTES.view(np.int16).ravel(), 200, len(strays))


@pytest.mark.parametrize(("stray", "other_socket"), [(b"hello", False), (JUNK[:16], True)])
def test_a_stray_before_a_slow_raw_stream(cpu, stray, other_socket):
    trickle(cpu, {"dtype": "ci16"}, [stray], RAW[:20], other_socket)
    assert_clean(cpu, BYTES[:20].view(np.int16).ravel(), 20, 1)


def test_a_short_first_raw_datagram_of_whole_frames_is_kept(cpu):
    found = receive(cpu, [JUNK[:16], *RAW], {"dtype": "ci16"})
    assert found.tobytes() == JUNK[:16] + BYTES.tobytes()
