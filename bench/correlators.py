"""`correlate` on the GPU, from a small array to a large one."""

from dataclasses import replace
from functools import partial

import real_sizes
from beams import correlate

TARGETS = {(16, 256): 220, (64, 256): 440, (256, 64): 316, (1024, 16): 91}
CASES = [
    *[replace(correlate("ci8", shape), target=target) for shape, target in TARGETS.items()],
    *[correlate(dtype, (256, 64)) for dtype in ("ci4", "ci16")],
    *[replace(correlate("cf32", shape), is_product=False) for shape in [(4, 1024), (64, 256), (256, 64)]],
]
HEAD = real_sizes.HEAD
measure = partial(real_sizes.measure, cases=CASES)
