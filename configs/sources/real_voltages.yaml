# Real samples for pulsar.yaml, with the two polarisations of each channel side by side, as VLBI stations record VDIF.
# `first_edge` is the sky frequency of the first channel's 0 Hz, and `channel_step` is how far the next one's is from it.
#   --set in.include=sources/real_voltages.yaml --set in/file.path=in.vdif --set vars.first_edge=1626MHz --set vars.channel_step=16MHz
stages:
  - {name: file, type: file_source}
  - {type: reshape, shape: [-1, 2]}
  - {type: transpose}
  - {type: label, axes: [polarisation, {name: frequency, unit: Hz, origin: "${first_edge}", step: "${channel_step}"}]}
  - {type: hilbert}
