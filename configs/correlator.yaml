# An FX correlator: channelise each antenna (F), then multiply every pair and average (X).
# Each antenna's own noise averages away, and what they share is left, with the phase between them.
# visibilities.npy is [time, antenna, antenna, channel]. In channel 192, pair (i, j) has a phase of 40 * (i - j) degrees.
#
# At the size of an array of 64 dishes:
#   pipeline configs/correlator.yaml --set vars.antennas=64 --set vars.channels=1024 --set vars.frames=2052Ki
vars: {antennas: 4, channels: 256, taps: 5, count: 1024, frames: 513Ki}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    channels: ${antennas}
    sample_rate: 2.56 MHz
    frames: ${frames}
    noise: 0.1
    tones: [{frequency: 640 kHz, amplitude: 0.02, phase_step: 40}]
  - {type: pfb, channels: "${channels}", taps: "${taps}", shift: true}
  - {type: correlate, axis: 0, count: "${count}"}
  - {name: out, type: file_sink, path: visibilities.npy}
