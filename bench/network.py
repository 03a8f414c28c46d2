"""Live input over loopback: its rate against bare loops, its latency, and its idle load."""

import contextlib
import os
import re
import signal
import socket
import statistics
import struct
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
import numpy as np
from harness import Bench, Stage
from table import Row

COUNT = 65536
# On the CPU one frame in this many is kept, which walks through the payloads a sample at a time.
HOP = 65537
IDLE_S = 0.5


@dataclass
class Received:
    gbps: float
    ms_per_gb: float  # Of CPU time, in the thread that reads the first socket.
    is_whole: bool = True
    seconds: float = 0


def busy_s(pid: int, thread: str = "") -> float:
    """The CPU time of a process, or of its threads of that name. Those that have ended do not count."""
    total = 0
    with contextlib.suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            if thread in ("", (task / "comm").read_text().strip()):
                total += int((task / "schedstat").read_text().split()[0])
    return total / 1e9


def sockets_on(ports: list[str]) -> list[list[str]]:
    """Their lines of /proc/net/udp, as words."""
    sockets = [line.split() for line in Path("/proc/net/udp").read_text().splitlines()[1:]]
    return [words for words in sockets if str(int(words[1][-4:], 16)) in ports]


def has_drops(ports: list[str]) -> bool:
    return any(words[-1] != "0" for words in sockets_on(ports))


class Network:
    def __init__(self, bench: Bench, backend: str, payload: int = 8192) -> None:
        self.bench = bench
        self.payload = payload
        self.data = np.random.default_rng(0).bytes(8 * payload)
        self.backend = bench.engine()["backend"] if backend == "cuda" else backend
        self.peer = str(bench.build / "bin/net_peer")

    def cores_for(self, ports: int) -> int:
        """Each port has a sender and a reader. The rest drive the GPU, or interleave the ports on the CPU."""
        return 2 * ports + (0 if ports == 1 else 2 if self.backend == "cuda" else (ports + 1) // 2)

    def skips(self, work: str, ports: int) -> bool:
        if is_short := len(os.sched_getaffinity(0)) < self.cores_for(ports):
            print(f"{work}: SKIPPED, for lack of {self.cores_for(ports)} cores")
        return is_short

    def start(self, stages: list[Stage], ports: int) -> tuple["subprocess.Popen[bytes]", list[str]]:
        command = self.bench.command(stages, f"engine.backend={self.backend}")
        process = subprocess.Popen(command, cwd=self.bench.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert process.stderr
        found: list[str] = []
        while len(found) < ports:
            line = process.stderr.readline().decode()
            if not line:
                raise SystemExit("pipeline did not start")
            found += re.findall(r"listening on .*:(\d+)", line)
        # Until the other stages have started.
        time.sleep(1.5 if self.backend == "cuda" else 0.2)
        return process, found

    def send(self, kind: str, seconds: float, gbps: float, ports: list[str]) -> "subprocess.Popen[bytes]":
        command = [self.peer, "send", kind, str(seconds), str(gbps), *ports]
        sender = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert sender.stdin
        sender.stdin.write(self.data)
        sender.stdin.close()
        sender.stdin = None
        return sender

    def bare(self, kind: str, seconds: float, count: int = 1) -> Received:
        command = [self.peer, "receive", kind, str(self.payload)]
        loops = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(count)]
        ports = [loop.stdout.readline().decode().strip() for loop in loops if loop.stdout]
        self.send(kind, seconds, 0, ports).communicate()
        figures = [[float(word) for word in loop.communicate()[0].split()] for loop in loops]
        return Received(sum(gbps for gbps, _ in figures), figures[0][1])

    def stages(self, kind: str, count: int) -> list[Stage]:
        udp = {"protocol": "counter", "listen": [0] * count, "gro": kind == "gso", "buffer": "512MiB"}
        source = {"type": "udp_source", "idle_timeout": IDLE_S} | udp
        source = {"type": "tcp_source", "listen": 0} if kind == "tcp" else source
        light = [{"type": "frame", "size": 1, "hop": HOP}]
        return [
            source | {"name": "in", "dtype": "ci16", "sample_rate": 1e9},
            *(harness.spectrometer(count=COUNT) if self.backend == "cuda" else light),
            harness.SINK | {"if_exists": "replace"},
        ]

    def ours(self, kind: str, seconds: float, gbps: float = 0, count: int = 1) -> Received:
        """A paced run is cut short at its first drop."""
        process, ports = self.start(self.stages(kind, count), count)
        began = time.monotonic()
        sender = self.send(kind, seconds, gbps, ports)
        used_s = 0.0
        while not harness.has_ended(process):
            used_s = max(used_s, busy_s(process.pid, "in"))
            if gbps > 0 and has_drops(ports):
                sender.terminate()
        elapsed = time.monotonic() - began
        log = process.communicate()[1].decode()
        if process.returncode != 0:
            raise SystemExit(f"pipeline failed:\n{log}")
        sent = [int(word) for word in sender.communicate()[0].split()[::2]]
        report = self.bench.report()
        counters = report["stages"][0]["counters"]
        received = counters.get("packets_received", report["stages"][0]["bytes_out"] // self.payload)
        is_whole = received == sum(sent) and not any(map(counters.get, ("frames_filled", "frames_unaligned")))
        if is_whole:
            self.verify(count, min(sent))
        spent = max(seconds, min(report["run_s"], elapsed) - (0 if kind == "tcp" else IDLE_S))
        gigabytes = received * self.payload * 1e-9
        return Received(8 * gigabytes / spent, 1e3 * used_s / gigabytes, is_whole, spent)

    def verify(self, count: int, packets: int) -> None:
        if self.backend == "cuda":
            whole = packets // 2 // COUNT
            found = self.bench.output()[:whole].reshape(-1, harness.POINTS)
            harness.verify("the spectrometer", found, np.tile(harness.mean_spectrum(self.data), (whole * count, 1)))
            return
        kept = np.arange(0, packets * self.payload // 4, HOP) % (len(self.data) // 4)
        expected = np.frombuffer(self.data, np.uint32)[kept].repeat(count)
        if self.bench.output().tobytes() != expected.tobytes():
            raise SystemExit("the frames that were received are wrong")

    def holds(self, gbps: float, seconds: float, count: int) -> bool:
        """A backlog that the sockets' buffers have hidden shows as a run that ends late."""
        run = self.ours("gso", seconds, gbps, count)
        return run.is_whole and run.seconds < 1.01 * seconds + 0.05

    def highest_rate(self, bare: float, seconds: float, count: int) -> float:
        """Bisects in short runs, then steps down until a rate holds for `seconds`. It is 0 if time runs out first."""
        low, high = 0.11 * bare, 1.31 * bare
        for _ in range(5):
            middle = (low + high) / 2
            low, high = (middle, high) if self.holds(middle, 1.5, count) else (low, middle)
        # A rate that is a little too high fails only late, once the sockets' buffers are full.
        deadline = time.monotonic() + 3 * seconds
        while time.monotonic() < deadline:
            low *= 0.96
            if self.holds(low, seconds, count):
                return low
        return 0

    def several_ports(self, work: str, count: int, seconds: float, at_least: float | None = None) -> Iterator[Row]:
        if not self.skips(work, count):
            bare = [self.bare("gso", 1.5, count).gbps for _ in range(2)]
            rate = self.highest_rate(statistics.median(bare), seconds, count)
            work += f", the highest paced rate with no loss for {seconds} s"
            yield Row(work, "Gb/s", [rate], f"{count} bare loops", bare, at_least)

    def one_port(self, work: str, kind: str, seconds: float, at_least: float | None) -> Iterator[Row]:
        if self.skips(work, 1):
            return
        pairs = [(self.ours(kind, seconds), self.bare(kind, seconds)) for _ in range(self.bench.rounds)]
        ours, bare = zip(*pairs, strict=True)
        yield Row(work, "Gb/s", [run.gbps for run in ours], "a bare loop", [run.gbps for run in bare], at_least)
        if kind == "gso" and at_least:
            times = [[run.ms_per_gb for run in runs] for runs in (ours, bare)]
            yield Row("CPU time of its reading thread", "ms/GB", times[0], "a bare loop", times[1])

    def slow_stream(self) -> Iterator[Row]:
        """Ten samples each 10 ms, with every 25th packet lost."""
        source = {"type": "udp_source", "listen": 0, "protocol": "counter", "dtype": "f32", "sample_rate": 1000}
        process, [port] = self.start([source, {"type": "power"}, {"type": "file_sink", "path": "-"}], 1)
        assert process.stdout

        os.set_blocking(process.stdout.fileno(), False)
        sent: list[float] = []
        delays: list[float] = []
        output = b""
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            start = time.monotonic()
            while len(delays) < 300:
                if len(sent) < 300 and time.monotonic() - start >= len(sent) / 100:
                    if len(sent) % 25 != 12:
                        sender.sendto(struct.pack(">Q", len(sent)) + struct.pack("f", 2) * 10, ("127.0.0.1", int(port)))
                    sent.append(time.monotonic())
                output += process.stdout.read() or b""
                delays += [time.monotonic() - when for when in sent[len(delays) : len(output) // 40]]
                time.sleep(0.0005)
        harness.verify(
            "the slow stream", np.frombuffer(output, np.float32), np.repeat(4.0 * (np.arange(300) % 25 != 12), 10)
        )
        before = busy_s(process.pid)
        time.sleep(3)
        idle = (busy_s(process.pid) - before) / 3
        process.send_signal(signal.SIGINT)
        process.wait()
        yield Row("1 kS/s with every 25th packet lost, median delay", "ms", [1e3 * statistics.median(delays)])
        yield Row("Its longest delay", "ms", [1e3 * max(delays)], at_most=100)
        yield Row("That pipeline when idle, of a core", "%", [100 * idle], at_most=2)


def measure(bench: Bench, backend: str = "cuda") -> Iterator[Row]:
    network = Network(bench, backend)
    yield from network.one_port("One UDP socket with GSO and GRO", "gso", 2, 0.9)
    yield from Network(bench, "cpu", 1436).one_port("The same with payloads of 1436 bytes, on the CPU", "gso", 1, None)
    yield from network.one_port("One UDP socket with neither", "udp", 1, 0.85)
    yield from network.one_port("One TCP connection", "tcp", 1, 0.85)
    yield from network.several_ports("Four ports", 4, 30, 0.85)
    most = 5
    while network.cores_for(most + 1) <= len(os.sched_getaffinity(0)):
        most += 1
    yield from network.several_ports(f"The most ports that the cores can drive ({most})", most, 5)
    yield from network.slow_stream()
