"""Block, a view of frames in a sink's ring."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from . import _core
from ._arrays import Array, FrameLayout

# DLPack's numbers.
CPU, CUDA = 1, 2
DEFAULT_STREAM, ANY_STREAM = 1, -1
# The kinds of mark in plugin.h.
GAP, CAPTURE = 1, 2


class Capture(NamedTuple):
    """The time, rate and frequency of the stream from `position` on. None means unchanged or unknown."""

    position: int
    time_ns: int | None
    frame_rate: float | None
    center_frequency: float | None


class Block:
    """Frames that still lie in the ring: for `torch.from_dlpack`, `cupy.from_dlpack`, or on the host `numpy.asarray`.

    The ring has them back once this and every array made of it are gone. Do not write to them.
    """

    def __init__(self, loan: _core.Loan, layout: FrameLayout, device: int | None) -> None:
        self._loan = loan
        self._layout = layout
        self._device = device
        self._stream = DEFAULT_STREAM
        self.position: int = loan.position
        """The index of its first frame in the stream."""
        self.shape: tuple[int, ...] = (loan.frames, *layout.shape)
        self.dtype: np.dtype[Any] = layout.dtype
        self.on_gpu: bool = device is not None

    @property
    def gaps(self) -> list[tuple[int, int]]:
        """The position and length of each run of frames that stand for lost input."""
        runs: list[tuple[int, int]] = []
        for kind, position, frames, *_ in self._loan.marks:
            if kind == GAP and runs and sum(runs[-1]) >= position:
                runs[-1] = (runs[-1][0], max(sum(runs[-1]), position + frames) - runs[-1][0])
            elif kind == GAP:
                runs.append((position, frames))
        return runs

    def shares(self) -> Array:
        """For each element, how much of the data behind it was there: 1 if all, and 0 if its value means nothing."""
        shape = self._layout.frame_shape
        shares = np.ones((len(self), *shape), np.float32)
        for position, frames, axes, values in self._loan.shares(shape):
            lengths = [length if axes >> axis & 1 else 1 for axis, length in enumerate(shape)]
            shares[position - self.position :][:frames] = np.reshape(values, lengths)
        return shares

    @property
    def skipped(self) -> list[tuple[int, float]]:
        """The position of each capture, and how many frames the stream's time has jumped by in all, from there on."""
        return [(position, skipped) for kind, position, *_, skipped in self._loan.marks if kind == CAPTURE]

    @property
    def captures(self) -> list[Capture]:
        """Each change of time, rate or frequency: a retune, or what a live source has learnt of its stream."""
        # In a mark 0 means unknown, so a true 0 Hz is the smallest double, which rounding turns back into 0.
        return [
            Capture(position, time_ns or None, rate or None, round(frequency, 300) if frequency else None)
            for kind, position, _, time_ns, rate, frequency, _ in self._loan.marks
            if kind == CAPTURE
        ]

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Block({self.dtype}, shape={self.shape}, position={self.position}, on_gpu={self.on_gpu})"

    def __array__(self, dtype: DTypeLike = None, copy: bool | None = None) -> Array:
        if self.on_gpu:
            raise TypeError("the block is on the GPU; use from_dlpack of PyTorch or CuPy")
        view = self._loan.numpy()
        view.flags.writeable = False
        return np.array(view, dtype) if copy else np.asarray(view, dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (CPU, 0) if self._device is None else (CUDA, self._device)

    def __dlpack__(self, *, stream: int | None = None, **options: Any) -> Any:
        # A stream of the consumer's own may be gone by the time that its array is.
        if stream not in (None, 0, DEFAULT_STREAM):
            self._stream = ANY_STREAM
        self._loan.use_stream(self._stream)
        return self._loan.dlpack().__dlpack__(**options)
