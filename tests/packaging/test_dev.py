"""Which GPU code `./dev` builds. CMake configures for real, but nothing is compiled, and nvidia-smi is a mock."""

import json
import os
import re
import shutil
import subprocess

import pytest
from program import BUILD, ROOT

pytestmark = pytest.mark.skipif(not (BUILD / "lib/millrace/cuda_backend.so").exists(), reason="no CUDA toolkit")

NO_DRIVER = "exit 9"
USUAL = {"75", "80", "90"}


def write_script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def dev(tmp_path):
    """Runs ./dev in a fresh checkout. Returns its messages, and the architectures that the build is then set up for."""
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns(".git", "build", "build-*"))
    write_script(checkout / "build/bin/pipeline", "exit 0")
    write_script(tmp_path / "mocks/cmake", f'[ "$1" = --build ] || exec "{shutil.which("cmake")}" "$@"')

    def call(*arguments, nvidia_smi):
        write_script(tmp_path / "mocks/nvidia-smi", nvidia_smi)
        variables = os.environ | {"PATH": f"{tmp_path}/mocks:{os.environ['PATH']}"}
        done = subprocess.run(
            [checkout / "dev", *arguments], env=variables, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stderr
        entries = json.loads((checkout / "build/compile_commands.json").read_text())
        return done.stderr, {found for entry in entries for found in re.findall(r"sm_(\d+)", entry["command"])}

    return call


def test_run_leaves_out_gpu_code_without_a_driver_and_build_brings_it_back_for_good(dev):
    messages, architectures = dev("run", nvidia_smi=NO_DRIVER)
    assert "the GPU code is left out" in messages
    assert architectures == set()
    for command in ("build", "run"):
        messages, architectures = dev(command, nvidia_smi=NO_DRIVER)
        assert "GPU code" not in messages
        assert architectures >= USUAL


def test_run_builds_for_the_cards_that_the_machine_has_now(dev):
    messages, architectures = dev("run", nvidia_smi=r"printf '8.9\n8.6\n8.9\n'")
    assert "only for this machine (sm_86, sm_89)" in messages
    assert architectures == {"86", "89"}
    assert dev("run", nvidia_smi="echo 9.0")[1] == {"90"}
    assert dev("build", nvidia_smi="echo 9.0")[1] >= USUAL


@pytest.mark.parametrize("answer", ["99.0", "[N/A]"])
def test_run_builds_the_usual_code_for_a_card_that_the_toolkit_or_the_driver_cannot_name(dev, answer):
    assert dev("run", nvidia_smi=f"echo '{answer}'")[1] >= USUAL
