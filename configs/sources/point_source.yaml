# A second from four antennas, for fx_correlator.yaml. Each has its own noise, and all see one source that fills most of
# the band. It reaches each `delay + rate * t` late, as the Earth turns.
stages:
  - {type: signal_source, channels: 4, axes: [antenna], sample_rate: 1 MHz, center_frequency: 1.4 GHz,
     start_time: "2024-01-01T12:00:00Z", frames: 1049472, noise: 0.15}
  - name: sky
    type: map
    expr: x + 0.1 * exp(200j * sin(2 * pi * 2e3 * (t - delay - rate * t)) - 2j * pi * 1.4e9 * (delay + rate * t))
    constants:
      delay: [0, 6.954321e-7, 2.744856e-6, -4.201029e-6]
      rate: [0, 9.8419e-11, -2.1423e-10, 3.2639e-10]
  - {type: convert, to: ci8}
