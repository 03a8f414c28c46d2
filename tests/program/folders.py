"""Recordings that are spread over several folders."""

import numpy as np
from program import noise

FOLDERS = ["a", "b", "c"]
# No value is 0, so a hole cannot pass for samples.
SAMPLES = noise((1 << 20, 3), np.int16) | 1
FEW = SAMPLES[:20_000]


def stored(program, samples=SAMPLES, **settings):
    for folder in FOLDERS:
        (program.folder / folder).mkdir(exist_ok=True)
    path = program.save("in.npy", samples)
    return {"name": "in", "type": "file_source", "path": path, "sample_rate": 1000} | settings


def sink(path, **settings):
    return {"name": "rec", "type": "file_sink", "path": path, "sync": False} | settings


def parts(program, pattern="rec*"):
    """In order of their numbers, wherever they are."""
    return sorted(program.folder.glob(f"**/{pattern}"), key=lambda path: path.name)


def small_set(program, **settings):
    """Ten files of 2000 frames."""
    program.run([stored(program, FEW), sink("rec.npy", roll_time=2, **{"folders": FOLDERS} | settings)])
