"""The live page's rows, when the stream is retuned."""

import json

import numpy as np
import pytest
from program import wait_until
from watch import Site


def test_every_row_is_served_under_the_frequencies_that_it_was_made_at(cpu):
    tone, centres, length = 100.125e6, [100e6, 100.25e6], 1 << 16
    samples = np.concatenate([np.exp(2j * np.pi * (tone - centre) / 1e6 * np.arange(length)) for centre in centres])
    cpu.write("in.sigmf-data", samples.astype(np.complex64).tobytes())
    meta = {
        "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e6, "core:version": "1.0.0"},
        "captures": [{"core:sample_start": i * length, "core:frequency": centre} for i, centre in enumerate(centres)],
    }
    source = {"type": "file_source", "path": cpu.write("in.sigmf-meta", json.dumps(meta).encode()), "repeat": "forever"}
    site = Site(cpu.start([source, {"type": "plot_sink", "path": "out.png", "size": 64}], "--metrics=0"))
    bands = set()

    def has_seen_both():
        for picture in json.loads(site.ask("/page-data")[1])["pictures"]:
            low, high = picture["about"]["low"], picture["about"]["high"]
            bands.add(low)
            for row in picture["rows"]:
                peak = np.nanargmax(np.array(row["levels"], float))
                assert low + (peak + 0.5) / 64 * (high - low) == pytest.approx(tone, abs=1)
        return len(bands) == 2

    wait_until(has_seen_both)
