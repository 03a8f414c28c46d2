// An output that several ranks write parts of.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <string>

#include "formats/writer.hpp"
#include "io/syncer.hpp"

namespace millrace {

/// A hidden file beside it that holds the job's number while the output has holes. Other ranks know by it that their
/// path leads to the same place.
class Beacon {
 public:
  Beacon(const std::string& output, std::uint64_t job);
  Beacon(const Beacon&) = delete;
  Beacon& operator=(const Beacon&) = delete;
  ~Beacon();

 private:
  std::string path_;
};

bool is_unfinished(const std::string& output);

/// On a later rank: writes its frames into the file that rank 0 has made.
class PartWriter {
 public:
  PartWriter(const std::string& output, Writer& writer, const Stream& stream, bool syncs, const Start& start);

  void write(const CpuBlock& block);
  void finish();

 private:
  File file_;
  Writer& writer_;
  std::int64_t header_bytes_;
  Syncer syncer_;
  std::optional<std::int64_t> unsynced_from_;
};

}  // namespace millrace
