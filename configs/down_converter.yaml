# A digital down-converter: takes one 250 kHz channel out of a 2 MHz band.
# The result is a SigMF recording centred on 100.3 MHz, with the wanted tone 10 kHz above that.
#
# A narrower channel needs a longer filter. This keeps one frame in 32:
#   pipeline configs/down_converter.yaml --set vars.down=32 --set vars.lowpass=25kHz --set vars.taps=511 --set vars.frames=100M
vars: {down: 8, lowpass: 100 kHz, taps: 127, frames: 1M}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    sample_rate: 2 MHz
    center_frequency: 100 MHz
    frames: ${frames}
    noise: 0.001
    tones:
      - {frequency: 310 kHz, amplitude: 0.1}   # wanted
      - {frequency: 520 kHz, amplitude: 0.7}   # a strong neighbour, which would alias to -30 kHz
  # Shift the channel, 300 kHz above the centre, down to zero.
  - {type: mix, frequency: -300 kHz}
  # Remove the rest, and keep one frame in eight. Only the frames that are kept are computed.
  - {type: fir, lowpass: "${lowpass}", length: "${taps}", down: "${down}"}
  - {name: out, type: file_sink, path: channel.sigmf-meta}
