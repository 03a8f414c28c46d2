# A polyphase channeliser: splits a band into 64 channels of 100 kHz, all at once.
# Unlike the bins of a plain FFT they are flat on top and steep at the sides, so the weak tone survives
# three channels from one that is 50 dB stronger. channels.npy is [time, channel], and channel 32 is the centre.
#
# At the size of a radio telescope's channeliser:
#   pipeline configs/channeliser.yaml --set vars.channels=4096 --set vars.taps=16 --set vars.frames=16Mi
vars: {channels: 64, taps: 8, frames: 640k}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    sample_rate: 6.4 MHz
    frames: ${frames}
    noise: 0.0002
    tones:
      - {frequency: 1.02 MHz, amplitude: 0.8}     # 20 kHz above the middle of channel 42
      - {frequency: 1.3 MHz, amplitude: 0.0025}   # channel 45
  - {type: pfb, channels: "${channels}", taps: "${taps}", shift: true}
  - {name: out, type: file_sink, path: channels.npy}
