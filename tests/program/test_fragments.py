"""Element-wise stages that run inside another stage's kernel on the GPU."""

import json

import numpy as np
import pytest
from program import BUILD, SINK, assert_close, noise, wide
from receive import counted, receive

POWER = {"type": "power"}
FUSING = f"--plugin-dir={BUILD}/tests/fusing"
with_cuda = pytest.mark.skipif(not (BUILD / "lib/millrace/cuda_backend.so").exists(), reason="built without CUDA")

# Each takes frames of [8, 6], and is named `heavy`.
HEAVY = {
    "fft": {"type": "fft", "size": 60, "hop": 25, "tail": "keep"},
    "fft_axis": {"type": "fft", "axis": 0},
    "pfb": {"type": "pfb", "channels": 64},
    "fir": {"type": "fir", "taps": list(noise(21, np.float64)), "down": 3},
    "long_fir": {"type": "fir", "taps": list(noise(700, np.float64))},
    "matmul": {"type": "matmul", "axis": 0, "weights": noise((5, 8), np.float64).tolist()},
    "transpose": {"type": "transpose"},
    "frame": {"type": "frame", "size": 7, "tail": "keep"},
    "map": {"type": "map", "expr": "x * c", "constants": {"c": [[[1]], [[-2]]]}},
}


def fused(program):
    return {stage["name"]: stage["fused_into"] for stage in program.report["stages"] if "fused_into" in stage}


def raw(program, stored, dtype, shape):
    path = program.write("raw", stored.tobytes())
    return {"name": "in", "type": "file_source", "path": path, "dtype": dtype, "shape": shape, "sample_rate": 1000}


@pytest.mark.parametrize("heavy", HEAVY)
def test_a_kernel_takes_a_run_of_fragments_on_each_side(gpu, heavy):
    before = [
        {"name": "shift", "type": "mix", "frequency": 123.4},
        {"name": "weigh", "type": "map", "expr": "x * w + 0.5", "constants": {"w": [1, 2, 3, -4, 5, 6]}},
    ]
    after = [{"name": "square"} | POWER, {"name": "root", "type": "map", "expr": "sqrt(x) + cos(x * 1e-9)"}]
    stages = [raw(gpu, noise((1503, 8, 6), np.uint8), "ci4", [8, 6]), *before, {"name": "heavy"} | HEAVY[heavy], *after]
    gpu.run([*stages, SINK], engine={"backend": "cpu"})
    expected = wide(gpu.load())
    gpu.run([*stages, SINK], engine={"block": "100KB"})
    assert_close(gpu.load(), expected)
    if heavy not in ("map", "frame"):
        assert fused(gpu) == dict.fromkeys(["unpack", "convert", "shift", "weigh", "square", "root"], "heavy")


@pytest.mark.parametrize(
    ("dtype", "shape"), [("ci4", [3]), ("cu4", []), ("i16_be", [5]), ("ci16_be", [2]), ("cf32_be", []), ("f64_be", [])]
)
def test_stored_samples_are_decoded_in_the_kernel_that_reads_them(gpu, dtype, shape):
    stored = noise(1200, np.float32).astype(">f4") if "f" in dtype else noise(4800, np.uint8)
    stages = [raw(gpu, stored, dtype, shape), {"type": "transpose"}, SINK]
    gpu.run(stages, engine={"backend": "cpu"})
    expected = gpu.load()
    gpu.run(stages)
    assert np.array_equal(gpu.load(), expected)
    assert fused(gpu) == {"unpack": "transpose"}


@pytest.mark.parametrize("heavy", ["fft", "fir", "long_fir", "matmul", "transpose"])
def test_what_a_fused_convert_clips_is_counted_once(gpu, heavy):
    x = noise((1503, 8, 6))
    x[700, 3, 2] = 1e9 + 1e9j
    stages = [HEAVY[heavy], {"name": "narrow", "type": "convert", "to": "ci8", "scale": 40}]
    apart = gpu.apply(x, *stages, engine={"fuse": False})
    clipped = gpu.counts("narrow")["clipped"]
    assert np.abs(gpu.apply(x, *stages).astype(int) - apart).max() <= 1
    assert gpu.counts("narrow")["clipped"] == pytest.approx(clipped, abs=2)


@pytest.mark.parametrize("heavy", ["fft", "fir", "transpose"])
def test_what_was_lost_stays_zero_in_a_fragment(gpu, heavy):
    values = noise((400, 48), np.float32)
    datagrams = [counted(n, values[n]) for n in range(400) if not 100 <= n < 230]
    settings = {"protocol": "counter", "dtype": "f32", "shape": [8, 6]}
    stages = [
        POWER | {"db": True},
        {"type": "map", "expr": "x + 7"},
        HEAVY[heavy],
        {"type": "map", "expr": "abs(x) + 1"},
    ]
    found = receive(gpu, datagrams, settings, *stages, SINK)
    assert len(fused(gpu)) == 3
    gpu.backend = "cpu"
    expected = receive(gpu, datagrams, settings, *stages, SINK)
    assert_close(found, wide(expected))
    assert np.array_equal(found == 0, expected == 0)
    assert (found == 0).any()


@pytest.mark.parametrize(
    ("total", "expected"),
    [
        ({"type": "integrate", "count": 3}, lambda x: x.reshape(-1, 3, 70, 3).mean(axis=1)),
        ({"type": "integrate", "count": 1500, "op": "sum"}, lambda x: x.reshape(-1, 1500, 70, 3).sum(axis=1)),
        ({"type": "integrate", "count": "all"}, lambda x: x.mean(axis=0, keepdims=True)),
        ({"type": "reduce", "axis": 0, "op": "mean"}, lambda x: x.mean(axis=1)),
        ({"type": "reduce", "axis": 1, "op": "sum"}, lambda x: x.sum(axis=2)),
    ],
)
@pytest.mark.parametrize("formula", ["abs(x) ** 2", "x * x + 1"])
def test_a_sum_takes_the_fragments_in_front_of_it(gpu, total, expected, formula):
    stored = noise((3000, 70, 3, 2), np.int8)
    stages = [raw(gpu, stored, "ci8", [70, 3]), {"type": "map", "expr": formula}, total, SINK]
    gpu.run(stages, engine={"block": "500KB"})
    x = stored @ [1, 1j] / 128
    assert_close(gpu.load(), expected(abs(x) ** 2 if "abs" in formula else x * x + 1))
    assert fused(gpu) == dict.fromkeys(["convert", "map"], total["type"])


@pytest.mark.parametrize("side", [0, 1])
def test_anyone_can_offer_a_fragment(gpu, side):
    x = noise((3000, 3), np.float32)
    stages = [{"type": "matmul", "weights": np.diag([1, 2, 3]).tolist()}]
    stages.insert(side, {"type": "ramp", "slope": 0.01})
    source = {"type": "file_source", "path": gpu.save("in.npy", x)}
    gpu.run([source, *stages, SINK], FUSING, engine={"block": "4KB"})
    ramp = 0.01 * np.arange(3000)[:, None] + np.arange(3)
    assert_close(gpu.load(), (wide(x) + ramp * (1 - side)) * [1, 2, 3] + ramp * side)


@pytest.mark.parametrize(
    ("stage", "change", "is_fused"),
    [
        ({"type": "ramp"}, {"s.slope": 2}, False),
        ({"type": "mix", "frequency": 1}, {"s.frequency": 2}, True),
        ({"type": "map", "expr": "x * g", "constants": {"g": [2]}}, {"s.constants": {"g": [3]}}, False),
    ],
)
@pytest.mark.parametrize("heavy", [{"type": "fir", "taps": [1, 2]}, {"type": "fft", "size": 64, "hop": 32}])
@with_cuda
def test_overlapping_windows_take_a_fragment_that_changes_only_if_it_remembers(cpu, stage, change, is_fused, heavy):
    source = {"type": "signal_source", "dtype": "f32", "shape": [1], "sample_rate": 9}
    config = {"engine": {"backend": "cuda"}, "stages": [source, stage | {"name": "s"}, heavy, SINK]}
    for schedule in ([], [{"at": 5, "set": change}]):
        cpu.write("job.yaml", json.dumps(config | {"schedule": schedule}).encode())
        assert (f"+{heavy['type']}" in cpu.call("check", "job.yaml", FUSING)) == (is_fused or not schedule)


def test_what_a_stage_declares_serves_as_its_fragment(gpu):
    x = noise((100, 2, 3), np.float32)
    stages = [
        {"type": "file_source", "path": gpu.save("in.npy", x)},
        {"type": "claims", "operation": "convert", "params": "{scale: 3, offset: 1}"},
        {"type": "claims", "operation": "power"},
        {"type": "transpose"},
        {"type": "claims", "operation": "map", "params": "{expr: x + a, constants: {a: 2}}"},
    ]
    gpu.run([*stages, SINK], FUSING)
    assert_close(gpu.load(), (3 * (wide(x) - 1)).swapaxes(1, 2) ** 2 + 2)


@with_cuda
def test_a_filter_that_has_absorbed_a_declared_operation_is_not_replayed(cpu):
    # A graph would hold the first block's zeros in place of later blocks' history.
    claims = {"type": "claims", "operation": "convert", "params": "{scale: 3, offset: 1}"}
    stages = [{"type": "signal_source", "dtype": "f32"}, claims, {"type": "fir", "taps": [1, 2]}, SINK]
    cpu.write("job.yaml", json.dumps({"engine": {"backend": "cuda", "graphs": True}, "stages": stages}).encode())
    assert "claims+fir" in cpu.call("check", "job.yaml", FUSING)
    assert "stage 'fir' cannot be replayed" in cpu.log


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        ([{"type": "convert", "to": "ci8"}], "pfb+convert > convert_2+fft"),
        ([POWER, {"type": "convert", "to": "cf32"}], "pfb+power > convert+fft"),
        ([{"type": "map", "expr": "conj(x)"}], "pfb+map > fft"),
    ],
)
@with_cuda
def test_fragments_between_two_kernels_are_split_where_frames_are_smallest(cpu, between, expected):
    stages = [{"type": "signal_source"}, {"type": "pfb", "channels": 64}, *between, {"type": "fft", "axis": 0}, SINK]
    cpu.write("job.yaml", json.dumps({"engine": {"backend": "cuda"}, "stages": stages}).encode())
    assert expected in cpu.call("check", "job.yaml")
