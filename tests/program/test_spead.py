"""udp_source with SPEAD from one sender."""

import functools
import itertools
import resource
import socket
import time

import numpy as np
import pytest
import wire
from heaps import (
    CONTROL,
    DATA,
    DESCRIPTOR,
    NULL,
    OTHER,
    START,
    STOP,
    STREAM,
    TIME,
    Part,
    control,
    datagrams,
    heap,
    heaps_of,
    in_turns,
    joined,
    packet,
    pointer,
    settings,
    with_only,
)
from program import SINK, noise, wait_until
from receive import listen, receive, send, stop, written
from test_byte_counters import shuffled

SAMPLES = noise(60_000, np.uint8) | 1
TIMED = settings("time", step=500)
NO_TIMEOUT = {"idle_timeout": 1000}
ABOUT = (DESCRIPTOR, bytes(range(170)))
USUAL = "pointers in the first packet"
SENDERS = {
    USUAL: {},
    "pointers in each, 64-40": {"repeat": True, "bits": 40},
    "other items and padding": {"before": [(OTHER, bytes(170)), (NULL, 0)], "after": [(NULL, bytes(300))]},
    "counts with a step": {"count": 2**48 - 70, "stride": 7, "time": 2**48 - 10_000},
    "one packet for a heap": {"datagram": 1100},
}


def replay_into_small_file(cpu, parts, given, status=0):
    """For times that could make a gap with no end."""
    source = {"name": "in", "type": "udp_source", "pcap": cpu.write("in.pcap", wire.pcap(datagrams(parts)))}
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1 << 24, 1 << 24))
    cpu.run([source | given, SINK], status=status, preexec_fn=limit)


def assert_received(cpu, parts, given, sent=None, data=SAMPLES, way="pcap", **counts):
    """Exactly the samples of `parts` come out, and those that `sent` has besides are lost."""
    ending = [] if way == "pcap" else control(10**6, STOP)
    found = receive(cpu, datagrams(parts + ending), given | ({} if way == "pcap" else NO_TIMEOUT), way=way)
    assert np.array_equal(found, with_only(data, parts))
    lost = [part for part in set(sent or []) - set(parts) if part.end > part.first]
    filled = sum(part.end - part.first for part in lost)
    counts = {"packets_lost": len(lost), "network_drops": len(lost), "frames_filled": filled} | counts
    assert cpu.counts() == {"packets_received": len(parts + ending)} | {key: n for key, n in counts.items() if n}


@pytest.mark.parametrize(("sender", "way"), [*((each, "gso") for each in SENDERS), (USUAL, "socket")])
def test_heaps_in_order_come_out_whole_and_a_stop_ends_the_stream(cpu, sender, way):
    assert_received(cpu, joined(heaps_of(SAMPLES, **SENDERS[sender])), TIMED, way=way)


@pytest.mark.parametrize(
    ("sender", "has_time", "way"), [*itertools.product(SENDERS, [True, False], ["pcap"]), (USUAL, True, "gso")]
)
def test_only_the_lost_packets_of_shuffled_heaps_are_gaps(cpu, sender, has_time, way):
    rng = np.random.default_rng(len(sender))
    sent = joined(heaps_of(SAMPLES, **SENDERS[sender] | ({} if has_time else {"step": 0})))
    # With one packet for a heap, nothing shows that the first or last was sent.
    parts = [
        part
        for part in sent
        if rng.random() > 0.1 or part in (sent[1], sent[-2]) or len(sent) < 100 and part in (sent[0], sent[-1])
    ]
    given = TIMED if has_time else settings(step=SENDERS[sender].get("stride", 1))
    counts = {}
    if "other items" in sender:
        # Their lengths are not those of the others, so a hole's packets are guessed, but in any order alike.
        receive(cpu, datagrams(parts), given)
        counts = {key: cpu.counts()[key] for key in ("packets_lost", "network_drops")}
    assert_received(cpu, shuffled(rng, parts, 20), given, sent, way=way, **counts)


@pytest.mark.parametrize(("size", "given"), [(1000, TIMED), (100, TIMED), (100, settings())])
def test_a_long_stream_whose_packets_are_predicted_may_lose_repeat_and_swap_some(cpu, size, given):
    data = np.tile(SAMPLES, 5) + (np.arange(300_000) // 60_000 * 2).astype(np.uint8)
    sent = joined(heaps_of(data, size, count=2))
    parts = [part for n, part in enumerate(sent) if n % 397 != 300]
    for n in range(500, len(parts) - 1, 211):
        parts[n : n + 2] = parts[n + 1], parts[n]
    parts = control(1, START) + parts[:1234] + parts[1230:]
    process, [port] = listen(cpu, given | NO_TIMEOUT, engine={"latency": "2s"})
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for n, datagram in enumerate(datagrams(parts + control(10**6, STOP))):
            sender.sendto(datagram, ("127.0.0.1", port))
            # So that the stream has begun, and the rest is predicted.
            time.sleep(0.02 * (n % 400 == 100))
    cpu.finish(process)
    assert np.array_equal(cpu.load(), with_only(data, parts))
    assert [cpu.counts()[f"packets_{kind}"] for kind in ("duplicate", "lost")] == [4, len(set(sent) - set(parts))]


@pytest.mark.parametrize("heaps", [[0], [59], [0, 1], [58, 59], [20, 21, 22]])
def test_a_heap_whose_first_packet_is_lost_keeps_its_others(cpu, heaps):
    sent = heaps_of(SAMPLES)
    parts = joined(each[n in heaps :] for n, each in enumerate(sent))
    assert_received(cpu, parts, TIMED, joined(sent))


def test_the_end_of_the_last_heap_and_whole_heaps_count_as_their_packets(cpu):
    sent = heaps_of(SAMPLES)
    assert_received(cpu, joined([*sent[:10], *sent[40:]])[:-2], TIMED, joined(sent))


def test_a_heap_that_could_belong_in_two_places_is_dropped(cpu):
    sent = heaps_of(SAMPLES[:20_000]) + heaps_of(SAMPLES[20_000:40_000], time=25 * 500, count=21)
    found = receive(cpu, datagrams(joined([*sent[:20], sent[20][1:], *sent[21:]])), TIMED)
    assert np.array_equal(found, np.r_[SAMPLES[:20_000], np.full(6000, 128), SAMPLES[21_000:40_000]])
    assert cpu.counts()["packets_malformed"] == len(sent[20]) - 1
    assert "item pointers never came" in cpu.log


def test_long_heaps_may_be_interleaved(cpu):
    data = noise(12 * 100_000, np.uint8) | 1
    sent = heaps_of(data, 100_000, datagram=1000)
    parts = joined(in_turns(sent[first : first + 4][::-1]) for first in range(0, 12, 4))
    assert_received(cpu, parts, TIMED, data=data, way="gso")


def test_interleaved_heaps_that_take_longer_than_the_latency_lose_nothing(cpu):
    sent = heaps_of(SAMPLES[:40_000], 10_000)
    process, [port] = listen(cpu, TIMED | NO_TIMEOUT, engine={"latency": "1s"})
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for parts, pause in ((joined(sent[:2]), 0), (in_turns(sent[2:]), 0.005), (control(9, STOP), 0)):
            for part in parts:
                sender.sendto(part.datagram, ("127.0.0.1", port))
                time.sleep(pause)
    cpu.finish(process)
    assert np.array_equal(cpu.load(), SAMPLES[:40_000])


@pytest.mark.parametrize(("has_time", "reach"), [(True, 0), (False, 0), (True, 20), (False, 20)])
@pytest.mark.parametrize("own_heaps", [True, False])
def test_descriptors_and_a_start_are_passed_over(cpu, has_time, reach, own_heaps):
    counts = itertools.count(1)
    parts = control(next(counts), START)
    for n in range(60):
        about = [ABOUT] * 2 * (n % 7 == 0)
        parts += heap(next(counts), about) if about and own_heaps else []
        items = [*([] if own_heaps else about), (TIME, 500 * n), (DATA, SAMPLES[1000 * n :][:1000].tobytes())]
        parts += heap(next(counts), items, first=1000 * n)
    assert_received(cpu, shuffled(np.random.default_rng(0), parts, reach), TIMED if has_time else settings())


@pytest.mark.parametrize("is_first", [True, False])
def test_a_time_that_is_too_long_for_a_pointer_is_read_from_the_heap(cpu, is_first):
    parts = []
    for n in range(60):
        items = [(TIME, (2**60 + 500 * n).to_bytes(8, "big")), (DATA, SAMPLES[1000 * n :][:1000].tobytes())]
        # At the end, it lies across two packets.
        parts += heap(n, items[:: 1 if is_first else -1], size=210, first=1000 * n)
    assert_received(cpu, parts, TIMED, way="socket")


@pytest.mark.parametrize("sender", [{"step": 1}, {"step": 1000}, {"step": 4096}, {"step": 0, "stride": 4}])
def test_a_step_that_is_not_given_is_learnt(cpu, sender):
    sent = heaps_of(SAMPLES, **sender)
    parts = joined([sent[0], *sent[2:]])
    assert_received(cpu, parts, settings("time") if sender["step"] else settings(), joined(sent))


def test_heaps_that_overtake_others_do_not_make_the_step_seem_longer(cpu):
    sent = joined(heaps_of(SAMPLES, 100, step=50))
    assert_received(cpu, [*sent[:20:2], *sent[1:20:2], *sent[20:]], settings("time"))


@pytest.mark.parametrize("length", [300, 1000, 1300, 59_300])
def test_the_last_heap_may_be_short(cpu, length):
    assert_received(cpu, joined(heaps_of(SAMPLES[:length])), TIMED, data=SAMPLES[:length])


def test_a_packet_that_comes_twice_or_too_late_is_counted(cpu):
    sent = joined(heaps_of(SAMPLES))
    parts = [*sent[:50], *sent[51:100], *sent[84:100], *sent[100:300], sent[50], *sent[300:]]
    assert np.array_equal(receive(cpu, datagrams(parts), TIMED), with_only(SAMPLES, sent[:50] + sent[51:]))
    assert [cpu.counts()[f"packets_{kind}"] for kind in ("duplicate", "late", "lost")] == [16, 1, 1]


@pytest.mark.parametrize(("way", "at"), [("pcap", 0), ("pcap", 31), ("socket", 31)])
def test_malformed_packets_and_stray_heaps_are_counted_and_harm_nothing(cpu, way, at):
    sent = heaps_of(SAMPLES)
    good, timed = sent[at][0].datagram, pointer(TIME, 500 * at)
    bad = [
        b"",
        b"\x53\x03" + good[2:],
        good[:2] + b"\2\5" + good[4:],
        good[:20],
        good[:-1],
        good[:8] + pointer(NULL, 0) + good[16:],
        packet(900, 10, 8, bytes(8)),
        packet(901, 10, 0, bytes(8), timed + pointer(DATA, 11, immediate=False)),
        packet(902, 10, 0, bytes(8), timed + pointer(DATA, 5)),
        packet(903, 2**47, 0, bytes(8), timed + pointer(DATA, 0, immediate=False)),
        packet(904, 777, 160, bytes(160)),
        *datagrams(heap(905, [(DATA, bytes(1000))])),
        *datagrams(heap(906, [(TIME, 10**9), (DATA, bytes(1000))], size=100)),
        *datagrams(heap(907, [(TIME, 500 * at), (DATA, bytes(2000))])),
    ]
    parts = [*joined(sent[:at]), *map(Part, bad), *joined(sent[at:])]
    assert_received(cpu, parts, TIMED, way=way, packets_malformed=len(bad))


def test_a_stop_from_elsewhere_ends_nothing(cpu):
    sent = datagrams(joined(heaps_of(SAMPLES)))
    stray = [(5000, each, 0, 1, 999) for each in datagrams(control(1, START) + control(2, STOP))]
    later = [(5000, each, 1 + n / 100) for n, each in enumerate(sent[200:])]
    assert np.array_equal(receive(cpu, [*sent[:200], *stray, *later], TIMED), SAMPLES)


@pytest.mark.parametrize("pause", [0, 1])
def test_a_capture_ends_at_the_stop_with_the_packets_that_it_overtook(cpu, pause):
    sent = heaps_of(SAMPLES[:30_000]) + heaps_of(SAMPLES[30_000:], time=30 * 500, count=32)
    first = datagrams(joined([*sent[:29], control(31, STOP), sent[29]]))
    later = [(5000, each, pause) for each in datagrams(joined(sent[30:]))]
    assert np.array_equal(receive(cpu, first + later, TIMED), SAMPLES[:30_000])
    assert ("more datagrams after that" if pause else "after its sender's stop") in cpu.log


@pytest.mark.parametrize("given", [TIMED, settings("time")])
def test_heaps_that_came_before_a_stop_are_kept_whatever_its_count(cpu, given):
    assert_received(cpu, joined(heaps_of(SAMPLES[:5300])) + control(0, STOP), given, data=SAMPLES[:5300])


@pytest.mark.parametrize("given", [TIMED, settings("time")])
def test_a_little_endian_time_is_named(cpu, given):
    parts = joined(heap(n, [(TIME, (500 * n).to_bytes(8, "little")), (DATA, bytes(1000))]) for n in range(40))
    replay_into_small_file(cpu, parts, given, status=1)
    assert "may be little-endian" in cpu.log


def test_a_time_that_wraps_to_between_two_steps_makes_no_endless_gap(cpu):
    times = [-3070 * n % 2**16 for n in range(13)]
    parts = joined(heap(n, [(TIME, at.to_bytes(2, "big")), (DATA, bytes(1000))]) for n, at in enumerate(times))
    replay_into_small_file(cpu, parts, settings("time"))
    assert len(cpu.load()) <= 2**16 // 3070 * 1000 * len(times)


def erratic_packets(rng, streams, step, repeat):
    """With their source ports. Times jump and turn round, and counts, ports and sizes change."""
    width, size = int(rng.choice([1, 2, 8, 0])), int(rng.choice([40, 300]))
    sent, times, count, port, way = [], [0] * streams, 1, 900, 1
    for n in range(70):
        stream, mishap = int(rng.integers(streams)), int(rng.integers(25))
        way *= -1 if mishap == 0 else 1
        times[stream] += way * step + {1: 1, 2: step}.get(mishap, 0) * int(rng.integers(-100, 100))
        count = int(rng.integers(60)) if mishap == 3 else count + 1
        size = int(rng.choice([40, 80, 300])) if mishap == 4 else size
        port = int(rng.integers(900, 903)) if mishap in (5, 6) else port
        at = (times[stream] % 256**width).to_bytes(width, "big") if width else times[stream]
        parts = heap(count, [(TIME, at), (STREAM, stream), (DATA, bytes([n]) * size)], size=140, repeat=repeat)
        sent += [(part.datagram, port) for part in parts if rng.random() > 0.08]
    return shuffled(rng, sent, int(rng.choice([0, 5, 30])))


@pytest.mark.parametrize("seed", [0, 1, 2, 11, 22])
def test_a_capture_of_an_erratic_sender_is_read_to_its_end(cpu, seed):
    sent = erratic_packets(np.random.default_rng(seed), 2, 100, seed % 2)
    packets = [(5000, datagram, n / 1000, 1, port) for n, (datagram, port) in enumerate(sent)]
    receive(cpu, packets, settings("time", "stream", step=100, streams=[0, 1], max_gap=10_000))
    assert cpu.counts()["packets_received"] == len(sent)


def test_a_stream_with_no_samples_ends_at_its_stop(cpu):
    parts = control(1, START, ABOUT) + control(2, STOP)
    assert receive(cpu, datagrams(parts), TIMED | NO_TIMEOUT, way="socket").size == 0


def test_a_sender_that_starts_again_is_followed(cpu):
    halves = [joined(heaps_of(half, time=time)) for half, time in zip(np.split(SAMPLES, 2), (10**9, 0), strict=True)]
    assert np.array_equal(receive(cpu, datagrams(joined(halves)), TIMED), SAMPLES)
    assert cpu.counts() == {"packets_received": len(joined(halves)), "resyncs": 1}


def test_a_live_heap_does_not_wait_for_the_next_if_its_first_packet_is_lost(cpu):
    sent = heaps_of(SAMPLES[:20_000])
    parts = joined([*sent[:19], sent[19][1:]])
    sink = {"type": "file_sink", "path": "out.u8"}
    process, [port] = listen(cpu, TIMED | NO_TIMEOUT, sink, engine={"latency": "0.2s"})
    send(port, datagrams(parts))
    wait_until(lambda: written(cpu) == 20_000)
    stop(cpu, process)
    assert np.array_equal(np.fromfile(cpu.folder / "out.u8", np.uint8), with_only(SAMPLES[:20_000], parts))


def test_on_loss_fail_allows_joining_in_a_heap_and_skip_leaves_out_lost_frames(cpu):
    sent = joined(heaps_of(SAMPLES, repeat=True))
    found = receive(cpu, datagrams(sent[2:]), TIMED | {"on_loss": "fail"})
    assert np.array_equal(found, SAMPLES[sent[2].first :])
    found = receive(cpu, datagrams(sent[:30] + sent[32:-1]), TIMED | {"on_loss": "skip"})
    assert np.array_equal(found, np.r_[SAMPLES[: sent[30].first], SAMPLES[sent[32].first : sent[-1].first]])


def test_a_capture_of_merged_datagrams_is_split(cpu):
    merged = [b"".join(datagrams(parts)) for parts in heaps_of(SAMPLES)]
    source = {"name": "in", "type": "udp_source", "pcap": cpu.write("in.pcap", wire.pcap(merged))}
    cpu.run([source | TIMED | {"dtype": "i16_be", "shape": [5, 2]}, SINK])
    assert np.array_equal(cpu.load(), SAMPLES.view(">i2").reshape(-1, 5, 2))


@pytest.mark.parametrize(
    ("given", "status", "cause"),
    [
        (TIMED | {"step": 1000}, 1, "time rises by 500 from one heap to the next, but step is 1000"),
        (TIMED | {"step": 3}, 1, "but step is 3"),
        (TIMED | {"channels": 3}, 1, "not whole frames of 3"),
        (settings("time", "stream"), 0, "given as stream"),
        (TIMED | {"items": {"data": DATA, "time": OTHER}}, 0, "given as time"),
        (TIMED | {"items": {"data": OTHER}}, 0, "given as data"),
        ({"protocol": "spead", "dtype": "u8"}, 2, "items: {data: 0x4300}"),
        (TIMED | {"items": {"time": TIME}}, 2, "it needs data"),
        (TIMED | {"items": {"data": CONTROL}}, 2, "item ID from 7"),
        (TIMED | {"items": {"data": DATA, "time": DATA}}, 2, "an ID of its own"),
        (TIMED | {"items": {"data": DATA, "timestamp": TIME}}, 2, "unknown key 'timestamp'"),
        (TIMED | {"streams": [1]}, 2, "if items has a stream"),
        (TIMED | {"header_bytes": 8}, 2, "knows its own header"),
        (TIMED | {"protocol": "counter"}, 2, "goes with protocol: spead"),
    ],
)
def test_settings_that_do_not_fit_the_heaps_are_named(cpu, given, status, cause):
    receive(cpu, datagrams(joined(heaps_of(SAMPLES))), given, status=status)
    assert cause in cpu.log
