# An FX correlator that tracks a source: it takes out each antenna's delay and fringe, channelises (F), rounds to 8 bits,
# and averages the product of every pair (X). visibilities.uvh5 is for pyuvdata. As it is, it sees a point source just where
# it is pointed, so every baseline has a phase of 0.
#
# From four antennas that send SPEAD, and from a recording:
#   pipeline configs/fx_correlator.yaml --set in.include=sources/spead.yaml --set in/spead.listen=0.0.0.0:7148 --set in/spead.start_time=2024-01-01T12:00:00Z
#   pipeline configs/fx_correlator.yaml --set in.include=sources/file.yaml --set in/file.path=in.sigmf-meta
# With a `gain` of 1, channels have about the RMS that the samples had. It suits samples whose RMS is 5% to 35% of full scale.
vars: {channels: 128, taps: 8, count: 1024, gain: 1}
stages:
  - {name: in, include: sources/point_source.yaml}
  - name: array
    type: label
    meta:
      telescope: Example array
      location: [21.44, -30.71, 1050]
      antennas:
        - {name: A1, east: 0, north: 0, up: 0}
        - {name: A2, east: 900, north: 300, up: 2}
        - {name: A3, east: -2100, north: 1700, up: -5}
        - {name: A4, east: 3200, north: -2600, up: 8}
      source: PKS B1934-638
      ra: "19:39:25.03"
      dec: "-63:42:45.6"
      phased: true
  # How late that source's signal reaches each antenna at the stream's start, and how fast that changes.
  - type: pfb
    channels: ${channels}
    taps: ${taps}
    shift: true
    delays: [0, 695.4321 ns, 2744.856 ns, -4201.029 ns]
    delay_rates: [0, 9.8419e-11, -2.1423e-10, 3.2639e-10]
  - {name: bits, type: map, expr: "x * gain * (128 / sqrt(${channels}))", constants: {gain: "${gain}"}, to: ci8}
  - {type: correlate, count: "${count}", baselines: triangle}
  - {name: out, type: file_sink, path: visibilities.uvh5}
