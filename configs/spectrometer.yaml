# A spectrometer: averaging finds a tone that is 20 dB below the noise in each sample.
# spectrum.npy is [time, bin] in dB. Bin k is (k - 2048) * 2 kHz from the centre, so the tone is in bin 2548.
# For a recording, replace the first stage with {name: in, type: file_source, path: ...}.
#
# A million bins, as for narrow spectral lines:
#   pipeline configs/spectrometer.yaml --set vars.nfft=1Mi --set vars.count=64 --set vars.frames=256Mi
vars: {nfft: 4096, count: 1024, frames: 8Mi}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    sample_rate: 8.192 MHz
    center_frequency: 1420 MHz
    frames: ${frames}
    noise: 0.1
    tones: [{frequency: 1 MHz, amplitude: 0.01}]
  # The window keeps strong signals from leaking; shift puts the centre frequency in the middle.
  - {type: fft, size: "${nfft}", window: hann, shift: true}
  - {type: power}
  # Average power, and only then take the logarithm.
  - {type: integrate, count: "${count}"}
  - {name: db, type: map, expr: "10 * log10(x)"}
  - {name: out, type: file_sink, path: spectrum.npy}
