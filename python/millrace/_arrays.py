"""How NumPy arrays stand for frames: time first, and for complex integers, a last axis of 2."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


class FrameLayout:
    """The NumPy dtype and shape of one frame of a stream."""

    def __init__(self, dtype: str, shape: Sequence[int]) -> None:
        """`dtype` is Millrace's name for it."""
        kind, size = dtype.removeprefix("c")[0], int(dtype.lstrip("cfiu")) // 8
        is_complex = dtype.startswith("c")
        self.dtype: np.dtype[Any] = np.dtype(f"c{2 * size}" if is_complex and kind == "f" else f"{kind}{size}")
        self.frame_shape = tuple(shape)
        self.shape = (*shape, 2) if is_complex and kind != "f" else tuple(shape)

    def check(self, given: ArrayLike) -> Array:
        """Returns it as an array of frames that can be stored with no change but the rounding of floats."""
        array = np.asarray(given)
        if array.shape == self.shape:
            array = array[np.newaxis]
        if array.shape[1:] != self.shape:
            wanted = ", ".join(map(str, ["frames", *self.shape]))
            raise ValueError(f"the array has shape {array.shape}, and the stream needs ({wanted})")
        if isinstance(given, np.ma.MaskedArray) and np.any(given.mask):
            raise ValueError("the array has masked values; fill them in first")
        kinds = {"c": "biufc", "f": "biuf"}.get(self.dtype.kind, "biu")
        if array.size and array.dtype.kind not in kinds:
            raise TypeError(f"the array is {array.dtype}, and the stream needs {self.dtype}")
        if array.size and self.dtype.kind in "iu" and not np.can_cast(array.dtype, self.dtype):
            limits = np.iinfo(self.dtype)
            if int(array.min()) < limits.min or int(array.max()) > limits.max:
                raise ValueError(f"the array has values that {self.dtype} cannot hold")
        if (
            array.size
            and self.dtype.kind in "fc"
            and array.dtype.kind in "fc"
            and not np.can_cast(array.dtype, self.dtype)
        ):
            with np.errstate(over="ignore"):
                narrow = array.astype(self.dtype)
            if np.isinf(narrow).any() and (np.isinf(narrow) != np.isinf(array)).any():
                raise ValueError(f"the array has values that {self.dtype} cannot hold")
            return narrow
        return array
