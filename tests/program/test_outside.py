"""What users build outside the tree, against an install that has been moved."""

import os
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest
from program import BUILD, ROOT, Program, assert_close, is_sanitized, noise, shell

HAS_CUDA = (BUILD / "lib/millrace/cuda_backend.so").exists()
# CMake then finds no toolkit.
NO_CUDA = "-DCMAKE_CUDA_COMPILER=NOTFOUND"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if is_sanitized():
        pytest.skip("what is built outside has no sanitizer")
    folder = tmp_path_factory.mktemp("install")
    if "MILLRACE_TEST_INSTALL" in os.environ:
        shutil.copytree(os.environ["MILLRACE_TEST_INSTALL"], folder / "first", symlinks=True)
    else:
        shell("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def build(project, *options):
    shell("cmake", "-S", project, "-B", project / "build", *options)
    shell("cmake", "--build", project / "build", "--parallel", "2")


def test_the_install_runs_its_configs_and_names_no_place_of_the_build(prefix, cpu):
    cpu.call(ROOT / "configs/fft_stream.yaml", "--set=out.path=expected.npy")
    with Program(cpu.folder, "cpu", prefix / "bin/pipeline") as installed:
        installed.call(prefix / "share/millrace/configs/fft_stream.yaml")
        installed.run([{"include": "fft_stream.yaml", "name": "a"}], "--set=a/out.path=included.npy")
    assert_close(cpu.load("included.npy"), cpu.load("expected.npy"))
    assert_close(cpu.load("beams.npy"), cpu.load("expected.npy"))
    binaries = [prefix / "bin/pipeline", *(prefix / "lib").rglob("*.so")]
    texts = [path.read_text() for path in (prefix / "lib").rglob("*") if path.suffix in (".cmake", ".pc")]
    assert not [
        text for text in [shell("readelf", "-d", *binaries).replace(str(prefix), ""), *texts] if str(ROOT) in text
    ]


def test_the_library_is_versioned_and_exports_what_its_header_declares(prefix):
    library = prefix / "lib/libmillrace.so"
    assert "[libmillrace.so.1]" in shell("readelf", "-d", library)
    exported = {line.split()[-1] for line in shell("nm", "-D", "--defined-only", library).splitlines()}
    declared = re.findall(r"^\w.* (mr_\w+)\(", (prefix / "include/millrace/millrace.h").read_text(), re.M)
    assert exported == {"MILLRACE_1"} | {f"{name}@@MILLRACE_1" for name in declared}


def test_the_gpu_example_needs_one_cmake_call(prefix, program):
    if not HAS_CUDA:
        pytest.skip("built without CUDA")
    shutil.copy(prefix / "share/millrace/examples/gain.cu", program.folder)
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(gain CXX CUDA)", "find_package(millrace REQUIRED)"]
    program.write("CMakeLists.txt", "\n".join([*lines, "millrace_add_plugin(gain gain.cu)"]).encode())
    build(program.folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    samples = noise(100_001, np.float32)
    with Program(program.folder, program.backend, prefix / "bin/pipeline") as installed:
        found = installed.apply(samples, {"type": "gain", "gain": 4}, env={"MILLRACE_PLUGIN_PATH": "build"})
        assert installed.stage("gain")["place"] == ("gpu" if program.backend == "cuda" else "cpu")
    assert np.array_equal(found, 4 * samples)


@pytest.mark.parametrize("toolkit", [False, True])
def test_a_new_plugin_builds_passes_its_tests_and_runs(prefix, program, toolkit):
    if toolkit and not HAS_CUDA:
        pytest.skip("no CUDA toolkit")
    with Program(program.folder, program.backend, prefix / "bin/pipeline") as installed:
        assert "cd 'some where/My-Gain/'" in installed.call("new-plugin", "some where/My-Gain/")
        project = program.folder / "some where/My-Gain"
        build(project, *([] if toolkit else [NO_CUDA]))
        assert "out of 2" in shell("ctest", "--test-dir", project / "build", "--output-on-failure")
        found = f"--plugin-dir={project}/build"
        assert installed.call("stages", "my-gain", found).startswith(f"my-gain ({'cpu, gpu' if toolkit else 'cpu'})")
        installed.run(project / "config.yaml", found, "--set=mine.gain=1", "--set=file_sink.path=once.npy")
        installed.run(project / "config.yaml", found)
    assert program.load().any()
    assert np.array_equal(program.load(), 2 * program.load("once.npy"))


@pytest.mark.parametrize(
    ("folder", "message"), [("fft", "has a stage named fft"), ('a"b', "will not do"), ("full", "not an empty folder")]
)
def test_new_plugin_touches_nothing_if_it_refuses(cpu, folder, message):
    (cpu.folder / "full").mkdir()
    cpu.write("full/stage.cu", b"mine")
    cpu.call("new-plugin", folder, status=2)
    assert message in cpu.log
    assert sorted(path.name for path in cpu.folder.rglob("*")) == ["full", "stage.cu"]


def test_a_c_program_builds_by_pkg_config(prefix, cpu):
    flags = shlex.split(shell("pkg-config", "--cflags", "--libs", "millrace", PKG_CONFIG_PATH=prefix / "lib/pkgconfig"))
    shell("cc", "-std=c99", "-pedantic-errors", ROOT / "examples/ingest.c", *flags, "-o", cpu.folder / "ingest")
    environment = os.environ | {"LD_LIBRARY_PATH": f"{prefix}/lib:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    subprocess.run(["./ingest"], input=bytes(1024), cwd=cpu.folder, env=environment, check=True)
    assert cpu.load("spectra.npy")[:, 0].tolist() == [-255 - 255j] * 2


def test_plugins_and_programs_built_by_clang_work_with_this_build(prefix, cpu):
    if not shutil.which("clang++-19"):
        pytest.skip("no clang++-19")
    project = shutil.copytree(prefix / "share/millrace/examples", cpu.folder / "examples")
    build(
        project,
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_C_COMPILER=clang-19",
        "-DCMAKE_CXX_COMPILER=clang++-19",
        NO_CUDA,
    )
    assert b"clang version" in (project / "build/moving_average.so").read_bytes()
    samples, found = noise(1000, np.float32), {"MILLRACE_PLUGIN_PATH": str(project / "build")}
    assert np.array_equal(
        cpu.apply(samples, {"type": "moving_average", "length": 1}, {"type": "clip"}, env=found), samples.clip(-1, 1)
    )
    cpu.run([{"type": "chirp"}, {"type": "moving_average"}, {"type": "null_sink"}], env=found, status=2)
    assert "it needs real samples" in cpu.log
    assert "peak at 125000 Hz" in shell(project / "build/ingest_cpp")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ne", "new-plugin"),
        ("test-plugin --i", "--input"),
        ("job.yaml --dur", "--duration"),
        ("job.yaml --metrics-", "--metrics-host"),
        ("stages ff", "fft"),
        ("check --graph d", "dot"),
        ("jo", "job.yaml"),
        ("check jo", ""),
    ],
)
def test_the_shell_completes_commands_options_and_types(prefix, tmp_path, typed, offered):
    (tmp_path / "job.yaml").touch()
    script = 'cd "$1"; . "$2"; shift 2; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _pipeline; echo "${COMPREPLY[@]}"'
    completion = prefix / "share/bash-completion/completions/pipeline"
    assert (
        shell("bash", "-c", script, "-", tmp_path, completion, prefix / "bin/pipeline", *typed.split()).strip()
        == offered
    )
