# What TI's DCA1000 has recorded, with no packet headers, for fmcw_radar.yaml. It takes any parameter of file_source:
#   --set in.include=sources/dca1000_file.yaml --set in/file.path=adc_data.bin
stages:
  - name: file
    type: file_source
    format: raw
    dtype: ci16
    iq_order: iiqq
    shape: ["${chirps}", "${antennas}", "${samples}"]
    sample_rate: ${dwell_rate}
