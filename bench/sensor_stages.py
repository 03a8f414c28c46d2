"""The stages of receivers, radar and sensors on the GPU, each against the samples that the link could bring."""

import re
from collections.abc import Iterator
from dataclasses import replace

import beams
import filters
import light_stages
import radar
import real_sizes
from cases import Dtype
from harness import Bench
from table import Row

ROUNDS = 1
WANTED = r"`iir`, `c?f32`.* lowpass|`hilbert`|`demodulate`, `cf32`|`pfa`|`solve`"
CASES = [
    case for family in (filters, light_stages, radar, beams) for case in family.CASES if re.search(WANTED, case.work)
]


def measure(bench: Bench) -> Iterator[Row | real_sizes.CaseRow]:
    link = bench.link_rate()
    for case in CASES:
        for row in real_sizes.measure(replace(bench, rounds=ROUNDS, with_libraries=False), [case]):
            timed = Row(case.work, "GS/s", row.rates, "the link", [link / Dtype(case.dtype).bytes], 1)
            yield timed if row.rates and not row.failure else row
