import socket

import numpy as np
import pytest
from program import ROOT, SINK, assert_close, noise, wide, windows
from scipy.signal import get_window

CONFIGS = ROOT / "configs"
BLOCKS = [
    ("4KiB", 1),
    ("4KiB", 8),
    ("12345", 3),
    ("64KiB", 2),
    ("1MiB", 5),
    ("1MiB", 7),
    ("4MiB", 4),
    ("16MiB", 6),
    ("64MiB", 1),
    ("64MiB", 8),
]


def job(program, source, block):
    """Three antennas, an odd FFT and five beams. The input is several blocks, a short one and a tail."""
    size = 1001 if block.endswith("MiB") else 75
    frames = size * {"64MiB": 6011, "16MiB": 3001, "4MiB": 2503}.get(block, 701) + 17
    samples, weights = noise((frames, 3)), noise((5, 3), seed=1)
    stages = [
        source | {"name": "in", "dtype": "cf32", "channels": 3},
        {"type": "h2d"},
        {"type": "fft", "size": size},
        {"type": "matmul", "weights": program.save("w.npy", weights), "axis": 0},
        {"type": "d2h"},
        SINK,
    ]

    def check():
        assert_close(program.load(), wide(weights) @ np.fft.fft(windows(samples, size)))
        assert program.stage("fft")["counters"] == {"leftover_frames": 17}
        assert program.stage("fft")["place"] == ("gpu" if program.backend == "cuda" else "cpu")

    return samples, stages, check


@pytest.mark.parametrize(("block", "streams"), BLOCKS)
def test_a_file_gives_the_reference_whatever_the_blocks(program, block, streams):
    samples, stages, check = job(program, {"type": "file_source", "path": "in.raw"}, block)
    samples.tofile(program.folder / "in.raw")
    program.run(stages, engine={"block": block, "streams": streams})
    check()


@pytest.mark.parametrize(("block", "streams"), BLOCKS)
def test_a_socket_gives_the_reference_whatever_the_blocks(program, block, streams):
    samples, stages, check = job(program, {"type": "tcp_source", "listen": "127.0.0.1:0"}, block)
    process = program.start(stages, engine={"block": block, "streams": streams})
    data = samples.tobytes()
    with socket.create_connection(("127.0.0.1", program.port(process))) as peer:
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in (data[:5], data[5:70001], data[70001:], b"abc"):
            peer.sendall(piece)
    program.finish(process)
    check()
    assert program.stage("in")["counters"]["leftover_bytes"] == 3


@pytest.mark.parametrize(
    ("engine", "env"),
    [({"fuse": "false"}, {}), ({"memory": "pageable"}, {}), ({"fuse": "false"}, {"MILLRACE_NO_MIRROR": "1"})],
)
def test_the_kind_of_memory_changes_nothing(program, engine, env):
    samples, stages, check = job(program, {"type": "file_source", "path": "in.raw"}, "1MiB")
    samples.tofile(program.folder / "in.raw")
    program.run(stages, engine=engine | {"block": "300KiB"}, env=env)
    check()


def test_one_fft_of_2_to_the_25_points(program):
    samples = noise(2**25)
    assert_close(program.apply(samples, {"type": "fft", "size": 2**25}), np.fft.fft(wide(samples))[None])


def test_a_stream_of_1024_by_1024_f64_products(program):
    a, b = noise((11, 1024, 1024), np.float64), noise((11, 1024, 1024), np.float64, seed=1)
    sources = [
        {"name": name, "type": "file_source", "path": program.save(f"{name}.npy", x)}
        for name, x in (("a", a), ("b", b))
    ]
    program.run([*sources, {"type": "matmul", "from": ["a", "b"]}, SINK])
    assert program.load().dtype == np.float64
    assert_close(program.load(), a @ b)


def test_a_public_recording_matches_numpy(program, recordings):
    path = recordings / "raw/modes1.bin"
    weights = noise((8, 1024))
    program.run(
        [
            {"name": "in", "type": "file_source", "path": str(path), "dtype": "cu8", "sample_rate": "2 MS/s"},
            {"type": "h2d"},
            {"type": "fft", "size": 1024, "window": "hann"},
            {"type": "matmul", "weights": program.save("w.npy", weights)},
            {"type": "d2h"},
            SINK,
        ]
    )
    samples = ((np.fromfile(path, np.uint8) - 127.5) / 128).view(np.complex128)
    assert_close(program.load(), np.fft.fft(windows(samples, 1024) * get_window("hann", 1024)) @ wide(weights).T)
    assert program.stage("in")["frames_out"] == 356868
    assert program.stage("h2d")["bytes_in"] == 2 * 356868


def shipped_recording():
    return np.fromfile(CONFIGS / "data/array.sigmf-data", "<i2")


def assert_shipped_result(beams):
    samples = (shipped_recording() / 32768).view(np.complex128).reshape(-1, 4)
    assert_close(beams, np.fft.fft(np.fft.fft(windows(samples, 1024) * get_window("hann", 1024)), axis=1) / 4)
    assert list(np.abs(beams).mean(axis=0)[:2].argmax(axis=1)) == [128, 768]


def test_the_shipped_config_runs_from_any_folder(program):
    program.run(CONFIGS / "fft_stream.yaml")
    assert_shipped_result(program.load("beams.npy"))


def test_the_shipped_socket_config_gives_the_same(program):
    process = program.start(CONFIGS / "fft_stream_tcp.yaml", "--set=in.listen=0")
    with socket.create_connection(("127.0.0.1", program.port(process))) as peer:
        peer.sendall(shipped_recording().tobytes())
    program.finish(process)
    assert_shipped_result(program.load("beams.npy"))


def test_the_shipped_recording_is_what_its_config_makes(cpu):
    cpu.run(CONFIGS / "make_array.yaml", "--set=out.path=made.sigmf-meta")
    assert (cpu.folder / "made.sigmf-meta").read_text() == (CONFIGS / "data/array.sigmf-meta").read_text()
    # Another maths library may round a few samples the other way.
    assert np.abs(np.fromfile(cpu.folder / "made.sigmf-data", "<i2") - shipped_recording()).max() <= 1
