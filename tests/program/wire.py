"""Makes datagrams and packet captures, from each protocol's specification."""

import itertools
import struct
from typing import NamedTuple

import make

SECOND = 1_700_000_000


def vita49(payload, count, picoseconds=None, stream=0, trailer=None, kind=1):
    """With a class ID, and time stamps unless `picoseconds` is None."""
    stamp = b"" if picoseconds is None else struct.pack(">IQ", *divmod(SECOND * 10**12 + picoseconds, 10**12))
    body = struct.pack(">3I", stream, 0x6A621E, 0) + stamp + payload
    body += b"" if trailer is None else struct.pack(">I", trailer)
    flags = kind << 12 | 0x800 | (trailer is not None) << 10 | (0x60 if stamp else 0) | count % 16
    return struct.pack(">HH", flags, 1 + len(body) // 4) + body


def context(bits, rate, frequency, stream=0, flags=0, counts=0, states=0):
    """`flags` and `counts` go into the two words of the payload's format."""
    form = 0xA0000000 | flags | 65 * (bits - 1)
    fixed = round(rate * 2**20)
    fields = struct.pack(">I3q3I", 0x28218000, fixed, frequency << 20, fixed, states, form, counts)
    return vita49(fields, 0, 0, stream, kind=4)


def vdif(codes, number, per_second, thread=0, **options):
    """Of [time] 2-bit codes."""
    return make.vdif_packet(codes.reshape(-1, 1, 1), 2, *divmod(number, per_second), thread, **options)


def ip_packets(datagram, port, sender=1, version=4, mtu=65535, identifier=0, sender_port=40000):
    udp = struct.pack(">4H", sender_port, port, 8 + len(datagram), 0) + datagram
    packets = []
    for offset in range(0, len(udp), mtu // 8 * 8):
        part = udp[offset : offset + mtu // 8 * 8]
        more = offset + len(part) < len(udp)
        if version == 4:
            head = struct.pack(">BxHHHBB2x", 0x45, 20 + len(part), identifier, more << 13 | offset // 8, 64, 17)
            packets.append(head + bytes([10, 0, 0, sender, 10, 0, 0, 99]) + part)
        else:
            head = struct.pack(">IHBB15xB15xB", 6 << 28, 8 + len(part), 44, 64, sender, 99)
            packets.append(head + struct.pack(">BxHI", 17, offset | more, identifier) + part)
    return packets


def ethernet(packet, vlan=False):
    return bytes(12) + (b"\x81\0\0\5" if vlan else b"") + (b"\x08\0" if packet[0] >> 4 == 4 else b"\x86\xdd") + packet


def pcap_of(frames, link=1, seconds=None):
    stamps = itertools.repeat(0) if seconds is None else (round(each * 1e6) for each in seconds)
    records = (
        struct.pack("<4I", SECOND + stamp // 10**6, stamp % 10**6, len(frame), len(frame)) + frame
        for frame, stamp in zip(frames, stamps, strict=False)
    )
    return struct.pack("<I2H4I", 0xA1B2C3D4, 2, 4, 0, 0, 1 << 17, link) + b"".join(records)


def pcapng_of(frames, link=1):
    def block(kind, body):
        length = struct.pack("<I", 12 + len(body) + -len(body) % 4)
        return struct.pack("<I", kind) + length + body + bytes(-len(body) % 4) + length

    head = block(0x0A0D0D0A, struct.pack("<I2Hq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HxxI", link, 0))
    return head + b"".join(block(6, struct.pack("<5I", 0, 0, 0, len(frame), len(frame)) + frame) for frame in frames)


class Datagram(NamedTuple):
    port: int
    data: bytes
    seconds: float = 0
    sender: int = 1
    sender_port: int = 40000


def pcap(datagrams):
    """Each is bytes, or the first fields of a Datagram."""
    whole = [Datagram(*each) if isinstance(each, tuple) else Datagram(5000, each) for each in datagrams]
    packets = (ip_packets(each.data, each.port, each.sender, sender_port=each.sender_port)[0] for each in whole)
    return pcap_of(map(ethernet, packets), seconds=[each.seconds for each in whole])


def tagged(offset, samples, *tags):
    """A ZeroMQ message of GNU Radio's. A tag is a frame within it, a key, and a number or (seconds, fraction)."""
    header = struct.pack("<HBQQ", 0x5FF0, 1, offset, len(tags))
    for frame, key, value in tags:
        pmt = (
            struct.pack(">BIBQBd", 12, 2, 11, value[0], 4, value[1])
            if key == "rx_time"
            else struct.pack(">Bd", 4, value)
        )
        header += struct.pack("<Q", offset + frame) + struct.pack(">BH", 2, len(key)) + key.encode() + pmt + b"\1"
    return header + samples.tobytes()
