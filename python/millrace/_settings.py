"""Turns a Python stage's options and inputs into its steps and outputs, which binding/python_stage.cpp reads."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._config_values import dtype_name
from ._stream import Stream

OUTPUT_KEYS = ("dtype", "shape", "axes", "events")
STEP_KEYS = ("consume", "window", "lead")
CONFIGURE_KEYS = (
    *OUTPUT_KEYS,
    *STEP_KEYS,
    "outputs",
    "produce",
    "tail",
    "variable",
    "room",
    "batch",
    "lines_up",
    "ahead",
    "max_delay",
)
# In the order of plugin.h.
TAILS = ("drop", "keep", "trim")


@dataclass(frozen=True)
class Label:
    name: str = ""
    unit: str = ""
    origin: float = 0
    step: float | None = None
    values: tuple[float, ...] = ()
    texts: tuple[str, ...] = ()


@dataclass(frozen=True)
class Input:
    consume: int = 1
    window: int = 1
    lead: int = 0
    has_own_steps: bool = False
    goes_by_time: bool = False
    """It is events, beside an input of samples."""


@dataclass(frozen=True)
class Output:
    """None is as in the main input."""

    dtype: str | None = None
    shape: tuple[int, ...] | None = None
    axes: tuple[Label, ...] = ()
    columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Settings:
    inputs: tuple[Input, ...]
    outputs: tuple[Output, ...]
    main: int
    """The input whose description the outputs start with: the first that is not events, if there is one."""
    names_columns: bool
    """Whether events come as structured arrays."""
    produce: int
    tail: int
    variable: bool
    room: int | None
    batch: int
    lines_up: bool
    ahead: float
    max_delay: float | None


def settle(options: Mapping[str, Any], streams: Sequence[Stream], output_count: int, is_class: bool) -> Settings:
    """Raises ValueError if the options are wrong for these inputs."""
    main = next((index for index, stream in enumerate(streams) if not stream.columns), 0)
    names_columns = is_class or len(streams) > 1 or bool(options.get("events") or options.get("outputs"))
    if "outputs" in options and any(options.get(key) is not None for key in OUTPUT_KEYS):
        raise ValueError(f"with outputs, each of those has its own {', '.join(OUTPUT_KEYS)}")
    described = options.get("outputs", [{key: options.get(key) for key in OUTPUT_KEYS}][:output_count])
    if len(described) != output_count:
        raise ValueError(f"it describes {len(described)} outputs, and millrace.stage has given it {output_count}")
    outputs = tuple(output_of(each, streams[main], names_columns) for each in described)
    gives_events = any(output.columns for output in outputs)
    if gives_events and not options.get("variable") and not all(output.columns for output in outputs):
        raise ValueError(
            "beside events, its frames would have no rate; make events in a stage of their own, or say variable=True"
        )
    variable = gives_events or bool(options.get("variable"))
    if options.get("out") and (variable or not outputs):
        raise ValueError("out=True is for a stage that gives a fixed number of frames; return the others")
    if "room" in options and not variable:
        raise ValueError("room has no effect, since its output is not variable")
    if options.get("tail", "drop") not in TAILS:
        raise ValueError(f"tail must be one of {', '.join(TAILS)}, not {options['tail']!r}")
    inputs = tuple(
        Input(goes_by_time=True) if stream.columns and not streams[main].columns else input_of(options, index, streams)
        for index, stream in enumerate(streams)
    )
    if (idle := {"ahead", "max_delay"} & options.keys()) and not any(each.goes_by_time for each in inputs):
        raise ValueError(f"{min(idle)} has no effect, since it has no input of events beside one of samples")
    return Settings(
        inputs,
        outputs,
        main,
        names_columns,
        whole("produce", options.get("produce", 1), 1),
        TAILS.index(options.get("tail", "drop")),
        variable and bool(outputs),
        whole("room", options["room"], 0) if "room" in options else None,
        whole("batch", options.get("batch", 0), 0),
        bool(options.get("lines_up")),
        seconds("ahead", options.get("ahead", 0)),
        seconds("max_delay", options["max_delay"]) if "max_delay" in options else None,
    )


def whole(name: str, value: Any, least: int) -> int:
    if not isinstance(value, numbers.Real) or not least <= float(value) < 2**62 or value % 1:
        raise ValueError(f"{name} must be a whole number from {least} up, not {value!r}")
    return int(math.floor(value))


def seconds(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number of seconds from 0 up, not {value!r}")
    return float(value)


def input_of(options: Mapping[str, Any], index: int, streams: Sequence[Stream]) -> Input:
    lists = [key for key in STEP_KEYS if isinstance(options.get(key), list | tuple)]
    if wrong := [key for key in lists if len(options[key]) != len(streams)]:
        raise ValueError(f"{wrong[0]} has {len(options[wrong[0]])} values, for {len(streams)} inputs")
    own = {key: options[key][index] if key in lists else options[key] for key in STEP_KEYS if key in options}
    consume, lead = whole("consume", own.get("consume", 1), 1), whole("lead", own.get("lead", 0), 0)
    return Input(consume, whole("window", own.get("window", lead + consume), lead + 1), lead, bool(lists))


def output_of(given: Mapping[str, Any], stream: Stream, names_columns: bool) -> Output:
    if unknown := [key for key in given if key not in OUTPUT_KEYS]:
        raise ValueError(f"an output has no '{unknown[0]}'; it has {', '.join(OUTPUT_KEYS)}")
    dtype, shape, axes, events = (given.get(key) for key in OUTPUT_KEYS)
    describes_frames = any(each is not None for each in (dtype, shape, axes))
    if events is not None and not isinstance(events, bool):
        if describes_frames:
            raise ValueError("events have columns, and no dtype, shape or axes")
        return Output(columns=columns_of(events))
    if events and not stream.columns:
        raise ValueError("its input is not events, so name the columns of its own, as in events=['time', 'value']")
    if names_columns and stream.columns and not describes_frames:
        return Output(columns=tuple(stream.columns))
    shape = None if shape is None else tuple(whole("a length in shape", length, 1) for length in shape)
    rank = len(stream.axes if shape is None else shape)
    if axes is not None and (not isinstance(axes, list | tuple) or len(axes) != rank):
        raise ValueError(f"axes must be a list with an entry for each of the {rank} axes of a frame")
    return Output(None if dtype is None else dtype_name(dtype), shape, tuple(map(label_of, axes or ())))


def columns_of(names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"events must be a list of the columns' names, not {names!r}")
    if "time" not in names or len(set(names)) < len(names):
        raise ValueError(f"events need a column 'time', and no name twice; these have {list(names)}")
    return tuple(names)


def label_of(given: str | Mapping[str, Any] | None) -> Label:
    if given is None or isinstance(given, str):
        return Label(given or "")
    keys = given.keys() - {"name"}
    if keys and keys - {"unit", "origin"} != {"step"} and keys - {"unit"} != {"values"}:
        raise ValueError(f"an axis has name, unit, and either origin and step, or values; not {list(given)}")
    values = np.ravel(given.get("values", ()))
    are_texts = values.dtype.kind == "U"
    return Label(
        str(given.get("name", "")),
        str(given.get("unit", "")),
        float(given.get("origin", 0)),
        float(given["step"]) if "step" in given else None,
        () if are_texts else tuple(map(float, values)),
        tuple(map(str, values)) if are_texts else (),
    )
