"""What stages allocate for themselves counts in the plan's memory."""

import json
import math
import re
import resource

import numpy as np
import pytest
from program import SINK, WRAPPER, assert_close, is_sanitized, noise, wide

MIB = 1 << 20
UNITS = {"B": 1, "KiB": 1 << 10, "MiB": MIB, "GiB": 1 << 30, "TiB": 1 << 40}


def in_little_memory():
    if not WRAPPER and not is_sanitized():
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))


def check(program, source, stage, **options):
    stages = [{"type": "signal_source", "sample_rate": 1000} | source, stage, {"type": "null_sink"}]
    engine = {"backend": program.backend, "streams": 1}
    config = program.write("job.yaml", json.dumps({"engine": engine, "stages": stages}).encode())
    return program.call("check", config, **options)


def planned_bytes(program, source, stage):
    """Where the stage runs."""
    place = "host" if program.backend == "cpu" else "GPU"
    size, unit = re.search(rf"([\d.]+) (\w+) on the {place}", check(program, source, stage)).groups()
    return float(size) * UNITS[unit]


def sparse_weights(program, *shape):
    """A .npy file of zeros that takes no room on the disk."""
    with (program.folder / "w.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        file.truncate(file.tell() + 4 * math.prod(shape))
    return "w.npy"


def test_a_window_and_the_tables_of_an_awkward_length_are_counted(program):
    plain = planned_bytes(program, {}, {"type": "fft", "size": 1 << 22})
    assert planned_bytes(program, {}, {"type": "fft", "size": 1 << 22, "window": "hann"}) >= plain + 15 * MIB
    assert planned_bytes(program, {}, {"type": "fft", "size": 4_194_301}) >= plain + 4 * 32 * MIB


def test_weights_are_counted(program):
    stage = {"type": "matmul", "weights": sparse_weights(program, 4096, 4096)}
    assert planned_bytes(program, {"channels": 4096, "frames": 1}, stage) >= 4096 * 4096 * 8


def test_the_taps_of_a_filter_bank_are_counted(cpu):
    few, many = (planned_bytes(cpu, {"frames": 1}, {"type": "pfb", "channels": 1024, "taps": n}) for n in (1, 4096))
    assert many >= few + 4096 * 1024 * 8


def test_weights_that_cannot_fit_are_refused_before_they_are_read(cpu):
    stage = {"type": "matmul", "weights": sparse_weights(cpu, 1 << 19, 1 << 19)}
    check(cpu, {"channels": 1 << 19}, stage, status=2, preexec_fn=in_little_memory)
    assert int(re.search(r"needs (\d+) MiB of host memory", cpu.log)[1]) >= 8 * 2**38 // MIB


def test_a_transform_that_cannot_fit_is_refused_for_its_tables_too(cpu):
    needs = []
    for size in 2**36, 2**36 - 5:
        check(cpu, {}, {"type": "fft", "size": size}, status=2, preexec_fn=in_little_memory)
        needs.append(int(re.search(r"needs (\d+) MiB of host memory", cpu.log)[1]))
    assert needs[1] >= needs[0] + 4 * 8 * 2**36 // MIB


def test_large_weights_are_read_when_the_run_starts(program):
    weights, x = noise((300, 500), seed=1), noise((20, 500))
    stage = {"type": "matmul", "weights": program.save("w.npy", np.asfortranarray(weights))}
    assert_close(program.apply(x, stage), wide(x) @ wide(weights).T)


@pytest.mark.parametrize("rows", [3, 3000])
def test_weights_that_are_cut_short_are_refused_while_planning(cpu, rows):
    path = cpu.folder / cpu.save("w.npy", noise((rows, 100)))
    path.write_bytes(path.read_bytes()[:-1])
    cpu.run([{"type": "signal_source", "channels": 100}, {"type": "matmul", "weights": "w.npy"}, SINK], status=2)
    assert "bytes of data" in cpu.log
