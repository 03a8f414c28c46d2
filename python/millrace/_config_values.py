"""Python's values as the YAML of a config."""

import datetime
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

MAX_INLINE = 1024

When = int | np.integer[Any] | str | datetime.timedelta | np.timedelta64 | datetime.datetime | np.datetime64


class ValueEncoder:
    """Encodes values as JSON, which is also YAML. Large arrays go into temporary files, which last until `clear`."""

    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files = 0

    def encode(self, value: object, is_inline: bool = False) -> bytes:
        return json.dumps(with_description_inline(value, is_inline), default=self._to_json, ensure_ascii=False).encode(
            errors="surrogateescape"
        )

    def clear(self) -> None:
        if self._folder is not None:
            self._folder.cleanup()
        self._folder = None

    def _to_json(self, value: Any) -> object:
        if isinstance(value, np.ndarray) and value.size > MAX_INLINE:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="millrace-")
            self._files += 1
            path = Path(self._folder.name, f"array-{self._files}.npy")
            np.save(path, value, allow_pickle=False)
            return str(path)
        if isinstance(value, np.datetime64):
            return str(value.astype("datetime64[ns]"))
        if isinstance(value, datetime.datetime):
            return value.isoformat()
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, complex):
            return f"{value.real!r}{value.imag:+}j"
        if isinstance(value, os.PathLike):
            # A path is never a variable.
            return os.fsdecode(value).replace("${", "$${")
        if isinstance(value, np.dtype | type):
            return dtype_name(value)
        if isinstance(value, Mapping):
            return dict(value)
        if isinstance(value, range):
            return list(value)
        raise TypeError(f"a {type(value).__name__} cannot be a parameter's value")


def encode_when(at: When) -> bytes:
    if isinstance(at, datetime.timedelta):
        return f"{at.total_seconds()!r}s".encode()
    if isinstance(at, np.timedelta64):
        return f"{at / np.timedelta64(1, 's')}s".encode()
    if isinstance(at, np.datetime64):
        return str(at.astype("datetime64[ns]")).encode()
    return (str(at) or "''").encode()


def with_description_inline(value: Any, is_inside: bool = False) -> Any:
    """The values of an axis, of `meta` or of `schedule` cannot come from a file, however many they are."""
    if isinstance(value, Mapping):
        return {
            name: with_description_inline(item, is_inside or name in ("axes", "meta", "schedule"))
            for name, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [with_description_inline(item, is_inside) for item in value]
    return value.tolist() if is_inside and isinstance(value, np.ndarray) else value


def dtype_name(dtype: Any) -> str:
    if isinstance(dtype, str):
        return dtype
    found = np.dtype(dtype)
    return str(found.name if found.isnative else found.str)
