"""udp_source and udp_sink, with the spead2 package on loopback."""

import socket

import numpy as np
import pytest
from heaps import DATA, OTHER, STREAM, TIME, settings
from program import noise
from receive import listen
from test_peers import peer

pytestmark = pytest.mark.peers
SAMPLES = noise((3, 24, 2048, 2), np.int16)
ENDLESS = {"dtype": "i16", "channels": 2, "idle_timeout": 1000}


def item_group(flavour=None, time_bits=40, **options):
    send = peer("spead2.send")
    group = send.ItemGroup(**options, **({"flavour": peer("spead2").Flavour(4, 64, flavour, 0)} if flavour else {}))
    group.add_item(TIME, "timestamp", "", (), format=[("u", time_bits)])
    group.add_item(DATA, "data", "", SAMPLES.shape[2:], np.int16)
    group.add_item(OTHER, "weights", "", (100,), np.float32)
    group.add_item(STREAM, "antenna", "", (), format=[("u", time_bits)])
    return group


def next_heap(group, n, row=0):
    group["timestamp"].value = 10**9 + 4096 * n
    group["data"].value = SAMPLES[row, n]
    group["weights"].value = np.full(100, n, np.float32)
    return group.get_heap()


def sender_to(port):
    send = peer("spead2.send")
    return send.UdpStream(peer("spead2").ThreadPool(), [("127.0.0.1", port)], send.StreamConfig(rate=50e6))


@pytest.mark.parametrize("given", [settings(), settings("time"), settings("time", step=4096)])
@pytest.mark.parametrize(
    "options", [{}, {"flavour": 48, "time_bits": 48, "descriptor_frequency": 5}, {"time_bits": 64}]
)
def test_the_source_takes_what_spead2_sends(cpu, given, options):
    process, [port] = listen(cpu, given | ENDLESS)
    group, sender = item_group(**options), sender_to(port)
    sender.send_heap(group.get_start())
    for n in range(24):
        sender.send_heap(next_heap(group, n))
        if n % 10 == 9:
            sender.send_heap(group.get_heap(descriptors="all", data="none"))
    sender.send_heap(group.get_end())
    cpu.finish(process)
    assert np.array_equal(cpu.load(), SAMPLES[0].reshape(-1, 2))
    assert list(cpu.counts()) == ["packets_received"]


@pytest.mark.parametrize("repeat", [False, True])
def test_the_source_lines_up_spead2_senders_that_interleave_their_heaps(cpu, repeat):
    send = peer("spead2.send")
    process, [port] = listen(cpu, settings("time", "stream", streams=[4, 5, 6]) | ENDLESS)
    senders = [(item_group(), sender_to(port)) for _ in SAMPLES]
    for first in range(0, 24, 4):
        for row, (group, sender) in enumerate(senders):
            if first == 0:
                group["antenna"].value = 4 + row
            heaps = [next_heap(group, n, row) for n in range(first, first + 4)]
            for heap in heaps:
                heap.repeat_pointers = repeat
            sender.send_heaps([send.HeapReference(heap) for heap in heaps], send.GroupMode.ROUND_ROBIN)
    for group, sender in senders:
        sender.send_heap(group.get_end())
    cpu.finish(process)
    assert np.array_equal(cpu.load(), SAMPLES.reshape(3, -1, 2).swapaxes(0, 1))
    assert list(cpu.counts()) == ["packets_received"]


@pytest.mark.parametrize("flavour", ["64-48", "64-40"])
@pytest.mark.parametrize(
    ("dtype", "stored", "parts"), [("ci8", np.int8, (2,)), ("cf32", np.complex64, ()), ("u16", np.uint16, ())]
)
def test_spead2_reads_what_the_sink_sends(cpu, flavour, dtype, stored, parts):
    spead2, recv = peer("spead2"), peer("spead2.recv")
    samples = noise((2500, 2, 3, *parts), stored)
    stream = recv.Stream(spead2.ThreadPool(), recv.StreamConfig(), recv.RingStreamConfig(heaps=64))
    with socket.socket(type=socket.SOCK_DGRAM) as bound:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
        bound.bind(("127.0.0.1", 0))
        stream.add_udp_reader(bound)
        source = {"type": "file_source", "path": cpu.write("in.raw", samples.tobytes()), "dtype": dtype}
        sink = settings("time", "stream", dtype=dtype, streams=[8, 9], flavour=flavour, heap_frames=1000, rate=1e5)
        cpu.run([source | {"shape": [2, 3]}, {"type": "udp_sink", "connect": bound.getsockname()[1]} | sink])
    group, found = spead2.ItemGroup(), []
    # Only the stop ends this loop.
    for heap in stream:
        if "data" in group.update(heap):
            found.append((group[TIME].value, group[STREAM].value, group[DATA].value))
    assert [each[:2] for each in found] == [(first, name) for first in (0, 1000, 2000) for name in (8, 9)]
    for first, name, value in found:
        assert value.dtype == stored
        assert np.array_equal(value, samples[first : first + 1000, name - 8])
