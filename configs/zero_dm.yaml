# The zero-DM filter, for spectra that come from normalize: takes the mean of each frame out of it. That removes interference
# and drifts that are the same across the band. Values that are 0 have been flagged or lost; they stay so, and do not count.
# `strength` is the part of the mean that goes. It is a part for other configs:
#   - {include: zero_dm.yaml}
vars: {strength: 1}
stages:
  - {name: all, type: reshape, shape: [-1]}
  - {name: total, type: reduce}
  - {name: is_used, type: map, from: all, expr: x != 0}
  - {name: terms, type: reduce}
  - name: filtered
    type: map
    from: [input, total, terms]
    expr: "where(x != 0, x - strength * y / z, 0)"
    constants: {strength: "${strength}"}
