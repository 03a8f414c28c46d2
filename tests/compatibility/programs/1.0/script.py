"""Uses the Python module, and prints what it gets back."""

import millrace
import numpy as np


@millrace.stage(dtype="f32", shape=[])
def loudest(frames, scale=1.0):
    return scale * abs(frames).max(axis=1)


stages = [
    {"type": "app_source", "dtype": np.complex64, "sample_rate": "8 kHz"},
    {"type": "fft", "size": 4},
    {"type": loudest, "scale": 2},
    {"name": "out", "type": "app_sink"},
]
with millrace.Pipeline(stages, set={"engine.backend": "cpu"}) as pipeline:
    source, sink = pipeline.source(), pipeline.sink("out")
    print(sink.dtype, sink.shape, sink.frame_rate, source.push(np.ones(4)))
    block = sink.borrow(1, timeout=100)
    print(block.position, np.array(block).tolist(), len(block.gaps), len(block.captures))
    del block
    source.feed([np.full(4, 2), np.full(5, 3)])
    print(sink.read_all().tolist(), sink.read())
    print(pipeline.wait()["status"], int(pipeline.statistic("fft", "leftover_frames")))

try:
    millrace.run([{"type": "fft"}])
except millrace.ConfigError as error:
    print("refused", isinstance(error, millrace.Error))
