"""A sender that restarts, jumps or starts late on its own keeps all its packets, at the time that they arrived."""

import os
import time

import numpy as np
import pytest
from program import SINK, wait_until
from receive import counted, listen, receive, send, written
from test_alignment import RECORDING, assert_all_kept, counting, flawed, level, queued
from wire import Datagram

COUNTER = {"protocol": "counter", "dtype": "i8"}
# The receive window holds about a hundred of these, far less than comes in the second that a sender may wait.
LARGE = 40_000
CASES = ["restart", "restart after a pause", "jump", "late start from 0", "late start with a far count"]


def steady_and_lone(case, at, end):
    """The second sender does something else from tick `at` on."""
    before, back = counting(0, at, 5000), at + 50
    lone = {
        "restart": before | counting(at, end, -at),
        "restart after a pause": before | counting(back, end, -back),
        "jump": before | counting(at, end, 75_000),
        "late start from 0": counting(back, end, -back),
        "late start with a far count": counting(back, end, 10**9),
    }[case]
    return counting(0, end, 5000), lone


def datagram(counts, tick, size):
    return counted(counts[tick], bytes([level(tick)]) * size)


def recorded(program, size):
    """Returns [packet, sender] levels, and which of them are marked as flawed."""
    levels = program.load()[::size]
    return levels, flawed(program, *levels.shape, size)


def replay(program, senders, size, rate):
    ticks = range(max(map(max, senders)) + 1)
    datagrams = [
        Datagram(port, datagram(counts, tick, size), tick / rate)
        for tick in ticks
        for port, counts in enumerate(senders, 1)
        if tick in counts
    ]
    receive(program, datagrams, COUNTER | {"listen": list(range(1, len(senders) + 1))}, SINK, RECORDING)
    return recorded(program, size)


def start(program, senders):
    if os.geteuid() != 0:
        pytest.skip("needs large socket buffers")
    settings = COUNTER | {"idle_timeout": 6}
    return listen(program, settings, SINK, RECORDING, ports=len(senders), engine={"latency": "2s"})


def play(ports, senders, ticks):
    for tick in ticks:
        for port, counts in zip(ports, senders, strict=True):
            if tick in counts:
                send(port, [datagram(counts, tick, LARGE)])


def wait_until_read(ports):
    wait_until(lambda: not any(map(queued, ports)))


def assert_kept_in_time(program, levels, marks, senders, tolerance):
    steady, lone = senders
    assert "packets_late" not in program.counts()
    assert levels[: len(steady), 0].tolist() == [level(tick) for tick in steady]
    assert_all_kept(levels, steady, lone)
    places = np.flatnonzero(levels[:, 1])
    assert np.abs(places - list(lone)).max() <= tolerance
    assert marks[places, 1].tolist() == [count != steady[tick] for tick, count in lone.items()]
    assert not marks[:, 0].any()


@pytest.mark.parametrize("case", CASES)
def test_a_replayed_sender_goes_on_from_where_it_arrived(cpu, case):
    senders = steady_and_lone(case, 1200, 2400)
    assert_kept_in_time(cpu, *replay(cpu, senders, 8000, 1000), senders, 1)


@pytest.mark.parametrize("case", CASES)
def test_a_live_sender_goes_on_from_where_it_arrived(cpu, case):
    senders = steady_and_lone(case, 100, 400)
    process, ports = start(cpu, senders)
    for first in range(0, 400, 10):
        play(ports, senders, range(first, first + 10))
        # The stream has begun by now, with the second sender or without it.
        if first == 90:
            wait_until(lambda: written(cpu, "out.sigmf-data") > 0)
        wait_until_read(ports)
    cpu.finish(process)
    assert_kept_in_time(cpu, *recorded(cpu, LARGE), senders, 20)


@pytest.mark.parametrize("other", ["jumps", "restarts after a pause"])
def test_replayed_senders_lose_nothing_when_all_wait_for_different_reasons(cpu, other):
    before = counting(0, 1500, 10**6)
    senders = {
        "jumps": (before | counting(1500, 4000, 10**7), counting(1500, 4000, -1500)),
        "restarts after a pause": (before | counting(2200, 4000, -2200), before | counting(1500, 4000, -1500)),
    }[other]
    assert_all_kept(replay(cpu, senders, 8000, 1000)[0], *senders)
    assert "packets_late" not in cpu.counts()


def restarting(at, end):
    return counting(0, at, 10**6) | counting(at, end, -at)


def assert_lined_up_by_count(levels, marks, senders):
    """Each sender's packets that are not flawed lie beside those with the same count, up to the end."""
    counts = np.ma.masked_all(levels.shape, np.int64)
    for index, sender in enumerate(senders):
        counts[np.flatnonzero(levels[:, index]), index] = list(sender.values())
    counts[marks] = np.ma.masked
    assert (counts.min(axis=1) == counts.max(axis=1)).all()
    assert counts[-1].count() == len(senders)


@pytest.mark.parametrize("delays", [(0, 1500), (1500, 0), (0, 1200, 2400), (0, 0, 2400), (2400, 0, 2400)])
def test_replayed_senders_that_restart_within_a_second_are_lined_up(cpu, delays):
    senders = [restarting(100 + delay, 5000 + delay) for delay in delays]
    levels, marks = replay(cpu, senders, 200, 2500)
    assert_all_kept(levels, *senders)
    assert_lined_up_by_count(levels, marks, senders)
    assert len(levels) == pytest.approx(5000 + max(delays), abs=2)
    assert not {"packets_late", "packets_lost"} & cpu.counts().keys()


def test_senders_that_restart_further_apart_keep_their_times_and_are_not_lined_up(cpu):
    senders = restarting(100, 6000), restarting(3000, 6000)
    levels, marks = replay(cpu, senders, 200, 2500)
    assert levels.tolist() == [[level(tick)] * 2 for tick in range(6000)]
    assert marks.tolist() == [[tick >= 100, False] for tick in range(6000)]


@pytest.mark.parametrize("pauses", [False, True])
def test_live_senders_that_restart_more_than_a_window_apart_are_lined_up(cpu, pauses):
    # Each goes on for more than a window after the second restart shows, so that there is something left to line up.
    senders = restarting(100, 600), restarting(250, 750)
    if pauses:
        senders = senders[0], {tick: count for tick, count in senders[1].items() if not 100 <= tick < 250}
    process, ports = start(cpu, senders)
    play(ports, senders, range(100))
    wait_until_read(ports)
    began = time.monotonic()
    play(ports, senders, range(100, 270))
    wait_until_read(ports[1:])
    took = time.monotonic() - began
    play(ports, senders, range(270, 750))
    cpu.finish(process)
    levels, marks = recorded(cpu, LARGE)
    assert_all_kept(levels, *senders)
    assert "packets_late" not in cpu.counts()
    if took >= 1:
        pytest.skip("this machine took over a second between the restarts")
    assert_lined_up_by_count(levels, marks, senders)
