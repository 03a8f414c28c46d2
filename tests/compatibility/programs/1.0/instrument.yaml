# Every engine key, and every stage that computes, mostly with its defaults.
vars: {size: 16}
engine:
  backend: auto
  device: 0
  streams: auto
  threads: auto
  block: 4KiB
  latency: 100ms
  memory: pinned
  graphs: auto
  fuse: true
  watchdog: 10s
  on_stall: warn
  distribute: none
plugin_dirs: ["${config_dir}"]
stages:
  - {name: in, type: file_source, path: "${config_dir}/stored/array.sigmf-meta", repeat: 2, rank: 0}
  - {type: h2d}
  - {name: spectra, type: fft, size: "${size}", window: hann}
  - {type: matmul, weights: [[1, 1j], [0.5, -1]], axis: 0}
  - {type: power}
  - {name: mean, type: integrate, count: 3}
  - {type: d2h}
  - {name: out, type: file_sink, path: beams.npy, overflow: wait}
  - {type: correlate, from: spectra, count: all}
  - {type: file_sink, path: products.npy}
  - {type: mix, from: h2d, frequency: -1 kHz}
  - {type: fir, lowpass: 1 kHz, length: 15, down: 4}
  - {type: file_sink, path: narrow.npy}
  - {type: pfb, from: h2d, channels: 8, shift: true}
  - {type: transpose}
  - {type: slice, axis: 0, start: 1, step: 2}
  - {type: reduce}
  - {type: map, expr: "gain * abs(x)", constants: {gain: 2}}
  - {type: file_sink, path: channels.npy}
  - {type: signal_source, dtype: f32, sample_rate: 8 kHz, tones: [1 kHz], noise: 0.1, seed: 3, frames: 64}
  - {type: convert, to: i16, scale: 1000}
  - {type: frame, size: 8}
  - {type: detect, threshold: 0.026}
  - {type: file_sink, path: events.npy}
