"""SPEAD from several senders, and from udp_sink."""

import ast
import contextlib
import json
import socket
import subprocess
import time

import numpy as np
import pytest
import wire
from heaps import (
    CONTROL,
    DATA,
    DESCRIPTOR,
    START,
    STOP,
    STREAM,
    TIME,
    control,
    datagrams,
    heap,
    heaps_of,
    in_turns,
    joined,
    parse,
    settings,
    with_only,
)
from program import SINK, noise
from receive import listen, receive
from test_byte_counters import shuffled

ROWS = noise((3, 40_000), np.uint8) | 1
IDS = [7, 2, 40]
BOTH = settings("time", "stream", step=500, streams=IDS)


def heaps_by_stream(**options):
    return [heaps_of(row, named=IDS[k], stream=k, **options) for k, row in enumerate(ROWS)]


def lossy(rng, parts):
    """Each stream's first and last heaps are kept, so that its ends are known."""
    return [part for part in parts if rng.random() > 0.08 or not 2000 < part.end < 38_000]


@pytest.mark.parametrize("repeat", [False, True])
def test_senders_on_one_port_may_have_the_same_heap_counts(cpu, repeat):
    rng = np.random.default_rng(1)
    sent = in_turns([joined(each) for each in heaps_by_stream(repeat=repeat)])
    parts = shuffled(rng, lossy(rng, sent), 30)
    found = receive(cpu, [(5000, part.datagram, 0, 1, 900 + part.stream) for part in parts], BOTH)
    assert np.array_equal(found, with_only(ROWS, parts))
    assert cpu.counts()["packets_lost"] == len(sent) - len(parts)
    assert "packets_malformed" not in cpu.counts()


@pytest.mark.parametrize(("way", "has_time"), [("pcap", True), ("pcap", False), ("gso", True)])
def test_one_sender_may_have_several_streams(cpu, way, has_time):
    streams = [
        heaps_of(row, named=IDS[k], stream=k, count=3 + k, stride=3, step=500 * has_time) for k, row in enumerate(ROWS)
    ]
    parts = lossy(np.random.default_rng(2), joined(in_turns(streams)))
    given = BOTH if has_time else settings("stream", step=3, streams=IDS)
    found = receive(cpu, datagrams(parts + control(999, STOP)), given | {"idle_timeout": 1000}, way=way)
    assert np.array_equal(found, with_only(ROWS, parts))


@pytest.mark.parametrize(("count", "joins"), [(1, 0), (2, 0), (3, 0), (1, 2)])
def test_streams_that_take_turns_with_no_time_are_in_line_from_any_count(cpu, count, joins):
    streams = [heaps_of(row, named=5 + k, stream=k, count=count + k, stride=3, step=0) for k, row in enumerate(ROWS)]
    parts = joined(in_turns(streams)[joins:])
    found = receive(cpu, datagrams(parts), settings("stream", streams=[5, 6, 7]))
    assert np.array_equal(found, with_only(ROWS, parts))


def test_udp_sinks_streams_with_no_time_may_be_taken_in_another_order(cpu):
    source = {"type": "file_source", "path": cpu.save("in.npy", ROWS.T[:1000].copy())}
    sent = sent_by_sink(cpu, source, settings("stream", streams=IDS, heap_frames=100))
    assert np.array_equal(receive(cpu, sent, settings("stream", streams=sorted(IDS))).T, ROWS[np.argsort(IDS), :1000])


def test_senders_are_lined_up_by_time_and_need_not_repeat_their_stream(cpu):
    parts = []
    for k, row in enumerate(ROWS):
        first = 1500 * k
        sent = heaps_of(row[first:], time=10**6 + first // 2, count=100 * k + 2)
        about = heap(100 * k + 1, [(STREAM, IDS[k])])
        parts.append([(5000, each, 0, 1 + k) for each in datagrams(about + joined(sent))])
    found = receive(cpu, in_turns(parts), BOTH)
    assert np.array_equal(found.T, np.where(np.arange(40_000) >= 1500 * np.arange(3)[:, None], ROWS, 128))
    assert "frames_unaligned" not in cpu.counts()


def test_one_stream_is_picked_and_several_are_not_mixed(cpu):
    sent = [
        (5000, part.datagram, 0, 1 + part.stream) for part in in_turns([joined(each) for each in heaps_by_stream()])
    ]
    assert np.array_equal(receive(cpu, sent, BOTH | {"streams": [2]}), ROWS[1])
    receive(cpu, sent, settings("time", "stream", step=500), status=1)
    assert "streams: [2, 7, 40]" in cpu.log


@pytest.mark.parametrize("ports", [1, 3])
def test_the_stream_ends_once_all_senders_have_stopped(program, ports):
    given = (BOTH if ports == 1 else settings("time", "stream", step=500)) | {"idle_timeout": 1000}
    process, found = listen(program, given, {"type": "transpose"}, SINK, ports=ports)
    sent = [datagrams(joined(each) + control(99, STOP)) for each in heaps_by_stream()]
    with contextlib.ExitStack() as stack:
        senders = [stack.enter_context(socket.socket(type=socket.SOCK_DGRAM)) for _ in sent]
        for k, datagram in in_turns([[(k, each) for each in sent[k]] for k in range(3)])[:-1]:
            senders[k].sendto(datagram, ("127.0.0.1", found[k % ports]))
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        senders[2].sendto(sent[2][-1], ("127.0.0.1", found[-1]))
    program.finish(process)
    assert np.array_equal(program.load(), ROWS.T)


def sent_by_sink(cpu, source, given, *stages):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        receiver.bind(("127.0.0.1", 0))
        receiver.settimeout(10)
        cpu.run([source, *stages, {"name": "out", "type": "udp_sink", "connect": receiver.getsockname()[1]} | given])
        return [receiver.recv(9000) for _ in range(cpu.counts("out")["packets_sent"])]


def shape_in(descriptor):
    numbers, addressed, payload = parse(descriptor[: 8 + 8 * descriptor[7] + int.from_bytes(descriptor[35:40], "big")])
    assert numbers[0x14] == DATA
    return ast.literal_eval(payload[dict(addressed)[0x15] :].decode())


@pytest.mark.parametrize("flavour", ["64-48", "64-40"])
def test_udp_sink_sends_a_start_descriptors_heaps_and_a_stop(cpu, flavour):
    samples = noise((250, 3, 2), np.int16)
    source = {"type": "file_source", "path": cpu.save("in.npy", samples)}
    given = settings("time", "stream", dtype="i16", streams=IDS)
    sent = sent_by_sink(cpu, source, given | {"flavour": flavour, "heap_frames": 100, "payload_bytes": 1000})
    packets = [parse(each) for each in sent]
    assert {each[3] for each in sent} == {int(flavour[3:]) // 8}
    assert (packets[0][0][CONTROL], packets[-1][0][CONTROL]) == (START, STOP)
    assert [item for item, _ in packets[0][1]] == [DESCRIPTOR] * 3
    assert shape_in(packets[0][2]) == {"descr": "<i2", "fortran_order": False, "shape": (100, 2)}
    assert shape_in(packets[-2][2])["shape"] == (50, 2)
    with_samples = [(numbers, payload) for numbers, _, payload in packets[1:-1] if numbers[3] == 0]
    assert [(numbers[TIME], numbers[STREAM], payload) for numbers, payload in with_samples] == [
        (first, IDS[k], samples[first : first + 100, k].tobytes()) for first in (0, 100, 200) for k in range(3)
    ]
    assert len({numbers[1] for numbers, _, _ in packets}) == 11
    assert np.array_equal(receive(cpu, sent, given | {"shape": [2]}), samples)


@pytest.mark.parametrize("given", [settings(step=5), settings("time"), settings("stream", streams=IDS)])
def test_udp_source_takes_what_udp_sink_sends_and_ends_with_it(cpu, given):
    process, [port] = listen(cpu, given | {"idle_timeout": 1000} | ({} if "streams" in given else {"channels": 3}))
    source = {"type": "file_source", "path": cpu.save("in.npy", ROWS.T.copy()), "sample_rate": 200_000}
    config = {"stages": [source, {"type": "udp_sink", "connect": port} | given]}
    cpu.call(cpu.write("send.yaml", json.dumps(config).encode()))
    cpu.finish(process)
    assert np.array_equal(cpu.load(), ROWS.T)
    assert list(cpu.counts()) == ["packets_received"]


def test_udp_sink_leaves_out_the_packets_of_a_stream_that_has_lost_them(cpu):
    rows = ROWS[:, :10_000]
    sent = in_turns(
        [joined(heaps_of(row, named=IDS[k], stream=k, repeat=True, datagram=264)) for k, row in enumerate(rows)]
    )
    parts = [part for n, part in enumerate(sent) if n not in (40, 71, 74)]
    source = {"type": "udp_source", "pcap": cpu.write("lossy.pcap", wire.pcap(datagrams(parts)))} | BOTH
    again = sent_by_sink(cpu, source, BOTH | {"heap_frames": 1000, "payload_bytes": 200})
    assert np.array_equal(receive(cpu, again, BOTH), with_only(rows, parts))
    assert cpu.counts()["packets_lost"] == 3


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (settings("stream"), "give its value"),
        (settings(streams=[1]), "needs a stream among the items"),
        (settings("stream", streams=[1, 2]), "need a first axis of that length"),
        (settings("stream", streams=IDS, step=2), "a step of at least 3"),
        (settings(items={"data": 0x8000}), "needs flavour: 64-40"),
        (settings(dtype="i8"), "put a convert in front"),
        ({"protocol": "counter", "heap_frames": 8}, "goes with protocol: spead"),
    ],
)
def test_udp_sink_refuses_what_it_cannot_send(cpu, given, cause):
    source = {"type": "file_source", "path": cpu.save("in.npy", ROWS.T[:10].copy())}
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        cpu.run([source, {"type": "udp_sink", "connect": receiver.getsockname()[1]} | given], status=2)
    assert cause in cpu.log


def test_a_sender_that_is_back_just_behind_the_others_loses_nothing_more(cpu):
    by_stream = heaps_by_stream()
    process, [port] = listen(cpu, BOTH | {"idle_timeout": 5}, engine={"latency": "2s"})
    before = joined(in_turns([by_stream[0][:20], by_stream[1][:20], by_stream[2][:5]]))
    ahead, behind = joined(in_turns([each[20:] for each in by_stream[:2]])), joined(by_stream[2][20:])
    stops = [part for name in IDS for part in control(99, STOP, (STREAM, name))]
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for parts, pause in [(before, 3), (ahead, 0.05), (behind + stops, 0)]:
            for part in parts:
                sender.sendto(part.datagram, ("127.0.0.1", port))
            time.sleep(pause)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), with_only(ROWS, before + ahead + behind))
