"""dedisperse on data that is already on the GPU, and the whole burst search from a file, against real time."""

import json
from collections.abc import Iterator

import harness
import numpy as np
from dispersion import (
    ADDITIONS_PER_FRAME,
    CHANNELS,
    DEDISPERSE,
    DELAYS,
    DESCRIPTION,
    DMS,
    MAX_DM,
    RATE,
    TRIALS,
    verify_exact,
)
from harness import Bench
from table import Row

# A file of 4.2 s has one burst, and is played over and over.
FILE_FRAMES, PASSES = 1 << 16, 16
FRAME, TRIAL, WIDTH, SNR = 30000, 500, 16, 30
DEVIATION = 16


def kernel_rate(bench: Bench, dtype: str) -> float:
    """In frames a second. The pattern's length divides any ring's."""
    size = np.dtype(dtype).itemsize
    pattern = np.random.default_rng(0).integers(0, 256, (512 // size, CHANNELS)).astype(dtype)
    pattern.tofile(bench.folder / "pattern")
    source = {"type": "app_source", "place": "gpu"} | DESCRIPTION | {"dtype": "u8" if size == 1 else "f32"}
    stages = [source, DEDISPERSE, {"name": "out", "type": "app_sink", "place": "gpu"}]
    (bench.folder / "job.yaml").write_text(json.dumps({"engine": bench.engine(), "stages": stages}))
    rate, position, _ = bench.call("steady_rate", "job.yaml", "out", bench.seconds, "pattern").split()
    verify_exact(np.fromfile(bench.folder / "sample", np.float32).reshape(-1, TRIALS), int(position), pattern)
    return float(rate)


def write_filterbank(bench: Bench) -> None:
    """Each of its bytes is drawn from 256 levels of a Gaussian, which is quick."""
    rng = np.random.default_rng(0)
    levels = rng.standard_normal(256)
    levels = np.rint(128 + DEVIATION * (levels - levels.mean()) / levels.std()).astype(np.uint8)
    frames = np.frombuffer(bytearray(rng.bytes(FILE_FRAMES * CHANNELS)).translate(levels.tobytes()), np.uint8)
    frames = frames.reshape(-1, CHANNELS)
    rise = DEVIATION * SNR / np.sqrt(WIDTH * CHANNELS) + rng.random((WIDTH, CHANNELS))
    frames[FRAME + np.arange(WIDTH)[:, None] + DELAYS[TRIAL], np.arange(CHANNELS)] += rise.astype(np.uint8)
    frames.tofile(bench.folder / "counts.raw")


def search_rate(bench: Bench, passes: int = PASSES) -> float:
    """In frames a second, with the table, the picture and the saved data."""
    source = {"path": "counts.raw", "format": "raw", "repeat": passes} | DESCRIPTION
    settings = [
        "in.include=sources/file.yaml",
        *(f"in/file.{key}={json.dumps(value)}" for key, value in source.items()),
    ]
    # The pieces are a quarter of the stream, and the disk's rate is not what is measured.
    settings += [f"vars.max_dm={MAX_DM}", "vars.threshold=8", "out.sync=false"]
    report = bench.pipeline(harness.ROOT / "configs/burst_search.yaml", *settings)
    found = np.loadtxt(bench.folder / "candidates.csv", delimiter=",", skiprows=1, ndmin=2)
    expected = [((FRAME + FILE_FRAMES * each) / RATE, DMS[TRIAL], WIDTH) for each in range(passes)]
    pieces = list(bench.folder.glob("bursts*.fil"))
    is_right = len(found) == len(pieces) == passes and np.allclose(found[:, [2, 5, 8]], expected, rtol=0, atol=2e-4)
    if not is_right or not np.allclose(found[:, 3], SNR, rtol=0.15):
        raise SystemExit("the output of the burst search is wrong")
    for path in pieces:
        path.unlink()
    return float(passes * FILE_FRAMES / report["run_s"])


def measure(bench: Bench) -> Iterator[Row]:
    work = f"{CHANNELS} channels at {TRIALS} DMs"
    for name, dtype, additions, times in [("u8", "uint8", 3, 45), ("f32", "float32", None, None)]:
        rates = np.array([kernel_rate(bench, dtype) for _ in range(bench.rounds if times else 1)])
        sums = list(rates * ADDITIONS_PER_FRAME / 1e12)
        yield Row(f"`dedisperse` of `{name}`, {work}", "1e12 additions/s", sums, at_least=additions)
        yield Row("The same", "times real time", list(rates / RATE), at_least=times)
    write_filterbank(bench)
    searches = [search_rate(bench) / RATE for _ in range(bench.rounds)]
    yield Row(f"`burst_search`, {work}", "times real time", searches, at_least=25)
