# Ten dwells for fmcw_radar.yaml, with a wall and two targets.
stages:
  - name: echoes
    type: signal_source
    dtype: ci16
    shape: ["${chirps}", "${antennas}", "${samples}"]
    sample_rate: ${dwell_rate}
    frames: 10
    noise: 0.02
    tones: [{amplitude: 0.3, phase_step: 42.1875}, {amplitude: 0.01, phase_step: 84.43}, {amplitude: 0.002, phase_step: 210.8276}]
