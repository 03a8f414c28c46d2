"""`correlate` on the GPU at the sizes of real arrays, against cuBLAS, the memory's rate and the link's."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import harness
import numpy as np
import torch
from harness import Array, Bench, Stage
from table import Row, in_turns

COUNT = 4096
STAGE: Stage = {"type": "correlate", "count": COUNT}
# In GS/s on an H200. The first two are bound by memory, so they are scaled by a card's copy rate.
TARGETS = {(16, 256): 220, (64, 256): 440, (256, 64): 316, (1024, 16): 91}
H200_COPY_RATE = 4150
# Millrace's side repeats a pattern of this many bytes through far more memory than the GPU's cache holds.
PATTERN_BYTES = 2 << 20


def seconds_of(call: Callable[[], Any]) -> float:
    call()
    torch.cuda.synchronize()
    began = time.perf_counter()
    for _ in range(20):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - began) / 20


def copy_rate() -> float:
    """GB/s read and written."""
    data = torch.randint(0, 256, (1 << 30,), dtype=torch.uint8, device="cuda")
    return float(2 * len(data) / seconds_of(partial(torch.empty_like(data).copy_, data)) / 1e9)


def verify_visibilities(name: str, found: Array, stored: Array) -> None:
    """Of the first and the last channel. `stored` is [time, input, channel, 2]."""
    x = (stored[:, :, [0, -1]] @ [1, 1j] / 128).T
    harness.verify(name, found[..., [0, -1]], (x @ x.conj().swapaxes(1, 2)).transpose(1, 2, 0) / len(stored), 1e-7)


def ours(bench: Bench, shape: tuple[int, int]) -> float:
    pattern = np.frombuffer(np.random.default_rng(0).bytes(PATTERN_BYTES), np.int8).reshape(-1, *shape, 2)
    source = {"type": "app_source", "place": "gpu", "dtype": "ci8", "shape": shape}
    done = bench.commit([source, STAGE, {"type": "app_sink", "place": "gpu"}], pattern.tobytes(), 2 << 30, 128 << 30)
    verify_visibilities("correlate", np.frombuffer(done.sample, np.complex64).reshape(shape[0], *shape), pattern)
    return done.figures[0] / 2


def in_half(shape: tuple[int, int]) -> float:
    """The products of the real and imaginary parts, of samples that are already in half precision and in order."""
    inputs, channels = shape
    matrices = (1 << 28) // (inputs * COUNT)
    parts = (torch.randint(-128, 128, (matrices, 2 * inputs, COUNT), dtype=torch.int8, device="cuda") / 128).half()
    multiply = partial(torch.bmm, parts, parts.transpose(1, 2))
    last = parts[-1].double()
    harness.verify(f"cuBLAS on {channels} channels", multiply()[-1].cpu().numpy(), (last @ last.T).cpu().numpy(), 1e-3)
    return (1 << 28) / seconds_of(multiply) / 1e9


def from_file(bench: Bench, shape: tuple[int, int]) -> float:
    source = bench.source("ci16", 4) | {"dtype": "ci8", "shape": shape}
    return float(bench.pipeline([source, STAGE, {"type": "null_sink"}])["rate"])


def measure(bench: Bench) -> Iterator[Row]:
    memory = copy_rate()
    for shape, target in TARGETS.items():
        rates = in_turns(bench.rounds, {"ours": partial(ours, bench, shape), "half": partial(in_half, shape)})
        scale = memory / H200_COPY_RATE if shape[0] <= 64 else 1
        yield Row(f"`correlate`, `ci8` {list(shape)}", "GS/s", rates["ours"], at_least=round(target * scale))
        yield Row("The same", "GS/s", rates["ours"], "cuBLAS alone, in half", rates["half"])
        yield Row("The same", "GS/s", rates["ours"], "the memory's limit", [memory / (2 + 8 * shape[0] / COUNT)])
    for shape in list(TARGETS)[2:]:
        source = bench.source("ci16") | {"dtype": "ci8", "shape": shape, "frames": COUNT}
        bench.pipeline([source, STAGE, harness.SINK])
        stored = np.fromfile(bench.random_file("ci16"), np.int8, COUNT * shape[0] * shape[1] * 2)
        verify_visibilities("correlate from a file", bench.output()[0], stored.reshape(COUNT, *shape, 2))
        rates = in_turns(bench.rounds, {"ours": partial(from_file, bench, shape), "link": bench.link_rate})
        yield Row(f"File to `correlate`, `ci8` {list(shape)}", "GB/s", rates["ours"], "pinned H2D", rates["link"], 0.85)
