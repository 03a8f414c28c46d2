vars: {frames: 1001}
engine: {block: 256B}
stages:
  - {name: in, type: ramp, frames: "${frames}", rate: 2 kHz}
  - {type: smooth}
  - {type: running, gain: 2}
  - {type: file_sink, path: running.npy}
  - {type: peak, from: in}
  - {type: sift, level: 100, side: below}
  - {type: file_sink, path: peaks.npy}
  - {type: power, from: in, place: cpu}
  - {type: half}
  - {type: negate}
  - {type: butterfly, from: [negate, in]}
  - {type: file_sink, path: sums.npy}
  - {type: file_sink, from: butterfly.1, path: differences.npy}
  - {type: half, from: in}
  - {type: fft, size: 8, place: cpu}
  - {type: file_sink, path: spectra.npy}
  - {type: feed, values: [1, 0, 0, 4.5]}
  - {type: tally, path: tally.txt}
