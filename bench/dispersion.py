"""The filterbank that the benchmarks of dedispersion take: 4096 channels of 64 us, from 1600 MHz down to 1200 MHz."""

import numpy as np
from harness import Array, Stage

CHANNELS, TRIALS, MAX_DM, RATE = 4096, 1024, 1000, 15625
ADDITIONS_PER_FRAME = CHANNELS * TRIALS
STEP = 400e6 / CHANNELS
DESCRIPTION: Stage = {
    "dtype": "u8",
    "channels": CHANNELS,
    "sample_rate": RATE,
    "axes": [{"name": "frequency", "unit": "Hz", "origin": 1600e6, "step": -STEP}],
}
DEDISPERSE: Stage = {"type": "dedisperse", "dm": {"start": 0, "stop": MAX_DM, "step": MAX_DM / (TRIALS - 1)}}
DMS = np.linspace(0, MAX_DM, TRIALS)
# For each trial and channel, in frames.
DELAYS = np.rint(4148.808 * RATE * np.outer(DMS, (1600 - np.arange(CHANNELS) * STEP / 1e6) ** -2 - 1600.0**-2)).astype(
    int
)


def verify_exact(found: Array, position: int, repeated: Array) -> None:
    """Checks the first and last of some results, which start at `position` of a stream that repeats these frames."""
    for frame in (0, len(found) - 1):
        terms = repeated[(position + frame + DELAYS) % len(repeated), np.arange(CHANNELS)]
        if not np.array_equal(found[frame], terms.sum(axis=1)):
            raise SystemExit("the output of dedisperse is wrong")
