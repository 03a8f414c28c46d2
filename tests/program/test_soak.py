"""A long live run with damaged input. `./dev test --all` runs it."""

import os
import random
import signal
import socket
import statistics
import time
from pathlib import Path

import numpy as np
import pytest
import receive
from program import SINK, noise, wait_until
from watch import Site

FRAMES_EACH = 4096
PACKETS = int(1.1 * 2**32) // FRAMES_EACH
PAYLOADS = noise((61, FRAMES_EACH, 2), np.int8)


def usage(process):
    """Resident KiB, descriptors and mappings."""
    folder = Path(f"/proc/{process.pid}")
    resident = int((folder / "statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") // 1024
    return resident, len(list((folder / "fd").iterdir())), len((folder / "maps").read_text().splitlines())


@pytest.mark.long
def test_a_soak_has_flat_memory_and_counters_that_add_up(program):
    seconds = float(os.environ.get("MILLRACE_SOAK_SECONDS", 1200 if program.backend == "cpu" else 180))
    source = {"name": "in", "type": "udp_source", "listen": 0, "protocol": "counter", "dtype": "ci8"}
    stages = [
        source | {"sample_rate": PACKETS * FRAMES_EACH / seconds, "buffer": "256MiB"},
        {"name": "sum", "type": "integrate", "count": "all", "op": "sum"},
        SINK,
        {"type": "fft", "from": "in", "size": 1024, "window": "hann"},
        {"type": "power"},
        {"name": "mean", "type": "integrate", "count": 256},
        {"name": "spectra", "type": "file_sink", "path": "spectra.npy", "roll_size": "4MiB"},
        {"type": "plot_sink", "from": "mean", "path": "waterfall.png"},
    ]
    process = program.start(
        stages, "--metrics=0", "--interval=1h", engine={"latency": "1s"}, env={"MILLRACE_POISON": "0"}
    )
    site = Site(process)
    port = program.port(process)
    wait_until(lambda: site.ask("/healthz")[0] == 200)

    rng = random.Random(0)
    payloads = [each.tobytes() for each in PAYLOADS]
    arrived = np.zeros(len(payloads), np.int64)
    damage = {"lost": 0, "duplicate": 0, "malformed": 0}
    samples = []
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.connect(("127.0.0.1", port))
        began = time.monotonic()
        for first in range(0, PACKETS, 16):
            numbers = list(range(first, min(first + 16, PACKETS)))
            harm = rng.randrange(40) if 0 < first < PACKETS - 32 else -1
            if harm == 0:
                damage["lost"] += 3
                del numbers[5:8]
            if harm == 1:
                numbers[3], numbers[9] = numbers[9], numbers[3]
            for number in numbers:
                sender.send(receive.counted(number, payloads[number % len(payloads)]))
                arrived[number % len(payloads)] += 1
            if harm == 2:
                damage["duplicate"] += 1
                sender.send(receive.counted(first, payloads[first % len(payloads)]))
            if harm == 3:
                damage["malformed"] += 1
                sender.send(b"runt")
            time.sleep(max(0, began + seconds * first / PACKETS - time.monotonic()))
            if first * 200 // PACKETS == len(samples):
                samples.append(usage(process))
                assert [site.ask(path)[0] for path in ("/metrics", "/healthz", "/page-data")] == [200] * 3
    wait_until(lambda: site.report()["stages"][0]["frames_out"] == PACKETS * FRAMES_EACH)
    process.send_signal(signal.SIGTERM)
    program.finish(process)

    counts = program.counts()
    assert counts == {f"packets_{kind}": count for kind, count in damage.items()} | {
        "packets_received": PACKETS - damage["lost"] + damage["duplicate"] + damage["malformed"],
        "network_drops": damage["lost"],
        "frames_filled": damage["lost"] * FRAMES_EACH,
    }
    assert program.stage("sum")["frames_in"] == PACKETS * FRAMES_EACH > 2**32
    assert program.load().tolist() == [(arrived @ PAYLOADS.sum(axis=1, dtype=np.int64)).tolist()]
    written = sum(len(np.load(path, "r")) for path in program.folder.glob("spectra_*.npy"))
    assert 256 * written + program.counts("mean").get("leftover_frames", 0) == PACKETS * FRAMES_EACH // 1024

    # The first quarter is for rings and pictures to fill.
    quarters = [[statistics.median(column) for column in zip(*samples[50 * i :][:50], strict=True)] for i in (1, 2, 3)]
    print(f"\n{program.backend}, {seconds} s: KiB, descriptors and mappings by quarter: {quarters}; {counts}")
    assert all(last - first <= room for first, last, room in zip(quarters[0], quarters[2], (8192, 2, 8), strict=True))
