// How a group of GPU threads shares one transform, for the host and for kernels alike.
#pragma once

#include "lib/dsp/rounding.hpp"
#include "lib/jit/portable.hpp"

namespace millrace {

MILLRACE_ANYWHERE constexpr int smallest_factor(int number) {
  int factor = 2;
  while (number % factor != 0 && factor < number) ++factor;
  return factor;
}

/// A transform in Stockham passes. A pass of radix R is length / R butterflies of R points, which are dealt to the
/// threads in turn. A thread keeps point r of its butterfly b in slot b + r * butterflies(pass).
struct FftPasses {
  int threads = 1;
  int count = 0;
  std::array<int, 6> radices{};

  /// Passes after which each thread has the same points as before: `thread + slot * threads`.
  MILLRACE_ANYWHERE static constexpr FftPasses power_of_two(int length, int slots) {
    FftPasses passes{length / slots};
    for (int rest = length; rest > 1; rest /= slots) passes.radices[passes.count++] = rest < slots ? rest : slots;
    return passes;
  }

  /// The length of the transforms that the passes before this one have made.
  MILLRACE_ANYWHERE constexpr int done(int pass) const {
    int product = 1;
    for (int before = 0; before < pass; ++before) product *= radices[before];
    return product;
  }
  MILLRACE_ANYWHERE constexpr int length() const { return done(count); }
  /// The number of a pass's butterflies, and the distance between the points of one.
  MILLRACE_ANYWHERE constexpr int spacing(int pass) const { return length() / radices[pass]; }
  /// How many of them a thread does. Some threads may have no last one.
  MILLRACE_ANYWHERE constexpr int butterflies(int pass) const { return divide_up(spacing(pass), threads); }
  MILLRACE_ANYWHERE constexpr int slots(int pass) const { return butterflies(pass) * radices[pass]; }
  /// Which point thread 0 has in a slot, before a pass. After the last pass, likewise which bin.
  MILLRACE_ANYWHERE constexpr int point(int pass, int slot) const {
    return slot % butterflies(pass) * threads + slot / butterflies(pass) * spacing(pass);
  }

  /// The places left empty after each transform that a pass writes to shared memory. With them, 16 neighbouring threads
  /// write to different banks.
  MILLRACE_ANYWHERE constexpr int padding(int pass) const {
    if (pass == 0) return radices[0] % 4 == 0 ? 1 : 0;
    return done(pass) % 16 == 0 || done(pass + 1) < 48 ? 0 : (done(pass) - done(pass + 1)) & 15;
  }
  /// The shared memory that one transform needs, in complex values.
  MILLRACE_ANYWHERE constexpr int shared_points() const {
    int most = 0;
    for (int pass = 0; pass + 1 < count; ++pass) {
      const int points = length() + length() / done(pass + 1) * padding(pass);
      if (points > most) most = points;
    }
    return most;
  }
};

}  // namespace millrace
