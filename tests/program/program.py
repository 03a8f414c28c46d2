"""Runs `pipeline` as a user would, in a folder of its own."""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MILLRACE_TEST_BUILD", ROOT / "build")).resolve()
PIPELINE = BUILD / "bin/pipeline"
# Such as "compute-sanitizer --error-exitcode 9".
WRAPPER = shlex.split(os.environ.get("MILLRACE_TEST_WRAPPER", ""))
TIMEOUT = 200
# Counters that depend on the machine, and on what it has cached.
VARYING = ("disk_bytes", "mapped_bytes", "pinned_bytes", "packets_read_ahead")
FLOATS = [np.float32, np.float64, np.complex64, np.complex128]


def noise(shape, dtype=np.complex64, seed=0):
    rng = np.random.default_rng(seed)
    if np.issubdtype(dtype, np.integer):
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.issubdtype(dtype, np.complexfloating) else values).astype(
        dtype
    )


def wide(array):
    return array.astype(np.complex128 if np.iscomplexobj(array) else np.float64)


def windows(samples, size, hop=None):
    """[time, ...] to [step, ..., size], in float64."""
    return np.lib.stride_tricks.sliding_window_view(wide(samples), size, axis=0)[:: hop or size]


def assert_close(found, expected):
    assert found.shape == expected.shape
    limit = 1e-12 if found.dtype in (np.float64, np.complex128) else 1e-5
    assert np.linalg.norm((found - expected).ravel()) < limit * np.linalg.norm(expected.ravel())


def is_sanitized():
    return b"san_init" in PIPELINE.read_bytes()


def shell(*command, timeout=TIMEOUT, **variables):
    """Runs another program, with these added to its environment. Returns its standard output."""
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=timeout, check=False, env=os.environ | variables
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-6000:]
    return done.stdout


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def read_at_least(process, count):
    """Of its standard output, which must be unbuffered, so that `finish` gets the rest."""
    given = b""
    while len(given) < count:
        more = process.stdout.read(1 << 20)
        assert more
        given += more
    return given


class Program:
    def __init__(self, folder, backend, path=PIPELINE):
        self.path = path
        self.folder = folder
        self.backend = backend
        self.launcher = []
        self.processes = []
        self.log = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            with process:
                # A launcher that is killed would leave its ranks running.
                process.terminate() if self.launcher else process.kill()

    def save(self, name, array):
        np.save(self.folder / name, array)
        return name

    def write(self, name, data):
        (self.folder / name).write_bytes(data)
        return name

    def read(self, path, piped=False, engine=None, status=0, **settings):
        """What file_source gives. `path` may be a recording's bytes. On a GPU it is decoded there."""
        feed = path if piped else None
        if isinstance(path, bytes):
            path = "-" if piped else self.write("recording", path)
        source = {"name": "in", "type": "file_source", "path": str(path) if isinstance(path, Path) else path}
        there_and_back = [{"type": "transpose"}] * 2 if self.backend == "cuda" else []
        self.run([source | settings, *there_and_back, SINK], feed=feed, engine=engine, status=status)
        return self.load() if status == 0 else self.log

    def info(self, path, *arguments):
        path = self.write("recording", path) if isinstance(path, bytes) else path
        return json.loads(self.call("info", "--json", path, *arguments))

    def counts(self, name="in"):
        """The counters that are not 0, but for those that vary."""
        return {key: count for key, count in self.stage(name)["counters"].items() if count and key not in VARYING}

    def load(self, name="out.npy"):
        return np.load(self.folder / name)

    def environment(self):
        """In which `auto` is this back end."""
        return os.environ | ({"CUDA_VISIBLE_DEVICES": ""} if self.backend == "cpu" else {})

    def spawn(self, *arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        environment = (
            os.environ | {"MILLRACE_POISON": "1", "XDG_CACHE_HOME": str(self.folder / "cache")} | options.pop("env", {})
        )
        self.processes.append(
            subprocess.Popen(
                [*self.launcher, *WRAPPER, self.path, *arguments], cwd=self.folder, env=environment, **options
            )
        )
        return self.processes[-1]

    def finish(self, process, status=0, feed=None):
        """Returns standard output, and leaves standard error in `log`."""
        output, errors = process.communicate(feed, timeout=TIMEOUT)
        self.log = errors.decode()
        assert process.returncode == status, self.log + repr((output or b"")[:3000])
        return output

    def call(self, *arguments, status=0, **options):
        return self.finish(self.spawn(*arguments, **options), status).decode()

    def start(self, config, *arguments, engine=None, **options):
        """`config` is a list of stages, YAML text, or a path."""
        if not isinstance(config, Path):
            text = config if isinstance(config, str) else json.dumps({"stages": config})
            config = Path("job.yaml")
            (self.folder / config).write_text(text)
        settings = [
            f"--set=engine.{key}={value}" for key, value in ({"backend": self.backend} | (engine or {})).items()
        ]
        return self.spawn(config, "--report=report.json", *settings, *arguments, **options)

    def run(self, config, *arguments, status=0, feed=None, **options):
        if feed is not None:
            options["stdin"] = subprocess.PIPE
        return self.finish(self.start(config, *arguments, **options), status, feed)

    def apply(self, samples, *stages, **options):
        """Passes an array through stages."""
        self.run(
            [{"name": "in", "type": "file_source", "path": self.save("in.npy", samples)}, *stages, SINK], **options
        )
        return self.load()

    def apply_each(self, samples, stages, **options):
        """Passes an array through each of several stages, side by side in one run."""
        config = [{"name": "in", "type": "file_source", "path": self.save("in.npy", samples)}]
        for index, stage in enumerate(stages):
            config += [stage | {"from": "in", "name": f"s{index}"}, {"type": "file_sink", "path": f"{index}.npy"}]
        self.run(config, **options)
        return [self.load(f"{index}.npy") for index in range(len(stages))]

    def port(self, process):
        while line := process.stderr.readline().decode():
            if found := re.search(r"listening on .*:(\d+)", line):
                return int(found[1])
        raise AssertionError("it never listened")

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def stage(self, name):
        return next(stage for stage in self.report["stages"] if stage["name"] == name)


SINK = {"name": "out", "type": "file_sink", "path": "out.npy"}
