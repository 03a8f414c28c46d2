# Makes the recording that fft_stream.yaml reads: four antennas in a line, half a wavelength apart.
# One tone arrives from straight ahead, and a weaker one from 30 degrees off it.
stages:
  - type: signal_source
    dtype: ci16
    channels: 4
    sample_rate: 2 MHz
    center_frequency: 1420 MHz
    frames: 32Ki
    noise: 0.05
    tones:
      - {frequency: 250 kHz, amplitude: 0.4}
      - {frequency: -500 kHz, amplitude: 0.2, phase_step: 90}
  - {name: out, type: file_sink, path: "${config_dir}/data/array.sigmf-meta"}
