# fft_stream.yaml, fed from a socket. Start it, then send it the same recording from bash:
#   cat configs/data/array.sigmf-data > /dev/tcp/127.0.0.1/5600
vars: {nfft: 1024}
stages:
  - {name: in, type: tcp_source, listen: "127.0.0.1:5600", dtype: ci16, channels: 4, sample_rate: 2 MHz}
  - {type: h2d}
  - {type: fft, size: "${nfft}", window: hann}
  - {name: beams, type: matmul, weights: "${config_dir}/data/weights.npy", axis: 0}
  - {type: d2h}
  - {name: out, type: file_sink, path: beams.npy}
