# An FMCW radar such as TI's at 77 GHz. targets.csv has a row for each target in each dwell, with its range in m and its
# speed in m/s, which is positive away from the radar. targets.png has the peaks of the range-Doppler map.
# As it is, it sees a wall at 5.9 m, and targets at 11.7 m and +5.1 m/s, and at 29.3 m and -10.1 m/s.
#
# From a DCA1000's packets, and from a file that it has recorded:
#   pipeline configs/fmcw_radar.yaml --set in.include=sources/dca1000.yaml
#   pipeline configs/fmcw_radar.yaml --set in.include=sources/dca1000_file.yaml --set in/file.path=adc_data.bin
# `chirps` is the number of chirps in a dwell, all from one transmitter.
vars: {chirps: 128, antennas: 4, samples: 256, adc_rate: 10 MHz, slope: "${30 MHz / 1us}", chirp_period: 60us, dwell_rate: 25 Hz,
       carrier: 77 GHz, c: "${299792458 / 1s}",  # The carrier is the middle of the sampled sweep.
       range_step: "${c * adc_rate / (2 * slope * samples)}", speed_span: "${c * 1s / (2 * carrier * chirp_period)}"}
stages:
  - {name: in, include: sources/fmcw_echoes.yaml}
  - {name: ranges, type: fft, axis: 2, window: hann}
  - {name: speeds, type: fft, axis: 0, window: hann}
  - {type: power}
  - {type: reduce, axis: 1, op: mean}
  - name: cells
    type: label
    axes:
      - {name: speed, unit: m/s, step: "${speed_span / chirps}", period: "${speed_span}"}
      - {name: range, unit: m, step: "${range_step}"}
  # The window puts all that stands still into three speeds: the first two and the last.
  - {name: moving, type: slice, axis: speed, start: 2, stop: -1}
  # Noise alone gives a false target a few times an hour.
  - {type: detect, method: cfar, axis: [speed, range], wrap: [speed, range], guard: 2, train: 8, pfa: 1e-9, looks: "${antennas}"}
  - {name: targets, type: cluster, gap: 0, wrap: [speed, range]}
  - {name: out, type: file_sink, path: targets.csv}
  - {name: peaks, type: integrate, from: cells, op: max, count: 100, tail: keep}
  - {name: picture, type: plot_sink, kind: image, op: max, path: targets.png}
