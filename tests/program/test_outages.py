"""Time stays true across a gap in live input, filled or not, and the loss is counted."""

import json
import os
import signal
import socket
import time

import make
import numpy as np
import pytest
import wire
from program import SINK, noise, wait_until
from receive import counted, listen, receive, send
from wire import Datagram

RATE = 100_000
FRAMES = 100
PERIOD = FRAMES / RATE
START = np.datetime64(wire.SECOND, "s")
EVENTS = [{"type": "power"}, {"type": "detect", "threshold": 0.25}, {"type": "file_sink", "path": "events.jsonl"}]
SETTINGS = {
    "counter": {"protocol": "counter", "dtype": "i8", "sample_rate": RATE},
    "vita49": {"protocol": "vita49", "dtype": "ci8", "sample_rate": RATE},
    "vdif": {"protocol": "vdif", "dtype": "u8", "sample_rate": 2 * RATE},
}


def packet(protocol, number, pulse=False, width=8):
    """It lasts PERIOD, and is quiet but for a pulse in its first frame."""
    if protocol == "vdif":
        codes = np.full((200, 1, 1), 128)
        codes[0] += 100 * pulse
        return make.vdif_packet(codes, 8, *divmod(number, 1000), 0)
    if protocol == "vita49":
        return wire.vita49(bytes([100 * pulse]) + bytes(199), number, number * 10**9)
    return (number % 256**width).to_bytes(width, "big") + bytes([100 * pulse]) + bytes(99)


def events(program):
    return [json.loads(line) for line in (program.folder / "events.jsonl").read_text().splitlines()]


def times(program):
    return [event["time"] for event in events(program)]


def seconds_after(start, utc):
    return (np.datetime64(utc[:-1]) - start) / np.timedelta64(1, "s")


def assert_times(program, expected):
    assert times(program) == pytest.approx(expected, abs=1e-6)
    dates = [seconds_after(np.datetime64(events(program)[0]["utc"][:-1]), each["utc"]) for each in events(program)]
    assert dates == pytest.approx(np.subtract(expected, expected[0]), abs=1e-6)


@pytest.mark.parametrize("way", ["pcap", "gso"])
@pytest.mark.parametrize("policy", [{"max_gap": "1MB"}, {"on_loss": "skip"}, {"on_loss": "skip", "max_gap": "1MB"}])
@pytest.mark.parametrize("protocol", SETTINGS)
def test_an_event_after_an_outage_has_its_true_time(program, protocol, policy, way):
    numbers = [*range(100), *range(300_100, 300_150), *range(300_153, 300_200)]
    datagrams = [packet(protocol, n, n in (5, 300_100, 300_160)) for n in numbers]
    receive(program, datagrams, SETTINGS[protocol] | policy, *EVENTS, way=way)
    assert_times(program, [0.005, 300.1, 300.16])
    counts = program.counts()
    assert counts["packets_lost"] == counts["network_drops"] == 300_003
    assert counts["frames_skipped"] + counts.get("frames_filled", 0) == 300_003 * (200 if protocol == "vdif" else 100)


@pytest.mark.parametrize("after", [2, 7])
def test_an_outage_just_before_the_end_is_known_too(cpu, after):
    datagrams = [packet("counter", n, n == 300_001) for n in [*range(100), *range(300_000, 300_000 + after)]]
    receive(cpu, datagrams, SETTINGS["counter"] | {"max_gap": "1MB"}, *EVENTS)
    assert_times(cpu, [300.001])
    assert cpu.counts()["packets_lost"] == 299_900


@pytest.mark.parametrize("channels", [3, 7, 333])
@pytest.mark.parametrize("policy", [{"max_gap": 0}, {"on_loss": "skip"}])
def test_frames_keep_their_place_and_time_when_packets_cut_them(cpu, channels, policy):
    values = np.zeros(600_000 // channels * channels, np.int8).reshape(-1, channels)
    pulses = [3, 520_000 // channels, 590_000 // channels]
    values[pulses, 2] = 100
    data = values.tobytes()
    numbers = [*range(99), *range(5000, 5500), *range(5566, 5990)]
    datagrams = [counted(n, data[100 * n : 100 * n + 100]) for n in numbers]
    receive(cpu, datagrams, SETTINGS["counter"] | {"channels": channels} | policy, *EVENTS)
    assert_times(cpu, np.divide(pulses, RATE))
    assert [event["index"] for event in events(cpu)] == [2] * 3
    assert cpu.counts()["packets_lost"] == 5990 - len(numbers)


@pytest.mark.parametrize("way", ["pcap", "socket"])
@pytest.mark.parametrize("third", ["back", "back later", "dead", "never there", "only after"])
@pytest.mark.parametrize("protocol", SETTINGS)
def test_senders_keep_in_step_and_in_time_across_an_outage(cpu, protocol, third, way):
    last = {"back": range(50_000, 50_200), "back later": range(50_080, 50_200), "only after": range(50_000, 50_200)}
    numbers = [[*range(100), *range(50_000, 50_200)], [*range(90), *range(50_010, 50_200)]]
    numbers += [[*range(0 if third in ("never there", "only after") else 100), *last.get(third, [])]]
    arrivals = sorted((n, port) for port in range(3) for n in numbers[port])
    datagrams = [(port + 1, packet(protocol, n, n in (5, 50_150))) for n, port in arrivals]
    settings = SETTINGS[protocol] | {"max_gap": "1MB"}
    if way == "pcap":
        receive(cpu, datagrams, settings | {"listen": [1, 2, 3]}, *EVENTS)
    else:
        process, ports = listen(cpu, settings, *EVENTS, ports=3)
        for index, port in enumerate(ports):
            send(port, [data for to, data in datagrams if to == index + 1], gso=True)
        cpu.finish(process)
    assert "NOT aligned" not in cpu.log
    assert_times(cpu, [n * PERIOD for n, _ in arrivals if n in (5, 50_150)])
    assert cpu.counts()["packets_lost"] == 3 * 50_200 - len(arrivals)


def test_outages_close_together_are_each_counted_once(cpu):
    numbers = [[n for first in (0, 5000, 10_000, 15_000) for n in range(first + late, first + 30)] for late in (0, 4)]
    arrivals = sorted((n, port) for port in range(2) for n in numbers[port])
    datagrams = [(port + 1, packet("counter", n, n == 15_020)) for n, port in arrivals]
    receive(cpu, datagrams, SETTINGS["counter"] | {"listen": [1, 2], "max_gap": 1000}, *EVENTS)
    assert_times(cpu, [15.02] * 2)
    assert cpu.counts()["packets_lost"] == 2 * 15_030 - len(datagrams)


def test_a_sender_with_more_before_the_outage_than_the_ring_holds_loses_none_of_it(cpu):
    numbers = [[*range(20), *range(9000, 9020)], [*range(300), *range(9000, 9020)]]
    datagrams = [(port + 1, counted(n, bytes([n % 100 + 1]) * 60_000)) for port in (1, 0) for n in numbers[port]]
    found = receive(cpu, datagrams, SETTINGS["counter"] | {"listen": [1, 2], "max_gap": "1MB"})[::60_000]
    assert found.tolist() == [[(n % 100 + 1) * (n in each) for each in numbers] for n in numbers[1]]
    assert cpu.counts()["packets_lost"] == 2 * 9020 - len(datagrams)


@pytest.mark.parametrize(
    ("first", "again", "width"), [(5000, 0, 8), (0, 10**10, 8), (3 * 10**9, 7777, 4), (40_000, 0, 2)]
)
def test_a_sender_that_starts_again_has_lost_nothing_and_is_dated_by_arrival(cpu, first, again, width):
    datagrams = [
        Datagram(5000, packet("counter", count + n, n == 5, width), start + n * PERIOD)
        for count, start in [(first, 0), (again, 7.25)]
        for n in range(100)
    ]
    receive(cpu, datagrams, SETTINGS["counter"] | {"counter": {"bytes": width}}, *EVENTS)
    assert_times(cpu, [0.005, 7.255])
    assert seconds_after(START, events(cpu)[0]["utc"]) == pytest.approx(0.005)
    assert cpu.counts() == {"packets_received": 200, "resyncs": 1}


def test_time_does_not_go_back_for_a_sender_that_is_faster_than_its_samples(cpu):
    datagrams = [packet("counter", count + n, n == 5) for count in (5000, 0) for n in range(100)]
    receive(cpu, datagrams, SETTINGS["counter"], *EVENTS)
    assert_times(cpu, [0.005, 0.105])


def test_billions_of_packets_are_lost_if_the_pause_is_that_long(cpu):
    numbers = [*range(100), *range(2 * 10**9, 2 * 10**9 + 100)]
    datagrams = [Datagram(5000, packet("counter", n), n * PERIOD) for n in numbers]
    receive(cpu, datagrams, SETTINGS["counter"])
    assert cpu.counts()["packets_lost"] == 2 * 10**9 - 100


def narrow(kind, number, pulse):
    if kind == "vita49":
        return wire.vita49(bytes([100 * pulse]) + bytes(199), number)
    return packet("counter", number, pulse, 1)


NARROW = {"counter": SETTINGS["counter"] | {"counter": {"bytes": 1}}, "vita49": SETTINGS["vita49"]}


@pytest.mark.parametrize("lost", [13, 16, 200, 256, 259, 1000, 30_001])
@pytest.mark.parametrize("kind", NARROW)
def test_arrival_times_tell_how_often_a_narrow_count_came_round(cpu, kind, lost):
    numbers = np.array([*range(200), *range(200 + lost, 400 + lost)])
    seconds = (numbers + np.random.default_rng(lost).exponential(0.03, 400)) * PERIOD
    datagrams = [
        Datagram(5000, narrow(kind, n, n == 210 + lost), t) for n, t in zip(numbers.tolist(), seconds, strict=True)
    ]
    receive(cpu, datagrams, NARROW[kind] | {"max_gap": "1MB"}, *EVENTS)
    assert_times(cpu, [(210 + lost) * PERIOD])
    assert cpu.counts()["packets_lost"] == lost


@pytest.mark.parametrize("kind", NARROW)
@pytest.mark.parametrize("delay", ["held up", "paused", "not in real time"])
def test_late_arrival_is_no_loss(cpu, kind, delay):
    numbers = np.arange(1000)
    seconds = {
        "held up": np.where(numbers < 200, numbers, np.maximum(numbers, 456)),
        "paused": numbers + 600.5 * (numbers >= 200),
        "not in real time": numbers / 100 + 256 * (numbers // 100),
    }[delay] * PERIOD
    datagrams = [Datagram(5000, narrow(kind, n, n == 900), seconds[n]) for n in range(1000)]
    receive(cpu, datagrams, NARROW[kind], *EVENTS)
    assert_times(cpu, [0.9])
    assert cpu.counts() == {"packets_received": 1000}


def stamped(values, frames, rate=10**6):
    """Of packets that start at these frames, and are counted as they are sent."""
    return [wire.vita49(values[n].tobytes(), n, round(frame * 10**12 / rate)) for n, frame in enumerate(frames)]


MEGAHERTZ = {"protocol": "vita49", "dtype": "ci8", "sample_rate": 1e6}


@pytest.mark.parametrize(("way", "at"), [("pcap", 3), ("pcap", 24), ("pcap", 197), ("gso", 100)])
@pytest.mark.parametrize("lost", [1, 50, 5 * 128, 8 * 128, 12 * 128 + 3, 20 * 128, 100_000])
def test_samples_that_the_sender_lost_show_in_its_time_stamps(cpu, lost, way, at):
    values = noise((200, 128, 2), np.int8)
    found = receive(cpu, stamped(values, np.arange(200) * 128 + lost * (np.arange(200) >= at)), MEGAHERTZ, way=way)
    assert np.array_equal(found, np.insert(values.reshape(-1, 2), [128 * at] * lost, 0, axis=0))
    assert (cpu.counts()["frames_filled"], cpu.counts().get("packets_lost", 0)) == (lost, lost // 128)


@pytest.mark.parametrize(("rate", "cause"), [(None, "needs a sample_rate"), (100_000, "too high for a rate")])
def test_vdif_with_no_rate_or_a_wrong_one_is_not_taken_for_an_outage(cpu, rate, cause):
    receive(cpu, [packet("vdif", n) for n in range(900, 1100)], SETTINGS["vdif"] | {"sample_rate": rate}, status=1)
    assert cause in cpu.log


def test_time_stamps_that_go_back_start_a_new_capture(cpu):
    datagrams = [
        wire.vita49(bytes([100 * (n in (5, 150))]) + bytes(199), n, (10 * n - 25 * (n >= 100)) * 10**8)
        for n in range(200)
    ]
    receive(cpu, datagrams, SETTINGS["vita49"], *EVENTS)
    assert_times(cpu, [0.005, 0.1475])
    assert cpu.counts() == {"packets_received": 200, "resyncs": 1}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["small", "large", "outliers", "drift", "microseconds", "bursts"])
def test_jitter_of_time_stamps_is_no_loss(cpu, kind, seed):
    rng = np.random.default_rng(seed)
    rate = 12_799_000 if kind == "microseconds" else 10**6
    frames = np.arange(3000) * 128.0
    frames = {
        "small": frames + rng.normal(0, 2, 3000),
        "large": frames + rng.uniform(-300, 300, 3000),
        "outliers": frames + 200 * (rng.random(3000) < 0.02),
        "drift": frames * 1.0002,
        "microseconds": np.floor(frames / rate * 1e6) * rate / 1e6,
        "bursts": frames // 512 * 512,
    }[kind]
    values = noise((3000, 128, 2), np.int8)
    found = receive(cpu, stamped(values, frames + 1000, rate), MEGAHERTZ | {"sample_rate": rate})
    assert cpu.counts() == {"packets_received": 3000}
    assert np.array_equal(found, values.reshape(-1, 2))


def test_a_gap_shows_through_jitter(cpu):
    frames = np.arange(400) * 128 + 640 * (np.arange(400) >= 200) + np.random.default_rng(0).uniform(0, 40, 400)
    values = noise((400, 128, 2), np.int8)
    found = receive(cpu, stamped(values, frames), MEGAHERTZ)
    assert np.array_equal(found, np.insert(values.reshape(-1, 2), [128 * 200] * 640, 0, axis=0))


def test_senders_line_up_by_exact_time_stamps_whatever_their_counts(cpu):
    values = noise((400 * 128, 2), np.int8)
    starts = [range(0, 300 * 128, 128), [*range(300, 300 + 100 * 128, 128), *range(350 + 100 * 128, 299 * 128, 128)]]
    arrivals = sorted((frame, port, n) for port in range(2) for n, frame in enumerate(starts[port]))
    datagrams = [
        (port + 1, wire.vita49(values[frame : frame + 128].tobytes(), n + 5 * port, frame * 10**6))
        for frame, port, n in arrivals
    ]
    found = receive(cpu, datagrams, MEGAHERTZ | {"listen": [1, 2]})[: 298 * 128]
    expected = values[: len(found), None].repeat(2, 1)
    expected[:300, 1] = expected[300 + 100 * 128 :][:50, 1] = 0
    assert np.array_equal(found, expected)


@pytest.mark.parametrize("name", ["vita_gap_5_packets", "vita_gap_50_samples"])
def test_captures_whose_sender_lost_samples(cpu, recordings, name):
    cpu.run([{"type": "udp_source", "protocol": "vita49", "pcap": str(recordings / f"cases/{name}.pcap")}, SINK])
    assert np.array_equal(cpu.load(), np.load(recordings / f"cases/{name}.expected.npy"))


@pytest.mark.parametrize("gap", ["outage", "restart", "time stamps", "wrap"])
def test_failing_on_loss_fails_on_every_kind_of_gap(cpu, gap):
    later = {
        "outage": lambda n: packet("vita49", n + 300_000),
        "restart": lambda n: packet("vita49", n - 5000),
        "time stamps": lambda n: wire.vita49(bytes(200), n, n * 10**9 + 10**8),
        "wrap": lambda n: Datagram(5000, narrow("vita49", n + 32, False), (n + 32) * PERIOD),
    }[gap]
    datagrams = [
        Datagram(5000, narrow("vita49", n, 0) if gap == "wrap" else packet("vita49", n), n * PERIOD) for n in range(100)
    ]
    settings = SETTINGS["vita49"] | {"on_loss": "fail", "max_gap": "1MB"}
    assert len(receive(cpu, datagrams + [later(n) for n in range(100, 200)], settings, status=1)) == 100 * FRAMES
    assert "on_loss is fail" in cpu.log


@pytest.mark.parametrize("policy", [{"max_gap": 1000}, {"on_loss": "skip"}])
def test_raw_keeps_its_time_across_what_the_socket_drops(cpu, policy):
    settings = SETTINGS["counter"] | {"protocol": "raw", "header_bytes": 8, "buffer": 20_000, "idle_timeout": None}
    copy = {"type": "file_sink", "from": "in", "path": "copy.i8"}
    process, [port] = listen(cpu, settings | policy, *EVENTS, copy, engine={"latency": "100ms"})
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    send(port, [packet("counter", n, n == 1) for n in range(500)])
    process.send_signal(signal.SIGCONT)
    wait_until(lambda: (cpu.folder / "copy.i8").exists() and (cpu.folder / "copy.i8").stat().st_size > 1000)
    send(port, [packet("counter", 500), packet("counter", 501, True)])
    process.terminate()
    cpu.finish(process)
    assert_times(cpu, [0.001, 0.501])
    assert cpu.counts()["frames_skipped"] == FRAMES * cpu.counts()["kernel_drops"]


def now():
    return np.datetime64(time.time_ns(), "ns")


@pytest.mark.parametrize("protocol", ["raw", "counter"])
def test_events_of_packets_with_no_time_stamp_are_dated_by_arrival(cpu, protocol):
    process, [port] = listen(cpu, SETTINGS["counter"] | {"protocol": protocol, "header_bytes": 8}, *EVENTS)
    before = now()
    send(port, [packet("counter", n, n == 0) for n in range(50)])
    took = (now() - before) / np.timedelta64(1, "s")
    cpu.finish(process)
    # The kernel may note the time only when the packet is read.
    assert -1e-5 < seconds_after(before, events(cpu)[0]["utc"]) < took + 1


@pytest.mark.parametrize("protocol", ["raw", "rtl_tcp"])
def test_each_connection_is_dated_by_its_arrival(cpu, protocol):
    source = {"type": "tcp_source", "listen": 0, "protocol": protocol, "dtype": "cu8", "sample_rate": 10**6}
    copy = {"type": "file_sink", "from": "in", "path": "copy.cu8"}
    process = cpu.start([source | {"name": "in", "reconnect": True}, *EVENTS, copy])
    port = cpu.port(process)
    greeting = b"RTL0" + bytes(8) if protocol == "rtl_tcp" else b""
    spans = []
    for count in (1, 2):
        time.sleep(0.3)
        before = now()
        with socket.create_connection(("127.0.0.1", port)) as peer:
            peer.sendall(greeting + b"\xff" + b"\x80" * 199)
            path = cpu.folder / "copy.cu8"
            wait_until(lambda path=path, size=200 * count: path.exists() and path.stat().st_size == size)
        spans.append((before, now()))
    process.terminate()
    cpu.finish(process)
    dates = [np.datetime64(event["utc"][:-1]) for event in events(cpu)]
    assert all(before <= date <= after for date, (before, after) in zip(dates, spans, strict=True))
    assert times(cpu) == pytest.approx([0, (dates[1] - dates[0]) / np.timedelta64(1, "s")], abs=2e-6)
