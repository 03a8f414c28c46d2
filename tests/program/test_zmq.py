"""zmq_source and zmq_sink, with pyzmq on loopback."""

import json
import signal
import socket
import struct
import time

import numpy as np
import pytest
import wire
from outputs import NOON, PIPED, captured
from program import BUILD, PIPELINE, SINK, TIMEOUT, noise, wait_until
from receive import counted, stop, written
from sigmf_output import SIGMF, Recorded
from tables import read_table
from wire import tagged

zmq = pytest.importorskip("zmq", reason="python3-zmq is installed by ./dev test")
pytestmark = [
    pytest.mark.skipif(
        not (BUILD / "lib/millrace/plugins/bindings/zmq.so").exists(), reason="built without libzmq3-dev"
    ),
    pytest.mark.skipif(b"tsan_init" in PIPELINE.read_bytes(), reason="ThreadSanitizer cannot see libzmq's own atomics"),
]
SAMPLES = noise(100_000)
NOON_S = 1_704_110_400
SENDERS = {"pubsub": zmq.XPUB, "pushpull": zmq.PUSH}
RECEIVERS = {"pubsub": zmq.SUB, "pushpull": zmq.PULL}
each_pattern = pytest.mark.parametrize("pattern", ["pubsub", "pushpull"])
each_side = pytest.mark.parametrize("side", ["listen", "connect"])


@pytest.fixture
def make_socket():
    context, kept = zmq.Context(), []

    def make(kind, key=b"", queue=0):
        made = context.socket(kind)
        kept.append(made)
        made.rcvtimeo = made.sndtimeo = made.linger = TIMEOUT * 1000
        made.hwm = queue
        if kind == zmq.SUB:
            made.subscribe(key)
        return made

    yield make
    context.destroy(0)


def join(program, peer, side, config):
    """Starts the stages that `config` makes of an address, as the other side of `peer`."""
    if side == "connect":
        peer.bind("tcp://127.0.0.1:*")
    process = program.start(config({side: peer.last_endpoint.decode() if side == "connect" else 0}))
    if side == "listen":
        peer.connect(f"tcp://127.0.0.1:{program.port(process)}")
    if peer.type == zmq.XPUB:
        peer.recv()
    if peer.type == zmq.SUB:
        # One that has bound subscribes only while it is being called.
        peer.poll(TIMEOUT * 1000)
    return process


def source(**settings):
    return {"name": "in", "type": "zmq_source", "dtype": "cf32"} | settings


def receive(program, make_socket, messages, sink=SINK, status=0, side="connect", **settings):
    """A message is bytes, or a list of its parts."""
    peer = make_socket(SENDERS[settings.get("pattern", "pubsub")])
    process = join(program, peer, side, lambda address: [source(**address, **settings), sink])
    for message in messages:
        peer.send_multipart(message if isinstance(message, list) else [message])
    peer.close()
    program.finish(process, status)


def played(program, samples=SAMPLES, **settings):
    return {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)} | settings


def sink(**settings):
    return {"name": "out", "type": "zmq_sink"} | settings


def take(peer, count):
    data = bytearray()
    while len(data) < count:
        data += peer.recv()
    return data


@each_pattern
@each_side
def test_the_source_takes_messages_of_any_length_until_the_sender_closes(cpu, make_socket, pattern, side):
    samples = noise((600_000, 2), np.int16)
    parts = [part.astype(">i2").tobytes() for part in np.split(samples, [1, 1, 8, 599_000])]
    receive(cpu, make_socket, parts, side=side, pattern=pattern, dtype="i16_be", shape=[2])
    assert np.array_equal(cpu.load(), samples)
    assert cpu.counts() == {}


def test_tags_give_the_time_rate_and_frequency_and_the_count_shows_what_was_dropped(cpu, make_socket):
    first = (0, "rx_time", (NOON_S, 0.0)), (0, "rx_rate", 1000), (0, "rx_freq", 7e6), (3, "burst", 1)
    later = (10, "rx_freq", 8e6), (20, "rx_time", (NOON_S + 60, 0.25)), (99, "rx_freq", 9e6)
    messages = [
        tagged(500, SAMPLES[:100], *first),
        tagged(630, SAMPLES[130:200], *later),
        tagged(5700, SAMPLES[200:300]),
        tagged(0, SAMPLES[300:400], (0, "rx_time", (NOON_S + 100, 0.0))),
    ]
    receive(cpu, make_socket, messages, SIGMF, max_gap="1KiB")
    out = Recorded(cpu)
    assert np.array_equal(out.samples, np.r_[SAMPLES[:100], np.zeros(30), SAMPLES[130:400]])
    assert (out.about["core:sample_rate"], out.times[0], out.gaps[0]) == (1000, NOON, (100, 30))
    assert (out.starts, out.frequencies) == ([0, 140, 150, 200, 300], [7e6, 8e6, 8e6, 8e6, 8e6])
    assert out.seconds() == [0, 0.14, 60.25, 65.3, 100]
    assert cpu.counts() == {"frames_filled": 30, "frames_skipped": 5000, "resyncs": 1, "time_jumps": 1}


def test_the_rate_of_the_tags_reaches_files_behind_an_fft(cpu, make_socket):
    peer = make_socket(zmq.XPUB)
    sinks = [
        {"type": "file_sink", "from": "fft", "path": path} for path in ("out.csv", "out.jsonl", "out.sigmf-meta", "-")
    ]
    sinks[-1]["format"] = "csv"
    process = join(cpu, peer, "connect", lambda address: [source(**address), {"type": "fft", "size": 4}, *sinks])
    peer.send(tagged(0, SAMPLES[:12], (0, "rx_rate", 1000), (0, "rx_freq", 7e6)))
    peer.close()
    assert cpu.finish(process) == (cpu.folder / "out.csv").read_bytes()
    lines = [json.loads(line) for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert read_table(cpu)["time"] == [line["time"] for line in lines] == [0, 0.004, 0.008]
    assert cpu.info("out.sigmf-meta")["sample_rate"] == 250


def test_later_tags_change_a_given_rate_in_proportion(cpu, make_socket):
    first = (0, "rx_time", (NOON_S, 0.0)), (0, "rx_rate", 4000)
    messages = [tagged(0, SAMPLES[:10], *first), tagged(10, SAMPLES[:10], (0, "rx_rate", 8000))]
    receive(cpu, make_socket, messages, {"type": "file_sink", "path": "out.jsonl"}, sample_rate=1000)
    times = [json.loads(line)["time"] for line in (cpu.folder / "out.jsonl").read_text().splitlines()]
    assert np.diff(times) == pytest.approx([0.001] * 10 + [0.0005] * 9)


def test_what_is_given_overrides_tags_and_a_clock_that_is_no_date_counts_from_arrival(cpu, make_socket):
    tags = (
        (0, "rx_time", (5, 0.0)),
        (0, "rx_rate", 8000),
        (0, "rx_freq", 7e6),
        (50, "rx_time", (7, 0.0)),
        (50, "rx_freq", 8e6),
    )
    receive(cpu, make_socket, [tagged(0, SAMPLES[:100], *tags)], SIGMF, sample_rate=1000, center_frequency=1e6)
    out = Recorded(cpu)
    assert out.is_recent()
    assert (out.about["core:sample_rate"], out.frequencies, out.seconds()) == (1000, [1e6, 2e6], [0, 2])


def test_a_key_picks_its_own_messages(cpu, make_socket):
    messages = [[b"a", b"\1\2"], [b"b", b"\7"], [b"ab", b"\7"], [b"a", b"\3"]]
    receive(cpu, make_socket, messages, key="a", dtype="u8")
    assert (cpu.load().tolist(), cpu.counts()) == ([1, 2, 3], {"messages_ignored": 1})


def test_samples_that_look_like_a_header_pass_if_tags_are_ruled_out(cpu, make_socket):
    message = tagged(0, SAMPLES[:1])
    receive(cpu, make_socket, [message], dtype="u8", pass_tags=False)
    assert cpu.load().tobytes() == message


@pytest.mark.parametrize(
    ("has_tags", "bad", "cause"),
    [
        (False, bytes(12), "12 bytes of samples, which are not whole frames of 8"),
        (False, [b"8 letter", bytes(8)], "give that as key"),
        (True, bytes(80), "does not start with GNU Radio's header"),
        (True, tagged(9, SAMPLES[:0], (0, "rx_rate", 1))[:-3], "ends inside its header"),
        (True, struct.pack("<HBQQ", 0x5FF0, 1, 9, 2**64 - 1) + b"\x0c" * 999, "give pass_tags: false"),
    ],
    ids=["part of a frame", "key", "no header", "cut header", "wild header"],
)
def test_a_bad_message_fails_the_run_and_those_before_it_are_kept(cpu, make_socket, has_tags, bad, cause):
    receive(cpu, make_socket, [tagged(0, SAMPLES[:9]) if has_tags else SAMPLES[:9].tobytes(), bad], status=1)
    assert cause in cpu.log
    assert np.array_equal(cpu.load(), SAMPLES[:9])


@pytest.mark.parametrize("reconnect", [True, False])
def test_a_second_sender_is_marked_or_refused(cpu, make_socket, reconnect):
    process = cpu.start([source(listen=0, pattern="pushpull", dtype="u8", reconnect=reconnect), SIGMF])
    address = f"tcp://127.0.0.1:{cpu.port(process)}"
    first, second = make_socket(zmq.PUSH), make_socket(zmq.PUSH)
    first.connect(address)
    first.send(b"\1")
    first.send(b"\2")
    wait_until(lambda: written(cpu, "out.sigmf-data") == 2)
    if reconnect:
        first.close()
        time.sleep(0.15)
    second.connect(address)
    second.send(b"\3")
    if not reconnect:
        cpu.finish(process, 1)
        assert "second sender" in cpu.log
        return
    wait_until(lambda: written(cpu, "out.sigmf-data") == 3)
    stop(cpu, process)
    assert (Recorded(cpu, np.uint8).gaps[0][0], cpu.counts()) == (2, {"reconnects": 1})


def test_a_quiet_sender_ends_the_stream_with_idle_timeout(cpu, make_socket):
    peer = make_socket(zmq.XPUB)
    process = join(cpu, peer, "connect", lambda address: [source(**address, idle_timeout="50ms"), SINK])
    peer.send(SAMPLES[:5].tobytes())
    cpu.finish(process)
    assert np.array_equal(cpu.load(), SAMPLES[:5])


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_source_that_is_held_up_reports_it_and_accounts_for_all_that_it_has(cpu, make_socket, is_stopped):
    peer = make_socket(zmq.XPUB)
    piped = {"type": "file_sink", "path": "-"}
    peer.bind("tcp://127.0.0.1:*")
    process = cpu.start([source(connect=peer.last_endpoint.decode(), dtype="u8"), piped], engine={"block": "4KiB"})
    peer.recv()
    data = noise((900 if is_stopped else 8000, 16384 if is_stopped else 2048), np.uint8)
    for row in data:
        peer.send(row.tobytes())
    peer.close()
    peer.context.term() if is_stopped else time.sleep(0.5)
    if is_stopped:
        time.sleep(0.3)
        process.send_signal(signal.SIGINT)
        time.sleep(0.1)
    output = cpu.finish(process)
    assert output == data.tobytes()[: len(output)]
    assert len(output) + cpu.counts().get("unread_bytes", 0) == data.size
    assert cpu.counts().keys() == {"unread_bytes" if is_stopped else "backlogs"}


def test_a_peer_of_another_pattern_is_named(cpu, make_socket):
    process = join(cpu, make_socket(zmq.PUSH), "connect", lambda address: [source(**address), SINK])
    cpu.finish(process, 1)
    assert "is no ZeroMQ PUB socket, which pattern: pubsub needs" in cpu.log


def test_a_bare_port_is_loopback_and_a_stray_connection_does_not_end_the_stream(cpu):
    process = cpu.start([source(listen=0), SINK])
    host, port = process.stderr.readline().decode().split()[-1].split(":")
    assert host == "127.0.0.1"
    socket.create_connection((host, int(port))).close()
    assert b"a peer was refused" in process.stderr.readline()
    assert process.poll() is None
    stop(cpu, process)


@each_pattern
@each_side
def test_the_sink_waits_for_its_peer_and_leaves_nothing_behind(cpu, make_socket, pattern, side):
    peer = make_socket(RECEIVERS[pattern])
    cpu.finish(join(cpu, peer, side, lambda address: [played(cpu), sink(**address, pattern=pattern)]))
    assert take(peer, SAMPLES.nbytes) == SAMPLES.tobytes()
    assert cpu.counts("out") == {}


def test_a_publisher_drops_nothing_for_a_slow_subscriber(cpu, make_socket):
    samples = np.arange(10_000_000, dtype=np.int32)
    peer = make_socket(zmq.SUB, queue=1)
    process = join(cpu, peer, "listen", lambda address: [played(cpu, samples), sink(**address)])
    time.sleep(0.3)
    assert take(peer, samples.nbytes) == samples.tobytes()
    cpu.finish(process)


def test_the_sink_converts_and_sends_its_key_and_tags(cpu, make_socket):
    peer = make_socket(zmq.SUB, b"iq")
    given = played(cpu, np.array([0.5, -0.25], np.float32), sample_rate=10, start_time="2024-01-01T12:00:00.5Z")
    cpu.finish(join(cpu, peer, "listen", lambda to: [given, sink(**to, key="iq", pass_tags=True, dtype="f64")]))
    tags = (0, "rx_time", (NOON_S, 0.5)), (0, "rx_rate", 10)
    assert peer.recv_multipart() == [b"iq", tagged(0, np.array([0.5, -0.25]), *tags)]


def test_a_lower_sideband_is_sent_as_an_upper_one(cpu, make_socket):
    peer = make_socket(zmq.PULL)
    given = played(cpu, SAMPLES[:2], center_frequency=1e6, sideband="lower")
    cpu.finish(join(cpu, peer, "listen", lambda to: [given, sink(**to, pattern="pushpull", pass_tags=True)]))
    assert peer.recv() == tagged(0, SAMPLES[:2].conj(), (0, "rx_freq", 1e6))


def test_captures_pass_from_one_pipeline_to_another(cpu):
    receiver = cpu.start([source(listen=0, dtype="i16"), SIGMF])
    captures = [(0, 0, 1e6), (1000, 1000, 2e6), (2000, 9000, 2e6), (2500, 3000, 2e6)]
    stages = [captured(cpu, captures), sink(connect=cpu.port(receiver), pass_tags=True)]
    cpu.call(cpu.write("send.yaml", json.dumps({"stages": stages}).encode()))
    cpu.finish(receiver)
    out = Recorded(cpu, np.int16)
    assert np.array_equal(out.samples, np.fromfile(cpu.folder / "in.sigmf-data", np.int16))
    assert (out.times[0], out.seconds()) == (NOON, [0, 1, 9, 3])
    assert (out.starts, out.frequencies) == ([0, 1000, 2000, 2500], [1e6, 2e6, 2e6, 2e6])


def test_a_jump_in_a_stream_with_no_date_shows_in_the_count(cpu, make_socket):
    peer = make_socket(zmq.PULL)
    datagrams = [counted(number, [number] * 4) for number in (0, 1, 5, 6)]
    capture = {"type": "udp_source", "pcap": cpu.write("in.pcap", wire.pcap(datagrams)), "protocol": "counter"}
    capture |= {"dtype": "u8", "on_loss": "skip"}
    cpu.finish(join(cpu, peer, "listen", lambda to: [capture, sink(**to, pattern="pushpull", pass_tags=True)]))
    firsts = {}
    while 5 not in firsts:
        message = peer.recv()
        samples = np.frombuffer(message[-8:], np.uint8)
        firsts[samples[0]] = struct.unpack_from("<Q", message, 3)[0]
    assert firsts == {0: 0, 5: 20}


@each_pattern
def test_a_sink_with_no_peer_fails_once_it_has_waited(cpu, pattern):
    cpu.run([played(cpu), sink(listen=0, pattern=pattern, wait="20ms")], status=1)
    assert "there has been no peer at 127.0.0.1:" in cpu.log


def test_a_signal_ends_the_wait_for_a_peer(cpu):
    process = cpu.start([played(cpu), sink(listen=0, wait=1000)], engine={"watchdog": "0.1s"})
    while b"no progress" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    cpu.finish(process, 1)


def test_a_live_stream_is_published_to_nobody_and_counted(cpu):
    cpu.run([PIPED, sink(listen=0)], feed=bytes(2000))
    assert cpu.counts("out") == {"frames_unsent": 1000}


@each_pattern
def test_a_peer_that_leaves_is_counted(cpu, make_socket, pattern):
    peer = make_socket(RECEIVERS[pattern], queue=1)
    process = join(cpu, peer, "listen", lambda to: [{"type": "signal_source"}, sink(**to, pattern=pattern, wait=1000)])
    peer.recv()
    address = peer.last_endpoint.decode()
    peer.close(0)
    while b"waiting for a peer" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    other = make_socket(RECEIVERS[pattern])
    other.connect(address)
    cpu.finish(process)
    assert cpu.counts("out") == {"peers_lost": 1}


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (source(), "either listen or connect"),
        (source(listen="ipc:///tmp/a"), "must be a TCP address"),
        (source(connect="tcp://*:5555"), "the peer's own host and port"),
        (source(listen="tcp://127.0.0.1:99999"), "a port from 0 to 65535"),
        (source(listen=0, pattern="pushpull", key="a"), "key goes with pattern: pubsub"),
        (source(listen=0, dtype="ru4"), "whole bytes"),
        (sink(listen=0, shape=[4]), "have shape [], not [4]"),
    ],
)
def test_bad_parameters_are_refused(cpu, stage, cause):
    stages = [stage, SINK] if stage["type"] == "zmq_source" else [{"type": "signal_source"}, stage]
    cpu.call("check", cpu.write("job.yaml", json.dumps({"stages": stages}).encode()), status=2)
    assert cause in cpu.log


def test_a_port_that_is_taken_fails_before_any_output_is_touched(cpu):
    with socket.create_server(("127.0.0.1", 0)) as server:
        cpu.run([source(listen=f"tcp://localhost:{server.getsockname()[1]}"), SINK], status=1)
    assert "cannot listen on 127.0.0.1" in cpu.log
    assert not (cpu.folder / "out.npy").exists()


def test_both_keep_the_contract(cpu, make_socket):
    peer = make_socket(zmq.PULL, queue=10)
    peer.bind("tcp://127.0.0.1:*")
    settings = {"zmq_source": ["listen=0", "dtype=f32"], "zmq_sink": [f"connect={peer.last_endpoint.decode()}"]}
    for kind, given in settings.items():
        arguments = [f"--set={each}" for each in [*given, "pattern=pushpull"]]
        process = cpu.spawn("test-plugin", kind, *arguments, env=cpu.environment())
        while process.poll() is None:
            if peer.poll(10):
                peer.recv(copy=False)
        output = cpu.finish(process).decode()
        assert "  ok  " in output
        assert "FAILED" not in output
