"""For tests of what becomes of a run's files."""

import re
import shutil
import subprocess

import make
import numpy as np
import pytest
from program import is_sanitized, noise

SAMPLES = noise(3000, np.int16)
NOON = np.datetime64("2024-01-01T12:00:00", "ns")


def sink(path, **settings):
    return {"name": "out", "type": "file_sink", "from": "in", "path": path} | settings


def stored(program, samples=SAMPLES):
    return {"name": "in", "type": "file_source", "path": program.save("in.npy", samples), "sample_rate": 1000}


PIPED = {"name": "in", "type": "file_source", "path": "-", "format": "raw", "dtype": "i16", "sample_rate": 1000}


def utc(milliseconds):
    return f"{NOON + np.timedelta64(milliseconds, 'ms')}Z"


def captured(program, captures, samples=SAMPLES):
    """A recording at 1 kHz. A capture is its first frame, its milliseconds after noon, and its frequency."""
    program.write("in.sigmf-data", samples.tobytes())
    listed = [{"sample_start": first, "datetime": utc(ms), "frequency": hz} for first, ms, hz in captures]
    meta = make.sigmf("ri16_le", listed, sample_rate=1000)
    return {"name": "in", "type": "file_source", "path": program.write("in.sigmf-meta", meta)}


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in sorted(folder.glob(pattern)) if path.is_file()}


def strace(*options):
    """The start of a command that notes a program's system calls in calls.PID, or makes some of them fail."""
    if not shutil.which("strace") or is_sanitized():
        pytest.skip("no strace, or a sanitizer that needs ptrace itself")
    if subprocess.run(["strace", "-o/dev/null", "true"], check=False).returncode:
        pytest.skip("programs may not be traced")
    return ["strace", "-ff", "-y", "-qq", "-s0", "-ocalls", *options]


def calls(folder):
    """Of each thread, in order, with the folder left out of paths and the numbers out of descriptors."""
    return [
        re.sub(r"\d+<", "<", path.read_text().replace(f"{folder.resolve()}/", "").replace(str(folder.resolve()), "."))
        .strip()
        .splitlines()
        for path in folder.glob("calls.*")
    ]
