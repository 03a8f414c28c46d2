"""A socket that has fallen behind, and is emptied by a second thread."""

import json
import os
import resource
import signal
import socket
import time
from pathlib import Path

import heaps
import numpy as np
import pytest
from program import TIMEOUT, noise, wait_until
from receive import FILL, counted, filled, listen, send, written

PAYLOADS = noise((3000, 4000), np.uint8) | 1
DATAGRAMS = [counted(number, payload) for number, payload in enumerate(PAYLOADS)]
SETTINGS = {"protocol": "counter", "dtype": "u8", "read_ahead": True, "idle_timeout": 0.3}
RAW_SINK = {"type": "file_sink", "path": "out.u8"}
SO_RCVBUFFORCE = 33


@pytest.fixture(autouse=True)
def _large_buffers():
    try:
        with socket.socket(type=socket.SOCK_DGRAM) as probe:
            probe.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 20)
    except PermissionError:
        if int(Path("/proc/sys/net/core/rmem_max").read_text()) < 64 << 20:
            pytest.skip("this user may not have large socket buffers")


def pile_up(process, ports, datagrams, gso):
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    for port in ports:
        send(port, datagrams, gso=gso)
    process.send_signal(signal.SIGCONT)


def read_ahead(program):
    return program.stage("in")["counters"]["packets_read_ahead"]


@pytest.mark.parametrize(("gso", "ports"), [(False, 1), (True, 1), (True, 3)])
def test_a_backlog_with_holes_and_swaps_gives_the_same_frames(program, gso, ports):
    order = [number for number in range(3000) if number % 701 != 700]
    order[1000:1010] = reversed(order[1000:1010])
    process, listening = listen(program, SETTINGS | {"buffer": "64MiB"}, ports=ports)
    pile_up(process, listening, [DATAGRAMS[number] for number in order], gso)
    program.finish(process)
    expected = filled(PAYLOADS, np.isin(np.arange(3000), order)).ravel()
    assert np.array_equal(program.load().reshape(-1, ports), np.repeat(expected[:, None], ports, axis=1))
    assert program.counts()["packets_lost"] == 4 * ports
    assert read_ahead(program) > 1000 * ports


def test_a_backlog_of_spead_heaps_keeps_its_sender_and_so_its_stop(cpu):
    sent = heaps.joined(heaps.heaps_of(PAYLOADS.ravel(), 100_000, datagram=4000)) + heaps.control(999, heaps.STOP)
    process, ports = listen(cpu, SETTINGS | heaps.settings("time", buffer="64MiB", idle_timeout=1000))
    pile_up(process, ports, heaps.datagrams(sent), True)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), PAYLOADS.ravel())
    assert read_ahead(cpu) > 1000


def test_it_can_be_turned_off(cpu):
    process, ports = listen(cpu, SETTINGS | {"buffer": "64MiB", "read_ahead": False})
    pile_up(process, ports, DATAGRAMS, True)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), PAYLOADS.ravel())
    assert read_ahead(cpu) == 0


def test_it_says_so_if_the_buffer_is_too_small_for_it(cpu):
    source = {"type": "udp_source", "listen": 0, "buffer": "1MiB"} | SETTINGS
    cpu.call("check", cpu.write("job.yaml", json.dumps({"stages": [source, RAW_SINK]}).encode()))
    assert "read_ahead does nothing unless" in cpu.log


@pytest.mark.parametrize(("buffer", "lead", "is_aligned"), [("1MiB", 750, True), ("8MiB", 2400, False)])
def test_the_lead_that_a_sender_may_have_is_the_same_as_without_it(cpu, buffer, lead, is_aligned):
    settings = SETTINGS | {"buffer": buffer}
    process, ports = listen(cpu, settings, {"type": "null_sink"}, ports=2, engine={"latency": "2s"})
    for first in range(10**6, 10**6 + 3000, 20):
        for port, ahead in zip(ports, (0, lead), strict=True):
            send(port, [counted(number + ahead, PAYLOADS[0]) for number in range(first, first + 20)])
        time.sleep(0.005)
    cpu.finish(process)
    assert ("frames_unaligned" not in cpu.counts()) == is_aligned
    assert "kernel_drops" not in cpu.counts()


@pytest.mark.parametrize("fault", ["kill", "full disk"])
def test_a_fault_in_a_backlog_leaves_a_first_part(program, fault):
    settings = SETTINGS | {"buffer": "64MiB", "idle_timeout": None}
    process, ports = listen(program, settings, {"type": "h2d"}, {"type": "d2h"}, RAW_SINK, engine={"latency": 0.1})
    wait_until(lambda: (program.folder / "out.u8").exists())
    if fault == "full disk":
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (5_000_000, 5_000_000))
    pile_up(process, ports, DATAGRAMS, True)
    wait_until(lambda: written(program) > 4_000_000)
    if fault == "kill":
        process.kill()
    assert process.wait(TIMEOUT) == (-signal.SIGKILL if fault == "kill" else 1)
    assert PAYLOADS.tobytes().startswith((program.folder / "out.u8").read_bytes())


def test_drops_of_a_full_socket_are_counted_and_not_blamed_on_the_network(cpu):
    payloads = np.tile(PAYLOADS, (2, 1))
    datagrams = [counted(number, payload) for number, payload in enumerate(payloads)]
    process, ports = listen(cpu, SETTINGS | {"buffer": "8MiB", "idle_timeout": None}, RAW_SINK, engine={"latency": 0.1})
    pile_up(process, ports, datagrams[:-2], False)
    wait_until(lambda: written(cpu) > 2_000_000)
    send(ports[0], datagrams[-2:])
    wait_until(lambda: written(cpu) == payloads.size)
    process.send_signal(signal.SIGINT)
    cpu.finish(process)
    found = np.fromfile(cpu.folder / "out.u8", np.uint8).reshape(payloads.shape)
    kept = (found != FILL).any(axis=1)
    assert np.array_equal(found[kept], payloads[kept])
    counts = cpu.counts()
    assert counts["packets_lost"] == len(payloads) - kept.sum() > 0
    # The backlog may fill the ring before the drops come to light.
    assert counts.get("kernel_drops", 0) + counts.get("ring_drops", 0) == counts["packets_lost"]
    assert read_ahead(cpu) > 0


def test_what_was_read_ahead_and_had_no_room_at_a_stop_is_counted(cpu):
    """Nobody reads the output until then, so the ring fills."""
    process, ports = listen(
        cpu, SETTINGS | {"buffer": "128MiB", "idle_timeout": None}, {"type": "file_sink", "path": "-"}
    )
    payloads = np.tile(PAYLOADS, (4, 1))
    pile_up(process, ports, [counted(number, payload) for number, payload in enumerate(payloads)], True)
    first = os.read(process.stdout.fileno(), 4000)
    process.send_signal(signal.SIGINT)
    found = first + cpu.finish(process)
    assert found == payloads.tobytes()[: len(found)]
    assert len(found) // 4000 + cpu.counts().get("unread_bytes", 0) // 4008 == len(payloads)
    assert read_ahead(cpu) > 0
