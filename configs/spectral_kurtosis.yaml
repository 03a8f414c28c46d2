# Flags interference in spectra of power by its spectral kurtosis. Over each run of `count` frames, a channel becomes 0 if
# its kurtosis is more than `sigmas` deviations from the median of all channels, on a logarithmic scale. That needs no
# knowledge of how many powers went into each value. What is brief, and in at least `broad` of the channels, may be a bright
# burst, and stays. `count` is a multiple of 8, and the result is f32. It is a part for other configs:
#   - {include: spectral_kurtosis.yaml, vars: {count: 1024}}
vars:
  count: 4096
  sigmas: 5
  broad: 0.1
  # The estimator is M S2 / S1^2 - 1, but for a factor that all channels share. One that is constant or NaN gets -50.
  estimator: "where(y > x * x, log(min(y / (x * x) - 1, 1e20)), -50)"
stages:
  - {name: values, type: convert, to: f32, scale: 1, offset: 0}
  - {name: mean, type: integrate, count: "${count}", tail: keep}
  - {name: squares, type: power, from: values}
  - {name: mean_square, type: integrate, count: "${count}", tail: keep}
  - {name: kurtosis, type: map, from: [mean, mean_square], expr: "${estimator}"}
  - {name: all, type: reshape, shape: [-1]}
  - {name: usual, type: reduce, op: median}
  # If most channels are constant, there is nothing to compare the others with.
  - {name: distance, type: map, from: [kurtosis, usual], expr: "where(y > -50, abs(x - y), 0)"}
  - {name: all_distances, type: reshape, shape: [-1]}
  - {name: spread, type: reduce, op: median}
  # A few channels may agree by chance, but noise gives a deviation of at least sqrt(2 / count).
  - {name: limit, type: map, expr: "sigmas * max(1.4826 * x, sqrt(2 / count))", constants: {sigmas: "${sigmas}", count: "${count}"}}
  # What is brief shows in one or two eighths of its run.
  - {name: part_mean, type: integrate, from: values, count: "${count / 8}", tail: keep}
  - {name: part_mean_square, type: integrate, from: squares, count: "${count / 8}", tail: keep}
  - {name: part_kurtosis, type: map, from: [part_mean, part_mean_square], expr: "${estimator}"}
  - {name: is_high, type: map, from: [part_kurtosis, usual, limit], expr: x - y > sqrt(8) * z}
  - {name: high_parts, type: integrate, op: sum, count: 8, tail: keep}
  - {name: is_brief, type: map, from: [kurtosis, usual, high_parts], expr: x > y and z > 0 and z < 3}
  - {name: all_brief, type: reshape, shape: [-1]}
  - {name: share, type: reduce, op: mean}
  - {name: is_clean, type: map, from: [distance, limit, is_brief, share], expr: x <= y or (z > 0 and w >= broad), constants: {broad: "${broad}"}}
  - {name: flagged, type: map, from: [values, is_clean], expr: "where(y > 0, x, 0)"}
