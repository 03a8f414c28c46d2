"""The library call at the heart of each case, on input that is already in the form that suits the library."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import cupy as cp
import numpy as np
from cases import Dtype, Shape
from cupyx.scipy.fftpack import get_fft_plan

SAMPLES = 1 << 26


@dataclass
class Call:
    name: str
    samples: int
    run: Callable[[], Any]


def seconds_of(run: Callable[[], Any], times: int) -> float:
    cp.cuda.Device().synchronize()
    began = time.perf_counter()
    for _ in range(times):
        run()
    cp.cuda.Device().synchronize()
    return (time.perf_counter() - began) / times


def rates(call: Call, rounds: int) -> tuple[str, list[float]]:
    """In GS/s, each over about 50 ms."""
    call.run()
    times = math.ceil(0.05 / seconds_of(call.run, 1))
    found = [call.samples / seconds_of(call.run, times) / 1e9 for _ in range(rounds)]
    cp.fft.config.get_plan_cache().clear()
    cp.get_default_memory_pool().free_all_blocks()
    return call.name, found


def frames_of(shape: Shape, is_complex: bool = True) -> Any:
    count = max(SAMPLES // math.prod(shape), 1)
    parts = cp.random.standard_normal(count * math.prod(shape) * (1 + is_complex), cp.float32)
    return (parts.view(cp.complex64) if is_complex else parts).reshape(count, *shape)


def half_products(matrices: int, rows: int, inner: int, columns: int) -> Callable[[], Any]:
    # CuPy has no batched product in half precision, and PyTorch takes seconds to load.
    import torch

    left = torch.randn(matrices, rows, inner, dtype=torch.half, device="cuda")
    right = torch.randn(matrices, columns, inner, dtype=torch.half, device="cuda")
    return partial(torch.bmm, left, right.transpose(1, 2))


@cache
def operations_rate(in_half: bool) -> float:
    """Billions a second, of a large matrix product."""
    side = 8192
    square = frames_of((side, side), is_complex=False)[0]
    run = half_products(1, side, side, side) if in_half else partial(cp.matmul, square, square)
    return rates(Call("", 2 * side**3, run), 1)[1][0]


def verify(found: Any, expected: Any) -> None:
    if not np.linalg.norm(found.get() - expected) < 1e-5 * np.linalg.norm(expected):
        raise RuntimeError("the output of cuFFT is wrong")


def planned_fft(x: Any) -> tuple[Any, Any]:
    """A plan for each frame's axes, and the output that it has filled. cupy.fft would take about twice as long."""
    is_complex = x.dtype.kind == "c"
    axes = tuple(range(1, x.ndim))
    plan = get_fft_plan(x, axes=axes, value_type="C2C" if is_complex else "R2C")
    y = cp.zeros(x.shape if is_complex else (*x.shape[:-1], x.shape[-1] // 2 + 1), cp.complex64)
    plan.fft(x, y, cp.cuda.cufft.CUFFT_FORWARD)
    verify(y[-1], (np.fft.fftn if is_complex else np.fft.rfftn)(x[-1].get()))
    return plan, y


def fft(shape: Shape, dtype: str) -> Call:
    """Over all the axes of `shape`."""
    x = frames_of(shape, Dtype(dtype).components == 2)
    plan, y = planned_fft(x)
    return Call("cuFFT", x.size, partial(plan.fft, x, y, cp.cuda.cufft.CUFFT_FORWARD))


def fft_and_inverse(points: int) -> Call:
    x = frames_of((points,))
    plan, y = planned_fft(x)

    def run() -> None:
        plan.fft(x, y, cp.cuda.cufft.CUFFT_FORWARD)
        plan.fft(y, y, cp.cuda.cufft.CUFFT_INVERSE)

    run()
    verify(y[-1], points * x[-1].get())
    return Call("cuFFT, both ways", x.size, run)


def beams(inputs: int, bins: int, outputs: int) -> Call:
    frames = SAMPLES // (inputs * bins) // 8 * 8
    return Call("cuBLAS in half", frames * inputs * bins, half_products(bins, 2 * outputs, 2 * inputs, frames))


def correlate(inputs: int, count: int) -> Call:
    matrices = SAMPLES // (inputs * count)
    return Call("cuBLAS in half", matrices * inputs * count, half_products(matrices, 2 * inputs, count, 2 * inputs))


direct_fir = cp.ElementwiseKernel(
    "raw T x, raw float32 h, int32 taps, int32 down, int32 channels",
    "T y",
    "const int last = i / channels * down; T s = 0;"
    "for (int k = 0; k < taps && k <= last; ++k) s += x[(last - k) * channels + i % channels] * h[k]; y = s",
    "direct_fir",
)


def fir(taps: int, down: int, shape: Shape, dtype: str) -> Call:
    x, h = frames_of(shape, Dtype(dtype).components == 2), cp.random.standard_normal(taps, cp.float32)
    if taps > 100 * down:
        from cupyx.scipy import signal

        return Call("CuPy's `oaconvolve`", x.size, partial(signal.oaconvolve, x, h))
    y = cp.empty_like(x[::down])
    return Call("a CuPy kernel", x.size, partial(direct_fir, x, h, taps, down, math.prod(shape), y))


def copy_of(shape: Shape, dtype: str, view: Callable[[Any], Any]) -> Call:
    """A contiguous copy of a view of the frames."""
    element = {1: cp.uint8, 2: cp.uint16, 4: cp.uint32, 8: cp.uint64}[Dtype(dtype).bytes]
    x = frames_of(shape).view(cp.uint64).astype(element)
    return Call("CuPy", x.size, partial(cp.ascontiguousarray, view(x)))


def mean(shape: Shape, axis: int) -> Call:
    x = frames_of(shape, is_complex=False)
    return Call("CuPy, of `f32`", x.size, partial(x.mean, axis + 1))
