"""configs/fx_correlator.yaml holds a moving source's phase and amplitude, from its own signal, a file or packets."""

import re
import shlex
import struct

import make
import numpy as np
import pytest
from program import ROOT, noise, wait_until
from receive import send
from test_alignment import queued
from test_delays import weights_of

CONFIG = ROOT / "configs/fx_correlator.yaml"
FROM_PACKETS, FROM_FILE = map(shlex.split, re.findall(r"^#   pipeline \S+ (.*)", CONFIG.read_text(), re.MULTILINE))
TO_NPY = "--set=out.path=out.npy"
RATE, CENTER, CHANNELS, TAPS, COUNT, MEANS = 1e6, 1.4e9, 32, 8, 512, 3
# A far faster source than the config's, so that whole turns pass in a short stream.
DELAYS, RATES = np.array([0, 37.3e-6, -52.6e-6, 4.5e-6]), np.array([0, 2e-7, -3e-7, 1e-7])
SMALLER = [f"--set=vars.channels={CHANNELS}", f"--set=vars.count={COUNT}"]
SMALLER += [f"--set=pfb.delays={DELAYS.tolist()}", f"--set=pfb.delay_rates={RATES.tolist()}"]
LINES, AMPLITUDE = np.arange(-12, 13, 3), 0.06
HEAP_FRAMES, PACKET_FRAMES = 512, 128
FRAMES = MEANS * COUNT * CHANNELS + HEAP_FRAMES


def received():
    """[time, antenna, part] in 8 bits: lines across the band, and each antenna's own noise."""
    times = np.arange(FRAMES)[:, None] / RATE
    delays = DELAYS + RATES * times
    band = sum(np.exp(2j * np.pi * (line * RATE / CHANNELS * (times - delays) + 0.37 * line**2)) for line in LINES)
    samples = AMPLITUDE * band * np.exp(-2j * np.pi * CENTER * delays) + 0.01 * noise(delays.shape)
    return np.round(128 * samples).astype(np.complex64).view(np.float32).reshape(-1, 4, 2).astype(np.int8)


def assert_flat(visibilities):
    """Of [time, baseline, channel]."""
    assert visibilities.shape == (MEANS, 10, CHANNELS)
    gain = weights_of({"type": "pfb", "channels": CHANNELS, "taps": TAPS}).sum() / np.sqrt(CHANNELS)
    lines = visibilities[..., CHANNELS // 2 + LINES] / (AMPLITUDE * gain) ** 2
    assert np.abs(np.abs(lines) - 1).max() < 0.02
    assert np.abs(np.degrees(np.angle(lines))).max() < 1


def packets_of(samples):
    """SPEAD 64-48, in order of time, and each with its antenna."""
    for first in range(0, FRAMES, PACKET_FRAMES):
        heap, offset = divmod(first, HEAP_FRAMES)
        for antenna in range(4):
            payload = samples[first : first + PACKET_FRAMES, antenna].tobytes()
            items = {1: 4 * heap + antenna + 1, 2: 2 * HEAP_FRAMES, 3: 2 * offset, 4: len(payload)}
            items |= {0x1600: 10**9 + heap * HEAP_FRAMES, 0x4101: antenna}
            pointers = [1 << 63 | key << 48 | value for key, value in items.items()] + [0x4300 << 48]
            yield antenna, struct.pack(">4B2H7Q", 0x53, 4, 2, 6, 0, 7, *pointers) + payload


def correlate_packets(program, loss, *settings):
    """Each antenna sends from an address of its own. Returns how many packets were left out."""
    packets = list(packets_of(received()))
    is_kept = np.random.default_rng(0).random(len(packets)) >= loss
    is_kept[:32] = is_kept[-32:] = True
    loopback = [re.sub("listen=.*", "listen=127.0.0.1:0", each) for each in FROM_PACKETS]
    settings = [*loopback, *SMALLER, "--set=in/spead.idle_timeout=1", *settings]
    process = program.start(CONFIG, *settings, engine={"latency": "20s"})
    port = program.port(process)
    # No more at a time than a socket's least buffer holds.
    for first in range(0, len(packets), 128):
        kept = [packets[at] for at in first + np.flatnonzero(is_kept[first : first + 128])]
        for antenna in range(4):
            send(port, [packet for sender, packet in kept if sender == antenna], source=f"127.0.0.{2 + antenna}")
        wait_until(lambda: queued(port) == 0)
    program.finish(process)
    return np.count_nonzero(~is_kept)


def test_its_own_source_has_a_phase_of_zero_on_every_baseline(program):
    program.run(CONFIG, TO_NPY)
    assert "warning" not in program.log
    visibilities = program.load()
    assert visibilities.shape == (8, 10, 128)
    cross = visibilities[:, np.not_equal(*np.triu_indices(4)), 16:112]
    assert np.abs(np.degrees(np.angle(cross.sum(axis=0)))).max() < 10
    assert np.abs(np.degrees(np.angle(cross.sum(axis=2)))).max() < 1.5
    # The source has a power of 0.01, and each channel's filter passes nine tenths of its share.
    assert np.abs(visibilities[:, 1].mean(axis=1)) == pytest.approx([0.009] * 8, rel=0.05)


def test_from_a_file(program):
    captures = [{"sample_start": 0, "frequency": CENTER}]
    program.write("in.sigmf-meta", make.sigmf("ci8", captures, sample_rate=RATE, num_channels=4))
    program.write("in.sigmf-data", received().tobytes())
    program.run(CONFIG, *FROM_FILE, *SMALLER, TO_NPY)
    assert_flat(program.load())
    assert "clipped" not in program.counts("bits")
    program.run(CONFIG, *FROM_FILE, *SMALLER, TO_NPY, "--set=vars.gain=4")
    assert program.counts("bits")["clipped"] > 0


@pytest.mark.parametrize("loss", [0, 0.1], ids=["whole", "lossy"])
def test_from_several_senders_of_spead(program, loss):
    lost = correlate_packets(program, loss, TO_NPY)
    assert program.counts("in/spead").get("packets_lost", 0) == lost
    assert_flat(program.load())
