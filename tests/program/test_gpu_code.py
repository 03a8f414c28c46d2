"""A card that Millrace, or a plugin, was not built for."""

import os
import shutil

import numpy as np
import pytest
from program import BUILD, PIPELINE, SINK, Program, noise

OLD_KERNELS = f"--plugin-dir={BUILD}/tests/old_kernels"
SAMPLES = noise(1000)


@pytest.fixture
def mocked(tmp_path):
    """A copy of the program whose back end has code for sm_80, and finds the card that MOCK_GPU names."""
    for folder in ("bin", "lib/millrace"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(PIPELINE, tmp_path / "bin")
    shutil.copytree(BUILD / "lib/millrace/plugins", tmp_path / "lib/millrace/plugins")
    for name in ("millrace/cuda_backend.so", "libcuda.so.1"):
        shutil.copy(BUILD / "tests/faults/mock_gpu.so", tmp_path / "lib" / name)
    with Program(tmp_path, "auto", tmp_path / "bin/pipeline") as made:
        yield made


def card(mocked, architecture):
    folders = [str(mocked.folder / "lib"), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"MOCK_GPU": str(architecture), "LD_LIBRARY_PATH": ":".join(folders)}


def copy(program, *stages):
    return [{"type": "file_source", "path": program.save("in.npy", SAMPLES)}, *stages, SINK]


def test_auto_takes_the_cpu_and_says_why(mocked):
    assert np.array_equal(mocked.apply(SAMPLES, {"type": "transpose"}, env=card(mocked, 87)), SAMPLES)
    assert mocked.report["backend"] == "cpu"
    assert "warning: back end: cpu, since this Millrace has no code for Mock (sm_87), only for sm_80" in mocked.log


def test_cuda_names_the_option_to_build_with(mocked):
    mocked.run(copy(mocked), engine={"backend": "cuda"}, env=card(mocked, 87), status=2)
    assert "-DCMAKE_CUDA_ARCHITECTURES=87" in mocked.log
    assert not (mocked.folder / "out.npy").exists()


@pytest.mark.parametrize(("architecture", "runs"), [(75, False), (80, True), (89, True), (90, False)])
def test_check_finds_out_without_opening_the_gpu(mocked, architecture, runs):
    mocked.write("job.yaml", b"stages: [{type: signal_source}, {type: null_sink}]")
    plan = mocked.call("check", "job.yaml", "--set=engine.backend=cuda", env=card(mocked, architecture))
    assert plan.startswith("back end: cuda")
    assert (f"-DCMAKE_CUDA_ARCHITECTURES={architecture}" not in mocked.log) == runs


def test_a_plugin_with_no_code_for_the_card_is_refused_before_any_output_is_touched(mocked):
    # With mapped memory the plan needs no copies, which a build without CUDA lacks.
    options = {"engine": {"memory": "mapped"}, "env": card(mocked, 86)}
    mocked.run(copy(mocked, {"name": "old", "type": "old_kernels"}), OLD_KERNELS, status=2, **options)
    assert "stage 'old': " in mocked.log
    assert "old_kernels.so has no code for Mock (sm_86), only for sm_35" in mocked.log
    assert "-DCMAKE_CUDA_ARCHITECTURES=86, or give the stage place: cpu" in mocked.log
    assert not (mocked.folder / "out.npy").exists()


def test_test_plugin_fails_it_too(mocked):
    said = mocked.call("test-plugin", "old_kernels", OLD_KERNELS, env=card(mocked, 86), status=1)
    assert "on the GPU: FAILED" in said
    assert "-DCMAKE_CUDA_ARCHITECTURES=86" in said


def test_such_a_plugin_is_refused_on_a_real_card_and_runs_on_the_cpu(program):
    stages = copy(program, {"name": "old", "type": "old_kernels"})
    if program.backend == "cuda":
        program.run(stages, OLD_KERNELS, status=2)
        assert "only for sm_35; build it with -DCMAKE_CUDA_ARCHITECTURES=" in program.log
    program.run(stages, OLD_KERNELS, "--set=old.place=cpu")
    assert np.array_equal(program.load(), SAMPLES)
