"""Times each case through the real pipeline, verifies it, and sets it beside its limit and its library call."""

import importlib
import json
import math
import re
import statistics
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from cases import Case, Dtype, Samples
from harness import Bench, Stage
from table import figure

HEAD = "| Work | Millrace, GS/s | Target | Share of its limit | Library call alone |\n| --- | --- | --- | --- | --- |"
# The input repeats this many bytes through far more memory than the GPU's cache holds.
PATTERN_BYTES = 2 << 20
# The card that the targets were set on, in GB/s and in billions of operations a second.
H200_MEMORY, H200_FLOAT, H200_HALF = 4150, 51_000, 790_000
RATE = 1_000_000
TIMEOUT_S = 30


@dataclass
class CaseRow:
    work: str
    rates: list[float] = field(default_factory=list)
    target: float | None = None
    limit: tuple[str, float] | None = None
    library: str = ""
    failure: str = ""

    def __str__(self) -> str:
        rate = statistics.median(self.rates or [0])
        ours = (figure(self.rates) if self.rates else "") + (f" **FAILED: {self.failure}**" if self.failure else "")
        target = f"≥ {figure([self.target])}" + ("" if rate >= self.target else ", **missed**") if self.target else ""
        share = f"{rate / self.limit[1]:.0%} of {self.limit[0]}" if self.limit else ""
        return f"| {self.work} | {ours} | {target} | {share} | {self.library} |"


@cache
def copy_rate(program: str, *way: str) -> float:
    """In GB/s; see link_rate.cpp for the ways."""
    return float(subprocess.check_output([program, *way]))


def source_of(bench: Bench, case: Case) -> tuple[Stage, Samples]:
    dtype = Dtype(case.dtype)
    source: Stage = {"type": "app_source", "dtype": case.dtype, "shape": case.shape}
    if case.is_from_file:
        path = bench.random_file("ci16")
        source |= {"type": "file_source", "path": str(path), "repeat": "forever"}
        return source, Samples(dtype.elements(np.memmap(path, mode="r")), dtype, case.shape)
    if case.layout or dtype.bits < 8 or dtype.is_big_endian:
        source = {"type": "stored_source", "stored": dtype.code(), "shape": case.shape} | case.layout
    else:
        source["sample_rate"] = RATE
    pattern = dtype.random(PATTERN_BYTES)
    (bench.folder / "pattern").write_bytes(pattern)
    return source | {"place": "gpu"}, Samples(dtype.elements(pattern), dtype, case.shape)


def run_once(bench: Bench, case: Case, row: CaseRow) -> Dtype:
    """Adds a rate to the row, and returns the dtype of the results."""
    source, samples = source_of(bench, case)
    sink = {"name": "out", "type": "app_sink"} | ({} if case.is_from_file else {"place": "gpu"})
    plugins = [str(bench.build / "bin")] if source["type"] == "stored_source" else []
    config = {"engine": bench.engine(), "plugin_dirs": plugins, "stages": [source, *case.stages, sink]}
    (bench.folder / "job.yaml").write_text(json.dumps(config))
    command = [str(bench.build / "bin/steady_rate"), "job.yaml", case.counted_at or "out"]
    # A reader's pace varies more than a kernel's.
    command += [str(2 * bench.seconds)] if case.is_from_file else [str(bench.seconds), "pattern"]
    done = subprocess.run(command, cwd=bench.folder, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr or f"status {done.returncode}")
    frames_a_second, position, name = done.stdout.split()
    row.rates.append(float(frames_a_second) * case.hop * math.prod(case.shape) / 1e9)

    dtype = Dtype(name)
    results = dtype.elements((bench.folder / "sample").read_bytes()).reshape(-1, *case.result)
    found, expected = case.reference(samples, int(position), dtype.decode(results))
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected) if found.shape == expected.shape else math.inf
    if not error < case.error:
        raise RuntimeError(f"the output is wrong, by {error:.2g}")
    return dtype


def add_limit_and_target(bench: Bench, case: Case, row: CaseRow, result: Dtype) -> None:
    program, stored = str(bench.build / "bin/link_rate"), Dtype(case.dtype).bytes
    written = result.bytes * math.prod(case.result) / math.prod(case.shape) / case.hop
    if case.is_from_file:
        both_ways = copy_rate(program, "both", str(written / stored)) / stored
        row.library = f"bare copies, {written / stored:.0%} back: {figure([both_ways])}"
        row.limit = "the link", copy_rate(program, "link") / stored
        row.target = case.target and case.target * row.limit[1]
        return
    # Each sample is read once, and each result is written once.
    traffic = stored + written
    memory = copy_rate(program, "memory")
    row.limit = "memory", memory / traffic
    if case.operations / (H200_HALF if case.is_product else H200_FLOAT) < traffic / H200_MEMORY:
        row.target = case.target and case.target * memory / H200_MEMORY
    elif bench.with_libraries:
        peak = importlib.import_module("library_calls").operations_rate(case.is_product)
        row.limit = min(row.limit, ("arithmetic", peak / case.operations), key=lambda limit: limit[1])


def fill_row(bench: Bench, case: Case, row: CaseRow) -> None:
    for name, array in case.arrays.items():
        np.save(bench.folder / name, array())
    results = [run_once(bench, case, row) for _ in range(bench.rounds)]
    if bench.seconds == 0:
        row.rates, row.target = [], None
        return
    if bench.engine()["backend"] == "cuda":
        add_limit_and_target(bench, case, row, results[0])
    if bench.with_libraries and case.library:
        calls = importlib.import_module("library_calls")
        name, rates = calls.rates(case.library(calls), bench.rounds)
        row.library = f"{name}: {figure(rates)}"


def measure(bench: Bench, cases: list[Case]) -> Iterator[CaseRow]:
    """A case that fails says so in its row, and the others go on."""
    for case in cases:
        if not re.search(bench.only, case.work.replace("`", "")) or (bench.only_targets and not case.target):
            continue
        row = CaseRow(case.work, target=None if case.is_from_file else case.target)
        try:
            fill_row(bench, case, row)
        except Exception as error:
            row.failure = " ".join(str(error).split())[:400]
            bench.failures.append(case.work)
        yield row
