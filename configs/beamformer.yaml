# A beamformer: eight antennas in a line, half a wavelength apart, look in eight directions at once.
# A wave from angle A reaches each antenna 180 * sin(A) degrees of phase after the last.
# beam_power.npy is [time, beam], and beam b looks at asin((b - 4) / 4): the source is in beam 6, at 30 degrees.
stages:
  - name: in
    type: signal_source
    dtype: ci16
    channels: 8
    sample_rate: 1 MHz
    frames: 100k
    noise: 0.1
    tones: [{frequency: 50 kHz, amplitude: 0.1, phase_step: 90}]
  # Each row of the weights undoes one direction's phases and averages the antennas. They are
  # exp(-1j * pi * outer((arange(8) - 4) / 4, arange(8))) / 8 in NumPy. For a wide band, put an fft
  # in front and give weights of shape [bins, beams, antennas], with axis: 0.
  - {name: beams, type: matmul, weights: "${config_dir}/data/steering.npy"}
  - {type: power}
  - {type: integrate, count: 10k}
  - {name: out, type: file_sink, path: beam_power.npy}
