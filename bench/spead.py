"""SPEAD over loopback, against `protocol: counter` and against spead2's own receiver. It needs no GPU."""

import socket
import threading
import time
from collections.abc import Callable, Iterator

import numpy as np
import spead2
import spead2.recv
from harness import Bench
from network import HOP, Network, Received, busy_s, sockets_on
from table import Row

SECONDS = 0.4
IDLE_S = 0.1
BUFFER_BYTES = 512 << 20
SO_RCVBUFFORCE = 33
DATA = 0x4300
SPEAD = {"protocol": "spead", "items": {"data": DATA, "time": 0x1600}}


def send_all(network: Network, kind: str, port: str) -> tuple[float, list[int]]:
    """Returns the seconds until the receiver has emptied its socket, and what net_peer says that it has sent."""
    began = time.monotonic()
    sent = [int(word) for word in network.send(kind, SECONDS, 0, [port]).communicate()[0].split()]
    while any(int(words[4][-8:], 16) for words in sockets_on([port])):
        time.sleep(0.001)
    return time.monotonic() - began, sent


def ours(network: Network, kind: str) -> Received:
    """`kind` is net_peer's. Lost packets count for nothing."""
    source, *others = network.stages(kind[:3], 1)
    source |= {"idle_timeout": IDLE_S, "max_gap": "1TiB"} | (SPEAD if "spead" in kind else {})
    process, ports = network.start([source, *others], 1)
    seconds, [datagrams, payloads] = send_all(network, kind, ports[0])
    used_s = busy_s(process.pid, "in") + busy_s(process.pid, "udp ahead")
    log = process.communicate()[1].decode()
    if process.returncode != 0:
        raise SystemExit(f"pipeline failed:\n{log}")
    stage = network.bench.report()["stages"][0]
    counters = stage["counters"]
    if counters["packets_malformed"] or (not counters["packets_lost"] and counters["packets_received"] != datagrams):
        raise SystemExit("the packets that were received are miscounted")
    frames = stage["bytes_out"] // 4 if counters["packets_lost"] else payloads * network.payload // 4
    verify(network, frames, counters["frames_filled"])
    gigabytes = 4e-9 * (frames - counters["frames_filled"])
    return Received(8 * gigabytes / seconds, 1e3 * used_s / gigabytes)


def verify(network: Network, frames: int, filled: int) -> None:
    """Each frame that was kept is right, but for zeros in about the share that was filled in."""
    expected = np.frombuffer(network.data, np.uint32)[np.arange(0, frames, HOP) % (len(network.data) // 4)]
    found = np.frombuffer(network.bench.output().tobytes(), np.uint32)
    wrong = found[found != expected] if found.shape == expected.shape else None
    if wrong is None or wrong.any() or len(wrong) > 2 * filled / HOP + 20 * (filled > 0):
        raise SystemExit("the frames that were received are wrong")


def theirs(network: Network, kind: str) -> Received:
    """With a pool of memory, a long ring and the same socket buffer. The packets of incomplete heaps count too."""
    pool = spead2.MemoryPool(1 << 16, 1 << 19, 80, 80)
    config = spead2.recv.StreamConfig(memory_allocator=pool, allow_out_of_order=True)
    stream = spead2.recv.Stream(
        spead2.ThreadPool(), config, spead2.recv.RingStreamConfig(heaps=64, contiguous_only=False)
    )
    with socket.socket(type=socket.SOCK_DGRAM) as bound:
        try:
            bound.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_BYTES)
        except PermissionError:
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, BUFFER_BYTES)
        bound.bind(("127.0.0.1", 0))
        stream.add_udp_reader(bound)
        port = str(bound.getsockname()[1])
    received, whole = 0, b""

    def take() -> None:
        nonlocal received, whole
        for heap in stream:
            if isinstance(heap, spead2.recv.IncompleteHeap):
                received += heap.received_length
                continue
            whole = whole or next(bytes(item) for item in heap.get_items() if item.id == DATA)
            received += len(whole)

    taker = threading.Thread(target=take)
    taker.start()
    used_s = time.process_time()
    seconds, _ = send_all(network, kind, port)
    time.sleep(0.02)
    stream.stop()
    taker.join()
    if not whole or whole != network.data * (len(whole) // len(network.data)):
        raise SystemExit("the heaps that spead2 received are wrong")
    return Received(8e-9 * received / seconds, 1e12 * (time.process_time() - used_s) / received)


def compare(bench: Bench, work: str, kind: str, payload: int) -> Iterator[Row]:
    """With one packet for a heap, spead2 is left out, since Python would take longer over each than it does."""
    network = Network(bench, "cpu", payload)
    contenders: dict[str, Callable[[], Received]] = {
        "": lambda: ours(network, kind),
        "`protocol: counter`": lambda: ours(network, kind[:3]),
    }
    contenders |= {} if kind.endswith("1") else {"spead2": lambda: theirs(network, kind)}
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(bench.rounds)]
    rates = {name: [each[name].gbps for each in rounds] for name in contenders}
    times = {name: [each[name].ms_per_gb * payload / 1e3 for each in rounds] for name in contenders}
    for name in list(contenders)[1:]:
        yield Row(f"SPEAD, {work}", "Gb/s", rates[""], name, rates[name], 1 if name == "spead2" else 0.9)
        yield Row("CPU time for each packet", "ns", times[""], name, times[name])


def measure(bench: Bench) -> Iterator[Row]:
    yield from compare(bench, "8 KiB packets with GRO", "gso+spead", 8192)
    yield from compare(bench, "1432-byte packets with GRO", "gso+spead", 1432)
    yield from compare(bench, "8 KiB packets without GRO", "udp+spead", 8192)
    yield from compare(bench, "heaps of one 8 KiB packet", "gso+spead1", 8192)
