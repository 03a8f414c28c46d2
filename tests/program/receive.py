"""Gives datagrams to udp_source, over loopback or in a capture."""

import signal
import socket
import struct

import numpy as np
import wire
from program import SINK

UDP_SEGMENT = 103
# What a lost u8 sample is filled with, since it stands for zero.
FILL = 128


def filled(payloads, kept):
    return np.where(np.asarray(kept)[:, None], payloads, FILL)


def counted(number, payload):
    return struct.pack(">Q", number) + bytes(payload)


def send(port, datagrams, host="127.0.0.1", source=None, gso=False):
    with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM) as sender:
        if source:
            sender.bind((source, 0))
        datagrams = list(datagrams)
        while datagrams:
            size = len(datagrams[0])
            count = 1
            while gso and size and count < min(7, len(datagrams)) and len(datagrams[count]) == size:
                count += 1
            control = [(socket.IPPROTO_UDP, UDP_SEGMENT, struct.pack("H", size))] if count > 1 else []
            sender.sendmsg(datagrams[:count], control, 0, (host, port))
            del datagrams[:count]


def listen(program, settings, *stages, ports=1, engine=None):
    """Returns the process and its ports. The long latency keeps a slow test machine from making packets late."""
    source = {"name": "in", "type": "udp_source", "listen": [0] * ports, "idle_timeout": 1} | settings
    process = program.start([source, *(stages or [SINK])], engine={"latency": "20s"} | (engine or {}))
    return process, [program.port(process) for _ in range(ports)]


def receive(program, datagrams, settings, *stages, way="pcap", status=0, engine=None):
    """`way` is pcap, socket or gso."""
    if program.backend == "cuda" and not stages:
        stages = [{"type": "transpose"}, {"type": "transpose"}, SINK]
    if way == "pcap":
        source = {"name": "in", "type": "udp_source", "pcap": program.write("in.pcap", wire.pcap(datagrams))}
        program.run([source | settings, *(stages or [SINK])], status=status, engine=engine)
    else:
        process, [port] = listen(program, settings, *stages, engine=engine)
        send(port, datagrams, gso=way == "gso")
        program.finish(process, status)
    return program.load() if (program.folder / "out.npy").exists() else None


def written(program, name="out.u8"):
    path = program.folder / name
    return path.stat().st_size if path.exists() else 0


def stop(program, process):
    process.send_signal(signal.SIGINT)
    program.finish(process)
