"""Runs `pipeline` under mpirun."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from program import BUILD, VARYING, is_sanitized, noise

NEEDS_MPI = pytest.mark.skipif(
    not (shutil.which("mpirun") and (BUILD / "lib/millrace/mpi_transport.so").exists()) or is_sanitized(),
    reason="no MPI, or a sanitizer that it was not built for",
)

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--mca", "pml", "ob1"]
LOCAL = [
    "--mca",
    "btl",
    "self,vader",
    "--mca",
    "oob_tcp_if_include",
    "lo",
    "--mca",
    "btl_vader_single_copy_mechanism",
    "none",
]
BY_TIME = {"distribute": "time"}
TROUBLED = f"--plugin-dir={BUILD}/tests/troubled"
INSTRUMENTS = ["spectrometer", "down_converter", "channeliser", "beamformer", "correlator", "radar", "fft_stream"]
SAMPLES = noise(300_000, np.int16)


def on(program, ranks):
    program.launcher = [*MPIRUN, *LOCAL, "-n", str(ranks)] if ranks else []
    return program


def source(program, samples=SAMPLES, **settings):
    return {"name": "in", "type": "file_source", "path": program.save("in.npy", samples)} | settings


def all_counts(program):
    return {
        (stage["name"], *count)
        for stage in program.report["stages"]
        for count in stage["counters"].items()
        if count[1] and count[0] not in VARYING
    }


def processes_of(launcher):
    """By rank."""
    found = {}
    for child in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split():
        for variable in Path(f"/proc/{child}/environ").read_text().split("\0"):
            if variable.startswith("OMPI_COMM_WORLD_RANK="):
                found[int(variable.split("=")[1])] = int(child)
    return found
