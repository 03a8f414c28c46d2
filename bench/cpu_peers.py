"""The CPU spectrometer and down-converter, against GNU Radio at its best and against hand-written C."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cpu_jobs
import harness
import numpy as np
from gnuradio import blocks, fft, filter, gr
from harness import COUNT, POINTS, Array, Bench
from scipy import signal
from table import Row, highest, in_turns

BUFFER_BYTES = (256 << 10, 1 << 20, 4 << 20)
DOWN = 8
TURNS = 0.1234  # For each sample.
TAPS = signal.firwin(127, 1 / DOWN)
TURN = 2 * np.pi * TURNS
ARRANGEMENTS: dict[str, Callable[[], list[Any]]] = {
    "translating FIR": lambda: [filter.freq_xlating_fir_filter_ccf(DOWN, TAPS, -TURNS, 1)],
    "rotator, FIR": lambda: [blocks.rotator_cc(TURN), filter.fir_filter_ccf(DOWN, TAPS)],
    "rotator, FFT filter": lambda: [blocks.rotator_cc(TURN), filter.fft_filter_ccf(DOWN, TAPS)],
    "FFT band-pass, rotator": lambda: [
        filter.fft_filter_ccc(DOWN, TAPS * np.exp(-1j * TURN * np.arange(len(TAPS)))),
        blocks.rotator_cc(TURN * DOWN),
    ],
}


def flow(chain: list[Any], buffer_bytes: int) -> float:
    """Runs blocks in a row with enlarged buffers, and returns the seconds."""
    graph = gr.top_block()
    for block in chain[:-1]:
        block.set_min_output_buffer(buffer_bytes // block.output_signature().sizeof_stream_item(0))
    graph.connect(*chain)
    began = time.perf_counter()
    graph.run()
    return time.perf_counter() - began


def their_spectrometer(bench: Bench, buffer_bytes: int) -> float:
    path = bench.random_file("ci16")
    chain = [
        blocks.file_source(4, str(path)),
        blocks.interleaved_short_to_complex(True, False, 32768 * COUNT**0.5),
        blocks.stream_to_vector(8, POINTS),
        fft.fft_vcc(POINTS, True, harness.HANN),
        blocks.complex_to_mag_squared(POINTS),
        blocks.integrate_ff(COUNT, POINTS),
        blocks.vector_sink_f(POINTS),
    ]
    seconds = flow(chain, buffer_bytes)
    bench.verify_spectra("GNU Radio", np.array(chain[-1].data()))
    return path.stat().st_size / 4e6 / seconds


def verify_baseband(bench: Bench, name: str, found: Array, error: float) -> None:
    x = np.fromfile(bench.random_file("cf32"), np.complex64, len(found) * DOWN)
    expected = signal.upfirdn(TAPS, x * np.exp(1j * TURN * np.arange(len(x))), 1, DOWN)[: len(found)]
    # The translating FIR starts from another phase.
    turn = np.exp(1j * np.angle(np.vdot(found, expected))) if "translating" in name else 1
    harness.verify(name, found * turn, expected, error)


def their_converter(bench: Bench, arrangement: str, buffer_bytes: int, samples: int) -> float:
    def chain(count: int, sink: Any) -> list[Any]:
        return [
            blocks.file_source(8, str(bench.random_file("cf32")), False, 0, count),
            *ARRANGEMENTS[arrangement](),
            sink,
        ]

    flow(chain(1 << 14, sink := blocks.vector_sink_c()), buffer_bytes)
    # Its phase is kept in single precision, and drifts.
    verify_baseband(bench, f"GNU Radio's {arrangement}", np.array(sink.data()), 1e-2)
    return samples / 1e6 / flow(chain(samples, blocks.null_sink(8)), buffer_bytes)


def our_converter(bench: Bench) -> float:
    stages: list[harness.Stage] = [
        bench.source("cf32") | {"sample_rate": 1},
        {"type": "mix", "frequency": TURNS},
        {"type": "fir", "taps": list(TAPS), "down": DOWN},
    ]
    bench.pipeline([*stages, harness.SINK], "engine.backend=cpu", "in.frames=1Mi")
    verify_baseband(bench, "the down-converter", bench.output(), 1e-5)
    return float(bench.pipeline([*stages, {"type": "null_sink"}], "engine.backend=cpu")["rate"] * 1e3 / 8)


def measure(bench: Bench) -> Iterator[Row]:
    gr.logging().set_default_level(gr.log_levels.warn)
    size = max(BUFFER_BYTES, key=partial(their_spectrometer, bench))
    jobs = {
        "ours": partial(cpu_jobs.our_spectrometer, bench),
        "theirs": partial(their_spectrometer, bench, size),
        "C": partial(cpu_jobs.hand_written_spectrometer, bench, len(os.sched_getaffinity(0))),
    }
    rates = in_turns(bench.rounds, jobs)
    yield Row("CPU spectrometer", "MS/s", rates["ours"], f"GNU Radio {gr.version()}", rates["theirs"], 2)
    yield Row("CPU spectrometer", "MS/s", rates["ours"], "hand-written C", rates["C"], 1)

    settings = itertools.product(ARRANGEMENTS, BUFFER_BYTES)
    finalists = sorted(settings, key=lambda setting: -their_converter(bench, setting[0], setting[1], 1 << 26))[:2]
    peers = {
        f"{name}, {size >> 10} KiB": partial(their_converter, bench, name, size, bench.gib << 27)
        for name, size in finalists
    }
    rates = in_turns(bench.rounds, {"ours": partial(our_converter, bench)} | peers)
    name, best = highest({name: rates[name] for name in peers})
    yield Row("CPU mix, 127 taps, 1 in 8", "MS/s", rates["ours"], f"GNU Radio ({name})", best, 1.5)
