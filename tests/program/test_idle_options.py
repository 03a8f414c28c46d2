"""Options and engine keys that would have no effect."""

import pytest
from program import SINK

STAGES = [{"type": "signal_source", "frames": 10}, SINK]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--metrics-host=proxy"], "--metrics-host: has no effect without --metrics"),
        (["--interval=1s", "--quiet"], "--interval: has no effect with --quiet"),
        (["--interval=1s", "--log-level=warn"], "--interval: has no effect with --log-level warning"),
        (["--log-level=debug", "-q"], "--log-level debug: has no effect with --quiet"),
        (["--trace", ""], "--trace: its value is empty"),
        (["--set=engine.watchdog=0", "--set=engine.on_stall=fail"], "on_stall: fail has no effect with watchdog: 0"),
    ],
)
def test_a_run_refuses_them(cpu, options, words):
    cpu.run(STAGES, *options, status=2)
    assert words in cpu.log
    assert not (cpu.folder / "out.npy").exists()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["check", "job.yaml", "--graph", ""], "--graph: its value is empty"),
        (["job.yaml", "--report", ""], "--report: its value is empty"),
        (["info", "a.npy", "--set", "path=b.npy"], "would replace the files that are named"),
        (["test-plugin", "signal_source", "--sample-rate=1kHz"], "--sample-rate: has no effect"),
    ],
)
def test_the_other_commands_refuse_them(cpu, command, words):
    cpu.call(*command, status=2)
    assert words in cpu.log


def test_what_has_an_effect_somewhere_is_accepted(cpu):
    for_a_gpu = {"device": 1, "memory": "mapped", "graphs": "true", "watchdog": 0, "on_stall": "warn"}
    cpu.run(STAGES, "--quiet", "--log-level=error", engine=for_a_gpu)
    assert (len(cpu.load()), cpu.log) == (10, "")
