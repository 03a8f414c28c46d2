"""Streams that have lost chosen values, and the shares that stages make of those."""

import numpy as np
from program import SINK


def with_holes(shape, seed=0):
    """Whole numbers above 0, in which NaN is a lost value: single ones, a run of frames, and a row for a long time."""
    rng = np.random.default_rng(seed)
    values = rng.integers(1, 1000, shape).astype(float)
    values[5:20][rng.random(values[5:20].shape) < 0.3] = np.nan
    values[22:25] = values[28:38, 1] = np.nan
    return values


def source_of(program, values):
    """The stages that read them, the last of which is named `holes`. An empty cell of a table is a gap."""
    rows = values.reshape(len(values), -1)
    lines = [",".join(f"c{i}" for i in range(rows.shape[1]))]
    lines += [",".join("NA" if np.isnan(value) else f"{value:.1f}" for value in row) for row in rows]
    path = program.write("holes.csv", "\n".join(lines).encode() + b"\n")
    return [
        {"type": "file_source", "path": path, "sample_rate": 1000},
        {"name": "holes", "type": "reshape", "shape": values.shape[1:]},
    ]


def values_and_shares(program, values, *stages, engine=None):
    mean = {"name": "mean", "type": "integrate", "count": 1, "weights": True, "place": "cpu"}
    sinks = [SINK | {"from": "mean"}, {"type": "file_sink", "from": "mean.1", "path": "shares.npy"}]
    plain = {"type": "file_sink", "from": "last", "path": "plain.npy"}
    program.run(
        [*source_of(program, values), *stages, {"name": "last", "type": "label"}, mean, *sinks, plain],
        engine={"block": 1000} | (engine or {}),
    )
    return program.load("plain.npy"), program.load("shares.npy")
