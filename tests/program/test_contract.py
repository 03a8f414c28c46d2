"""`pipeline test-plugin`, and what a run does with plugins that are wrong, older or newer."""

import json
import socket
import threading

import numpy as np
import pytest
from program import BUILD, ROOT, is_sanitized, noise

WRONG = f"--plugin-dir={BUILD}/tests/wrong"
DATA = ROOT / "configs/data"

# The type, its inputs, and its parameters.
SHIPPED = [
    ("add_sweep", ["events[time, duration, dm, width]"], {"band": "[1200MHz, 1600MHz]"}),
    ("boxcar", ["f32[5]"], {"widths": [1, 40, 7]}),
    ("cluster", [], {}),
    ("concat", ["i16[3, 5, 2]", "i16[3, 1, 2]", "i16[3, 8, 2]"], {"axis": 1}),
    ("convert", ["ci16"], {"to": "cf32"}),
    ("convert", ["f32[3]"], {"to": "u8"}),
    ("correlate", ["cf32[3, 5]"], {"count": 10, "tail": "keep"}),
    ("dechirp", ["cf32[3]"], {"dm": 10}),
    ("dedisperse", ["u8[37]"], {"dm": "{start: 0, stop: 0.4, step: 0.01}"}),
    ("dedisperse", ["f32[6]"], {"dm": [0.3, 0]}),
    ("correlate", ["cf32[9, 2]"], {"count": 20, "baselines": "triangle"}),
    ("demodulate", ["cf32[3]"], {}),
    ("demodulate", ["cf32"], {"kind": "am"}),
    ("demodulate", ["cf64[2]"], {"kind": "pm"}),
    ("detect", ["f32[64]"], {"threshold": 0.99}),
    ("detect", ["f32[8,16]"], {"method": "os_cfar", "axis": [0, 1], "guard": 1, "train": 2, "pfa": 0.3}),
    ("fft", ["cf32[2]"], {"size": 100, "hop": 37, "window": "hann", "tail": "keep"}),
    ("fft", ["cf32[3]"], {"size": 128, "hop": 37, "shift": "true", "tail": "keep"}),
    ("fft", ["f64[6, 5]"], {"axis": 0}),
    ("fft", ["f32[2]"], {"size": 50, "window": "taylor", "scaling": "density"}),
    ("fft", ["f32[2]"], {"size": 50, "hop": 70, "tail": "keep", "delays": [2.5e-5, -1e-4]}),
    ("file_sink", ["cf32[2]"], {"path": "out.npy"}),
    ("file_source", [], {"path": DATA / "array.sigmf-meta"}),
    ("file_source", [], {"path": DATA / "array.sigmf-data", "format": "raw", "dtype": "ci16_be"}),
    ("fir", ["cf32"], {"lowpass": "50kHz", "length": 301}),
    ("fir", ["f32[2]"], {"taps": [1, 2, 3, 4, 5], "up": 3, "down": 2}),
    ("fir", ["f32"], {"to_rate": "48kHz"}),
    ("fold", ["f32[4]"], {"period": "0.7123ms", "bins": 16}),
    ("fold", ["cf32[3, 5]"], {"period": "31.7us", "bins": 7, "count": 100, "tail": "keep", "weights": "true"}),
    ("frame", ["u8[3]"], {"size": 7, "hop": 11, "tail": "keep"}),
    ("frame", ["u8"], {"size": 7}),
    ("frame", ["i16[2]"], {"size": 7, "hop": 5, "tail": "keep", "align": "true"}),
    ("gate", [], {"before": "3.5us"}),
    ("gate", ["ci8[3]", "events[value, time, duration]"], {"after": "40us"}),
    ("gate", ["cf32", "events in f32[4, 9]"], {"after": "20ms"}),
    ("hilbert", ["f32[2]"], {}),
    ("hilbert", ["i16"], {"length": 31}),
    ("iir", ["f32"], {"bandpass": "[1kHz, 8kHz]"}),
    ("iir", ["cf64[3]"], {"highpass": "20kHz", "order": 5}),
    ("integrate", ["f32[5]"], {"count": 33, "tail": "keep"}),
    ("integrate", ["i16"], {"count": "all", "op": "sum"}),
    ("map", ["cf32[3]", "f32[3]"], {"expr": "x * y + 1"}),
    ("map", ["f32[3]", "cf32", "f32[2, 1]", "f32"], {"expr": "x * y + z * w * sin(g * t)", "constants": "{g: 1e4}"}),
    ("matmul", ["cf32[4, 9]"], {"weights": DATA / "weights.npy", "axis": 0}),
    ("matmul", ["f32[5, 30]", "f32[30, 7]"], {}),
    ("matmul", ["cf32[2, 1, 5, 3]", "cf32[4, 3, 7]"], {}),
    ("mix", ["cf32[2]"], {"frequency": "123kHz"}),
    ("normalize", ["f32[5]"], {"count": 33}),
    ("null_sink", [], {}),
    ("pad", ["cu8[3, 5, 2]"], {"axis": 1, "size": 9}),
    ("pfb", ["cf32"], {"channels": 16}),
    ("pfb", ["cf32"], {"channels": 512}),
    ("pfb", ["cf32[3, 2]"], {"channels": 16, "delays": [0, 2.53e-5, -1e-4], "delay_rates": [1e-8, 0, -1e-8]}),
    ("plot_sink", ["f32[32]"], {"path": "out.png"}),
    ("plot_sink", ["cf32[3]"], {"path": "out.png", "kind": "line"}),
    ("power", [], {"db": "true"}),
    ("reduce", ["f32[4, 33]"], {"axis": 1, "op": "max"}),
    ("reduce", ["i16[4, 333]"], {"op": "argmax"}),
    ("reduce", ["f32[130, 7]"], {"axis": 0, "op": "median", "factor": 65}),
    ("reduce", ["ci8[4, 33]"], {"op": "std", "factor": 11}),
    ("sift", ["events[time, duration, peak_time, value, dm, width]"], {"band": "[1200MHz, 1600MHz]"}),
    ("signal_source", [], {"noise": 1, "shape": [3]}),
    ("slice", ["i16[5, 6]"], {"axis": 1, "start": 1, "step": 2}),
    ("solve", ["cf32[2, 5, 5]", "cf32[5, 3]"], {}),
    ("solve", ["f32[3, 3]"], {"rhs": [1, 2, 3], "loading": 0.1}),
    ("stack", ["cf32[4]", "cf32[4]"], {}),
    ("stokes", ["cf32[3, 2, 5]"], {"axis": 1}),
    ("tcp_source", [], {"listen": 0, "dtype": "f32"}),
    ("transpose", ["ci8[3, 5]"], {}),
    ("udp_sink", ["ci16"], {"connect": "127.0.0.1:{port}", "protocol": "counter", "rate": "100MHz"}),
    ("udp_sink", ["ci8[3]"], {"connect": "127.0.0.1:{port}", "protocol": "spead", "items": {"data": 7}, "rate": 0}),
    ("udp_source", [], {"listen": 0, "dtype": "ci16", "protocol": "counter"}),
    ("unframe", ["ci16[3, 20]"], {"start": 2, "stop": -1}),
    ("unframe", ["ci16[1, 3, 20]"], {"axis": 1}),
    ("tcp_sink", [], {"connect": "127.0.0.1:{port}"}),
    ("h2d", ["ci16[3]"], {}),
    ("d2h", ["ci16[3]"], {}),
]


@pytest.fixture
def port():
    """Of a TCP server and a UDP socket that take anything."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(type=socket.SOCK_DGRAM) as datagrams:
        datagrams.bind(server.getsockname())

        def serve():
            try:
                while True:
                    with server.accept()[0] as peer:
                        while peer.recv(1 << 20):
                            pass
            except OSError:
                return

        threading.Thread(target=serve, daemon=True).start()
        yield server.getsockname()[1]
        server.shutdown(socket.SHUT_RDWR)


def examine(program, kind, *arguments, status=0):
    return program.call("test-plugin", kind, *arguments, status=status, env=program.environment())


@pytest.mark.parametrize(("kind", "inputs", "params"), SHIPPED, ids=[case[0] for case in SHIPPED])
def test_the_shipped_stages_keep_the_contract(program, request, kind, inputs, params):
    if kind in ("h2d", "d2h") and program.backend == "cpu":
        pytest.skip("a copy does nothing without a GPU")
    port = request.getfixturevalue("port") if "connect" in params else 0
    settings = [f"--set={key}={str(value).replace('{port}', str(port))}" for key, value in params.items()]
    if kind == "dechirp":
        settings.append("--axes=[{name: frequency, unit: Hz, origin: 400 MHz, step: -1 MHz}]")
    if kind == "dedisperse":
        settings.append("--axes=[{name: frequency, unit: Hz, origin: 1500 MHz, step: -5 MHz}]")
    output = examine(program, kind, *settings, *(f"--input={each}" for each in inputs))
    assert "  ok  " in output
    assert "FAILED" not in output
    assert ("S/s" in output) == (kind not in ("tcp_source", "udp_source"))
    is_on_both = not kind.endswith(("_sink", "_source", "h2d", "d2h", "cluster", "add_sweep", "sift"))
    assert ("ok      agrees with the CPU" in output) == (is_on_both and program.backend == "cuda")


def test_that_covers_every_shipped_stage_with_code(cpu):
    listed = {line.split()[0] for line in cpu.call("stages").splitlines()}
    in_their_own_files = {"soapy_source", "zmq_source", "zmq_sink"}
    assert listed - in_their_own_files - {case[0] for case in SHIPPED} == {"app_source", "app_sink", "label", "reshape"}


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("overruns", "writes nothing beyond its output: it wrote past the end of output 0"),
        ("underruns", "it wrote before the start of output 0"),
        ("writes_input", "it wrote to input 0"),
        ("scratch", "it wrote past the end of its scratch"),
        ("count", "it says it produced"),
        ("unwritten", "writes all of its output: frame 0 of output 0 was not written"),
        ("adds", "reads nothing but its input"),
        ("reads_past", "reads nothing but its input"),
        ("block_size", "gives the same with any block size"),
        ("remembers", "is stateless, as it claims: with blocks out of order"),
        ("shares", "is stateless, as it claims: with two blocks at once"),
        ("position", "is replayable, as it claims"),
        ("empty", "takes empty and short input: with 0 frames"),
        ("tail", "takes empty and short input: with 1 frames"),
        ("stale", "follows a change of gain"),
        ("not_variable", "must call setup.variable()"),
        ("throws", "a sample is out of range"),
        ("start", "its start failed: no licence"),
        ("flush", "cannot close"),
        ("crashes", "it crashed"),
    ],
)
def test_a_wrong_stage_is_caught_with_its_fault_named(cpu, fault, verdict):
    if fault == "scratch" and is_sanitized():
        pytest.skip("the sanitizer would catch it first")
    last = examine(cpu, "wrong", WRONG, f"--set=fault={fault}", "--set=gain=1.5", status=1).splitlines()[-1]
    assert "FAILED" in last
    assert verdict in last


@pytest.mark.parametrize(
    ("fault", "gain", "status", "verdict"),
    [
        ("same_bytes", 1, 0, "ok      gives the bytes that it takes, as it declares"),
        ("same_bytes", 1.0000001, 1, "as it declares: its output differs from its input"),
        ("same_bytes_clears", 1, 1, "given the same memory for both, its output differs"),
        ("same_bytes_window", 1, 2, "declares same_bytes, so it must have plain steps"),
        ("same_bytes_fewer", 1, 2, "does not give as many bytes as it takes"),
    ],
)
def test_a_claim_of_the_same_bytes_is_checked(cpu, fault, gain, status, verdict):
    output = examine(cpu, "wrong", WRONG, f"--set=fault={fault}", f"--set=gain={gain}", status=status)
    assert verdict in output + cpu.log


@pytest.mark.parametrize(
    ("kind", "arguments", "verdict"),
    [
        ("wrong_events", ["--set=fault=order"], "with a progress that is true: event 9 has time 0.0007"),
        ("wrong_events", ["--set=fault=hides"], "must lower its output's progress"),
        ("wrong_events", ["--set=fault=falls"], "its progress falls from"),
        ("wrong_events", ["--set=fault=promise"], "it promises events from time 0 to"),
        ("wrong_events", ["--set=fault=count"], "it says it produced"),
        ("wrong_events", ["--set=fault=block_size"], "gives the same with any block size"),
        ("wrong_reader", ["--set=fault=empty"], "it has no frames"),
        ("wrong_reader", ["--set=fault=empty", "--input=f32", "--input=events"], "it has no frames"),
        ("wrong_reader", ["--set=fault=untimed", "--input=f32", "--input=events"], "the same with any block size"),
    ],
)
def test_a_stage_that_is_wrong_with_events_is_caught_and_passes_with_no_fault(cpu, kind, arguments, verdict):
    last = examine(cpu, kind, WRONG, *arguments, status=1).splitlines()[-1]
    assert "FAILED" in last
    assert verdict in last
    assert "FAILED" not in examine(cpu, kind, WRONG, "--set=fault=none", *arguments[1:])


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("order", "out of order"),
        ("hides", "must lower its output's progress"),
        ("falls", "progress of its events falls"),
    ],
)
def test_a_run_fails_on_untrue_events_only_if_a_stage_relies_on_them(cpu, fault, message):
    source = {"name": "in", "type": "signal_source", "dtype": "f32", "frames": 5000, "sample_rate": 1000}
    finder = [source, {"name": "mine", "type": "wrong_events", "fault": fault}]
    gate = {"type": "gate", "from": ["in", "mine"]}
    cpu.run([*finder, gate, {"type": "null_sink"}], WRONG, engine={"block": 28}, status=1)
    assert cpu.report["error"].startswith("stage 'mine': ")
    assert message in cpu.report["error"]
    cpu.run([*finder, {"type": "null_sink"}], WRONG, engine={"block": 28})


def test_a_source_that_changes_what_read_file_gave_is_caught(cpu):
    assert "FAILED  leaves alone what read_file gives" in examine(cpu, "meddler", WRONG, status=1)


def test_that_stage_passes_with_no_fault(cpu):
    assert "FAILED" not in examine(cpu, "wrong", WRONG, "--set=fault=none", "--set=gain=2", "--input=i16")
    assert "no values were compared" in examine(cpu, "wrong", WRONG, "--set=fault=silent")
    examine(cpu, "wrong", WRONG, "--set=fault=none", "--set=gain=1e300", "--input=f32", status=2)
    assert "1e300 is out of range" in cpu.log


def test_a_source_that_cannot_be_cancelled_is_caught(cpu):
    assert "still blocked" in examine(cpu, "deaf", WRONG, status=1)


@pytest.mark.gpu
@pytest.mark.parametrize("program", ["cuda"], indirect=True)
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ("overruns", "it wrote past the end of output 0"),
        ("unwritten", "writes all of its output"),
        ("launch", "invalid"),
        ("stream", "queues its work on the block's stream"),
        ("differs", "agrees with the CPU"),
    ],
)
def test_wrong_gpu_code_is_caught(program, fault, verdict):
    last = examine(program, "wrong_on_gpu", WRONG, f"--set=fault={fault}", status=1).splitlines()[-1]
    assert "FAILED" in last
    assert verdict in last
    if fault == "differs":
        examine(program, "wrong_on_gpu", WRONG, f"--set=fault={fault}", "--tolerance=0.01")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ftt"], "did you mean 'fft'"),
        (["frame"], "give parameters with --set"),
        (["power", "--input=f33"], "--input f33"),
        (["power", "--input=f32[0]"], "--input f32[0]"),
        (["cluster", "--input=events[index, value]"], "need a column 'time'"),
        (["power", "--set=db"], "expected param=VALUE"),
        (["app_sink"], "no code to test"),
        (["h2d"], "GPU"),
    ],
)
def test_what_cannot_be_tested_is_bad_usage(cpu, arguments, message):
    examine(cpu, *arguments, status=2)
    assert message in cpu.log


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("throws", "a sample is out of range"),
        ("throws_int", "threw something that is not a std::exception"),
        ("start", "no licence"),
        ("flush", "cannot close"),
    ],
)
def test_a_plugin_that_throws_ends_the_run_with_its_name_and_message(cpu, fault, message):
    source = {"type": "signal_source", "dtype": "f32", "frames": 10}
    cpu.run([source, {"name": "mine", "type": "wrong", "fault": fault}, {"type": "null_sink"}], WRONG, status=1)
    assert cpu.report["error"] == f"stage 'mine': {message}"
    assert cpu.report["error"] in cpu.log


def test_a_c_plugin_that_returns_an_error_ends_the_run_likewise(cpu):
    source = {"type": "file_source", "path": cpu.save("in.npy", np.float32([1, np.nan]))}
    cpu.run([source, {"type": "negate"}, {"type": "null_sink"}], f"--plugin-dir={BUILD}/tests/plain_c", status=1)
    assert cpu.report["error"] == "stage 'negate': a sample is not a number"


def test_a_plugin_with_shorter_structs_runs(cpu):
    samples = noise(100, np.float32)
    found = cpu.apply(samples, {"type": "negate"}, env={"MILLRACE_PLUGIN_PATH": str(BUILD / "tests/plain_c")})
    assert np.array_equal(found, -samples)
    assert "(live)" not in cpu.call("stages", "count", f"--plugin-dir={BUILD}/tests/longer")


def test_a_plugin_with_longer_structs_runs(cpu):
    sinks = [{"type": "file_sink", "path": "out.npy"}, {"type": "convert", "from": "count", "to": "f32"}]
    sinks += [{"type": "file_sink", "path": "out.sigmf-meta"}]
    cpu.run([{"type": "count", "frames": 100_000}, *sinks], f"--plugin-dir={BUILD}/tests/longer")
    assert np.array_equal(cpu.load(), np.arange(100_000))
    [gap] = json.loads((cpu.folder / "out.sigmf-meta").read_text())["annotations"]
    assert (gap["core:sample_start"], gap["core:sample_count"]) == (2, 3)


def test_a_prepare_that_needs_the_block_before_is_caught(cpu):
    assert "FAILED  gives the same with any block size" in examine(cpu, "hasty", WRONG, status=1)
