# Automatic gain control: brings each channel, real or complex, to an RMS of `level`. It follows a change in about `tau`.
# The gain is at most `max_gain`, and never takes a sample beyond 1. It is a part for other configs:
#   - {include: agc.yaml, vars: {tau: 10 ms}}
vars: {level: 0.25, tau: 100 ms, max_gain: 1e5}
stages:
  - {type: power}
  - {name: mean, type: iir, lowpass: "${1 / (6.283185307179586 * tau)}", order: 1, recovery: "${tau}"}
  # The mean starts from 0. The same mean of ones is the share of its true value that it has reached.
  # `0 * x` keeps a NaN, so that both pass over it.
  - {name: ones, type: map, from: power, expr: 1 + 0 * x}
  - {name: share, type: iir, lowpass: "${1 / (6.283185307179586 * tau)}", order: 1, recovery: "${tau}"}
  - type: map
    from: [input, mean, share]
    expr: x * min(level * sqrt(z / max(y, 1e-37)), min(max_gain, 1 / abs(x)))
    constants: {level: "${level}", max_gain: "${max_gain}"}
