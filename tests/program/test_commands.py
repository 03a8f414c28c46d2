import json
import subprocess
import sys

import numpy as np
import pytest
from program import BUILD, PIPELINE, ROOT, noise

MAIN_JOB = ROOT / "configs/fft_stream.yaml"


def test_the_report_and_table_account_for_every_stage(program):
    assert program.run(MAIN_JOB) == b""
    report = program.report
    assert (report["schema"], report["status"], report["backend"]) == (1, "ok", program.backend)
    stages = report["stages"]
    assert [stage["name"] for stage in stages] == ["in", "h2d", "convert", "fft", "beams", "d2h", "out"]
    assert [stage["bytes_out"] >> 19 for stage in stages] == [1, 1, 2, 2, 2, 2, 0]
    assert [stage["frames_out"] for stage in stages[:-1]] == [stage["frames_in"] for stage in stages[1:]]
    assert program.stage(report["bottleneck"])["busy_s"] == max(stage["busy_s"] for stage in stages)
    fft = program.stage("fft")
    assert 0 < fft["busy_s"] < report["run_s"]
    assert fft["bytes_per_s"] == pytest.approx(fft["bytes_in"] / fft["busy_s"])
    assert fft["utilization"] == pytest.approx(fft["busy_s"] / report["run_s"])
    assert (program.stage("h2d")["busy_s"] > 0) == (program.backend == "cuda")
    assert all(word in program.log for word in ("GB/s", "MS/s", f"bottleneck: {report['bottleneck']}"))


def test_quiet_prints_nothing(cpu):
    cpu.run(MAIN_JOB, "--quiet")
    assert cpu.log == ""


def test_auto_says_what_it_chose_and_why(cpu):
    cpu.call(MAIN_JOB, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "back end: cpu, since" in cpu.log


def test_check_prints_the_plan_and_writes_nothing(cpu):
    plan = cpu.call("check", MAIN_JOB, "--set", "vars.nfft=500")
    assert all(word in plan for word in ("convert (inserted)", "cf32 [4, 500]", "4 kHz", "memory"))
    assert list(cpu.folder.iterdir()) == []


def test_check_plans_for_a_gpu_that_is_not_there(cpu):
    if not (BUILD / "lib/millrace/cuda_backend.so").exists():
        pytest.skip("built without CUDA")
    assert "pinned ring" in cpu.call("check", MAIN_JOB, "--set=engine.backend=cuda", env={"CUDA_VISIBLE_DEVICES": ""})


def test_names_stay_text_in_graphs_tables_and_reports(cpu):
    name = 'a"]{}<b>\x1b[2J\\'
    cpu.run([{"type": "signal_source", "name": name, "frames": 1}, {"type": "null_sink"}])
    assert cpu.stage(name)["frames_out"] == 1
    assert "\x1b" not in cpu.log
    assert r'label="a\"]{}<b>\\x1b[2J\\: signal_source on cpu"' in cpu.call("check", "job.yaml", "--graph=dot")
    assert 's0["a#34;#93;#123;#125;#60;b#62;' in cpu.call("check", "job.yaml", "--graph=mermaid")


def test_stages_lists_types_parameters_and_a_schema(cpu):
    assert {"fft", "matmul", "h2d", "tcp_source"} <= {line.split()[0] for line in cpu.call("stages").splitlines()}
    assert "norm: one of backward, ortho, forward (default backward)" in cpu.call("stages", "fft")
    rules = json.loads(cpu.call("stages", "--schema"))["properties"]["stages"]["items"]["allOf"]
    frame = next(rule["then"] for rule in rules if rule["if"]["properties"]["type"]["const"] == "frame")
    assert (frame["required"], frame["additionalProperties"]) == (["size"], False)


def test_the_stage_reference_is_what_the_stages_declare():
    if not (BUILD / "lib/millrace/cuda_backend.so").exists():
        pytest.skip("built without CUDA")
    made = subprocess.check_output([sys.executable, ROOT / "tools/stage_docs.py", PIPELINE], text=True)
    assert made == (ROOT / "docs/stages.md").read_text(), "run ./dev docs"


def test_a_c_plugin_is_found_by_option_variable_or_config(cpu):
    samples, folder = noise(1000, np.float32), BUILD / "tests/plain_c"
    others = f"{BUILD}/tests/no_plugin:{BUILD}/tests/newer_abi"
    assert np.array_equal(
        cpu.apply(samples, {"type": "negate"}, env={"MILLRACE_PLUGIN_PATH": f"{others}:{folder}"}), -samples
    )
    cpu.call("job.yaml", "--plugin-dir", folder)
    config = json.loads((cpu.folder / "job.yaml").read_text())
    cpu.run(json.dumps(config | {"plugin_dirs": [str(folder)]}))


def test_a_cpu_run_loads_no_cuda_and_only_the_plugins_it_needs(cpu):
    cpu.apply(noise(64), {"type": "h2d"}, {"type": "fft", "size": 8}, env={"LD_DEBUG": "files"})
    loaded = [line for line in cpu.log.splitlines() if "calling init" in line]
    assert any("fft_cpu.so" in line for line in loaded)
    assert not [line for line in loaded if "cuda.so" in line or "libcu" in line or "blas" in line or "net.so" in line]
