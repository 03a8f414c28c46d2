"""Runs clang-tidy on the sources of a build, CUDA files included.

Usage: tidy.py BUILD_DIR [FILE...]

Most of clang-tidy's time goes on system headers, so the files that share a folder and their flags are checked as one.
Only if that fails are they checked one by one, which gives the verdict and the right line numbers.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"
Flags = tuple[str, ...]


def clang_flags(entry: dict[str, str]) -> Flags:
    words = [word.replace("-isystem=", "-isystem") for word in shlex.split(entry["command"])]
    flags = [word for word in words if word.startswith(("-I", "-D", "-std=")) or word.startswith("-isystem/")]
    flags += ["-isystem" + after for word, after in zip(words, words[1:], strict=False) if word == "-isystem"]
    if entry["file"].endswith(".cu"):
        toolkit = next(Path(word).resolve().parents[1] for word in words if word.endswith("nvcc"))
        flags += ["-xcuda", "--cuda-host-only", "-nocudainc", "-nocudalib", f"--cuda-path={toolkit}"]
        flags += [f"-isystem{toolkit}/include", "-include", str(Path(__file__).with_name("cuda_prelude.hpp"))]
    return tuple(flags)


def findings(file: Path, flags: Flags) -> str | None:
    command = ["clang-tidy-19", "--quiet", f"--config-file={CONFIG}", str(file), "--", *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return None if done.returncode == 0 else done.stdout or done.stderr


def joined(files: list[Path]) -> str:
    """Pasted and not included, since some checks look only at the main file. Leaves out repeated includes."""
    lines: list[str] = []
    for file in files:
        own = file.read_text().splitlines()
        for include in {line for line in lines if line.startswith("#include")}.intersection(own):
            own.remove(include)
        lines += own
    return "\n".join(lines) + "\n"


def findings_together(files: list[Path], flags: Flags) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        whole = Path(folder, "joined").with_suffix(files[0].suffix)
        whole.write_text(joined(files))
        return findings(whole, (*flags, f"-iquote{files[0].parent}"))


def count_failures(files: list[Path], flags: Flags) -> int:
    clash = None
    if len(files) > 1 and (clash := findings_together(files, flags)) is None:
        return 0
    failures = [found for file in files if (found := findings(file, flags)) is not None]
    for found in failures:
        print(found, flush=True)
    if clash and not failures:
        print(f"note: {files[0].parent} is slow to check, since its files clash: {clash.splitlines()[0]}", flush=True)
    return len(failures)


def main() -> int:
    wanted = {Path(name).resolve() for name in sys.argv[2:]}
    groups: dict[tuple[Path, str, Flags], list[Path]] = defaultdict(list)
    for entry in json.loads(Path(sys.argv[1], "compile_commands.json").read_text()):
        file = Path(entry["file"])
        # nanobind's own sources are compiled from a virtual environment.
        is_ours = "site-packages" not in file.parts and not file.name.startswith("cmake_pch")
        if is_ours and (not wanted or file in wanted):
            is_program = "int main(" in file.read_text()
            groups[file if is_program else file.parent, file.suffix, clang_flags(entry)].append(file)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failed = sum(pool.map(count_failures, groups.values(), [flags for _, _, flags in groups]))
    print(f"clang-tidy: {failed} of {sum(map(len, groups.values()))} files have findings")
    return 0 if groups and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
