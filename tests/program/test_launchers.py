"""Which processes are ranks of an MPI job, and which have only inherited a launcher's variables.

The variables and process trees are those of Slurm 22.05. A copy of the program that lacks the MPI module shows
whether it tries to join, without waiting for ranks that are not there.
"""

import ctypes.util
import os
import pty
import shutil
import sys

import numpy as np
import pytest
from job import NEEDS_MPI, on
from program import BUILD, PIPELINE, SINK, Program

STAGES = [{"type": "signal_source", "frames": 10}, SINK]
ALLOCATION = {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "4"}
STEP = ALLOCATION | {"SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}
PMIX = STEP | {"PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_RANK": "0"}
PMI2 = STEP | {"PMI_JOBID": "7.0", "PMI_RANK": "0", "PMI_SIZE": "4"}
PTY = {"SLURM_PTY_PORT": "40000"}

AS_TASK = ["sh", "-c", 'SLURM_TASK_PID=$$ exec "$@"', "sh"]
SCRIPT = '"$@"; exit $?'
IN_SCRIPT = [*AS_TASK, "sh", "-c", SCRIPT, "sh"]


@pytest.fixture(scope="module")
def without_mpi(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("without_mpi")
    for folder in ("bin", "lib/millrace"):
        (prefix / folder).mkdir(parents=True)
    (prefix / "lib/millrace/plugins").symlink_to(BUILD / "lib/millrace/plugins")
    return shutil.copy(PIPELINE, prefix / "bin")


@pytest.fixture
def lone(tmp_path, without_mpi):
    with Program(tmp_path, "cpu", without_mpi) as made:
        yield made


def joins(lone, launcher, variables, **options):
    lone.launcher = launcher
    process = lone.start(STAGES, env=variables, **options)
    lone.log = process.communicate(timeout=60)[1].decode()
    if "launched as several ranks" in lone.log:
        return True
    assert process.returncode == 0, lone.log
    assert len(lone.load()) == 10
    return False


@pytest.fixture
def terminal():
    ours, theirs = pty.openpty()
    yield theirs
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize("step", [STEP, PMIX, PMI2])
def test_a_command_typed_under_srun_pty_runs_alone(lone, terminal, step):
    shell = ["setsid", "--ctty", *AS_TASK, "bash", "--norc", "-i", "-c", SCRIPT, "bash"]
    assert not joins(lone, shell, step | PTY, stdin=terminal)
    assert "not a rank of an MPI job, since it was started from a shell under srun --pty" in lone.log


def test_so_does_one_whose_shell_has_gone(lone):
    assert not joins(lone, [], PMIX | PTY)


@pytest.mark.parametrize("launcher", [AS_TASK, IN_SCRIPT])
def test_a_job_may_itself_be_under_srun_pty(lone, terminal, launcher):
    assert joins(lone, ["setsid", "--ctty", *launcher], PMIX | PTY, stdin=terminal)


@pytest.mark.parametrize("inherited", [{}, PTY])
@pytest.mark.parametrize(
    ("launcher", "variables"),
    [
        (AS_TASK, STEP),
        (AS_TASK, PMIX),
        (IN_SCRIPT, PMI2),
        ([*IN_SCRIPT, "timeout", "60"], PMIX),
        (IN_SCRIPT, STEP | {"OMPI_COMM_WORLD_SIZE": "2"}),
        ([], {"PMI_SIZE": "2"}),
    ],
)
def test_a_launched_rank_joins_also_through_a_script(lone, launcher, variables, inherited):
    assert joins(lone, ["setsid", *launcher], variables | inherited)


@pytest.mark.parametrize(
    "variables",
    [
        ALLOCATION,
        PMIX | {"SLURM_STEP_NUM_TASKS": "1"},
        PMI2 | {"SLURM_STEP_NUM_TASKS": "1"},
        PMIX | {"OMPI_COMM_WORLD_SIZE": "1"},
        PMIX | {"MILLRACE_NO_MPI": "1"},
    ],
)
def test_an_allocation_or_a_single_task_is_no_job(lone, variables):
    assert not joins(lone, AS_TASK, variables)


@pytest.mark.parametrize("inherited", [PMIX, {"OMPI_COMM_WORLD_SIZE": "2"}])
def test_a_batch_script_inherits_the_variables_of_where_it_was_submitted(lone, inherited):
    script = [*AS_TASK, "sh", str(lone.folder / lone.write("slurm_script", SCRIPT.encode()))]
    assert not joins(lone, script, inherited)
    assert "its batch job has only inherited" in lone.log
    assert joins(lone, [*script, "env", "OMPI_COMM_WORLD_SIZE=3"], inherited)


def test_so_does_one_that_has_replaced_itself(lone):
    # Slurm's own process has no such variable, and Debian's has this title.
    stepd = ["bash", "-c", 'exec -a "slurmstepd-wlm: [8.batch]" bash -c "$0" bash "$@"', SCRIPT]
    assert not joins(lone, [*stepd, "env", "SLURM_STEP_NUM_TASKS=4", *AS_TASK], ALLOCATION)
    assert "its batch job has only inherited" in lone.log


def test_a_script_in_a_step_without_mpi_runs_alone_unless_the_work_is_to_be_shared(lone):
    assert not joins(lone, IN_SCRIPT, STEP)
    (lone.folder / "out.npy").unlink()
    for setting in ("engine.distribute=time", "out.rank=1", "out.path=out${rank}.npy"):
        lone.run(STAGES, "--set", setting, env=STEP, status=2)
        assert "4 tasks without MPI; use srun --mpi=pmix" in lone.log
    assert not list(lone.folder.glob("out*"))


@NEEDS_MPI
def test_the_child_of_an_mpi_program_runs_alone(cpu):
    parent = f"""
import ctypes, os, subprocess, sys
mpi = ctypes.CDLL("{ctypes.util.find_library("mpi")}", ctypes.RTLD_GLOBAL)
mpi.MPI_Init(None, None)
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    subprocess.run(["sh", "-c", '{SCRIPT}', "sh", *sys.argv[1:]], check=True, timeout=60)
mpi.MPI_Finalize()
"""
    on(cpu, 2).launcher += [sys.executable, "-c", parent]
    cpu.run(STAGES)
    assert "the rank is the MPI program that started it" in cpu.log
    assert (len(cpu.load()), "ranks" in cpu.report) == (10, False)


@NEEDS_MPI
def test_mpirun_in_a_shell_under_srun_pty_starts_a_job_through_a_script(cpu):
    on(cpu, 2).launcher += ["sh", "-c", SCRIPT, "sh"]
    cpu.run(STAGES, "--set=out.path=out${rank}.npy", env=PTY | {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    assert len(cpu.report["ranks"]) == 2
    assert np.array_equal(cpu.load("out0.npy"), cpu.load("out1.npy"))
