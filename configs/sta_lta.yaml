# STA/LTA: each channel's mean power over about `sta`, divided by that over about `lta`. It is near 1 in steady noise
# of any level, and rises at an onset. A channel's first `settle` of samples, in which a filter in front still rings, is
# left out, and the result is 0 until `sta` after that. Missing values give 0, and count for nothing. It is a part for
# other configs:
#   - {include: sta_lta.yaml, vars: {sta: 1 s, lta: 30 s}}
#   - {type: detect, threshold: 4}
vars: {sta: 0.5 s, lta: 10 s, settle: 1 s}
stages:
  # `0 * x` keeps a NaN, which iir then passes over. So `age` rises towards 1 only with samples that are there.
  - {name: there, type: map, expr: 1 + 0 * abs(x)}
  - {name: age, type: iir, lowpass: "${1 / (6.283185307179586 * lta)}", order: 1, recovery: 0}
  - {name: ones, type: map, expr: "(x >= 1 - exp(-settle / lta)) + 0 * x", constants: {settle: "${settle}", lta: "${lta}"}}
  - {name: power, type: map, from: [input, ones], expr: abs(x) ** 2 * y}
  - {name: short, type: iir, lowpass: "${1 / (6.283185307179586 * sta)}", order: 1, loss_recovery: 0}
  # Without `recovery`, a jump in time would keep detect from searching for seven times `lta`.
  - {name: long, type: iir, from: power, lowpass: "${1 / (6.283185307179586 * lta)}", order: 1, loss_recovery: 0, recovery: "${sta}"}
  # Both means start from 0. The same means of ones are the shares of their true values that they have reached.
  - {name: short_share, type: iir, from: ones, lowpass: "${1 / (6.283185307179586 * sta)}", order: 1, recovery: 0}
  - {name: long_share, type: iir, from: ones, lowpass: "${1 / (6.283185307179586 * lta)}", order: 1, recovery: 0}
  - {name: ratio, type: map, from: [short, long, short_share, long_share], expr: "where(z > 0.632 and y > 0, x / y * w / z, 0)"}
