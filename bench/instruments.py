"""Measures each shipped instrument, and an exact sum of 50 GiB, against the pinned H2D rate."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import harness
import numpy as np

INSTRUMENTS = ["spectrometer", "down_converter", "channeliser", "beamformer", "correlator", "radar"]
FROM_FILE = ["in.type=file_source", "in.path=input", "in.tones=null", "in.noise=null", "in.frames=null"]
DISCARD = ["out.type=null_sink", "out.path=null"]
SUM = "sum of 50 GiB"


def verify(build: Path, folder: Path, name: str) -> None:
    """Compares the result of the file's first part with the CPU back end's, which the tests tie to SciPy."""
    # Noise alone passes the radar's own threshold too seldom to compare.
    settings = [*FROM_FILE[:-1], "in.frames=8Mi", *(["detect.threshold=12"] if name == "radar" else [])]
    for backend in ("cuda", "cpu"):
        config = harness.ROOT / f"configs/{name}.yaml"
        harness.pipeline(build, folder, config, [*settings, f"engine.backend={backend}", f"out.path={backend}.npy"])
    harness.verify(name, np.load(folder / "cuda.npy"), np.load(folder / "cpu.npy"))


def exact_sum(build: Path, folder: Path, settings: list[str]) -> harness.Report:
    stages: list[dict[str, Any]] = [
        {"type": "file_source", "path": "pattern.i32", "repeat": "forever", "frames": 13_421_772_800},
        {"type": "integrate", "count": "all", "op": "sum"},
        {"type": "file_sink", "path": "sum.npy"},
    ]
    report = harness.pipeline(build, folder, stages, settings)
    if np.load(folder / "sum.npy").tolist() != [-5]:
        raise SystemExit("the sum is wrong")
    return report


def main() -> None:
    parser = harness.arguments(__doc__)
    parser.add_argument("--set", action="append", default=[], help="an engine setting, as engine.KEY=VALUE")
    options = parser.parse_args()
    link: list[float] = []
    reports: dict[str, list[harness.Report]] = {name: [] for name in [*INSTRUMENTS, SUM]}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        # Far larger than any cache.
        np.tile(np.arange(7, dtype=np.int32) - 3, 64 << 20).tofile(folder / "pattern.i32")
        harness.write_random(folder / "input", "ci16", options.gib)
        for name in INSTRUMENTS:
            verify(options.build, folder, name)
        for _ in range(options.rounds):
            link.append(float(subprocess.check_output([options.build / "bin/link_rate"])))
            reports[SUM].append(exact_sum(options.build, folder, options.set))
            for name in INSTRUMENTS:
                config = harness.ROOT / f"configs/{name}.yaml"
                reports[name].append(harness.pipeline(options.build, folder, config, FROM_FILE + DISCARD + options.set))

    print(f"\n{options.gib} GiB of ci16, {reports[SUM][0]['device']}\n")
    print("| Work | GB/s in | Range | Of pinned H2D | Peak MiB | Busy |\n| --- | --- | --- | --- | --- | --- |")
    print(f"| Pinned H2D alone | {harness.cells(link, link)} | | |")
    for name, runs in reports.items():
        rates = harness.cells([report["rate"] for report in runs], link)
        print(f"| {name} | {rates} | {runs[-1]['peak_mib']:.0f} | {harness.busy_shares(runs[-1])} |")


if __name__ == "__main__":
    main()
