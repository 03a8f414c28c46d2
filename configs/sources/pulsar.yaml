# Two seconds of a telescope's voltages for pulsar.yaml: a polarised pulse at phase 0.3 and a weaker one at 0.7, in noise.
vars: {rate: 2 MHz}
stages:
  - {name: sky, type: signal_source, channels: 2, sample_rate: "${rate}", center_frequency: 327 MHz, frames: "${rate * 2 s}", noise: 0.1, seed: 1}
  - {type: matmul, weights: [[1, 0], [0.5-0.25j, 0.3]]}
  - type: map
    expr: x * (exp(-((t / p % 1 - 0.3) / 0.02) ** 2) + 0.6 * exp(-((t / p % 1 - 0.7) / 0.03) ** 2))
    constants: {p: "${period}"}
  - {name: dispersed, type: dechirp, dm: "${-dm}"}
  - {name: receiver, type: signal_source, channels: 2, sample_rate: "${rate}", center_frequency: 327 MHz, frames: "${rate * 2 s}", noise: 0.1}
  - {type: map, from: [dispersed, receiver], expr: x + y}
  - {type: convert, to: ci8}
