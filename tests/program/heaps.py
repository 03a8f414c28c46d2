"""Makes and reads SPEAD packets, from the protocol's specification."""

import struct
from typing import NamedTuple

import numpy as np
from receive import FILL

DATA, TIME, STREAM, OTHER = 0x4300, 0x1600, 0x4101, 0x4400
NULL, DESCRIPTOR, CONTROL = 0, 5, 6
START, STOP = 0, 2


class Part(NamedTuple):
    """A packet, and the samples that it has: bytes [first, end) of one stream."""

    datagram: bytes
    stream: int = 0
    first: int = 0
    end: int = 0


def pointer(item, value, bits=48, immediate=True):
    return struct.pack(">Q", immediate << 63 | item << bits | value % 2**bits)


def packet(count, length, offset, payload, pointers=b"", bits=48):
    standard = b"".join(pointer(n, value, bits) for n, value in enumerate((count, length, offset, len(payload)), 1))
    head = struct.pack(">4BxxH", 0x53, 4, 8 - bits // 8, bits // 8, 4 + len(pointers) // 8)
    return head + standard + pointers + payload


def heap(count, items, size=200, repeat=False, bits=48, stream=0, first=0):
    """`items` are pairs of an ID and a number, which is immediate, or bytes. No datagram is longer than `size`."""
    pointers, body, samples = b"", b"", (0, 0)
    for item, value in items:
        is_number = isinstance(value, int)
        pointers += pointer(item, value if is_number else len(body), bits, is_number)
        samples = (len(body), len(body) + len(value)) if item == DATA else samples
        body += b"" if is_number else value
    parts, offset = [], 0
    while offset < len(body) or not parts:
        own = pointers if repeat or not parts else b""
        end = min(offset + size - 40 - len(own), len(body))
        span = (first + min(max(at, samples[0]), samples[1]) - samples[0] for at in (offset, end))
        parts.append(Part(packet(count, len(body), offset, body[offset:end], own, bits), stream, *span))
        offset = end
    return parts


def control(count, value, *items, **options):
    return heap(count, [(CONTROL, value), *items, (NULL, b"\0")], **options)


def heaps_of(data, size=1000, *, step=500, time=0, count=1, stride=1, named=None, before=(), after=(), **options):
    """A list of packets for each heap of `size` bytes. With no `step` they have no time."""
    result = []
    for n, first in enumerate(range(0, len(data), size)):
        numbers = [(TIME, time + n * step)] * bool(step) + [(STREAM, named)] * (named is not None)
        items = [*numbers, *before, (DATA, data[first : first + size].tobytes()), *after]
        options["size"] = options.pop("datagram", options.get("size", 200))
        result.append(heap(count + n * stride, items, first=first, **options))
    return result


def joined(heaps):
    return [part for parts in heaps for part in parts]


def in_turns(lists):
    """The first of each, then the second of each, and so on."""
    return [each[n] for n in range(max(map(len, lists))) for each in lists if n < len(each)]


def datagrams(parts):
    return [part.datagram for part in parts]


def with_only(data, parts):
    """Of [stream, byte] or [byte]."""
    rows = np.atleast_2d(data)
    result = np.full_like(rows, FILL)
    for part in parts:
        result[part.stream, part.first : part.end] = rows[part.stream, part.first : part.end]
    return result.T if data.ndim == 2 else result[0]


def settings(*items, **others):
    names = {"data": DATA} | {name: {"time": TIME, "stream": STREAM}[name] for name in items}
    return {"protocol": "spead", "dtype": "u8", "items": names} | others


def parse(datagram):
    """Returns its immediate items by ID, its addressed ones as pairs, and its payload."""
    magic, version, _, address_bytes, count = struct.unpack_from(">4BxxH", datagram)
    assert (magic, version) == (0x53, 4)
    words = [divmod(word, 256**address_bytes) for word in struct.unpack_from(f">{count}Q", datagram, 8)]
    flag = 2 ** (63 - 8 * address_bytes)
    numbers = {item - flag: value for item, value in words if item >= flag}
    assert numbers[4] == len(datagram) - 8 - 8 * count
    return numbers, [word for word in words if word[0] < flag], datagram[8 + 8 * count :]
