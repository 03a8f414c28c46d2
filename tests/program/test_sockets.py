"""udp_source and udp_sink on real sockets, and other programs as senders, all on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import make
import numpy as np
import pytest
from program import ROOT, SINK, TIMEOUT, noise, wait_until
from receive import FILL, counted, filled, listen, receive, send, stop, written

socket.setdefaulttimeout(TIMEOUT)

COUNTER = {"protocol": "counter", "dtype": "u8"}
PAYLOADS = noise((300, 100), np.uint8) | 1
DATAGRAMS = [counted(number, payload) for number, payload in enumerate(PAYLOADS)]
RAW_SINK = {"type": "file_sink", "path": "out.u8"}


def test_ports_merge_on_threads_of_their_own(program):
    process, ports = listen(program, COUNTER | {"cpus": [min(os.sched_getaffinity(0))] * 3}, ports=3)
    for first in range(0, 300, 50):
        for shift, port in enumerate(ports):
            send(port, [counted(n, PAYLOADS[n] - shift) for n in range(first, first + 50)], gso=shift > 0)
    program.finish(process)
    assert np.array_equal(program.load(), PAYLOADS.reshape(-1, 1) - np.arange(3, dtype=np.uint8))
    assert program.counts() == {"packets_received": 900}


def test_senders_to_one_port_are_told_apart(cpu):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    process, _ = listen(cpu, COUNTER | {"listen": port, "senders": ["127.0.0.3", "127.0.0.2"]}, ports=2)
    for last in (2, 3, 4):
        send(port, [counted(n, [last] * 8) for n in range(100)], source=f"127.0.0.{last}")
    cpu.finish(process)
    assert cpu.load().tolist() == [[3, 2]] * 800


def test_a_silent_port_does_not_hold_up_the_others_and_may_come_back(cpu):
    process, ports = listen(
        cpu, COUNTER | {"idle_timeout": None, "sample_rate": 1000}, RAW_SINK, ports=2, engine={"latency": "1s"}
    )
    send(ports[0], DATAGRAMS[:100])
    wait_until(lambda: written(cpu) == 20_000)
    send(ports[1], DATAGRAMS[90:200])
    send(ports[0], DATAGRAMS[100:200])
    wait_until(lambda: written(cpu) == 40_000)
    stop(cpu, process)
    found = np.fromfile(cpu.folder / "out.u8", np.uint8).reshape(200, 100, 2)
    assert np.array_equal(found[..., 0], PAYLOADS[:200])
    assert np.array_equal(found[..., 1], filled(PAYLOADS[:200], np.arange(200) >= 100))
    assert cpu.counts().items() >= {"packets_lost": 100, "packets_late": 10, "frames_filled": 10_000}.items()


def test_a_sender_whose_counter_is_stuck_does_not_hold_up_the_others(cpu):
    process, ports = listen(
        cpu, COUNTER | {"idle_timeout": None, "sample_rate": 1000}, RAW_SINK, ports=2, engine={"latency": "1s"}
    )
    send(ports[1], DATAGRAMS[:100])
    send(ports[0], DATAGRAMS)
    wait_until(lambda: send(ports[1], DATAGRAMS[99:100]) or written(cpu) == 60_000)
    stop(cpu, process)
    assert np.array_equal(np.fromfile(cpu.folder / "out.u8", np.uint8)[::2], PAYLOADS.ravel())


def test_ports_that_jump_at_different_places_stay_in_step(cpu):
    """One must pass more than the ring's room while the other waits for it."""
    if os.geteuid() != 0:
        pytest.skip("needs large socket buffers")
    process, ports = listen(cpu, COUNTER | {"max_gap": "1MB"}, ports=2)
    for port, last in zip(ports, (100, 400), strict=True):
        send(port, [counted(n, bytes([n % 250 + 1]) * 60_000) for n in [*range(last), *range(9000, 9100)]])
    cpu.finish(process)
    found = cpu.load()[::60_000]
    assert (len(found), cpu.counts()["resyncs"]) == (500, 1)
    assert np.array_equal(found[400:, 0], found[400:, 1])


def test_ports_that_jump_to_different_places_stay_in_step(cpu):
    if os.geteuid() != 0:
        pytest.skip("needs large socket buffers")
    process, ports = listen(cpu, COUNTER | {"max_gap": "1MB"}, ports=2)
    # As after an overload, all of it is waiting.
    process.send_signal(signal.SIGSTOP)
    for port, first in zip(ports, (9000, 9300), strict=True):
        send(port, [counted(n, bytes([n % 250 + 1]) * 60_000) for n in [*range(100), *range(first, 9400)]])
    process.send_signal(signal.SIGCONT)
    cpu.finish(process)
    found = cpu.load()[::60_000]
    assert "NOT aligned" not in cpu.log
    assert (len(found), cpu.counts()["resyncs"]) == (500, 1)
    assert np.array_equal(found[400:, 0], found[400:, 1])


def test_a_long_gap_among_the_first_packets_costs_none_that_follow_it(cpu):
    """Senders' addresses are read for about the first 1024 packets, so only a few of those after the gap have one."""
    if os.geteuid() != 0:
        pytest.skip("needs large socket buffers")
    process, ports = listen(cpu, COUNTER | {"max_gap": "1MB"}, ports=2)
    numbers = np.r_[:1020, 90_000:90_400]
    process.send_signal(signal.SIGSTOP)
    for port in ports:
        send(port, [counted(n, PAYLOADS[n % 300]) for n in numbers.tolist()])
    process.send_signal(signal.SIGCONT)
    cpu.finish(process)
    assert "packets_malformed" not in cpu.counts()
    assert np.array_equal(cpu.load(), PAYLOADS[numbers % 300].reshape(-1, 1).repeat(2, axis=1))


def test_a_slow_stream_moves_on_past_a_hole_without_waiting_for_more(cpu):
    process, [port] = listen(cpu, COUNTER | {"idle_timeout": None}, RAW_SINK, engine={"latency": "100ms"})
    for number in (0, 1, 3):
        send(port, [DATAGRAMS[number]])
        wait_until(lambda count=number + 1: written(cpu) == 100 * count)
    stop(cpu, process)
    assert cpu.counts()["packets_lost"] == 1


def test_a_stop_keeps_what_has_come(cpu):
    process, [port] = listen(cpu, COUNTER | {"idle_timeout": None})
    send(port, DATAGRAMS[:20] + DATAGRAMS[21:30])
    stop(cpu, process)
    assert np.array_equal(cpu.load(), filled(PAYLOADS[:30], np.arange(30) != 20).ravel())


def test_ipv6(cpu):
    try:
        with socket.socket(socket.AF_INET6) as probe:
            probe.bind(("::1", 0))
    except OSError:
        pytest.skip("no IPv6 loopback")
    process, [port] = listen(cpu, COUNTER | {"listen": "[::1]:0"})
    send(port, DATAGRAMS, "::1", gso=True)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), PAYLOADS.ravel())


@pytest.mark.parametrize("protocol", ["counter", "raw"])
def test_what_the_kernel_drops_is_not_blamed_on_the_network(cpu, protocol):
    settings = {
        "dtype": "u8",
        "protocol": protocol,
        "header_bytes": 8,
        "buffer": 20_000,
        "idle_timeout": None,
        "reorder": 0,
    }
    process, [port] = listen(cpu, settings, RAW_SINK, engine={"latency": "100ms"})
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    send(port, DATAGRAMS[:298])
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: written(cpu) > 2000)
    send(port, DATAGRAMS[298:])
    wait_until(lambda: written(cpu) == PAYLOADS.size)
    stop(cpu, process)
    found = np.fromfile(cpu.folder / "out.u8", np.uint8).reshape(300, 100)
    kept = (found != FILL).any(axis=1)
    assert np.array_equal(found[kept], PAYLOADS[kept])
    lost = 300 - kept.sum()
    assert cpu.counts() == {
        "packets_received": 300 - lost,
        "packets_lost": lost,
        "kernel_drops": lost,
        "frames_filled": 100 * lost,
    }


def test_drops_that_make_senders_start_again_are_counted_once(cpu):
    settings = COUNTER | {"buffer": 40_000, "idle_timeout": None, "max_gap": 10_000}
    process, ports = listen(cpu, settings, RAW_SINK, ports=2, engine={"latency": "1s"})
    datagrams = [counted(number, b"\1" * 100) for number in range(360)]
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    for port, end in zip(ports, (320, 340), strict=True):
        send(port, datagrams[:end])
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: written(cpu) > 4000)
    before = written(cpu)
    for port, first in zip(ports, (320, 340), strict=True):
        send(port, datagrams[first:])
    wait_until(lambda: written(cpu) >= before + 2 * 4000)
    stop(cpu, process)
    counts = cpu.counts()
    assert counts["resyncs"] == 1
    assert counts["packets_lost"] == counts["kernel_drops"] == 2 * 360 - counts["packets_received"]


def test_what_a_full_ring_costs_is_told_apart(cpu):
    sink = {"type": "file_sink", "path": "-"}
    process, [port] = listen(cpu, COUNTER | {"buffer": "4MB", "gro": False}, sink, engine={"latency": "100ms"})
    for number in range(1000):
        send(port, [counted(number, b"\1" * 60_000)])
        time.sleep(0.001)
    found = np.frombuffer(cpu.finish(process), np.uint8)
    counts = cpu.counts()
    assert counts["ring_drops"] > 300
    assert "network_drops" not in counts
    assert counts["packets_received"] + counts["packets_lost"] == 1000
    assert np.count_nonzero(found != FILL) == 60_000 * counts["packets_received"]


def test_an_idle_pipeline_seldom_wakes_and_still_passes_on_what_comes(cpu):
    process, [port] = listen(cpu, COUNTER | {"idle_timeout": None}, RAW_SINK, engine={"latency": "40ms"})

    def sleeps():
        statuses = "".join(path.read_text() for path in Path(f"/proc/{process.pid}/task").glob("*/status"))
        return sum(map(int, re.findall(r"^voluntary_ctxt_switches:\s+(\d+)", statuses, re.MULTILINE)))

    wait_until((cpu.folder / "out.u8").exists)
    time.sleep(0.2)
    began, before = time.monotonic(), sleeps()
    time.sleep(1)
    # A busy machine can only lower this. Ticking at that latency would make it 300.
    assert (sleeps() - before) / (time.monotonic() - began) < 60
    send(port, DATAGRAMS[:20])
    wait_until(lambda: written(cpu) == 2000)
    stop(cpu, process)


LEVELS = make.vdif_levels(2).astype(np.float32)[noise((8000, 3, 2), np.uint8) >> 6]
SENT = {
    "raw": (noise((5001, 3)), {"header_bytes": 4}, {}, {"dtype": "cf32", "channels": 3}),
    "counter": (noise(5001), {"counter": {"bytes": 1}}, {"payload_bytes": 100}, {"dtype": "cf32"}),
    "counter, no GSO": (noise(50_001), {}, {"payload_bytes": 8192, "gso": False}, {"dtype": "cf32"}),
    "vita49": (noise((5001, 2), np.int8), {}, {}, {"dtype": "ci8"}),
    "vita49, 12 bits": (noise((5001, 2), np.int16) & -16, {"dtype": "ci12"}, {}, {}),
    "vdif": (LEVELS, {"dtype": "ru2"}, {"payload_bytes": 200}, {"channels": 2, "streams": [0, 1, 2]}),
}


@pytest.mark.parametrize("name", SENT)
def test_one_pipeline_feeds_another_over_udp(cpu, name):
    samples, both, sink, source = SENT[name]
    both = both | {"protocol": name.split(",")[0]}
    receiver, [port] = listen(cpu, both | source)
    reader = {
        "type": "file_source",
        "path": cpu.save("in.npy", samples),
        "sample_rate": 100_000,
        "iq": "vita49" in name,
    }
    cpu.write(
        "send.yaml", json.dumps({"stages": [reader, {"type": "udp_sink", "connect": port} | both | sink]}).encode()
    )
    cpu.call("send.yaml", "--set=engine.block=1000")
    cpu.finish(receiver)
    assert np.array_equal(cpu.load(), samples)
    assert list(cpu.counts()) == ["packets_received"]


@pytest.mark.parametrize(("dtype", "bits", "step"), [(np.int8, 4, 16), (np.int8, 7, 2), (np.int16, 12, 16)])
def test_vita49_rounds_to_fewer_bits(cpu, dtype, bits, step):
    both = {"protocol": "vita49", "dtype": f"ci{bits}"}
    receiver, [port] = listen(cpu, both)
    samples = noise((4000, 2), dtype)
    samples[0] = np.iinfo(dtype).min, np.iinfo(dtype).max
    reader = {"type": "file_source", "path": cpu.save("in.npy", samples), "sample_rate": 100_000, "iq": True}
    cpu.call(
        cpu.write("send.yaml", json.dumps({"stages": [reader, {"type": "udp_sink", "connect": port} | both]}).encode())
    )
    cpu.finish(receiver)
    assert np.array_equal(cpu.load(), np.minimum(np.rint(samples / step), 2 ** (bits - 1) - 1) * step)


@pytest.mark.parametrize(
    ("config", "output"), [("live_spectrometer", "spectrum.npy"), ("recorder", "capture_0000.sigmf-data")]
)
def test_the_live_configs_take_what_the_test_sender_sends(program, config, output):
    process = program.start(ROOT / f"configs/{config}.yaml", "--set=in.listen=0", "--set=in.idle_timeout=2s")
    program.call(ROOT / "configs/udp_sender.yaml", f"--set=out.connect={program.port(process)}", "--set=in.frames=1Mi")
    program.finish(process)
    assert program.stage("in")["frames_out"] == 1 << 20
    assert program.info(output)["frames"] == (1 if output.endswith("npy") else 1 << 20)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"listen": None}, "give listen, or pcap"),
        ({"dtype": None}, "needs 'dtype'"),
        ({"counter": {"bytes": 9}}, "from 1 to 8"),
        ({"counter": {"ofset": 1}}, "unknown key 'ofset'"),
        ({"header_bytes": 4}, "the counter ends at byte 8"),
        ({"listen": [1, 2], "protocol": "raw"}, "cannot be lined up"),
        ({"listen": [1, 2], "on_loss": "skip"}, "out of step"),
        ({"protocol": "vdif", "dtype": "ci16"}, "VDIF's samples must be"),
        ({"interface": "lo"}, "interface has no effect unless the address is a multicast group"),
        ({"protocol": "raw", "reorder": 64}, "reorder has no effect on raw packets"),
        ({"protocol": "raw", "gro": True}, "gro has no effect on raw packets"),
        *(
            ({"listen": None, "pcap": "in.pcap", name: value}, f"{name} is for sockets")
            for name, value in {
                "buffer": "64MiB",
                "gro": False,
                "cpus": 0,
                "interface": "lo",
            }.items()
        ),
        ({"pcap": "job.yaml"}, "as a packet capture"),
    ],
)
def test_a_bad_udp_source_is_refused(cpu, settings, cause):
    cpu.run([{"type": "udp_source", "listen": 0} | COUNTER | settings, SINK], status=2)
    assert cause in cpu.log


@pytest.mark.parametrize(("name", "value"), [("ttl", 1), ("interface", "lo")])
@pytest.mark.parametrize("address", [5000, "localhost:5000", "[::1]:5000"])
def test_multicast_settings_of_a_unicast_sink_are_refused(cpu, address, name, value):
    stages = [{"type": "signal_source"}, {"type": "udp_sink", "connect": address, name: value}]
    cpu.call("check", cpu.write("job.yaml", json.dumps({"stages": stages}).encode()), status=2)
    assert f"{name} has no effect unless the address is a multicast group" in cpu.log


def test_a_live_config_replays_a_capture_as_it_is(cpu):
    live = {"listen": "239.1.2.3:5000", "interface": "lo", "buffer": "1MiB", "gro": False, "cpus": 0, "idle_timeout": 1}
    assert np.array_equal(receive(cpu, DATAGRAMS, COUNTER | live), PAYLOADS.ravel())


GNU_RADIO = """
import sys, numpy
from gnuradio import blocks, gr, network
graph, port = gr.top_block(), int(sys.argv[2])
udp = lambda: network.udp_sink(8, 1, "127.0.0.1", port, 1, 1448, False)
sink = udp() if sys.argv[1] == "udp" else network.tcp_sink(8, 1, "127.0.0.1", port, 1)
graph.connect(blocks.vector_source_c(numpy.load("in.npy")), blocks.throttle(8, 1e5), sink)
graph.run()
"""


@pytest.mark.peers
@pytest.mark.parametrize("peer", ["gnuradio udp", "gnuradio tcp", "socat udp", "socat tcp"])
def test_other_programs_as_senders(cpu, peer):
    name, kind = peer.split()
    if not shutil.which("socat" if name == "socat" else "gnuradio-config-info"):
        pytest.skip(f"{name} is installed by ./dev test --all")
    samples = noise(180 * 100)
    cpu.save("in.npy", samples)
    cpu.write("in.raw", samples.tobytes())
    settings = {"idle_timeout": 1} if kind == "udp" else {}
    settings |= {"protocol": "counter", "counter": {"endian": "little"}} if peer == "gnuradio udp" else {}
    process = cpu.start([{"name": "in", "type": f"{kind}_source", "listen": 0, "dtype": "cf32"} | settings, SINK])
    port = cpu.port(process)
    socat = ["socat", "-u", "-b1001", "OPEN:in.raw", f"{kind}:127.0.0.1:{port}"]
    command = socat if name == "socat" else ["/usr/bin/python3", "-c", GNU_RADIO, kind, str(port)]
    subprocess.run(command, cwd=cpu.folder, check=True, timeout=TIMEOUT)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), samples)
