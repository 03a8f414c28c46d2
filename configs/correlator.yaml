# An FX correlator: channelise each antenna (F), then multiply every pair and average (X).
# Each antenna's own noise averages away, and what they share is left, with the phase between them.
# visibilities.npy is [time, antenna, antenna, channel]. In channel 192, pair (i, j) has a phase of 40 * (i - j) degrees.
stages:
  - name: in
    type: signal_source
    dtype: ci16
    channels: 4
    sample_rate: 2.56 MHz
    frames: 513Ki
    noise: 0.1
    tones: [{frequency: 640 kHz, amplitude: 0.02, phase_step: 40}]
  - {type: pfb, channels: 256, taps: 5, shift: true}
  - {type: correlate, axis: 0, count: 1024}
  - {name: out, type: file_sink, path: visibilities.npy}
