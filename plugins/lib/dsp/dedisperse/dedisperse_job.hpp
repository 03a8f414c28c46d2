// What the host and the GPU's dedispersion kernels share.
//
// The first kernel turns a block into a row of words for each element. A float is a word. Bytes go two to a word of 32
// bits: those of frame j and of frame j + words, so that one addition serves both halves of the block at any delay.
// In the second, a thread block sums a tile of neighbouring trials by words. It goes through the channels a few at a
// time, and copies the stretch of each row that the tile needs into a slot of shared memory.
#pragma once

#include "lib/dsp/rounding.hpp"
#include "lib/gaps/span_table_view.hpp"

namespace millrace {

/// What one copy moves.
struct alignas(16) DedisperseChunk {
  std::array<std::uint32_t, 4> words;
};

/// The part of a channel's row that a tile takes, in chunks from the tile's first word.
struct alignas(8) ChannelStretch {
  std::int32_t first, chunks;
};

struct DedisperseTile {
  int warps;
  int trials_per_warp;
  int words_per_thread;
  int channels;  ///< Those that are copied while as many others are added.
  int blocks;    ///< That a multiprocessor is to hold at once.

  MILLRACE_ANYWHERE constexpr int trials() const { return warps * trials_per_warp; }
  MILLRACE_ANYWHERE constexpr int words() const { return 32 * words_per_thread; }
  /// Shared memory has two buffers. Each starts with these chunks of offsets, and then has a slot for each channel.
  MILLRACE_ANYWHERE constexpr int offset_chunks() const { return channels * trials() / 4; }
  MILLRACE_ANYWHERE constexpr int buffer_chunks(int slot_chunks) const {
    return offset_chunks() + channels * slot_chunks;
  }
};

struct DedisperseJob {
  /// The first kernel turns squares with this side.
  static constexpr int turned_side = 32;

  const void* in;
  const SpanTableView<float>* shares;  ///< Values whose share is 0 are left out. Null if there are none.
  void* turned;
  float* out;
  /// For each tile of trials and each channel. Here and in `offsets`, the channels are padded to whole groups.
  const ChannelStretch* stretches;
  const std::int32_t* offsets;  ///< And for each trial: the byte of a buffer at which its words begin.
  const std::int32_t* indices;  ///< For each tile and trial: its place in the output, or -1 beyond the tile's last.
  std::int64_t frames;          ///< Of the input.
  std::int64_t steps;
  std::int64_t words;  ///< Of each sum: the steps, or half of them.
  std::int64_t pitch;  ///< The words of a turned row; a multiple of turned_side.
  std::int64_t outer, inner;
  int channels, trials;
  int trial_tiles, word_tiles, slot_chunks;
};

}  // namespace millrace
