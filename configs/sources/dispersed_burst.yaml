# Eight seconds of a filterbank for burst_search.yaml, of 256 channels from 1600 MHz down to 1202 MHz. A burst of 4 ms at
# a DM of 500, with an S/N of 20, reaches the top of the band at 3 s. A transmitter at 1300 MHz sends five pulses a second.
stages:
  - type: signal_source
    dtype: f32
    channels: 256
    axes: [{name: frequency, unit: Hz, origin: 1600 MHz, step: -1.5625 MHz}]
    sample_rate: 1 kHz
    start_time: 2024-01-01T12:00:00Z
    frames: 8192
    noise: 1
  - type: map
    expr: >-
      100 + 8 * (x
      + snr / sqrt(256 * 4) * (abs(t - 3.0015 - 4148.808e12 * dm * (frequency ** -2 - 1600e6 ** -2)) < 0.002)
      + 12 * (abs(frequency - 1300e6) < 10e6) * (t % 0.2 < 0.01))
    constants: {snr: 20, dm: 500}
    to: u8
