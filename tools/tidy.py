"""Runs clang-tidy on the sources of a build, CUDA files included.

Usage: tidy.py BUILD_DIR [FILE...]

Most of clang-tidy's time goes on system headers, once for each translation unit. So many files are pasted into one
unit, and each finding is traced back to its own file and line. They are pasted and not included because some checks
look only at the main file. A unit that does not compile, as when two of its files use one name, is checked in halves.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# The files under each of these make one unit for each language. Any other file, and any program, is a unit alone.
JOINED = ["examples", "framework", "plugins/lib/formats/flac", "plugins/lib/formats/psrfits/cfitsio"]
JOINED += ["plugins/lib", "plugins", "python"]
JOINED += ["tests/core", "tests/dsp", "tests/embedding", "tests/fuzz", "tests/plugins"]


@dataclass
class Source:
    path: Path
    flags: list[str]

    def unit(self) -> tuple[Path, str]:
        is_alone = "int main(" in self.path.read_text() or self.path.suffix == ".c"
        folders = (ROOT / name for name in JOINED if not is_alone and self.path.is_relative_to(ROOT / name))
        return next(folders, self.path), self.path.suffix


def clang_flags(command: str, is_cuda: bool) -> list[str]:
    """The flags of a compile command that decide how the file is parsed, each as one word."""
    words = shlex.split(re.sub(r"-isystem[ =]", "-isystem", command))
    flags = [word for word in words if word.startswith(("-I", "-D", "-std=", "-isystem"))]
    if is_cuda:
        toolkit = next(Path(word).resolve().parents[1] for word in words if word.endswith("nvcc"))
        flags += ["-xcuda", "--cuda-host-only", "-nocudainc", "-nocudalib", f"--cuda-path={toolkit}"]
        flags += [f"-isystem{toolkit}/include", f"--include={ROOT}/tools/cuda_prelude.hpp"]
    return flags


def sources(build: Path) -> Iterator[Source]:
    """Each of the project's files that the build compiles, once."""
    seen: set[Path] = set()
    for entry in json.loads((build / "compile_commands.json").read_text()):
        paths = [Path(entry["file"])]
        if paths[0].parent.name == "Unity":
            paths = [Path(name) for name in re.findall(r'#include "(.+)"', paths[0].read_text())]
        for path in (path.resolve() for path in paths):
            # The others are generated, or nanobind's own.
            is_ours = path.is_relative_to(ROOT) and not path.is_relative_to(build) and "site-packages" not in path.parts
            if is_ours and path not in seen:
                seen.add(path)
                yield Source(path, clang_flags(entry["command"], path.suffix == ".cu"))


def runtime_kernels(build: Path, others: list[Source]) -> list[Source]:
    """A file that includes the kernels which are compiled at run time, as no file of the build does."""
    like = [source for source in others if source.path.suffix == ".cu" and source.path.is_relative_to(ROOT / "plugins")]
    path = build / "runtime_kernels.cu"
    path.write_text("".join(f'#include "{header}"\n' for header in sorted(ROOT.glob("plugins/**/*.rtc.cuh"))))
    return [Source(path, source.flags) for source in like[:1]]


def pasted(unit: list[Source]) -> Iterator[tuple[str, str]]:
    """Each line of the unit, and its place as FILE:LINE. Leaves out the includes that an earlier file has."""
    earlier: set[str] = set()
    for source in unit:
        lines = source.path.read_text().splitlines()
        yield from ((line, f"{source.path}:{number}") for number, line in enumerate(lines, 1) if line not in earlier)
        earlier.update(line for line in lines if line.startswith("#include"))


def clang_tidy(path: Path, flags: list[str]) -> str:
    command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT}/.clang-tidy", str(path), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return "" if done.returncode == 0 else done.stdout or done.stderr or f"{path}: clang-tidy died\n"


def findings(unit: list[Source]) -> str:
    if len(unit) == 1:
        return clang_tidy(unit[0].path, unit[0].flags)
    lines, places = zip(*pasted(unit), strict=True)
    flags = dict.fromkeys(flag for source in unit for flag in (*source.flags, f"-iquote{source.path.parent}"))
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "joined").with_suffix(unit[0].path.suffix)
        whole.write_text("\n".join(lines) + "\n")
        found = clang_tidy(whole, list(flags))
    found = re.sub(rf"{re.escape(str(whole))}:(\d+)", lambda match: places[int(match[1]) - 1], found)
    if error := re.search(r".*\[clang-diagnostic-error\]", found):
        print(f"note: {len(unit)} files do not compile as one, which slows the lint: {error[0]}", flush=True)
        return findings(unit[: len(unit) // 2]) + findings(unit[len(unit) // 2 :])
    return found


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    units: dict[tuple[Path, str], list[Source]] = defaultdict(list)
    build = Path(sys.argv[1]).resolve()
    wanted |= {build / "runtime_kernels.cu" for path in wanted if path.name.endswith(".rtc.cuh")}
    compiled = list(sources(build))
    for source in compiled + runtime_kernels(build, compiled):
        if not wanted or source.path in wanted:
            units[source.unit()].append(source)
    failed = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        # The largest first, so that none is left to run alone at the end.
        for found in pool.map(findings, sorted(units.values(), key=len, reverse=True)):
            print(found, end="", flush=True)
            failed += bool(found)
    print(f"clang-tidy: {sum(map(len, units.values()))} files in {len(units)} units, of which {failed} have findings")
    return 0 if units and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
