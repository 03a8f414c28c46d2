"""Several senders are lined up where their counts allow, and marked where they do not. Each loss is counted once."""

import json
import os
import re
import signal
import subprocess

import make
import numpy as np
import pytest
import wire
from program import SINK, noise, wait_until
from receive import counted, listen, receive, send
from wire import Datagram

SIZE = 4000
# With this max_gap, senders are lined up if they are within about a thousand packets of each other.
COUNTER = {"protocol": "counter", "dtype": "i8", "max_gap": "1MB"}
RECORDING = {"type": "file_sink", "from": "in", "path": "out.sigmf-meta"}


def level(tick):
    """Every sample of the packet that is sent at this tick. It is never 0, which stands for a lost one."""
    return tick % 120 + 1


def capture(*senders):
    """Each sender maps a tick, which lasts one packet, to the count that it sends then."""
    sent = sorted((tick, port, count) for port, counts in enumerate(senders, 1) for tick, count in counts.items())
    return [Datagram(port, counted(count, bytes([level(tick)]) * SIZE), tick / 1000) for tick, port, count in sent]


def counting(first, end, offset=0):
    return {tick: tick + offset for tick in range(first, end)}


def replay(program, *senders, **settings):
    """Returns [packet, sender] levels, and which of them are marked as flawed."""
    ports = {"listen": list(range(1, len(senders) + 1))}
    levels = receive(program, capture(*senders), COUNTER | ports | settings, SINK, RECORDING)[::SIZE]
    return levels, flawed(program, len(levels), len(senders))


def flawed(program, packets, senders, size=SIZE):
    marks = np.zeros((packets, senders), bool)
    for note in json.loads((program.folder / "out.sigmf-meta").read_text())["annotations"]:
        kind, _, channels = note.get("core:comment", "").partition(": channels ")
        first, end = note["core:sample_start"], note["core:sample_start"] + note["core:sample_count"]
        if kind == "Affected by a loss":
            marks[first // size : end // size, json.loads(f"[{channels}]") or slice(None)] = True
    return marks


def assert_unmarked_samples_line_up(levels, marks):
    good = np.ma.masked_array(levels, marks | (levels == 0))
    assert (good.min(axis=1) == good.max(axis=1)).all()


def assert_all_kept(levels, *senders):
    for column, counts in zip(levels.T, senders, strict=True):
        assert column[column != 0].tolist() == [level(tick) for tick in counts]


@pytest.mark.parametrize("odd", range(3))
@pytest.mark.parametrize("offset", [10**6, -(10**6)])
def test_a_sender_with_another_count_from_the_start_is_kept_and_marked(cpu, odd, offset):
    senders = [counting(0, 200, 10**7 + offset * (index == odd)) for index in range(3)]
    levels, marks = replay(cpu, *senders)
    assert_all_kept(levels, *senders)
    assert marks.tolist() == [[index == odd for index in range(3)]] * 200
    assert cpu.counts() == {"packets_received": 600, "frames_unaligned": 200 * SIZE}


@pytest.mark.parametrize("restarted", [[1], [0, 2]])
def test_when_some_senders_start_again_the_fewer_are_marked(cpu, restarted):
    again = counting(0, 100, 5000) | counting(100, 2500, -100)
    senders = [again if index in restarted else counting(0, 2500, 5000) for index in range(3)]
    levels, marks = replay(cpu, *senders)
    assert_all_kept(levels, *senders)
    assert_unmarked_samples_line_up(levels, marks)
    assert marks.any(axis=0).tolist() == [False, True, False]
    assert cpu.counts()["frames_unaligned"] == SIZE * (marks & (levels != 0)).sum() > 0
    assert "packets_lost" not in cpu.counts()


@pytest.mark.parametrize("how", ["all start again", "its count is set"])
def test_a_sender_that_started_again_is_lined_up_once_the_counts_agree(cpu, how):
    shared = counting(3000, 6000, -3000 if how == "all start again" else 10**6)
    steady = counting(0, 3000, 10**6) | shared
    levels, marks = replay(cpu, steady, counting(0, 100, 10**6) | counting(100, 3000, -100) | shared)
    assert_unmarked_samples_line_up(levels, marks)
    assert marks[:, 1].any()
    assert not marks[-1500:].any()
    assert levels[-1500:].tolist() == [[level(tick)] * 2 for tick in range(4500, 6000)]


def test_a_count_that_started_again_is_not_taken_for_the_others_after_a_gap(cpu):
    again = counting(0, 100, 300) | counting(100, 2000, -100) | counting(42_000, 44_000, -100)
    levels, marks = replay(cpu, counting(0, 2000, 300) | counting(42_000, 44_000, 300), again)
    assert marks[100:, 1][levels[100:, 1] != 0].all()
    assert cpu.counts()["packets_lost"] == 2 * 40_000


def test_a_sender_that_jumps_ahead_alone_has_its_whole_gap_counted(cpu):
    senders = counting(0, 2500), counting(0, 100) | counting(100, 2500, 70_000)
    levels, marks = replay(cpu, *senders)
    assert_all_kept(levels, *senders)
    assert_unmarked_samples_line_up(levels, marks)
    assert cpu.counts()["packets_lost"] == 70_000


def test_senders_are_lined_up_again_when_the_slower_one_jumps_as_far(cpu):
    ahead = counting(0, 100) | counting(100, 9000, 70_000)
    levels, marks = replay(cpu, counting(0, 2500) | counting(2500, 9000, 70_000), ahead)
    assert_unmarked_samples_line_up(levels, marks)
    assert not marks[-1000:].any()
    assert levels[-1000:].tolist() == [[level(tick)] * 2 for tick in range(8000, 9000)]
    counts = cpu.counts()
    assert counts["packets_received"] + counts["packets_lost"] - counts.get("packets_late", 0) == 2 * 79_000


@pytest.mark.parametrize("after", [200, 2000])
def test_a_sender_that_dies_in_the_gap_of_another_does_not_put_that_one_out_of_line(cpu, after):
    senders = counting(0, 1500), counting(0, 100) | counting(50_000, 50_000 + after)
    levels, marks = replay(cpu, *senders)
    assert_all_kept(levels, *senders)
    assert not marks.any()
    counts = cpu.counts()
    assert counts["frames_skipped"] == 48_500 * SIZE
    assert counts["packets_received"] + counts["packets_lost"] == 2 * (50_000 + after)


def test_a_narrow_count_that_starts_again_alone_is_never_taken_to_match(cpu):
    numbers = [range(3000), [*range(100), *range(2900)]]
    datagrams = [
        (port + 1, (numbers[port][n] % 65536).to_bytes(2, "big") + bytes([level(n)]) * SIZE)
        for n in range(3000)
        for port in range(2)
    ]
    levels = receive(cpu, datagrams, COUNTER | {"listen": [1, 2], "counter": {"bytes": 2}}, SINK, RECORDING)[::SIZE]
    assert_unmarked_samples_line_up(levels, flawed(cpu, len(levels), 2))
    assert np.count_nonzero(levels) == 6000


@pytest.mark.parametrize("protocol", ["vdif", "vita49"])
def test_packets_of_different_lengths_are_lined_up_by_their_time_stamps(cpu, protocol):
    codes = noise(64_000, np.uint8)

    def packet(first, size):
        if protocol == "vdif":
            return make.vdif_packet(codes[first : first + size].reshape(-1, 1, 1), 8, 0, first // size)
        return wire.vita49(codes[first : first + size].tobytes(), first // size, first // 2 * 10**6)

    sent = sorted((first, port, size) for port, size in [(1, 200), (2, 320)] for first in range(3 * size, 64_000, size))
    settings = {"protocol": protocol, "dtype": "u8" if protocol == "vdif" else "ci8", "sample_rate": 1e6}
    found = receive(cpu, [(port, packet(first, size)) for first, port, size in sent], settings | {"listen": [1, 2]})
    first, second = found[:, 0].ravel(), found[:, 1].ravel()
    assert len(first) == 64_000 - 600
    assert np.array_equal(first[360:], second[360:])
    assert "frames_unaligned" not in cpu.counts()


def test_products_with_an_unaligned_sender_are_marked_and_its_own_power_is_kept(program):
    senders = counting(0, 120), counting(0, 120), counting(0, 120, 10**6)
    stages = [{"name": "real", "type": "convert", "to": "f32", "scale": 1}, {"type": "power"}]
    stages += [{"type": "integrate", "count": "all"}, SINK]
    stages += [{"type": "matmul", "from": "real", "weights": [[1, 1, 1]]}, RECORDING | {"from": None}]
    found = receive(program, capture(*senders), COUNTER | {"listen": [1, 2, 3]}, *stages)
    assert np.allclose(found, np.mean(np.arange(1, 121) ** 2), rtol=1e-4)
    assert flawed(program, 120, 1).all()


def queued(port):
    """The bytes charged to a socket's buffer. /proc/net/udp omits those that are read but not yet freed."""
    shown = subprocess.check_output(["ss", "-Huanm", f"src 127.0.0.1:{port}"], text=True)
    return int(re.search(r"skmem:\(r(\d+)", shown)[1])


def freeze(process):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)


@pytest.mark.parametrize("ports", [1, 3])
def test_batches_that_are_dropped_after_the_last_packet_count_as_all_their_packets(cpu, ports):
    process, numbers = listen(cpu, COUNTER | {"buffer": 100_000}, ports=ports)
    freeze(process)
    for port in numbers:
        send(port, [counted(n, b"\1" * 1000) for n in range(700)], gso=True)
    process.send_signal(signal.SIGCONT)
    cpu.finish(process)
    counts = cpu.counts()
    assert 0 < counts["kernel_drops"] == counts["packets_lost"] == ports * 700 - counts["packets_received"]


def test_senders_that_overflow_again_and_again_stay_in_line_and_lose_what_is_counted(cpu):
    settings = COUNTER | {"buffer": 200_000, "max_gap": 100_000, "idle_timeout": None}
    process, ports = listen(cpu, settings, SINK, RECORDING, ports=3, engine={"latency": "4s"})
    sent = [0, 0, 0]
    for burst in range(1, 4):
        freeze(process)
        for index, port in enumerate(ports):
            end = 2100 * burst + 7 * index * (burst == 1)
            send(port, [counted(n, bytes([level(n)]) * SIZE) for n in range(sent[index], end)], gso=True)
            sent[index] = end
        process.send_signal(signal.SIGCONT)
        wait_until(lambda: not any(map(queued, ports)))
    process.terminate()
    cpu.finish(process)
    levels, counts = cpu.load()[::SIZE], cpu.counts()
    assert_unmarked_samples_line_up(levels, False)
    assert np.count_nonzero(levels) == counts["packets_received"] == sum(sent) - counts["packets_lost"]
    assert "frames_unaligned" not in counts


@pytest.mark.parametrize("other", ["never there", "dies"])
def test_no_socket_is_left_to_overflow_for_a_silent_sender(cpu, other):
    """The latency is longer than the test may take, so only the full socket can end the wait."""
    buffer = 200_000
    settings = COUNTER | {"buffer": buffer, "idle_timeout": None}
    process, ports = listen(cpu, settings, ports=2, engine={"latency": "1h"})
    send(ports[1], [counted(n, b"\1" * SIZE) for n in range(10 * (other == "dies"))])
    for first in range(0, 3500, 7):
        # The kernel doubles the buffer. This leaves room for one more batch.
        wait_until(lambda: queued(ports[0]) <= 1.6 * buffer)
        send(ports[0], [counted(n, bytes([level(n)]) * SIZE) for n in range(first, first + 7)], gso=True)
    wait_until(lambda: queued(ports[0]) == 0)
    process.terminate()
    cpu.finish(process)
    assert cpu.load()[::SIZE, 0].tolist() == [level(n) for n in range(3500)]
    assert "kernel_drops" not in cpu.counts()


@pytest.mark.parametrize("packets", [300, 3000], ids=["within the window", "beyond it"])
def test_a_live_sender_that_restarts_alone_keeps_its_time(cpu, packets):
    """The other goes on while it waits to see whether all will restart."""
    process, ports = listen(cpu, COUNTER | {"idle_timeout": 3, "buffer": "32MiB"}, ports=2)
    for tick in range(packets):
        # Both are read up to the restart and a little past it, so that the order of arrival is clear there.
        if tick in (100, 108):
            wait_until(lambda: queued(ports[0]) == queued(ports[1]) == 0)
        elif tick % 20 == 0:
            wait_until(lambda: queued(ports[0]) == 0)
        for port, count in zip(ports, (5000 + tick, 5000 + tick if tick < 100 else tick - 100), strict=True):
            send(port, [counted(count, bytes([level(tick)]) * SIZE)])
    cpu.finish(process)
    levels = cpu.load()[::SIZE]
    assert levels[:packets, 0].tolist() == [level(tick) for tick in range(packets)]
    # The wait would put it hundreds of packets late.
    assert len(levels) <= packets + 20
    assert np.count_nonzero(levels[:, 1]) == packets
