"""What udp_source makes of packets that are lost, out of order, repeated or broken."""

import json
import struct
from collections import Counter

import make
import numpy as np
import pytest
import wire
from program import SINK, noise
from receive import FILL, counted, filled, receive

COUNTER = {"protocol": "counter", "dtype": "u8"}
REORDER = 12


def counter_case(rng, count):
    """Frames of 6 bytes in payloads of 100, and a counter that wraps."""
    width, order = int(rng.choice([1, 2, 3, 8])), str(rng.choice(["big", "little"]))
    payloads = noise((count, 50), np.int16, 1)
    packets = [
        b"abc" + ((n - 40) % 256**width).to_bytes(width, order) + b"d" + payloads[n].tobytes() for n in range(count)
    ]
    framing = {"header_bytes": width + 4, "counter": {"offset": 3, "bytes": width, "endian": order, "first": -40}}
    return packets, payloads, {"protocol": "counter", "dtype": "i16", "channels": 3} | framing, 3


def vita49_case(rng, count):
    bits = int(rng.choice([4, 5, 8, 12, 16]))
    codes = noise((count, 64), np.int16, 1) >> (16 - bits)
    times = ((np.arange(count) + rng.uniform(-0.2, 0.2, count)) * 32e8).astype(int) + 9 * 10**11
    packets = [
        wire.vita49(make.pack(codes[n], bits, "big"), n + 15, int(times[n]), 7, 0x40040000) for n in range(count)
    ]
    return packets, codes << (8 - bits if bits <= 8 else 16 - bits), {"protocol": "vita49", "dtype": f"ci{bits}"}, 2


def vdif_case(_, count):
    codes = noise((count, 96), np.uint8, 1) >> 6
    packets = [wire.vdif(codes[n], n + 70, 100) for n in range(count)]
    return (
        packets,
        make.vdif_levels(2).astype(np.float32)[codes],
        {"protocol": "vdif", "dtype": "ru2", "sample_rate": 9600},
        1,
    )


def mistreat(rng, packets, damage):
    """Returns what arrives, which packets are lost, and the counts. Loss at the ends could not be seen."""
    lost = set(range(200, 240))
    counts = Counter()
    arrivals = []
    for number, packet in enumerate(packets):
        spared = not 2 < number < len(packets) - 30 or 160 < number < 260
        fate = "kept" if spared else rng.choice(["kept", "lost", "twice", "late", "runt", "long"], p=[0.8] + [0.04] * 5)
        when = number + (0 if 180 < number < 260 else rng.uniform(0, REORDER))
        if fate in ("lost", "late", "runt", "long"):
            lost.add(number)
        if fate == "late" and number > 20 and not 130 < number < 260:
            arrivals.append((number + 2 * REORDER + 4, packet))
            counts["packets_late"] += 1
        if fate in ("runt", "long"):
            arrivals.append((when, damage(packet, fate)))
            counts["packets_malformed"] += 1
        if number not in lost:
            arrivals += [(when, packet), (when + rng.uniform(0, 20), packet)][: 1 + (fate == "twice")]
            counts["packets_duplicate"] += fate == "twice"
    counts.update(packets_received=len(arrivals), packets_lost=len(lost), network_drops=len(lost))
    return [packet for _, packet in sorted(arrivals)], sorted(lost), counts


@pytest.mark.parametrize(
    ("way", "seed"), [*(("pcap", seed) for seed in range(8)), ("socket", 8), ("gso", 9), ("gso", 10)]
)
@pytest.mark.parametrize("case", [counter_case, vita49_case, vdif_case])
def test_every_packet_is_accounted_for(program, case, way, seed):
    rng = np.random.default_rng(seed)
    packets, values, settings, per_frame = case(rng, 402)
    arrivals, lost, counts = mistreat(
        rng, packets, lambda packet, fate: packet + bytes(8) if fate == "long" else packet[: rng.integers(len(packet))]
    )
    values[lost] = 0
    missing = np.isin(np.arange(values.size) // values.shape[1], lost)
    counts["frames_filled"] = missing.reshape(-1, per_frame).any(axis=1).sum()
    found = receive(program, arrivals, settings | {"reorder": REORDER}, way=way)
    assert np.array_equal(found.ravel(), values.ravel())
    assert program.counts() == {name: count for name, count in counts.items() if count}


@pytest.mark.parametrize("way", ["pcap", "socket"])
def test_raw_datagrams_of_any_size_are_one_run_of_bytes(program, way):
    data = noise(60_001, np.uint8).tobytes()
    cuts = [0, *sorted(np.random.default_rng(0).choice(30_000, 50, replace=False)), *range(30_000, 60_002, 500), 60_001]
    datagrams = [b"hd" + data[a:b] for a, b in zip(cuts, cuts[1:], strict=False)]
    found = receive(program, [b"h", *datagrams, b""], {"dtype": "i16_be", "channels": 3, "header_bytes": 2}, way=way)
    assert np.array_equal(found.ravel(), np.frombuffer(data[:-1], ">i2"))
    assert program.counts() == {"packets_received": len(datagrams) + 2, "packets_malformed": 1, "leftover_bytes": 1}


PAYLOADS = noise((300, 10), np.uint8) | 1


def numbered(numbers):
    return [counted(number, payload) for number, payload in zip(numbers, PAYLOADS, strict=False)]


@pytest.mark.parametrize("way", ["pcap", "gso"])
@pytest.mark.parametrize("second", [0, 1090, 10**12])
def test_a_sender_that_starts_again_is_followed_and_reported(cpu, way, second):
    found = receive(cpu, numbered([*range(1000, 1100), *range(second, second + 200)]), COUNTER, way=way)
    assert np.array_equal(found, PAYLOADS.ravel())
    assert cpu.counts() == {"packets_received": 300, "resyncs": 1}


@pytest.mark.parametrize("place", [0, 5, 150, 299])
@pytest.mark.parametrize("wild", [10**6, 2**63])
def test_one_wild_counter_costs_one_packet(cpu, place, wild):
    found = receive(cpu, numbered([wild if n == place else n for n in range(300)]), COUNTER)
    expected = filled(PAYLOADS, np.arange(300) != place)
    assert np.array_equal(found, expected[place == 0 : 300 - (place == 299)].ravel())
    assert cpu.counts()["packets_malformed"] == 1
    assert "its counter is far from those around it" in cpu.log


@pytest.mark.parametrize("kind", ["duplicate", "late"])
def test_a_batch_of_old_packets_is_no_new_start(cpu, kind):
    first = [n for n in range(250) if kind == "duplicate" or not 100 <= n < 140]
    found = receive(cpu, [counted(n, PAYLOADS[n]) for n in [*first, *range(100, 140), *range(250, 300)]], COUNTER)
    assert np.array_equal(found, filled(PAYLOADS, np.isin(np.arange(300), [*first, *range(250, 300)])).ravel())
    assert cpu.counts()[f"packets_{kind}"] == 40


def test_two_wild_counters_do_not_vouch_for_each_other(cpu):
    assert (
        len(receive(cpu, numbered([n | 1 << 16 if n in (100, 101, 130) else n for n in range(300)]), COUNTER)) == 3000
    )


def test_channels_and_ports_stay_in_step_across_a_gap_that_is_not_filled(cpu):
    datagrams = [
        counted(n, (np.arange(10 * n, 10 * n + 10) % 3 + 1).astype(np.uint8)) for n in [*range(99), *range(5000, 5100)]
    ]
    found = receive(cpu, datagrams, COUNTER | {"channels": 3, "max_gap": 1000})
    assert ((found == [1, 2, 3]) | (found == FILL)).all()
    assert len(found) < 700
    datagrams = [
        (port, counted(n, PAYLOADS[n])) for n in range(300) for port in (1, 2) if port == 1 or not 80 <= n < 200
    ]
    found = receive(cpu, datagrams, COUNTER | {"listen": [1, 2], "max_gap": 1000})
    assert np.array_equal(found[2000:], PAYLOADS.reshape(-1, 1)[2000:].repeat(2, 1))


def test_a_gap_longer_than_the_ring_is_filled_up_to_max_gap(cpu):
    datagrams = [counted(n, b"\1" * 8000) for n in [*range(70), *range(7000, 7070)]]
    found = receive(cpu, datagrams, COUNTER).reshape(-1, 8000)
    assert (len(found), (found != FILL).sum(), (found[7000:] == 1).all()) == (7070, 140 * 8000, True)
    assert len(receive(cpu, datagrams, COUNTER | {"max_gap": "1MB"})) == 140 * 8000


def test_skipping_leaves_out_whole_frames_only(cpu):
    order = [n for n in (np.arange(300) ^ 1) if n not in (7, 100, 101)]
    datagrams = [counted(n, PAYLOADS[n]) for n in order]
    found = receive(cpu, datagrams, COUNTER | {"on_loss": "skip", "reorder": 4})
    assert np.array_equal(found, np.delete(PAYLOADS, [7, 100, 101], 0).ravel())
    frames = filled(PAYLOADS, np.isin(np.arange(300), order)).reshape(-1, 4)
    found = receive(cpu, datagrams, COUNTER | {"on_loss": "skip", "channels": 4}, way="gso")
    assert np.array_equal(found[(found != FILL).any(axis=1)], frames[(frames != FILL).any(axis=1)])
    assert len(found) < len(frames)


@pytest.mark.parametrize("then", [101, 10**9])
def test_failing_on_loss_keeps_what_came_before(cpu, then):
    found = receive(cpu, numbered([*range(100), *range(then, then + 200)]), COUNTER | {"on_loss": "fail"}, status=1)
    assert np.array_equal(found, PAYLOADS[:100].ravel())
    assert "on_loss is fail" in cpu.log


def test_ports_line_up_by_their_counters(program):
    payloads = noise((3, 400, 333), np.int16)
    arrivals = [
        (n + 150 * port, 6000 + port, counted(50 + n, payloads[port, n])) for port in range(3) for n in range(400)
    ]
    del arrivals[1199], arrivals[500], arrivals[:5]
    payloads[0, :5] = payloads[1, 100] = payloads[2, 399] = 0
    settings = {"protocol": "counter", "dtype": "i16", "listen": [6000, 6001, 6002]}
    found = receive(program, [each[1:] for each in sorted(arrivals)], settings)
    assert np.array_equal(found, payloads.reshape(3, -1).T)
    assert program.counts().items() >= {"packets_lost": 7, "frames_filled": 7 * 333}.items()


@pytest.mark.parametrize("both", [True, False])
def test_senders_that_start_again_stay_in_step_or_are_reported(cpu, both):
    again = [*range(500, 600), *range(200)]
    pairs = zip(numbered(again), numbered(again if both else range(500, 800)), strict=True)
    found = receive(cpu, [each for a, b in pairs for each in ((1, a), (2, b))], COUNTER | {"listen": [1, 2]})
    assert [column[column != FILL].tolist() for column in found.T] == [PAYLOADS.ravel().tolist()] * 2
    assert (len(found), "NOT aligned" in cpu.log, cpu.counts()["resyncs"]) == (3000, not both, 1)


@pytest.mark.parametrize("way", ["pcap", "gso"])
def test_vdif_threads_make_an_axis_and_invalid_frames_are_zeros(program, way):
    codes = noise((151, 3, 96), np.uint8) >> 6
    datagrams = [
        wire.vdif(codes[n, k], n, 125, 2 * k, khz=6, invalid=(n, k) == (9, 1)) for n in range(151) for k in (2, 0, 1)
    ]
    values = make.vdif_levels(2).astype(np.float32)[codes]
    values[9, 1] = 0
    found = receive(
        program,
        datagrams,
        {"protocol": "vdif"} | ({} if way == "pcap" else {"dtype": "ru2", "streams": [0, 2, 4]}),
        way=way,
    )
    assert np.array_equal(found, values.transpose(0, 2, 1).reshape(-1, 3))
    assert program.counts() == {"packets_received": 453, "frames_filled": 96}


@pytest.mark.parametrize("way", ["pcap", "gso"])
def test_vdif_after_the_packet_number_of_vtp(cpu, way):
    codes = noise((200, 96), np.uint8) >> 6
    datagrams = [struct.pack("<Q", n) + wire.vdif(codes[n], n, 125, khz=6) for n in range(200)]
    settings = {"protocol": "vdif", "dtype": "ru2"}
    assert len(receive(cpu, datagrams, settings, way=way)) == 0
    assert "set header_bytes: 8" in cpu.log
    found = receive(cpu, datagrams, settings | {"header_bytes": 8}, way=way)
    assert np.array_equal(found, make.vdif_levels(2).astype(np.float32)[codes.ravel()])


def test_vdif_that_wraps_mark_5b_is_not_decoded_as_vdif(cpu):
    packets = [wire.vdif(np.zeros(96, np.uint8), n, 125) for n in range(20)]
    datagrams = [packet[:19] + b"\xab" + packet[20:] for packet in packets]
    assert len(receive(cpu, datagrams, {"protocol": "vdif", "dtype": "ru2", "sample_rate": 12000})) == 0
    assert "Mark 5B" in cpu.log


def test_vita49_without_time_stamps_goes_by_its_count_and_keeps_to_one_stream(cpu):
    payloads = noise((100, 8), np.int8)
    datagrams = [
        wire.vita49(payloads[n].tobytes(), n, stream=stream)
        for n in range(100)
        if n not in (50, 51)
        for stream in (1, 2)
    ]
    payloads[50:52] = 0
    found = receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci8", "streams": [1]})
    assert np.array_equal(found.ravel(), payloads.ravel())
    assert "list those that are wanted in 'streams'" in cpu.log


@pytest.mark.parametrize(("flags", "counts"), [(1 << 23, 3 << 16), (0, 3 << 16 | 1)])
def test_vita49_samples_that_are_not_interleaved_are_refused(cpu, flags, counts):
    datagrams = [wire.context(8, 1000, 0, flags=flags, counts=counts), wire.vita49(bytes(16), 0)]
    receive(cpu, datagrams, {"protocol": "vita49"}, status=2)
    assert "in runs of 4" in cpu.log


def test_live_context_is_checked_and_recorded(cpu):
    datagrams = [wire.context(8, 1000, 10**9), *(wire.vita49(bytes(20), n, n * 10**10) for n in range(50))]
    sink = {"type": "file_sink", "path": "out.sigmf-meta"}
    receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci8"}, {"type": "frame", "size": 5}, sink, way="socket")
    expected = {"sample_rate": 200, "center_frequency": 1e9, "start_time": "2023-11-14T22:13:20.000000000Z"}
    assert cpu.info("out").items() >= expected.items()
    receive(cpu, datagrams, {"protocol": "vita49", "dtype": "ci16"}, sink, way="socket", status=1)
    assert "say that the samples are ci8, but dtype is ci16" in cpu.log


@pytest.mark.parametrize(
    ("stages", "gaps"),
    [
        ([], [(1000, 20), (2500, 10)]),
        # Between the results that the loss affects lie those with nothing behind them.
        (
            [{"type": "fir", "taps": [1] * 5, "down": 2}],
            [(500, 2), (502, 8), (510, 2), (1250, 2), (1252, 3), (1255, 2)],
        ),
        ([{"type": "fft", "size": 64, "hop": 32}], [(30, 2), (77, 2)]),
        ([{"type": "convert", "to": "f32", "overflow": "drop"}], [(1000, 20), (2500, 10)]),
    ],
)
def test_gaps_follow_the_samples_into_sigmf_annotations(program, stages, gaps):
    datagrams = numbered([n for n in range(303) if n not in (100, 101, 250)])
    receive(
        program, datagrams, COUNTER, *stages, {"type": "file_sink", "path": "out.sigmf-meta"}, engine={"block": 505}
    )
    notes = json.loads((program.folder / "out.sigmf-meta").read_text())["annotations"]
    assert [(note["core:sample_start"], note["core:sample_count"]) for note in notes] == gaps


@pytest.mark.parametrize(
    ("version", "link", "form"),
    [(4, 1, wire.pcapng_of), (6, 1, wire.pcap_of), (4, 101, wire.pcap_of), (6, 113, wire.pcapng_of)],
)
def test_a_capture_with_fragments_and_other_traffic(cpu, version, link, form):
    payloads = noise((20, 4000), np.uint8)
    packets = wire.ip_packets(b"a query", 53, version=version)
    for n in range(20):
        packets += wire.ip_packets(counted(n, payloads[n]), 5000, 1, version, 1480, n)[:: 1 if n % 2 else -1]
    wrap = {
        1: lambda packet: wire.ethernet(packet, vlan=True),
        101: bytes,
        113: lambda packet: bytes(2) + wire.ethernet(packet),
    }
    cpu.write("in.pcap", form(map(wrap[link], packets), link) + struct.pack("<2I", 6, 99))
    cpu.run([{"type": "udp_source", "pcap": "in.pcap"} | COUNTER, SINK])
    assert np.array_equal(cpu.load(), payloads.ravel())
    assert "where it is damaged" in cpu.log


@pytest.mark.parametrize(
    ("name", "rate", "frames", "sums", "lost"),
    [
        ("Example1_1Msps_8bits", 1e6, 72000, [1235, 4400], 0),
        ("Example3_500Msps_8bits", 500e6, 447200, [12796, 9589], 6),
    ],
)
def test_public_difi_captures(program, recordings, name, rate, frames, sums, lost):
    source = {
        "name": "in",
        "type": "udp_source",
        "protocol": "vita49",
        "pcap": str(recordings / f"vita49/{name}.pcapng"),
    }
    program.run([source, SINK, {"type": "file_sink", "from": "in", "path": "out.sigmf-meta"}])
    found = program.load()
    assert (found.dtype, len(found), found.sum(axis=0).tolist()) == (np.int8, frames + 4472 * lost, sums)
    assert not found[51 * 4472 : (51 + lost) * 4472].any()
    losses = {"packets_lost": 6, "network_drops": 6, "frames_filled": 26832} if lost else {}
    assert program.counts() == {"packets_received": 112} | losses
    assert program.info("out").items() >= {"sample_rate": rate, "center_frequency": 1950e6}.items()
