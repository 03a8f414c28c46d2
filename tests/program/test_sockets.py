"""Sources and sinks on real sockets, all on loopback."""

import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path

import make
import numpy as np
import pytest
from program import ROOT, SINK, TIMEOUT, noise, wait_until
from receive import FILL, counted, filled, listen, receive, send

socket.setdefaulttimeout(TIMEOUT)

COUNTER = {"protocol": "counter", "dtype": "u8"}
PAYLOADS = noise((300, 100), np.uint8) | 1
DATAGRAMS = [counted(number, payload) for number, payload in enumerate(PAYLOADS)]
RAW_SINK = {"type": "file_sink", "path": "out.u8"}


def written(program, name="out.u8"):
    path = program.folder / name
    return path.stat().st_size if path.exists() else 0


def stop(program, process):
    process.send_signal(signal.SIGINT)
    program.finish(process)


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


def test_one_pipeline_feeds_another_over_a_unix_socket_that_was_left_behind(cpu):
    with socket.socket(socket.AF_UNIX) as old:
        old.bind(str(cpu.folder / "s"))
    receiver = cpu.start([{"type": "tcp_source", "listen": "unix:s", "dtype": "cf32"}, SINK])
    assert b"listening on unix:s" in receiver.stderr.readline()
    samples = noise(300_001)
    stages = [
        {"type": "file_source", "path": cpu.save("in.npy", samples)},
        {"type": "tcp_sink", "connect": "unix:s", "rate": 3e6},
    ]
    cpu.call(cpu.write("send.yaml", json.dumps({"stages": stages}).encode()))
    cpu.finish(receiver)
    assert np.array_equal(cpu.load(), samples)
    assert not (cpu.folder / "s").exists()


def test_a_tcp_sink_whose_peer_goes_away_fails(cpu):
    with socket.create_server(("127.0.0.1", 0)) as server:
        process = cpu.start([{"type": "signal_source"}, {"type": "tcp_sink", "connect": server.getsockname()[1]}])
        server.accept()[0].close()
    cpu.finish(process, 1)
    assert "cannot send to 127.0.0.1" in cpu.log


@pytest.mark.parametrize("side", ["connect", "listen"])
def test_reconnecting_keeps_frames_whole_and_marks_the_join(cpu, side):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        source = {"name": "in", "type": "tcp_source", side: server.getsockname()[1] if side == "connect" else 0}
        process = cpu.start(
            [source | {"dtype": "u16", "reconnect": True}, {"type": "file_sink", "path": "out.sigmf-meta"}]
        )
        if side == "connect":
            assert b"trying again" in process.stderr.readline()
            server.listen()
        port = cpu.port(process) if side == "listen" else 0
        for data in (b"\1\0\2\0\xff", b"\3\0"):
            with socket.create_connection(("127.0.0.1", port)) if port else server.accept()[0] as peer:
                peer.sendall(data)
        wait_until(lambda: written(cpu, "out.sigmf-data") == 6)
        stop(cpu, process)
    assert cpu.counts() == {"leftover_bytes": 1, "reconnects": 1}
    assert json.loads((cpu.folder / "out.sigmf-meta").read_text())["annotations"][0]["core:sample_start"] == 2
    assert cpu.read("out").tolist() == [1, 2, 3]


@pytest.mark.parametrize(("greeting", "status"), [(b"RTL0" + bytes(8), 0), (b"HTTP/1.1 400", 1)])
def test_rtl_tcp(cpu, greeting, status):
    with socket.create_server(("127.0.0.1", 0)) as server:
        radio = {"protocol": "rtl_tcp", "sample_rate": "2.4 MHz", "center_frequency": "1090 MHz", "gain": 49.6}
        process = cpu.start([{"type": "tcp_source", "connect": server.getsockname()[1]} | radio, SINK])
        with server.accept()[0] as peer:
            commands = b"".join(peer.recv(1) for _ in range(20))
            peer.sendall(greeting + b"\1\2\3\4")
    cpu.finish(process, status)
    assert list(struct.iter_unpack(">BI", commands)) == [(2, 2_400_000), (1, 1_090_000_000), (3, 1), (4, 496)]
    assert cpu.load().tolist() == [[1, 2], [3, 4]] if status == 0 else "no rtl_tcp server" in cpu.log


@pytest.mark.parametrize(
    ("rate", "warns"), [(225_000, True), (250_000, False), (900_000, True), (3_200_000, False), (4e6, True)]
)
def test_a_rate_that_an_rtl_sdr_would_ignore_is_warned_of(cpu, rate, warns):
    source = {"type": "tcp_source", "connect": 1234, "protocol": "rtl_tcp", "sample_rate": rate}
    cpu.call("check", cpu.write("job.yaml", json.dumps({"stages": [source, SINK]}).encode()))
    assert ("keeps its old rate" in cpu.log) == warns


def test_a_stalled_lossy_branch_does_not_stall_the_recorder(program):
    samples = np.arange(30_000_000, dtype=np.int32)
    stages = [
        {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)},
        {"type": "file_sink", "path": "all.i32"},
    ]
    stages += [
        {"name": "view", "type": "transpose", "from": "in", "overflow": "drop"},
        {"type": "file_sink", "path": "-"},
    ]
    process = program.start(stages, engine={"block": "1MiB"})
    recorded = program.folder / "all.i32"
    wait_until(lambda: recorded.exists() and recorded.stat().st_size == samples.nbytes)
    seen = np.frombuffer(program.finish(process), np.int32)
    assert np.array_equal(np.fromfile(recorded, np.int32), samples)
    assert (np.diff(seen) > 0).all()
    assert program.counts("view") == {"frames_dropped": len(samples) - len(seen)}


def test_drops_are_counted_on_the_lossy_stage_and_not_on_its_convert(cpu):
    stages = [
        {"name": "in", "type": "file_source", "path": cpu.save("in.npy", np.zeros(1000, np.int16))},
        {"name": "view", "type": "fft", "size": 8, "overflow": "drop"},
        {"type": "null_sink"},
    ]
    cpu.finish(cpu.start(stages, engine={"fuse": False}))
    counters = {stage["name"]: stage["counters"] for stage in cpu.report["stages"]}
    assert "frames_dropped" in counters["view"]
    assert "frames_dropped" not in counters["convert"]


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
