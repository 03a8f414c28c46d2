"""tcp_source and tcp_sink, on loopback and on Unix sockets."""

import json
import socket
import struct

import numpy as np
import pytest
from program import SINK, TIMEOUT, noise, wait_until
from receive import stop, written

socket.setdefaulttimeout(TIMEOUT)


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
