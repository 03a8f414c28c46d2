#pragma once

#include <cstdint>
#include <vector>

#include "lib/playback/recording.hpp"

namespace millrace {

/// Reads a recording's frames into tiles (see unpack/encoding.hpp), for one thread.
class TileReader {
 public:
  TileReader(const Recording& recording, ByteInput& input);

  /// Null if the recording ends before `frame`.
  const FrameLocation* locate(std::int64_t frame);
  /// Adds frames from `first` to the tile. Returns how many of `count` there are.
  std::int64_t add(std::int64_t first, std::int64_t count);
  /// Reads the tile, and starts the next. Returns what it lacked, counted from its first frame, until the next call.
  const std::vector<RecordedGap>& fill(void* tile);
  /// Frames from `frame` on need no input before this.
  std::int64_t needed_from(std::int64_t frame) const;

 private:
  struct Run {
    std::size_t offsets;  ///< Where its planes' start in offsets_.
    std::int64_t skipped;
    std::int64_t frames;
  };

  void copy(std::uint8_t* tile, std::int64_t to_bit, std::int64_t offset, const Run& run);
  void copy_padded(std::uint8_t* tile, std::int64_t to_bit, std::int64_t offset, const Run& run);
  const std::uint8_t* fetch(std::int64_t bytes, std::int64_t offset);
  void read(std::uint8_t* to, std::int64_t bytes, std::int64_t offset);
  void finish_read();
  void note_gap(std::int64_t first, const Run& run);

  FrameLayout& layout_;
  ByteInput& input_;
  std::int64_t planes_;
  std::int64_t cell_bits_;
  bool masked_;
  bool high_bits_first_;

  FrameLocation location_;
  std::vector<Run> runs_;
  std::vector<std::int64_t> offsets_;
  std::int64_t frames_ = 0;
  std::vector<RecordedGap> gaps_;
  std::vector<std::uint8_t> unaligned_;

  // A read is put off, in case the next continues it.
  std::uint8_t* pending_to_ = nullptr;
  std::int64_t pending_bytes_ = 0;
  std::int64_t pending_offset_ = 0;
};

}  // namespace millrace
