# A digital down-converter: takes one 250 kHz channel out of a 2 MHz band.
# The result is a SigMF recording centred on 100.3 MHz, with the wanted tone 10 kHz above that.
stages:
  - name: in
    type: signal_source
    dtype: ci16
    sample_rate: 2 MHz
    center_frequency: 100 MHz
    frames: 1M
    noise: 0.001
    tones:
      - {frequency: 310 kHz, amplitude: 0.1}   # wanted
      - {frequency: 520 kHz, amplitude: 0.7}   # a strong neighbour, which would alias to -30 kHz
  # Shift the channel, 300 kHz above the centre, down to zero.
  - {type: mix, frequency: -300 kHz}
  # Remove the rest, and keep one frame in eight. Only the frames that are kept are computed.
  - {type: fir, lowpass: 100 kHz, length: 127, down: 8}
  - {name: out, type: file_sink, path: channel.sigmf-meta}
