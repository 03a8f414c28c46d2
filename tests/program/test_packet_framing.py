"""How udp_source tells where packets and frames begin, and which stream is meant."""

import struct
import time

import make
import numpy as np
import pytest
import wire
from program import SINK, noise
from receive import counted, listen, receive, send

COUNTER = {"protocol": "counter", "dtype": "i16"}
VITA49 = {"protocol": "vita49", "dtype": "ci8"}
FROM_ZERO = COUNTER | {"counter": {"first": 0}}
SAMPLES = noise(84_000, np.int16)


def packets(numbers, size=700, width=8, first=0):
    """Packet `first` has the start of SAMPLES, and each has `size` of them."""
    return [((n + first) % 256**width).to_bytes(width, "big") + SAMPLES[n * size :][:size].tobytes() for n in numbers]


def whole_frames(start, channels):
    return SAMPLES.reshape(-1, channels)[-(-start // channels) :]


@pytest.mark.parametrize("way", ["pcap", "gso"])
@pytest.mark.parametrize(("start", "channels"), [(0, 3), (2, 3), (3, 3), (4, 3), (2, 4000)])
def test_a_stream_that_is_joined_in_a_frame_starts_at_the_next(cpu, way, start, channels):
    numbers = [start + 1, start, *range(start + 2, 120)]
    found = receive(cpu, packets(numbers), FROM_ZERO | {"channels": channels}, way=way)
    assert np.array_equal(found, whole_frames(700 * start, channels))
    assert {"leftover_bytes": 0} | cpu.counts() == {
        "packets_received": 120 - start,
        "leftover_bytes": 2 * (-700 * start % channels),
    }


@pytest.mark.parametrize(
    ("width", "start", "first", "reason"),
    [
        (8, 1, 0, "is numbered 1"),
        (8, 0, 1, "is numbered 1"),
        (8, 0, 1000, "is numbered 1000"),
        (8, 3, 1, "is numbered 4"),
        (1, 5, 0, "come round"),
        (4, 5, 0, "come round"),
    ],
)
def test_a_count_that_cannot_say_where_frames_begin_is_refused_until_first_does(cpu, width, start, first, reason):
    datagrams = packets(range(start, 120), width=width, first=first)
    settings = COUNTER | {"channels": 3}
    receive(cpu, datagrams, settings | {"counter": {"bytes": width}}, status=1)
    assert reason in cpu.log
    found = receive(cpu, datagrams, settings | {"counter": {"bytes": width, "first": first}})
    assert np.array_equal(found, whole_frames(700 * start, 3))


def test_a_narrow_count_is_enough_if_each_turn_is_whole_frames(cpu):
    found = receive(cpu, packets(range(6, 120), width=1), COUNTER | {"channels": 8, "counter": {"bytes": 1}})
    assert np.array_equal(found, whole_frames(4200, 8))


def test_a_new_start_whose_first_packets_are_lost_does_not_end_the_recording(cpu):
    numbers = [*range(3000), *range(10, 200)]
    datagrams = [n.to_bytes(4, "big") + ((np.arange(10) + 10 * n) % 3 + 1).astype("<i2").tobytes() for n in numbers]
    found = receive(cpu, datagrams, COUNTER | {"channels": 3, "counter": {"bytes": 4}})
    assert ((found == [1, 2, 3]) | (found == 0)).all()
    assert (found != 0).sum() + cpu.counts()["leftover_bytes"] // 2 == 10 * len(numbers)


def test_udp_sink_numbers_from_first(cpu):
    settings = {"protocol": "counter", "counter": {"first": 1}}
    process, [port] = listen(cpu, settings | {"dtype": "i16", "channels": 3})
    source = {"type": "file_source", "path": cpu.write("in.i16", SAMPLES[:8400].tobytes()), "channels": 3}
    cpu.run([source, {"type": "udp_sink", "connect": f"127.0.0.1:{port}", "payload_bytes": 1400} | settings])
    cpu.finish(process)
    assert np.array_equal(cpu.load().ravel(), SAMPLES[:8400])


@pytest.mark.parametrize(
    "counts",
    [
        [range(2, 200), range(4, 200)],
        [[*range(500, 600), *range(4, 100)]] * 2,
        [range(2, 200), range(10**9, 10**9 + 198)],
    ],
)
def test_channels_keep_their_places_for_each_sender_and_after_a_new_start(cpu, counts):
    arrivals = sorted((at, port, n) for port, each in enumerate(counts, 1) for at, n in enumerate(each))
    datagrams = [(port, counted(n, ((np.arange(10) + 10 * n) % 3 + 1).astype("<i2"))) for _, port, n in arrivals]
    found = receive(cpu, datagrams, FROM_ZERO | {"channels": 3, "listen": [1, 2]})
    assert ((found == [1, 2, 3]) | (found == 0)).all()
    assert (found != 0).sum() + cpu.counts()["leftover_bytes"] // 2 >= 10 * len(datagrams)


@pytest.mark.parametrize(("channels", "status"), [(16, 0), (12, 1)])
def test_vita49_frames_that_span_packets_go_by_the_count_or_are_refused(cpu, channels, status):
    values = noise((96, 40), np.int8)
    datagrams = [wire.vita49(values[n].tobytes(), n) for n in range(2, 96)]
    found = receive(cpu, datagrams, VITA49 | {"channels": channels}, status=status)
    assert "whole frames" in cpu.log if status else np.array_equal(found.ravel(), values.ravel()[96:])


def merged(datagrams, sizes):
    """Joins them as GRO does, in batches of these sizes in turn."""
    batches = []
    while datagrams:
        size = sizes[len(batches) % len(sizes)]
        batches.append(b"".join(datagrams[:size]))
        datagrams = datagrams[size:]
    return batches


@pytest.mark.parametrize("width", [1, 2, 8])
@pytest.mark.parametrize("sizes", [[4], [2], [1, 1, 5, 2, 40], [1] * 100 + [7]])
def test_counter_packets_that_a_capture_has_merged_are_split(cpu, width, sizes):
    numbers = [n for n in range(280) if n not in (41, 102)]
    datagrams = packets(numbers, 300, width, 250)
    datagrams[-1] = datagrams[-1][:-100]
    found = receive(cpu, merged(datagrams, sizes), COUNTER | {"counter": {"bytes": width}})
    assert np.array_equal(found, np.where(np.isin(np.arange(84_000) // 300, numbers), SAMPLES, 0)[:-50])
    assert cpu.counts() == {"packets_received": 278, "packets_lost": 2, "network_drops": 2, "frames_filled": 600}


def test_a_capture_of_one_merged_datagram_is_split(cpu):
    assert np.array_equal(receive(cpu, merged(packets(range(3)), [3]), COUNTER), SAMPLES[:2100])


@pytest.mark.parametrize("width", [1, 8])
def test_samples_that_look_like_the_next_packet_numbers_split_nothing(cpu, width):
    numbers = [0, *range(2, 50), 51]
    datagrams = [b"".join((n + k).to_bytes(width, "big") + bytes(20) for k in range(4)) for n in numbers]
    receive(cpu, datagrams, {"protocol": "counter", "dtype": "u8", "counter": {"bytes": width}})
    assert cpu.counts().items() >= {"packets_received": 50, "packets_lost": 2}.items()


def test_vita49_packets_that_a_capture_has_merged_are_split(cpu):
    values = noise((64, 100), np.int8)
    datagrams = [wire.vita49(values[n].tobytes(), n, n * 5 * 10**10) for n in range(64)]
    datagrams.insert(3, wire.context(8, 1000, 10**9))
    assert np.array_equal(receive(cpu, merged(datagrams, [4]), {"protocol": "vita49"}).ravel(), values.ravel())


@pytest.mark.parametrize("prefix", [0, 8])
def test_vdif_packets_that_a_capture_has_merged_are_split(cpu, prefix):
    codes = noise((64, 96), np.uint8) >> 6
    datagrams = [bytes(prefix) + wire.vdif(codes[n], n, 125, khz=6) for n in range(64)]
    found = receive(cpu, merged(datagrams, [4]), {"protocol": "vdif", "header_bytes": prefix})
    assert np.array_equal(found, make.vdif_levels(2).astype(np.float32)[codes.ravel()])


def of_streams(numbers, streams):
    return [wire.vita49(bytes([stream]) * 8, n, n * 10**9, stream) for n in numbers for stream in streams]


@pytest.mark.parametrize("way", ["pcap", "socket"])
def test_two_streams_are_refused_until_streams_picks(cpu, way):
    datagrams = of_streams(range(64), [5, 7])
    receive(cpu, datagrams, VITA49, way=way, status=2 if way == "pcap" else 1)
    assert "IDs 5, 7" in cpu.log
    assert "streams: [5]" in cpu.log
    assert np.array_equal(receive(cpu, datagrams, VITA49 | {"streams": [7]}, way=way), np.full((256, 2), 7))


def test_a_second_stream_is_found_anywhere_in_a_capture(cpu):
    first = [(port, each) for each in of_streams(range(5000), [5]) for port in (1, 2)]
    receive(cpu, first + [(2, each) for each in of_streams(range(20), [7])], VITA49 | {"listen": [1, 2]}, status=2)
    assert "IDs 5, 7" in cpu.log


def test_each_port_of_a_capture_may_have_its_own_vdif_thread(cpu):
    datagrams = [(k, wire.vdif(np.full(96, k), n, 125, k, khz=6)) for n in range(100) for k in (1, 2)]
    assert np.array_equal(receive(cpu, datagrams, {"protocol": "vdif", "listen": [1, 2]}), [[-1, 1]] * 9600)


def test_a_second_vdif_thread_on_a_socket_ends_the_run_early(cpu):
    process, [port] = listen(cpu, {"protocol": "vdif", "dtype": "ru2", "idle_timeout": 30})
    for n in range(200):
        send(port, [wire.vdif(np.zeros(96), n, 125, thread, khz=6) for thread in (0, 3)])
        time.sleep(0.02)
        if process.poll() is not None:
            break
    cpu.finish(process, 1)
    assert "IDs 0, 3" in cpu.log


def test_strays_and_a_stream_that_comes_later_do_not_end_a_recording(cpu):
    process, [port] = listen(cpu, VITA49 | {"idle_timeout": 2})
    send(port, of_streams(range(3), [9]))
    for n in range(120):
        send(port, of_streams([n], [5] if n < 70 else [5, 7]) + of_streams([0], [8]))
        time.sleep(0.02)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), np.full((480, 2), 5))


@pytest.mark.parametrize(("utc", "ahead"), [("1998-06-01", 12), ("2016-12-31", 17), ("2017-01-01", 18)])
def test_gps_time_has_the_leap_seconds_of_its_date(cpu, utc, ahead):
    second = int((np.datetime64(utc, "s") - np.datetime64("1980-01-06", "s")).astype(int)) + ahead
    datagrams = [struct.pack(">HHIIQ", 0x10A0 | n, 7, 0, second, n * 4 * 10**9) + bytes(8) for n in range(10)]
    receive(cpu, datagrams, VITA49 | {"sample_rate": 1000}, SINK | {"path": "out.sigmf-meta"})
    assert cpu.info("out")["start_time"] == f"{utc}T00:00:00.000000000Z"
