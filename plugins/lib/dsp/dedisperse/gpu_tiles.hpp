// Cuts the trials of a dedispersion into tiles for the GPU, and makes the tables that its kernel follows.
#pragma once

#include "lib/dsp/dedisperse/dedisperse_job.hpp"
#include "lib/dsp/dedisperse/delay_table.hpp"

namespace millrace {

/// For values of 1, 4 or 8 bytes. Each has 64 registers of sums.
inline DedisperseTile dedisperse_tile_for(std::int64_t value_bytes) {
  return {.warps = 8, .trials_per_warp = 4, .words_per_thread = value_bytes == 4 ? 16 : 8, .channels = 4, .blocks = 2};
}

/// See DedisperseJob for the tables.
struct DedisperseTables {
  std::vector<ChannelStretch> stretches;
  std::vector<std::int32_t> offsets, indices;
};

class DedisperseTiling {
 public:
  DedisperseTiling() = default;
  /// Trials that are far apart get tiles of their own, so that a tile's stretches always fit in shared memory.
  DedisperseTiling(const DelayTable& table, std::int64_t value_bytes)
      : tile_(dedisperse_tile_for(value_bytes)), word_bytes_(std::max(4, static_cast<int>(value_bytes))) {
    constexpr int most_chunks = (64 << 10) / 2 / chunk_bytes;
    const int most_slot_chunks = (most_chunks - tile_.offset_chunks()) / tile_.channels;
    const std::int64_t latest = table.latest_channel();
    for (std::int64_t trial = 0; trial < table.trials(); ++trial) {
      const bool has_room = !firsts_.empty() && trial - firsts_.back() < tile_.trials();
      const std::int64_t spread = has_room ? table.at(trial, latest) - table.at(firsts_.back(), latest) : 0;
      const bool joins = has_room && chunks_for(spread) <= most_slot_chunks;
      if (!joins) firsts_.push_back(trial);
      slot_chunks_ = std::max(slot_chunks_, static_cast<int>(chunks_for(joins ? spread : 0)));
    }
    firsts_.push_back(table.trials());
  }

  const DedisperseTile& tile() const { return tile_; }
  int word_bytes() const { return word_bytes_; }
  int tiles() const { return static_cast<int>(firsts_.size()) - 1; }
  int slot_chunks() const { return slot_chunks_; }
  int shared_bytes() const { return 2 * tile_.buffer_chunks(slot_chunks_) * chunk_bytes; }

  std::int64_t table_bytes(const DelayTable& table) const {
    const std::int64_t for_trials = tile_.trials() * std::int64_t{sizeof(std::int32_t)};
    return tiles() * (pad_to(table.channels(), tile_.channels) + 1) *
           (for_trials + std::int64_t{sizeof(ChannelStretch)});
  }

  DedisperseTables tables(const DelayTable& table) const {
    const std::int64_t channels = pad_to(table.channels(), tile_.channels);
    const int per_chunk = chunk_bytes / word_bytes_;
    DedisperseTables made;
    made.stretches.resize(tiles() * channels);
    made.offsets.resize(made.stretches.size() * tile_.trials());
    for (std::int64_t tile = 0; tile < tiles(); ++tile) {
      const std::int64_t first = firsts_[tile];
      const std::int64_t last = firsts_[tile + 1] - 1;
      for (std::int64_t trial = first; trial < first + tile_.trials(); ++trial)
        made.indices.push_back(trial <= last ? table.indices[trial] : -1);
      for (std::int64_t channel = 0; channel < table.channels(); ++channel) {
        const std::int64_t at = tile * channels + channel;
        const std::int32_t chunk = table.at(first, channel) / per_chunk;
        made.stretches[at] = {chunk, divide_up(table.at(last, channel) + tile_.words(), per_chunk) - chunk};
        const int slot = tile_.offset_chunks() + static_cast<int>(channel % tile_.channels) * slot_chunks_;
        for (std::int64_t k = 0; k < tile_.trials(); ++k) {
          const std::int32_t word = table.at(std::min(first + k, last), channel) - chunk * per_chunk;
          made.offsets[at * tile_.trials() + k] = slot * chunk_bytes + word * word_bytes_;
        }
      }
    }
    return made;
  }

 private:
  static constexpr int chunk_bytes = sizeof(DedisperseChunk);

  /// For a tile whose delays in the latest channel lie `spread` apart. In another, rounding may add two frames to that,
  /// and a stretch may begin anywhere in a chunk.
  std::int64_t chunks_for(std::int64_t spread) const {
    return divide_up((spread + 2 + tile_.words()) * word_bytes_, chunk_bytes) + 1;
  }

  DedisperseTile tile_{};
  int word_bytes_ = 4;
  int slot_chunks_ = 0;
  std::vector<std::int64_t> firsts_;  ///< The first trial of each tile, and then the number of trials.
};

}  // namespace millrace
