# Flags interference in spectra of power by its spectral kurtosis. Over each run of `count` frames, a channel becomes 0 if
# its kurtosis is more than `sigmas` deviations from the median of all channels, on a logarithmic scale. That needs no
# knowledge of how many powers went into each value. The result is f32. It is a part for other configs:
#   - {include: spectral_kurtosis.yaml, vars: {count: 1024}}
vars: {count: 4096, sigmas: 5}
stages:
  - {name: values, type: convert, to: f32, scale: 1, offset: 0}
  - {name: mean, type: integrate, count: "${count}", tail: keep}
  - {name: squares, type: power, from: values}
  - {name: mean_square, type: integrate, count: "${count}", tail: keep}
  # The estimator is M S2 / S1^2 - 1, but for a factor that all channels share. One that is constant or NaN gets -50.
  - {name: kurtosis, type: map, from: [mean, mean_square], expr: "where(y > x * x, log(min(y / (x * x) - 1, 1e20)), -50)"}
  - {name: all, type: reshape, shape: [-1]}
  - {name: usual, type: reduce, op: median}
  # If most channels are constant, there is nothing to compare the others with.
  - {name: distance, type: map, from: [kurtosis, usual], expr: "where(y > -50, abs(x - y), 0)"}
  - {name: all_distances, type: reshape, shape: [-1]}
  - {name: spread, type: reduce, op: median}
  # A few channels may agree by chance, but noise gives a deviation of at least sqrt(2 / count).
  - name: is_clean
    type: map
    from: [distance, spread]
    expr: x <= sigmas * max(1.4826 * y, sqrt(2 / count))
    constants: {sigmas: "${sigmas}", count: "${count}"}
  - {name: flagged, type: map, from: [values, is_clean], expr: "where(y > 0, x, 0)"}
