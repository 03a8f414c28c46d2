"""One piece of work at a real size: what it takes, its stages, and what it must give."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from harness import Array, Stage

Shape = tuple[int, ...]


@dataclass
class Dtype:
    """Such as ci4, i16_be or cf32."""

    name: str

    def __post_init__(self) -> None:
        parts = re.fullmatch(r"(c?)([iuf])(\d+)(_be)?", self.name)
        assert parts
        self.components, self.kind, self.bits = 2 if parts[1] else 1, parts[2], int(parts[3])
        self.is_big_endian = bool(parts[4])
        self.bytes = self.components * self.bits // 8

    def code(self) -> int:
        """As an mr_dtype."""
        kind = {"i": 0x100, "u": 0x200, "f": 0x300}[self.kind]
        return self.bits | kind | 0x1000 * (self.components - 1) | 0x2000 * self.is_big_endian

    def random(self, size: int) -> bytes:
        rng = np.random.default_rng(0)
        return rng.standard_normal(size // 4, np.float32).tobytes() if self.kind == "f" else rng.bytes(size)

    def elements(self, stored: Any) -> Array:
        return np.frombuffer(stored, f"V{self.bytes}")

    def decode(self, elements: Array) -> Array:
        """To double precision, with signed integers scaled to [-1, 1)."""
        if self.bits == 4:
            parts = np.stack([elements.view(np.int8) << 4, elements.view(np.int8) & -16], axis=-1) / 128
        else:
            parts = elements.view(f"{'>' if self.is_big_endian else '<'}{self.kind}{self.bits // 8}").astype(float)
            parts *= 2.0 ** (1 - self.bits) if self.kind == "i" else 1
        return np.reshape(parts.view(complex) if self.components == 2 else parts, elements.shape)


@dataclass
class Samples:
    """A stream that repeats some stored elements for ever. They need not be a whole number of frames."""

    elements: Array
    dtype: Dtype
    shape: Shape

    def period(self) -> int:
        return len(self.elements) // math.gcd(len(self.elements), math.prod(self.shape))

    def at(self, frames: Array, part: Any = ...) -> Array:
        """Those frames, or of each only `frame[part]`."""
        size = math.prod(self.shape)
        indices = np.add.outer(frames * size, np.arange(size).reshape(self.shape)[part])
        return self.dtype.decode(self.elements[indices % len(self.elements)])

    def frames(self, first: int, count: int, part: Any = ...) -> Array:
        return self.at(first + np.arange(count), part)


# Is given the input, and the position and values of some results. Returns a part of those, and what that should be.
Reference = Callable[[Samples, int, Array], tuple[Array, Array]]


@dataclass
class Case:
    work: str
    dtype: str
    shape: Shape
    stages: list[Stage]
    reference: Reference
    # The shape of a result, and how many frames of input come to one.
    result: Shape
    hop: float = 1
    # Where the rate of results varies, the stage whose input is counted in their place.
    counted_at: str | None = None
    error: float = 1e-5
    # GS/s on an H200; or from a file, the share of the link.
    target: float | None = None
    is_from_file: bool = False
    # Real operations for each sample, by the cheapest usual method, and whether tensor cores could do them.
    operations: float = 0
    is_product: bool = False
    # Is given the module library_calls, and returns one of its calls.
    library: Callable[[Any], Any] | None = None
    # The .npy files that the stages name.
    arrays: Mapping[str, Callable[[], Array]] = field(default_factory=dict)
    # Parameters of stored_source, for samples whose channels are stored apart.
    layout: Stage = field(default_factory=dict)


def named(dtype: str, shape: Shape) -> str:
    return f"`{dtype}` {list(shape)}" if shape else f"`{dtype}`"


def fft_operations(points: int, dtype: str) -> float:
    return 2.5 * Dtype(dtype).components * math.log2(points)
