#pragma once

#include <chrono>
#include <memory>
#include <millrace/stage/block.hpp>
#include <optional>
#include <set>

#include "file/output_file.hpp"
#include "file/series.hpp"
#include "file/shared_file.hpp"
#include "file/sidecar.hpp"
#include "io/output.hpp"
#include "io/syncer.hpp"

namespace millrace {

/// What file_sink has settled before it starts.
struct OutputPlan {
  std::string path;  ///< Of the samples.
  OutputRule rule;
  std::optional<std::int64_t> roll_bytes;
  std::optional<double> roll_s;
  bool syncs = true;

  Stream stream;
  std::unique_ptr<Writer> writer;
  bool has_sidecar = false;
  std::optional<Series> series;
  std::set<std::int64_t> existing;  ///< The numbers in the series that had a file then.
};

/// Writes a stream from its start: makes the files, keeps their headers true, and rolls over.
class Recorder {
 public:
  Recorder(const OutputPlan& plan, const Start& start);

  void write(const CpuBlock& block);
  void finish();

 private:
  using Clock = std::chrono::steady_clock;

  void write_run(std::string_view frames, std::int64_t position, std::span<const mr_mark* const> marks);
  Stream stream_from(std::int64_t position) const;
  void open_next(std::int64_t position);
  void refresh();
  void sync();
  void close();

  const OutputPlan& plan_;
  Host host_;
  Timebase timebase_;
  std::optional<Beacon> beacon_;  ///< If other ranks write parts of the file.
  const std::int64_t* whole_;
  std::optional<Sidecar> sidecar_;
  std::unique_ptr<OutputFile> file_;
  std::int64_t files_ = 0;
  std::int64_t period_end_ = INT64_MAX;
  Clock::time_point refreshed_;
  Syncer syncer_;
  std::int64_t synced_bytes_ = 0;
};

}  // namespace millrace
