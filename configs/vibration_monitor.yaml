# A vibration monitor. density.csv is each channel's spectral density, as scipy.signal.welch(detrend=False) gives it.
# Missing values are left out of that and of the trigger.
# Where the STA/LTA of the band from `low` to `high` passes `threshold`, events.csv gets a row, and events.sigmf-meta
# the raw samples, with `before` and `after` round them. It also draws density.png, trigger.png and events.png.
#
# From a CSV file with a column of times, and from HDF5:
#   pipeline configs/vibration_monitor.yaml --set in.include=sources/file.yaml --set in/file.path=in.csv
#   pipeline configs/vibration_monitor.yaml --set in.include=sources/file.yaml --set in/file.path=in.h5 --set in/file.dataset=acceleration --set in/file.sample_rate=2kHz
vars: {low: 10 Hz, high: 400 Hz, nfft: 1024, sta: 0.1 s, lta: 10 s, threshold: 4, before: 2 s, after: 1 s}
stages:
  - {name: in, include: sources/accelerometer.yaml}
  - {type: fft, size: "${nfft}", hop: "${nfft / 2}", window: hann, scaling: density}
  - {type: power}
  # A NaN in a segment makes its whole spectrum NaN, so this is the mean of the others.
  - {name: finite, type: map, expr: "where(0 * x == 0, x, 0)"}
  - {name: mean, type: integrate, count: all}
  - {name: is_finite, type: map, from: power, expr: 0 * x == 0}
  - {name: share, type: integrate, count: all}
  - {name: density, type: map, from: [mean, share], expr: x / y}
  - {type: file_sink, path: density.csv}
  - {type: plot_sink, from: power, kind: spectrum, path: density.png, title: "Spectral density, in dB/Hz"}
  - {name: band, type: iir, from: in, bandpass: ["${low}", "${high}"], loss_recovery: 0}
  # The band-pass starts from rest, so a steady level makes it ring at first.
  - {name: trigger, include: sta_lta.yaml, vars: {sta: "${sta}", lta: "${lta}", settle: "${8 / low + 8 / (high - low)}"}}
  - {type: plot_sink, kind: line, path: trigger.png, title: STA/LTA}
  - {type: detect, from: trigger, threshold: "${threshold}"}
  # Triggers within half a second, on any channels, are one event.
  - {name: events, type: cluster, gap: 0.5 s, reach: 1000}
  - {type: file_sink, path: events.csv}
  - {name: kept, type: gate, from: [in, events], before: "${before}", after: "${after}"}
  - {name: out, type: file_sink, from: [kept, events], path: events.sigmf-meta}
  - {type: plot_sink, from: kept, kind: line, path: events.png}
