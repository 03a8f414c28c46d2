// Frequency shifting on the CPU. The phase is worked out exactly at every multiple of the table's length, and comes
// from the table in between.
#pragma once

#include <algorithm>

#include "lib/dsp/element.hpp"
#include "lib/dsp/phase.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {

constexpr std::int64_t mixer_table_length = 1024;

/// `phase` must be 0 at frame 0.
template <class R>
void fill_mixer_table(const Phase& phase, Complex<R>* table) {
  for (std::int64_t i = 0; i < mixer_table_length; ++i) table[i] = phase.phasor<R>(i);
}

/// Multiplies each element of frame i by base * table[i].
template <class T, class Out>
void rotate_frames(const T* __restrict in, Out* __restrict out, Out base, const Out* __restrict table,
                   std::int64_t frames, std::int64_t elements) {
  if (elements == 1) {
    for (std::int64_t i = 0; i < frames; ++i) out[i] = base * table[i] * in[i];
    return;
  }
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const Out phasor = base * table[frame];
    for (std::int64_t i = frame * elements; i < (frame + 1) * elements; ++i) out[i] = phasor * in[i];
  }
}

/// Multiplies frames by the oscillator. `position` is that of the first frame in its stream.
template <class T>
void mix_frames(const Phase& phase, const Complex<RealOf<T>>* table, std::int64_t position, std::int64_t frames,
                std::int64_t elements, const T* in, Complex<RealOf<T>>* out) {
  for (std::int64_t done = 0; done < frames;) {
    const std::int64_t skip = (position + done) % mixer_table_length;
    const std::int64_t count = std::min(mixer_table_length - skip, frames - done);
    const Complex<RealOf<T>> base = phase.phasor<RealOf<T>>(position + done - skip);
    vectorised(
        [&] { rotate_frames(in + done * elements, out + done * elements, base, table + skip, count, elements); });
    done += count;
  }
}

}  // namespace millrace
