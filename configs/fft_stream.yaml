# Four antennas in, the spectra of four beams out: beams.npy has shape [time, beam, bin].
# The weights steer the beams to 0, 30, 90 and -30 degrees; they are numpy.fft.fft(numpy.eye(4)) / 4.
vars: {nfft: 1024}
stages:
  - {name: in, type: file_source, path: "${config_dir}/data/array.sigmf-meta"}
  - {type: h2d}
  - {type: fft, size: "${nfft}", window: hann}
  - {name: beams, type: matmul, weights: "${config_dir}/data/weights.npy", axis: 0}
  - {type: d2h}
  - {name: out, type: file_sink, path: beams.npy}
