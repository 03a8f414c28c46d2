"""Runs the benchmarks that this machine can, verifies their outputs, and writes their tables into the docs."""

import argparse
import importlib
import importlib.util
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import harness
import table

# What each needs. Its module has the same name, and its table lies between two comments with that name in one of PAGES.
NEEDS: dict[str, set[str]] = {
    "files": {"gpu", "cupy"},
    "small_blocks": {"gpu"},
    "resident": {"gpu", "cupy"},
    "correlators": {"gpu", "torch"},
    "cpu_kernels": {"threadpoolctl"},
    "cpu_peers": {"gnuradio"},
    "cores": {"8 cores"},
    "ranks": {"8 cores", "mpi"},
    "costs": {"gpu"},
    "instruments": {"gpu"},
    "formats": {"gpu"},
    "embedding": {"gpu"},
    "network": {"gpu"},
    "memory": {"gpu"},
}
PAGES = [harness.ROOT / "docs/performance.md", harness.ROOT / "docs/memory.md"]


def device(build: Path, backend: str) -> str | None:
    command = [str(build / "bin/pipeline"), "check", str(harness.ROOT / "configs/fft_stream.yaml"), "-q"]
    plan = subprocess.check_output([*command, f"--set=engine.backend={backend}"], text=True)
    found = re.match(f"back end: {'cpu' if backend == 'cpu' else 'cuda'} \\((.*)\\)", plan)
    return found[1] if found else None


def write(name: str, section: str) -> None:
    for page in PAGES:
        before, start, rest = page.read_text().partition(f"<!-- {name} -->\n")
        if start:
            page.write_text(before + start + section + "\n\n" + rest[rest.index(f"<!-- /{name} -->") :])
    PAGES[0].with_suffix(".svg").write_text(table.plot(PAGES[0].read_text()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="any of " + ", ".join(NEEDS))
    parser.add_argument("--build", type=lambda name: Path(name).resolve(), default=harness.ROOT / "build")
    parser.add_argument("--gib", type=int, default=4, help="size of an input; allow five times that on disk")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--set", action="append", default=[], help="engine.KEY=VALUE; the docs are then left alone")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NEEDS):
        parser.error(f"no benchmark is named {', '.join(unknown)}")

    cores = len(os.sched_getaffinity(0))
    gpu, host = device(options.build, "auto"), f"{cores} cores of {device(options.build, 'cpu')}"
    there = {peer for peer in ("cupy", "torch", "gnuradio", "threadpoolctl") if importlib.util.find_spec(peer)}
    mpi = shutil.which("mpirun") and (options.build / "lib/millrace/mpi_transport.so").exists()
    there |= {name for name, is_there in {"gpu": gpu, "8 cores": cores >= 8, "mpi": mpi}.items() if is_there}
    with tempfile.TemporaryDirectory() as folder:
        bench = harness.Bench(options.build, Path(folder), options.gib, options.rounds, options.set)
        for name in options.names or NEEDS:
            if lacking := NEEDS[name] - there:
                print(f"\n{name}: SKIPPED, for lack of {', '.join(sorted(lacking))}")
                continue
            machine = f"{gpu} with {host}" if "gpu" in NEEDS[name] else host
            lines = [f"On {machine}; {options.rounds} rounds.\n", table.HEAD]
            print(f"\n{name}", *lines, sep="\n")
            for row in importlib.import_module(name).measure(bench):
                lines.append(str(row))
                print(row, flush=True)
            if not options.set:
                write(name, "\n".join(lines))


if __name__ == "__main__":
    main()
