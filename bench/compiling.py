"""The time that a first run spends compiling its kernels."""

import re
import shlex
import tempfile
from collections.abc import Iterator

import harness
from harness import Bench
from instruments import INSTRUMENTS
from table import Row


def real_size(name: str) -> list[str]:
    """The variables of the command in a config's comments, but for its length and its files."""
    command = re.findall(r"^#\s+pipeline .*--set.*", (harness.ROOT / f"configs/{name}.yaml").read_text(), re.MULTILINE)
    settings = [word for word in shlex.split(command[0][1:]) if word.startswith("vars.")]
    return [] if any(".npy" in word for word in settings) else settings


def first_and_second(bench: Bench, name: str) -> tuple[float, float]:
    settings = [*real_size(name), "in.frames=1", "out.type=null_sink", "out.path=null"]
    with tempfile.TemporaryDirectory() as cache:

        def start_up() -> float:
            # NVRTC has a cache of its own, which a first run would not find filled.
            variables = {"XDG_CACHE_HOME": cache, "CUDA_CACHE_DISABLE": "1"}
            return float(bench.pipeline(harness.ROOT / f"configs/{name}.yaml", *settings, **variables)["startup_s"])

        return start_up(), start_up()


def measure(bench: Bench) -> Iterator[Row]:
    for name in INSTRUMENTS:
        times = [first_and_second(bench, name) for _ in range(bench.rounds)]
        yield Row(f"`{name}`, what the first start takes longer", "s", [a - b for a, b in times], at_most=3)
