# A pulse-Doppler radar at 3 GHz: a pulse of 4 us each millisecond, sampled at 1 MHz.
# One target is 45 km away (300 us there and back) and closing at 12.5 m/s (a Doppler shift of 250 Hz).
#
# targets.npy has a row of (time, index, power) for each cell that stands out. With the sizes below:
#   range = index // 64 * 150 m        speed = (index % 64 - 32) * 15.625 Hz * 0.05 m
#
# A map of 10,000 ranges of 15 m by 512 speeds, where range = index // 512 * 15 m.
# The pulse is still four samples long, and `ranges` are a millisecond's:
#   pipeline configs/radar.yaml --set vars.rate=10MHz --set vars.width=0.4us --set vars.ranges=10k --set vars.pulses=512 --set vars.frames=20.48M
vars: {rate: 1 MHz, width: 4us, ranges: 1000, pulses: 64, frames: 256k}
stages:
  - name: in
    type: signal_source
    dtype: ci16
    sample_rate: ${rate}
    center_frequency: 3 GHz
    frames: ${frames}
    noise: 0.1
    tones: [{frequency: 250 Hz, amplitude: 0.1, delay: 300us, width: "${width}", period: 1ms}]
  # The matched filter is the pulse, conjugated and reversed.
  - {name: matched, type: fir, taps: [1, 1, 1, 1]}
  # One frame for each pulse: [range]. With align, that holds after lost samples too.
  - {name: pulses, type: frame, size: "${ranges}", align: true}
  # An echo peaks at the filter's last tap, three cells late.
  - {name: ranges, type: slice, start: 3}
  # A spectrum over the pulses for each range: [range, Doppler].
  - {name: doppler, type: fft, size: "${pulses}", window: hann, shift: true}
  - {type: power}
  # Compare each cell with its neighbours in range, so that the noise level need not be known.
  - {type: detect, method: cfar, axis: 0, guard: 4, train: 64, threshold: 25}
  - {name: out, type: file_sink, path: targets.npy}
