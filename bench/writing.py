"""file_sink with direct, beside fio; and the README's job into 8 folders, beside 8 threads that each write a file."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import fio
import harness
import numpy as np
from harness import Bench, Stage
from table import Row, highest, in_turns

FOLDERS = [f"disk{number}" for number in range(8)]
POINTS = 1024
# Long enough that filling the sink's first batch is a small part of it.
FOLDERS_GIB = 8
WEIGHTS = harness.ROOT / "configs/data/weights.npy"
FIO_SETTINGS = [
    fio.Settings("io_uring", 1, 256, 64, 1),
    fio.Settings("io_uring", 1, 1024, 32, 1),
    fio.Settings("io_uring", 1, 4096, 16, 1),
    fio.Settings("io_uring", 1, 16384, 4, 1),
    fio.Settings("io_uring", 1, 1024, 16, 4),
    fio.Settings("libaio", 1, 2048, 16, 1),
    fio.Settings("psync", 1, 32768, 1, 1),
]


def afresh(bench: Bench, measure: Callable[[Path], float]) -> float:
    """Each run starts with empty folders, and with nothing of an earlier run's still to be written back."""
    out = bench.folder / "written"
    for folder in FOLDERS:
        (out / folder).mkdir(parents=True)
    try:
        return measure(out)
    finally:
        shutil.rmtree(out)
        os.sync()


def run(bench: Bench, stages: list[Stage]) -> float:
    """On the GPU if there is one. GB/s into the sink."""
    report = bench.pipeline(stages, *([] if "engine.backend=" in str(bench.settings) else ["engine.backend=auto"]))
    return float(report["stages"][-1]["bytes_in"] / report["run_s"] / 1e9)


def write_direct(bench: Bench, out: Path) -> float:
    """The header of .npy puts the samples out of step with the disk's blocks."""
    path = out / "copy.npy"
    rate = run(bench, [bench.source("cf32"), {"type": "file_sink", "path": str(path), "direct": True}])
    found, stored = np.load(path, "r"), np.memmap(bench.random_file("cf32"), np.complex64, "r")
    places = range(0, len(stored), len(stored) // 37)
    if len(found) != len(stored) or any((found[at : at + 9999] != stored[at : at + 9999]).any() for at in places):
        raise SystemExit("the output of direct is wrong")
    return rate


def write_by_fio(bench: Bench, settings: fio.Settings, out: Path) -> float:
    """The file is allocated first, and untimed, since writes that lengthen a file wait for each other."""
    with (out / "fio").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, bench.gib << 30)
    return fio.rate("write", out / "fio", bench.gib << 30, settings)


def readme_job(bench: Bench, sink: Stage, out: Path) -> float:
    passes = max(1, FOLDERS_GIB // bench.gib)
    stages = [
        bench.source("cf32", passes) | {"channels": 4},
        {"type": "h2d"},
        {"type": "fft", "size": POINTS, "window": "hann"},
        {"type": "matmul", "weights": str(WEIGHTS), "axis": 0},
        {"type": "d2h"},
        {"type": "file_sink", "path": "beams.npy", "folders": [str(out / name) for name in FOLDERS], "sync": False},
    ]
    rate = run(bench, [*stages[:-1], stages[-1] | sink])
    stored = np.memmap(bench.random_file("cf32"), np.complex64, "r").reshape(-1, POINTS, 4)
    frames = 0
    for path in sorted(out.glob("*/beams_*.npy"), key=lambda path: path.name):
        found = np.load(path, "r")
        ends = stored.take([frames, frames + len(found) - 1], axis=0, mode="wrap")
        spectra = np.fft.fft(ends.swapaxes(1, 2) * np.hanning(POINTS + 1)[:-1])
        harness.verify(path.name, found[[0, -1]], np.load(WEIGHTS) @ spectra)
        frames += len(found)
    if frames != passes * len(stored):
        raise SystemExit("the output of folders is too short")
    return rate


def threads(bench: Bench, piece: int, out: Path) -> float:
    """Python lets go of its lock in each call."""
    pieces = (max(FOLDERS_GIB, bench.gib) << 30) // len(FOLDERS) // piece
    buffers = [np.random.default_rng(seed).bytes(piece) for seed in range(len(FOLDERS))]

    def write(folder: str, buffer: bytes) -> int:
        with (out / folder / "file").open("wb", buffering=0) as file:
            return sum(file.write(buffer) for _ in range(pieces))

    began = time.perf_counter()
    with ThreadPoolExecutor(len(FOLDERS)) as pool:
        written = sum(pool.map(write, FOLDERS, buffers))
    return written / (time.perf_counter() - began) / 1e9


def measure_direct(bench: Bench) -> Iterator[Row]:
    if not shutil.which("fio"):
        print("direct: SKIPPED, for lack of fio")
        return
    jobs = {str(settings): partial(write_by_fio, bench, settings) for settings in FIO_SETTINGS}
    jobs["ours"] = partial(write_direct, bench)
    rates = in_turns(bench.rounds, {name: partial(afresh, bench, job) for name, job in jobs.items()})
    ours = rates.pop("ours")
    yield Row("A file written with `direct`", "GB/s", ours, "fio's best", highest(rates)[1], at_least=0.9)


def measure_folders(bench: Bench) -> Iterator[Row]:
    jobs = {f"8 threads, {mib} MiB a call": partial(threads, bench, mib << 20) for mib in (1, 4)}
    jobs["default"] = partial(readme_job, bench, {})
    jobs["large"] = partial(readme_job, bench, {"roll_size": "256MiB"})
    rates = in_turns(bench.rounds, {name: partial(afresh, bench, job) for name, job in jobs.items()})
    default, large = rates.pop("default"), rates.pop("large")
    yield Row("The README's job into 8 folders, with `sync: false`", "GB/s", default, *highest(rates), at_least=0.7)
    yield Row("The same with `roll_size: 256MiB`", "GB/s", large, *highest(rates))


def measure(bench: Bench) -> Iterator[Row]:
    bench.random_file("cf32")
    yield from measure_direct(bench)
    yield from measure_folders(bench)
