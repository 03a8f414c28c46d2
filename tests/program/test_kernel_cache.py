"""Kernels that are compiled at run time, and the cache that keeps them."""

import numpy as np
from program import SINK, assert_close, noise, wide

STAGES = [{"type": "signal_source", "frames": 10}, {"type": "map", "expr": "x + 1"}, SINK]


def compiles(gpu, **variables):
    gpu.run(STAGES, "--log-level=debug", env=variables)
    assert len(gpu.load()) == 10
    return "compiling" in gpu.log


def test_a_kernel_is_compiled_once_and_a_damaged_entry_is_replaced(gpu):
    assert [compiles(gpu), compiles(gpu)] == [True, False]
    (entry,) = (gpu.folder / "cache/millrace").iterdir()
    whole = entry.read_bytes()
    for damaged in (whole[:-100], whole[:-100] + bytes(range(100)), whole[:20], b""):
        entry.write_bytes(damaged)
        assert [compiles(gpu), compiles(gpu)] == [True, False]


def test_a_cache_that_cannot_be_written_does_no_harm(gpu):
    # Permissions would not stop root.
    for folder in ("/proc/self", str(gpu.folder / gpu.write("file", b""))):
        assert [compiles(gpu, XDG_CACHE_HOME=folder), compiles(gpu, XDG_CACHE_HOME=folder)] == [True, True]
        assert "warning" not in gpu.log


def test_runs_may_fill_one_cache_at_once(gpu):
    x = noise(1000)
    config = "stages: [{type: file_source, path: in.npy}, {type: power}, {name: out, type: file_sink}]"
    gpu.save("in.npy", x)
    gpu.write("job.yaml", config.encode())
    runs = [gpu.spawn("job.yaml", "--set=engine.backend=cuda", f"--set=out.path={i}.npy") for i in range(4)]
    for i, run in enumerate(runs):
        gpu.finish(run)
        assert_close(gpu.load(f"{i}.npy"), abs(wide(x)) ** 2)
    assert [path.suffix for path in (gpu.folder / "cache/millrace").iterdir()] == [".kernel"]


def test_an_older_card_can_be_forced_but_no_newer_one(gpu):
    x = noise(1000)
    found = gpu.apply(x, {"type": "power"})
    assert np.allclose(gpu.apply(x, {"type": "power"}, env={"MILLRACE_GPU_ARCH": "75"}), found)
    for arch in ("990", "sm_75"):
        gpu.run(STAGES, env={"MILLRACE_GPU_ARCH": arch}, status=1)
        assert f"MILLRACE_GPU_ARCH is '{arch}'" in gpu.log
