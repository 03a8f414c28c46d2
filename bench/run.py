"""Runs the benchmarks that this machine can, verifies their outputs, and writes their tables into the docs."""

import argparse
import importlib
import importlib.util
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import harness
import table

# These are lists of cases for real_sizes.py.
FAMILIES = ["correlators", "beams", "transforms", "filters", "radar", "light_stages"]
# What each needs. Its module has the same name, and its table lies between two comments with that name in one of PAGES.
NEEDS: dict[str, set[str]] = {
    "files": {"gpu", "cupy"},
    "few_cores": {"gpu"},
    "small_blocks": {"gpu"},
    "resident": {"gpu", "cupy"},
    **{family: {"gpu", "cupy", "torch"} for family in FAMILIES},
    "sensor_stages": {"gpu"},
    "cpu_kernels": {"threadpoolctl"},
    "iir_cpu": set(),
    "cpu_peers": {"gnuradio"},
    "cores": {"8 cores"},
    "ranks": {"8 cores", "mpi"},
    "costs": {"gpu"},
    "compiling": {"gpu"},
    "instruments": {"gpu"},
    "fmcw": {"gpu"},
    "pulsar": {"gpu"},
    "fx_correlator": {"gpu"},
    "events": {"gpu"},
    "events_cpu": set(),
    "burst_search": {"gpu"},
    "dedisperse_cpu": set(),
    "formats": {"gpu"},
    "long_files": set(),
    "disk": {"fio"},
    "writing": set(),
    "embedding": {"gpu"},
    "network": {"gpu"},
    "network_cpu": set(),
    "spead": {"spead2"},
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
    cases = parser.add_argument_group(f"for {', '.join(FAMILIES)}; with any of these, the docs are left alone")
    cases.add_argument("--only", default="", metavar="REGEX", help="the cases whose names have this")
    cases.add_argument("--targets", action="store_true", help="the cases that have a target")
    cases.add_argument("--ours", action="store_true", help="leave out the library calls")
    cases.add_argument("--seconds", type=float, help="the span that is timed; 0 only compiles and verifies")
    options = parser.parse_args()
    is_partial = options.only or options.targets or options.ours or options.seconds is not None
    if unknown := set(options.names) - set(NEEDS):
        parser.error(f"no benchmark is named {', '.join(unknown)}")

    cores = len(os.sched_getaffinity(0))
    gpu, host = device(options.build, "auto"), f"{cores} cores of {device(options.build, 'cpu')}"
    there = {
        peer for peer in ("cupy", "torch", "gnuradio", "threadpoolctl", "spead2") if importlib.util.find_spec(peer)
    }
    mpi = shutil.which("mpirun") and (options.build / "lib/millrace/mpi_transport.so").exists()
    there |= {name for name, is_there in {"gpu": gpu, "8 cores": cores >= 8, "mpi": mpi}.items() if is_there}
    there |= {"fio"} if shutil.which("fio") else set()
    # Ends as Ctrl-C does, which removes gigabytes of inputs.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        bench = harness.Bench(options.build, Path(folder), options.gib, options.rounds, options.set)
        bench.only, bench.only_targets, bench.with_libraries = options.only, options.targets, not options.ours
        bench.seconds = bench.seconds if options.seconds is None else options.seconds
        for name in options.names or (FAMILIES if is_partial else NEEDS):
            # Millrace's side of a case runs on either back end.
            if lacking := set() if name in FAMILIES and options.ours else NEEDS[name] - there:
                print(f"\n{name}: SKIPPED, for lack of {', '.join(sorted(lacking))}")
                continue
            machine = f"{gpu} with {host}" if "gpu" in NEEDS[name] else host
            module = importlib.import_module(name)
            lines = [
                f"On {machine}; {getattr(module, 'ROUNDS', options.rounds)} rounds.\n",
                getattr(module, "HEAD", table.HEAD),
            ]
            print(f"\n{name}", *lines, sep="\n")
            for row in module.measure(bench):
                lines.append(str(row))
                print(row, flush=True)
            if not options.set and not is_partial:
                write(name, "\n".join(lines))
    if bench.failures:
        raise SystemExit("These failed:\n" + "\n".join(bench.failures))


if __name__ == "__main__":
    main()
