// Fills file_source's blocks from files that can seek.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>

#include "lib/io/file_input.hpp"
#include "lib/playback/mark_emitter.hpp"
#include "lib/playback/read_loss_counters.hpp"
#include "lib/playback/tile_reader.hpp"

namespace millrace {

/// Many lanes may call `fill` at once, with no lock, since each has its own reader.
class FilePlayback {
 public:
  FilePlayback(const Recording& recording, const MarkEmitter& marks, PlayRange range, const ReadLosses& losses,
               bool direct, Start& start);
  void fill(const CpuBlock& block);

 private:
  /// Each lane has a descriptor of its own, so that the kernel keeps a read-ahead for each.
  struct Lane {
    Lane(const Recording& recording, bool direct)
        : input(static_cast<const FileInput&>(*recording.input), direct), tiles(recording, input) {}

    FileInput input;
    TileReader tiles;
  };

  const MarkEmitter& marks_;
  PlayRange range_;
  std::int64_t tile_;
  ReadLossCounters counters_;
  std::deque<Lane> lanes_;
};

}  // namespace millrace
