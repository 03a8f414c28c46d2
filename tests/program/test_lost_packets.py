"""What stands in for a lost packet, and what later stages are told of it."""

import numpy as np
import pytest
import wire
from program import SINK, noise
from receive import counted, receive

WEIGHTS = [
    {"name": "mean", "type": "integrate", "count": "all", "weights": True},
    SINK | {"from": "mean"},
    {"type": "file_sink", "from": "mean.1", "path": "weights.npy"},
]


@pytest.mark.parametrize(
    ("dtype", "zero"),
    [("u8", 128), ("cu8", 128), ("u16", 1 << 15), ("u16_be", 1 << 15), ("u32", 1 << 31), ("ru4", 128), ("i16", 0)],
)
def test_lost_samples_are_what_stands_for_zero(program, dtype, zero):
    datagrams = [counted(n, b"\x11" * 12) for n in range(100) if not 40 <= n < 50]
    found = receive(program, datagrams, {"protocol": "counter", "dtype": dtype}).reshape(100, -1)
    assert (found[40:50] == zero).all()
    assert len(np.unique(np.delete(found, range(40, 50), 0))) == 1


def test_a_value_that_a_lost_packet_cuts_in_two_is_lost_whole(cpu):
    values = noise(350, np.uint32)
    data = values.tobytes()
    datagrams = [counted(n, data[14 * n : 14 * n + 14]) for n in range(100) if n not in (10, 21)]
    values[35:39] = values[73:77] = 1 << 31
    assert np.array_equal(receive(cpu, datagrams, {"protocol": "counter", "dtype": "u32"}), values)
    assert cpu.counts()["frames_filled"] == 8


def test_each_sender_and_stream_has_its_own_gaps(program):
    values = noise((2, 3, 100, 8, 2), np.int8)
    kept = np.random.default_rng(1).random((2, 3, 100)) < 0.8
    kept[..., :3] = True
    kept[0, 0], kept[1, 2] = True, False
    datagrams = [
        (port + 1, wire.vita49(values[port, stream, n].tobytes(), n, stream=stream))
        for n, port, stream in np.argwhere(kept.transpose(2, 0, 1)).tolist()
    ]
    settings = {"protocol": "vita49", "dtype": "ci8", "listen": [1, 2], "streams": [0, 1, 2]}
    found = receive(program, datagrams, settings, {"type": "convert", "to": "cf32", "scale": 1}, *WEIGHTS)
    sums = ((values @ [1, 1j]).mean(axis=-1) * kept).sum(axis=-1)
    assert np.allclose(found[0], sums / np.maximum(kept.sum(axis=-1), 1), atol=1e-4)
    assert np.allclose(program.load("weights.npy")[0], kept.mean(axis=-1), atol=1e-6)


@pytest.mark.parametrize("each", [64, 50])
@pytest.mark.parametrize("ports", [1, 2])
def test_a_loss_in_every_frame_leaves_the_mean_of_each_element_right(program, each, ports):
    frame = noise((ports, 4, 64), np.float32) + 5
    packets = np.tile(frame.reshape(ports, -1), 100).reshape(ports, -1, each)
    kept = np.random.default_rng(2).random(packets.shape[:2]) < 0.6
    kept[:, :3] = kept[:, -1] = True
    datagrams = [(port + 1, counted(n, packets[port, n])) for n, port in np.argwhere(kept.T).tolist()]
    settings = {"protocol": "counter", "dtype": "f32", "shape": [4, 64], "listen": [1, 2][:ports]}
    found = receive(program, datagrams, settings, *WEIGHTS)
    assert np.allclose(found.ravel(), frame.ravel(), rtol=1e-5)
    shares = kept.repeat(each, axis=1).reshape(ports, 100, -1).mean(axis=1)
    assert np.allclose(program.load("weights.npy").ravel(), shares.ravel(), atol=1e-6)
