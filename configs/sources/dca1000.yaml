# The packets of TI's DCA1000, for fmcw_radar.yaml. It takes any parameter of udp_source:
#   --set in.include=sources/dca1000.yaml --set in/udp.listen=192.168.33.31:4098
stages:
  - name: udp
    type: udp_source
    listen: 192.168.33.30:4098
    protocol: counter
    counter: {offset: 4, bytes: 6, endian: little, counts: bytes}
    dtype: ci16
    iq_order: iiqq
    shape: ["${chirps}", "${antennas}", "${samples}"]
    sample_rate: ${dwell_rate}
