# Records UDP packets as SigMF, a new file each minute, with each lost packet zero-filled and annotated. Ctrl-C ends it.
# To try it, run udp_sender.yaml in another terminal.
stages:
  - {name: in, type: udp_source, listen: 5000, protocol: counter, dtype: ci16, sample_rate: 2 MHz, center_frequency: 1420 MHz}
  - {name: out, type: file_sink, path: capture.sigmf-meta, roll_time: 1min}
  # If drawing cannot keep up, it misses samples and the recording does not.
  - {name: view, type: plot_sink, from: in, path: capture.png, overflow: drop}
