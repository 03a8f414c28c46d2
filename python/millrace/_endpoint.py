"""The base class of Source and Sink."""

from typing import Any, Protocol

import numpy as np

from . import _core
from ._arrays import FrameLayout
from ._deadline import Deadline
from ._errors import PythonErrors


class EndpointOwner(Protocol):
    """What an endpoint needs of the Pipeline that it belongs to, and keeps alive."""

    _errors: PythonErrors

    def stop(self) -> None: ...


class Endpoint:
    """An app_source or app_sink. Its attributes describe the stream at its first frame."""

    def __init__(self, pipeline: EndpointOwner, core: _core.Endpoint) -> None:
        self._pipeline = pipeline
        self._errors = pipeline._errors
        self._core = core
        self._layout = FrameLayout(core.dtype, core.shape)
        self.dtype: np.dtype[Any] = self._layout.dtype
        self.shape: tuple[int, ...] = self._layout.shape
        """The shape of one frame in an array."""
        self.frame_rate: float | None = core.frame_rate or None
        self.center_frequency: float | None = core.center_frequency or None
        self.start_ns: int | None = core.start_ns or None

    def _acquire(self, frames: int, deadline: Deadline) -> _core.Loan | None:
        """Borrows a span of the ring. Returns None at the end of the stream. Raises TimeoutError."""
        for seconds in deadline.slices():
            with self._errors.with_stage_traceback():
                loan = self._core.acquire(frames, seconds)
            if not isinstance(loan, int):
                return loan
            if loan == _core.END:
                return None
            self._still_waiting(seconds)
        raise TimeoutError("not all the frames came in time")

    def _still_waiting(self, seconds: float) -> None:
        """Called after each short wait that has brought nothing."""
