# Sends a tone in noise, in real time, to live_spectrometer.yaml or recorder.yaml. Ctrl-C ends it.
stages:
  - {name: in, type: signal_source, dtype: ci16, sample_rate: 2 MHz, noise: 0.1, tones: [{frequency: 300 kHz, amplitude: 0.05}]}
  - {name: out, type: udp_sink, connect: 5000, protocol: counter}
