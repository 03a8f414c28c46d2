# Draws waterfall.png: what four beams of a four-antenna array see. Each beam has only the transmitters in its direction.
# For a picture of a recording, two stages are enough: {type: file_source, path: ...} and {type: plot_sink, path: ...}.
stages:
  - name: in
    type: signal_source
    dtype: ci16
    channels: 4
    sample_rate: 2 MHz
    center_frequency: 434 MHz
    frames: 2Mi
    noise: 0.05
    tones:
      - {frequency: 250 kHz, amplitude: 0.02}
      - {frequency: -500 kHz, amplitude: 0.2, phase_step: 90, width: 60ms, period: 200ms}
      - {frequency: 600 kHz, amplitude: 0.2, phase_step: 180, width: 20us, period: 500us}
      - {frequency: -150 kHz, amplitude: 0.1, phase_step: 270, delay: 300ms, width: 400ms, period: 2s}
  - {type: fft, size: 512, window: hann, norm: forward}
  - {name: beams, type: matmul, weights: "${config_dir}/data/weights.npy", axis: 0}
  - {name: out, type: plot_sink, path: waterfall.png, title: Four beams}
