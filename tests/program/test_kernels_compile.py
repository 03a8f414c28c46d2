"""Every kernel that is compiled at run time, compiled on a machine that needs no GPU."""

import ctypes
import os
import re

import numpy as np
import pytest
from program import BUILD, ROOT, Program, is_sanitized, noise

IDLE = BUILD / "tests/faults/idle_cuda.so"
pytestmark = pytest.mark.skipif(not IDLE.exists() or is_sanitized(), reason="built without CUDA, or with a sanitizer")

POWER = {"type": "power"}
MEAN = {"type": "integrate", "count": 16}
MIX = {"type": "mix", "frequency": 0.1}
FOLD = {"type": "fold", "period": 10, "bins": 5}
CHANNELS = {"type": "label", "axes": [{"name": "frequency", "unit": "Hz", "origin": "1500 MHz", "step": "-1 MHz"}]}
DEDISPERSE = {"type": "dedisperse", "dm": [0, 100]}
# A dtype and shape, and the stages that read it.
JOBS = [
    ("ci4", [3], [MIX, {"type": "map", "expr": "log10(abs(x) * g)", "constants": {"g": [1, 2, 3]}, "to": "i8"}]),
    ("ci8", [3], [POWER, MEAN]),
    ("u8", [64], [CHANNELS, DEDISPERSE, {"type": "boxcar", "widths": [1, 2, 32]}]),
    ("u8", [64], [CHANNELS, {"type": "normalize", "count": 64}, DEDISPERSE]),
    ("f64", [], [{"type": "boxcar", "widths": list(range(1, 30))}]),
    ("ci16", [], [{"type": "fft", "size": 1000}, POWER, MEAN]),
    ("i8", [2], [{"type": "fft", "size": 1 << 17}, POWER | {"db": True}]),
    ("ci8", [8], [{"type": "pfb", "channels": 256, "taps": 16}, {"type": "convert", "to": "ci8"}]),
    ("ci8", [3], [{"type": "pfb", "channels": 64, "taps": 8, "delays": [0, 1, -2.5]}]),
    ("f64", [2], [{"type": "fft", "size": 30, "hop": 7, "delay_rates": 1e-9}]),
    ("ci16", [], [MIX, {"type": "fir", "taps": [1] * 127, "down": 8}]),
    ("cf32", [], [{"type": "fir", "taps": [1] * 1025}, POWER]),
    ("f64", [], [{"type": "fir", "taps": [1] * 50000, "down": 10000}]),
    ("cf32", [], [{"type": "fir", "taps": [1] * 30001, "up": 10007, "down": 10009}]),
    ("ci16", [], [MIX, {"type": "demodulate"}, POWER, {"type": "iir", "lowpass": 0.1, "order": 2}]),
    ("cf64", [3], [{"type": "demodulate", "kind": "pm"}, {"type": "demodulate", "kind": "am"}]),
    ("ci8", [2], [{"type": "label", "center_frequency": 1e8}, {"type": "dechirp", "dm": 1}, {"type": "stokes"}, FOLD]),
    ("ci8", [2, 3], [{"type": "stokes"}, POWER]),
    ("ci8", [], [{"type": "fft", "size": 1009}, POWER]),
    ("f32", [], [{"type": "fft", "size": 64, "scaling": "density"}, POWER, MEAN]),
    ("f64", [], [{"type": "fft", "size": 64, "scaling": "spectrum"}]),
    ("f32", [], [{"type": "fir", "taps": [1] * 1025}]),
    ("ci8", [64, 16], [{"type": "matmul", "weights": "many.npy", "axis": 0}, POWER, MEAN]),
    ("cf32", [4], [{"type": "matmul", "weights": [[1, 2, 3, 4]]}]),
    ("ci4", [40, 5], [{"type": "correlate", "count": 64}]),
    ("cf32", [40, 5], [{"type": "correlate", "count": 64}]),
    ("f32", [3], [{"type": "correlate", "count": 64, "baselines": "triangle"}]),
    ("ci16", [90, 21], [{"type": "transpose"}]),
    ("cf32", [128], [POWER, {"type": "detect", "method": "cfar", "threshold": 9}]),
    ("cf32", [90, 21], [POWER, {"type": "detect", "method": "cfar", "axis": [0, 1], "wrap": 0, "pfa": 1e-6}]),
    ("f64", [128], [{"type": "detect", "method": "os_cfar", "pfa": 1e-6}]),
    ("f32", [16384], [{"type": "detect", "method": "cfar", "guard": 8000, "pfa": 1e-6}]),
    ("f32", [], [{"type": "detect", "threshold": 9}]),
    ("ci8", [90, 21], [{"type": "map", "expr": "x * t"}, {"type": "pad", "size": 32}]),
    ("cf32", [3], [MEAN, {"type": "map", "from": ["integrate", "file_source"], "expr": "y / x"}]),
    ("ci8", [90, 21], [{"type": "reduce", "op": "std", "factor": 3}]),
    ("f32", [2048], [{"type": "reduce", "op": "median", "factor": 1024}, {"type": "reduce", "op": "argmax"}]),
]


def compile_all(folder, arch):
    """Returns the source of each kernel."""
    variables = {"LD_PRELOAD": str(IDLE), "MILLRACE_GPU_ARCH": arch}
    with Program(folder, "cuda") as program:
        program.save("many.npy", noise((16, 64, 64)))
        program.write("raw", bytes(np.lcm(4 * 90 * 21, 1 << 13) * 5))
        for dtype, shape, stages in JOBS:
            source = {"type": "file_source", "path": "raw", "dtype": dtype, "shape": shape, "sample_rate": 1}
            config = [source | {"frames": 1}, *stages, {"type": "null_sink"}]
            program.run(config, env=variables, engine={"graphs": False, "block": "64KiB", "streams": 1})
    entries = [entry.read_bytes() for entry in (folder / "cache/millrace").iterdir()]
    return [re.search(rb"#include.*Kernel::run\(job\); }\n}\n", entry, re.DOTALL)[0].decode() for entry in entries]


def test_each_kernel_compiles(tmp_path):
    compile_all(tmp_path, "75")
    used = " ".join(re.search(r"using Kernel = (.*);", source)[1] for source in compile_all(tmp_path, "90"))
    headers = "".join(path.read_text() for path in (ROOT / "plugins/lib").rglob("*.rtc.cuh"))
    kernels = [
        text.split()[0] for text in headers.split("\nstruct ")[1:] if " void run(const " in text.split("\n};")[0]
    ]
    assert len(kernels) > 10
    assert [kernel for kernel in kernels if f"{kernel}<" not in used] == []


def test_a_socket_opens_only_once_the_kernels_are_ready(tmp_path):
    source = {"type": "udp_source", "listen": "127.0.0.1:0", "dtype": "ci8"}
    with Program(tmp_path, "cuda") as program:
        arguments = ["--log-level=debug", "--duration=0.01"]
        options = {"env": {"LD_PRELOAD": str(IDLE)}, "engine": {"graphs": False}}
        program.run([source, POWER, {"type": "null_sink"}], *arguments, **options)
    assert program.log.index("compiling") < program.log.index("listening on")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("return gian * x;", '"gian" is undefined'),
        ("if (x > 0) return x;", "missing return"),
        ("return;", "return a value"),
    ],
)
def test_a_faulty_fragment_is_named_with_the_cause(tmp_path, body, cause):
    stages = [{"type": "signal_source", "dtype": "f32"}, {"type": "ramp", "body": body}, POWER, {"type": "null_sink"}]
    with Program(tmp_path, "cuda") as program:
        program.run(stages, f"--plugin-dir={BUILD}/tests/fusing", env={"LD_PRELOAD": str(IDLE)}, status=1)
    assert "the fragment of ramp(" in program.log
    assert cause in program.log


@pytest.mark.skipif("MILLRACE_TEST_NVRTC" not in os.environ, reason="MILLRACE_TEST_NVRTC names no older libnvrtc")
@pytest.mark.parametrize(("arch", "target"), [("75", "sm_75"), ("86", "sm_87"), ("90", "sm_90a")])
def test_each_kernel_compiles_with_an_older_nvrtc(tmp_path, arch, target):
    nvrtc = ctypes.CDLL(os.environ["MILLRACE_TEST_NVRTC"])
    options = [f"-arch={target}", "-std=c++20", "-default-device", "-device-int128", f"-I{ROOT}/plugins"]
    for source in compile_all(tmp_path, arch):
        program, log = ctypes.c_void_p(), ctypes.create_string_buffer(1 << 22)
        nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
        status = nvrtc.nvrtcCompileProgram(program, 5, (ctypes.c_char_p * 5)(*map(str.encode, options)))
        nvrtc.nvrtcGetProgramLog(program, log)
        assert status == 0, log.value.decode()[:3000]
