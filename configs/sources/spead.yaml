# Four antennas that send SPEAD to one port, in place of a config's generated signal. Item 0x4101 has the antenna's number,
# and 0x1600 a count of samples that they share. It takes any parameter of udp_source:
#   --set in.include=sources/spead.yaml --set in/spead.listen=0.0.0.0:7148 --set in/spead.sample_rate=10MHz
stages:
  - name: spead
    type: udp_source
    listen: 7148
    protocol: spead
    items: {data: 0x4300, time: 0x1600, stream: 0x4101}
    streams: [0, 1, 2, 3]
    dtype: ci8
    sample_rate: 1 MHz
    center_frequency: 1.4 GHz
