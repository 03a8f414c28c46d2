"""What the benchmarks share: cached input files, and timed runs of `pipeline` and of an embedding program."""

import importlib.util
import json
import os
import re
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
CHUNK = 64 << 20
POINTS = 4096
COUNT = 1024
Array = NDArray[Any]
Report = dict[str, Any]
Stage = dict[str, Any]
Result = TypeVar("Result")
SINK: Stage = {"name": "out", "type": "file_sink", "path": "out.npy"}
HANN = np.hanning(POINTS + 1)[:-1]


def spectrometer(size: int = POINTS, count: int = COUNT) -> list[Stage]:
    return [{"type": "fft", "size": size, "window": "hann"}, {"type": "power"}, {"type": "integrate", "count": count}]


def mean_spectrum(stored: Any) -> Array:
    """What the spectrometer makes of a buffer of ci16."""
    samples = np.frombuffer(stored, np.int16).reshape(-1, POINTS, 2) @ [1, 1j] / 32768
    return np.array((abs(np.fft.fft(samples * HANN)) ** 2).mean(axis=0))


def verify(name: str, found: Array, expected: Array, error: float = 1e-5) -> None:
    if found.shape != expected.shape or not np.linalg.norm(found - expected) < error * np.linalg.norm(expected):
        raise SystemExit(f"the output of {name} is wrong")


def save_hdf5(path: Path, parts: Array, **storage: object) -> None:
    """Of the int16 parts of complex samples, in chunks of 1 MiB."""
    import h5py

    with h5py.File(path, "w") as file:
        file.create_dataset("data", data=parts.view([("r", "<i2"), ("i", "<i2")]), chunks=(1 << 18,), **storage)


def first_sibling(cpu: int) -> int:
    """Of the threads that share its core."""
    siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
    return int(re.split("[,-]", siblings.read_text())[0]) if siblings.exists() else cpu


def on_cores(count: int, job: Callable[[], Result]) -> Result:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed, key=lambda cpu: (first_sibling(cpu) != cpu, cpu))[:count])
    try:
        return job()
    finally:
        os.sched_setaffinity(0, allowed)


def rate_of(call: Callable[[], Any], samples: int) -> float:
    """MS/s, over half a second at least."""
    began, calls = time.perf_counter(), 0
    while calls == 0 or time.perf_counter() - began < 0.5:
        call()
        calls += 1
    return calls * samples / (time.perf_counter() - began) / 1e6


def has_ended(process: "subprocess.Popen[bytes]") -> bool:
    try:
        process.wait(0.05)
    except subprocess.TimeoutExpired:
        return False
    return True


@dataclass
class Commits:
    figures: list[float]
    position: int
    sample: bytes
    report: Report


@dataclass
class Bench:
    build: Path
    folder: Path
    gib: int
    rounds: int
    settings: list[str] = field(default_factory=list)
    # These are for the cases of real_sizes.py.
    seconds: float = 0.25
    only: str = ""
    only_targets: bool = False
    with_libraries: bool = True
    failures: list[str] = field(default_factory=list)

    def engine(self) -> dict[str, object]:
        given = dict(each.removeprefix("engine.").split("=") for each in self.settings if each.startswith("engine."))
        return {"backend": "cuda", **given}

    def call(self, program: str, *arguments: object, feed: bytes | None = None) -> str:
        command = [str(self.build / "bin" / program), *map(str, arguments)]
        return subprocess.check_output(command, input=feed, cwd=self.folder).decode()

    def skips(self, case: str, format_module: str = "", python_module: str = "") -> bool:
        """Says so if this machine lacks what a case needs."""
        lacking = ""
        if format_module and not (self.build / f"lib/millrace/plugins/formats/{format_module}.so").exists():
            lacking = f"the module for {format_module}"
        elif python_module and not importlib.util.find_spec(python_module):
            lacking = python_module
        if lacking:
            print(f"{case}: SKIPPED, for lack of {lacking}")
        return bool(lacking)

    def link_rate(self) -> float:
        return float(self.call("link_rate"))

    def read_rate(self) -> float:
        threads = len(os.sched_getaffinity(0))
        return max(float(self.call("read_rate", self.random_file("ci16"), 4, threads, kib)) for kib in (1024, 4096))

    def random_file(self, dtype: str) -> Path:
        """Of ci16 or cf32, and in the page cache."""

        def chunk(seed: int) -> bytes:
            rng = np.random.default_rng(seed)
            return rng.bytes(CHUNK) if dtype == "ci16" else (rng.random(CHUNK // 4, np.float32) - 0.5).tobytes()

        path = self.folder / f"random.{dtype}"
        if not path.exists():
            with path.open("wb") as file, ThreadPoolExecutor(8) as pool:
                for first in range(0, self.gib * 16, 16):
                    file.writelines(pool.map(chunk, range(first, first + 16)))
                file.flush()
                os.fsync(file.fileno())
        return path

    def source(self, dtype: str, passes: int = 1) -> Stage:
        path = str(self.random_file(dtype))
        return {"name": "in", "type": "file_source", "path": path, "dtype": dtype, "repeat": passes}

    def verify_spectra(self, name: str, found: Array, passes: int = 1) -> None:
        """Of a spectrometer that has read the ci16 file. Checks how many there are, and the first and the last."""
        stored = np.memmap(self.random_file("ci16"), np.int16, "r").reshape(-1, COUNT * POINTS * 2)
        found = found.reshape(passes * len(stored), POINTS)
        verify(name, found[[0, -1]], np.array([mean_spectrum(stored[0]), mean_spectrum(stored[-1])]))

    def command(self, config: Path | list[Stage], *settings: str) -> list[str]:
        if not isinstance(config, Path):
            (self.folder / "job.yaml").write_text(json.dumps({"stages": config}))
            config = self.folder / "job.yaml"
        options = [f"--set={setting}" for setting in ["engine.backend=cuda", *self.settings, *settings]]
        return [str(self.build / "bin/pipeline"), str(config), "--report=report.json", *options]

    def report(self) -> Report:
        return dict(json.loads((self.folder / "report.json").read_text()))

    def pipeline(self, config: Path | list[Stage], *settings: str, **variables: str) -> Report:
        """On the GPU unless set. Returns its report, with GB/s of input and the peak resident memory added."""
        command = [*self.command(config, *settings), "-q", "--log-level=error"]
        peak_kib = 0
        with subprocess.Popen(command, cwd=self.folder, env=os.environ | variables) as process:
            # Not ru_maxrss, which starts from the size of the parent.
            while not has_ended(process):
                for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                    peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
        if process.returncode != 0:
            raise SystemExit("pipeline failed")
        report = self.report()
        return report | {"rate": report["stages"][0]["bytes_out"] / report["run_s"] / 1e9, "peak_mib": peak_kib / 1024}

    def output(self) -> Array:
        return np.array(np.load(self.folder / "out.npy"))

    def commit(
        self, stages: list[Stage], pattern: bytes, warm_up: int, size: int, mode: str = "keep", **engine: object
    ) -> Commits:
        """See committer.cpp."""
        config = {"engine": self.engine() | engine, "stages": stages}
        (self.folder / "job.yaml").write_text(json.dumps(config))
        figures, position, report = self.call("committer", "job.yaml", warm_up, size, mode, feed=pattern).split("\n", 2)
        sample = (self.folder / "sample").read_bytes()
        return Commits([float(word) for word in figures.split()], int(position), sample, json.loads(report))
