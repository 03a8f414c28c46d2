# A pulsar's profile, from baseband voltages of two polarisations. profile.png has I, Q, U and V over the pulse's phase,
# and profile.npy has them for each channel. The generated pulsar is like the Crab, whose sweep hides its pulses here.
# `period` is as the telescope sees it at the recording's start, and `dm` is in pc/cm^3.
# `pol` is the axis of the polarisations: 1 where channels come first, as in PSRDADA with ORDER TFP.
#
# From a PSRDADA, GUPPI or complex VDIF recording, and from real samples as VLBI stations record them:
#   pipeline configs/pulsar.yaml --set in.include=sources/file.yaml --set in/file.path=in.dada --set vars.dm=14.2 --set vars.period=0.557953s
#   pipeline configs/pulsar.yaml --set in.include=sources/real_voltages.yaml --set in/file.path=in.vdif --set vars.first_edge=1626MHz --set vars.channel_step=16MHz
vars: {dm: 56.77, period: 33.39 ms, period_dot: 0, bins: 256, count: all, pol: 0}
stages:
  - {name: in, include: sources/pulsar.yaml}
  - {name: dechirp, type: dechirp, dm: "${dm}"}
  - {name: stokes, type: stokes, axis: "${pol}"}
  # dechirp has taken the sweep out of each channel. Here dm lines the channels up with each other.
  - {name: fold, type: fold, period: "${period}", period_dot: "${period_dot}", bins: "${bins}", count: "${count}", tail: keep, dm: "${dm}"}
  - {name: out, type: file_sink, path: profile.npy}
  # The mean over the channels. The shape is [4, -1, bins] or [-1, 4, bins], so a single band becomes one channel.
  - {type: reshape, from: fold, shape: ["${4 - 5 * pol}", "${5 * pol - 1}", "${bins}"]}
  - {type: transpose, axes: [stokes, "${1 - pol}", phase]}
  - {name: band, type: reduce, axis: 1, op: mean}
  - {name: picture, type: plot_sink, kind: line, path: profile.png}
