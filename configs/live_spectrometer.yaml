# A spectrometer on UDP packets that start with a 64-bit packet number. Ctrl-C ends it.
# To try it, run udp_sender.yaml in another terminal. For a digitiser, listen on the address of its network card.
stages:
  - {name: in, type: udp_source, listen: 5000, protocol: counter, dtype: ci16, sample_rate: 2 MHz, center_frequency: 1420 MHz}
  - {type: fft, size: 4096, window: hann, shift: true}
  - {type: power}
  - {name: mean, type: integrate, count: 256}
  - {name: out, type: file_sink, path: spectrum.npy}
  - {type: plot_sink, from: mean, path: spectrum.png}
