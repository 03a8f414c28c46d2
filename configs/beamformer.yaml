# A beamformer: eight antennas in a line, half a wavelength apart, look in eight directions at once.
# A wave from angle A reaches each antenna 180 * sin(A) degrees of phase after the last.
# beam_power.npy is [time, beam], and beam b looks at asin((b - 4) / 4): the source is in beam 6, at 30 degrees.
#
# With 64 antennas and 256 beams, the source is in beam 192:
#   python3 -c "import numpy as np; np.save('256.npy', np.exp(-1j * np.pi * np.outer(np.arange(256) / 128 - 1, np.arange(64))) / 64)"
#   pipeline configs/beamformer.yaml --set vars.antennas=64 --set vars.weights=256.npy --set vars.frames=1M
vars: {antennas: 8, weights: "${config_dir}/data/steering.npy", count: 10k, frames: 100k}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    channels: ${antennas}
    sample_rate: 1 MHz
    frames: ${frames}
    noise: 0.1
    tones: [{frequency: 50 kHz, amplitude: 0.1, phase_step: 90}]
  # Each row of the weights undoes one direction's phases and averages the antennas. They are
  # exp(-1j * pi * outer((arange(8) - 4) / 4, arange(8))) / 8 in NumPy. For a wide band, put an fft
  # in front and give weights of shape [bins, beams, antennas], with axis: 0.
  - {name: beams, type: matmul, weights: "${weights}"}
  - {type: power}
  - {type: integrate, count: "${count}"}
  - {name: out, type: file_sink, path: beam_power.npy}
