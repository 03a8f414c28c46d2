"""What the benchmarks share: cached input files, and timed runs of `pipeline`."""

import argparse
import json
import os
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
CHUNK = 64 << 20
Report = dict[str, Any]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--build", type=lambda name: Path(name).resolve(), default=ROOT / "build")
    parser.add_argument("--gib", type=int, default=8, help="size of the input; allow twice that on disk")
    parser.add_argument("--rounds", type=int, default=5)
    return parser


def write_random(path: Path, dtype: str, gib: int) -> None:
    """Of ci16 or cf32."""

    def chunk(seed: int) -> bytes:
        rng = np.random.default_rng(seed)
        return rng.bytes(CHUNK) if dtype == "ci16" else (rng.random(CHUNK // 4, np.float32) - 0.5).tobytes()

    with path.open("wb") as file, ThreadPoolExecutor(8) as pool:
        for first in range(0, gib * 16, 16):
            file.writelines(pool.map(chunk, range(first, first + 16)))
        file.flush()
        os.fsync(file.fileno())


def verify(name: str, found: NDArray[Any], expected: NDArray[Any]) -> None:
    if found.shape != expected.shape or not np.linalg.norm(found - expected) < 1e-5 * np.linalg.norm(expected):
        raise SystemExit(f"the output of {name} is wrong")


def has_ended(process: "subprocess.Popen[bytes]") -> bool:
    try:
        process.wait(0.05)
    except subprocess.TimeoutExpired:
        return False
    return True


def pipeline(build: Path, folder: Path, config: Path | list[dict[str, Any]], settings: list[str]) -> Report:
    """Runs a config on the GPU. Returns its report, with GB/s of input and the peak resident memory added."""
    if not isinstance(config, Path):
        (folder / "job.yaml").write_text(json.dumps({"stages": config}))
        config = folder / "job.yaml"
    command = [str(build / "bin/pipeline"), str(config), "-q", "--log-level=error", "--report=report.json"]
    command += [f"--set={setting}" for setting in ["engine.backend=cuda", *settings]]
    peak_kib = 0
    with subprocess.Popen(command, cwd=folder) as process:
        # Not ru_maxrss, which starts from the size of the parent.
        while not has_ended(process):
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                peak_kib = int(line.split()[1]) if line.startswith("VmHWM") else peak_kib
    if process.returncode != 0:
        raise SystemExit("pipeline failed")
    report: Report = json.loads((folder / "report.json").read_text())
    return report | {"rate": report["stages"][0]["bytes_out"] / report["run_s"] / 1e9, "peak_mib": peak_kib / 1024}


def cells(rates: list[float], baseline: list[float]) -> str:
    """The median, the range and the share of the baseline's median, as cells of a Markdown table."""
    rate = statistics.median(rates)
    return f"{rate:.1f} | {min(rates):.1f}-{max(rates):.1f} | {rate / statistics.median(baseline):.0%}"


def busy_shares(report: Report) -> str:
    return ", ".join(f"{stage['name']} {stage['utilization']:.0%}" for stage in report["stages"])
