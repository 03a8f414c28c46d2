#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <millrace/stage.hpp>
#include <set>

#include "file/output_file.hpp"
#include "file/series.hpp"
#include "file/shared_file.hpp"
#include "file/sidecar.hpp"
#include "formats/npy.hpp"
#include "formats/sigmf.hpp"
#include "formats/sigproc.hpp"
#include "formats/table_writer.hpp"
#include "formats/utc.hpp"
#include "formats/wav.hpp"
#include "io/names.hpp"
#include "io/output.hpp"
#include "io/syncer.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// With the ticks, that leaves a header less than a second behind.
constexpr auto refresh_period = 350ms;
constexpr auto sync_period = 5s;

std::string format_from_name(const std::string& path, Dtype dtype, const Host& host) {
  const std::string extension = extension_of(path);
  if (has_sigmf_name(path)) return "sigmf";
  if (extension == "fil") return "sigproc";
  if (extension == "ndjson") return "jsonl";
  for (const char* format : {"npy", "wav", "csv", "jsonl"}) {
    if (extension == format) return format;
  }
  if (extension == "png") throw ParamError("path", "a picture is made by plot_sink, not file_sink");
  if (extension == "sigmf") throw ParamError("path", "SigMF archives cannot be written; name the file .sigmf-meta");
  for (const char* other :
       {"npz", "h5", "hdf5", "mat", "gz", "xz", "zst", "zip", "json", "tsv", "txt", "fits", "flac", "dada", "vdif"}) {
    if (extension == other)
      throw ParamError("path", ".", other, " files cannot be written; use .npy, .csv or .jsonl, or set format");
  }
  if (const Dtype named = dtype_from_name(path, host); named.code != 0 && named != dtype) {
    throw ParamError("path", "the name '", path, "' says ", named, " but the stream is ", dtype,
                     "; convert it, rename the file, or set format: raw");
  }
  return "raw";
}

std::unique_ptr<Writer> make_writer(const std::string& format, Setup& setup) {
  if (format == "npy") return npy_writer(setup);
  if (format == "wav") return wav_writer(setup);
  if (format == "sigproc") return sigproc_writer(setup);
  if (format == "csv") return csv_writer(setup);
  if (format == "jsonl") return jsonl_writer(setup);

  return std::make_unique<Writer>();
}

class FileSink {
 public:
  void describe(Description& stage) {
    stage.sink().help(
        "Writes a stream to a file or a pipe. It may be raw (little-endian, C order), .npy, SigMF, WAV, SIGPROC, CSV "
        "or JSON Lines.");
    stage.param("path", path_, "The file, or - for standard output.").path().required();
    stage.param("format", format_, "Taken from the name if not given, and raw for other names.")
        .choices("raw|npy|sigmf|wav|sigproc|csv|jsonl");
    rule_.describe(stage);
    stage
        .param("roll_size", roll_bytes_,
               "Go on in a new file before one exceeds this. out.npy then stands for out_0000.npy, out_0001.npy and so "
               "on.")
        .unit("B")
        .range(1);
    stage.param("roll_time", roll_s_, "Likewise, after each such span of the stream's time.").unit("s").range(1e-9);
    stage.param("sync", syncs_,
                "Have the data put on the disk every 5 s, and wait for that at the end. Without it, some disk errors "
                "go unseen.");
  }

  void configure(Setup& setup) {
    host_ = setup;
    syncer_ = Syncer(setup);
    setup.ticks();
    if (!format_) format_ = format_from_name(path_, setup.input().dtype, setup);
    writer_ = make_writer(*format_, setup);
    stream_ = setup.input();
    if (format_ == "sigmf") {
      if (path_ == "-") throw ParamError("path", "SigMF is two files, so it cannot go to standard output");
      path_ = SigmfPaths(path_).data;
      sidecar_.emplace(stream_);
    }
    if (roll_bytes_ || roll_s_) return plan_series(setup);
    claim(path_, setup);
    std::error_code ignored;
    const fs::path target = path_ == "-" ? "/dev/stdout" : path_;
    const bool is_plain = path_ != "-" && (fs::is_regular_file(target, ignored) || !fs::exists(target, ignored));
    if (is_plain && !writer_->writes_lines()) setup.splits();
    if (writer_->needs_count() && stream_.frames < 0 &&
        (fs::is_fifo(target, ignored) || fs::is_socket(target, ignored))) {
      throw ParamError("format",
                       ".npy starts with its length, so a stream of unknown length cannot go down a pipe; use raw");
    }
  }

  void start(Start& start) {
    if (path_ == "-" && !writer_->writes_lines() && isatty(STDOUT_FILENO) != 0)
      fail("standard output is a terminal; send it to a file or a pipe, or under mpirun, name it /dev/stdout");
    if (start.part() > 0) {
      part_ = open_shared(path_, start.job());
      header_bytes_ = std::ssize(writer_->header(stream_));
      return;
    }
    if (start.parts() > 1) beacon_.emplace(path_, start.job());
    whole_ = start.whole();
    open_next(0);
  }

  void process(CpuBlock block) {
    const mr_port& in = block.input();
    const auto marks = block.marks();
    std::string_view data = writer_->encode({block.in<char>().data(), block.in<char>().size()}, in.position);
    if (part_) return part_->write_at(data, header_bytes_ + in.position * in.frame_bytes);
    for (std::int64_t position = in.position; !data.empty();) {
      const std::size_t fitting = series_ ? bytes_that_fit(data, position) : data.size();
      const std::int64_t before = file_->frames();
      file_->write(data.substr(0, fitting), host_);
      if (sidecar_) sidecar_->take(marks, position, position + file_->frames() - before);
      position += file_->frames() - before;
      data.remove_prefix(fitting);
      if (data.empty()) break;
      close();
      syncer_.advance();
      open_next(position);
    }
    // Other branches may go on long after this one.
    if (block.last() || Clock::now() - refreshed_ >= refresh_period) refresh(block.last());
  }

  void flush() {
    if (part_) let_go(std::move(*part_), 0);
    if (file_ && whole_ != nullptr) file_->adopt(*whole_);
    if (file_) file_->check_kept();
    if (file_) close();
    syncer_.finish();
    beacon_.reset();
    if (!existing_.empty() && *existing_.rbegin() >= files_) {
      host_.warn(text("files up to '", series_->name(*existing_.rbegin()),
                      "' are from an earlier run; this one ends with '", series_->name(files_ - 1), "'"));
    }
  }

 private:
  void claim(const std::string& path, Setup& setup) const {
    if (sidecar_) rule_.claim(SigmfPaths(path).meta, setup);
    rule_.claim(path, setup);
  }

  void plan_series(Setup& setup) {
    if (path_ == "-") throw ParamError("path", "standard output cannot roll over to a new file");
    if (roll_s_ && stream_.frame_rate == 0)
      throw ParamError(
          "roll_time",
          "roll_time needs a frame rate, which events and sources without a sample_rate lack; use roll_size");
    const std::int64_t least =
        std::ssize(writer_->header(stream_)) + (writer_->writes_lines() ? 1 : stream_.frame_bytes());
    if (roll_bytes_.value_or(least) < least)
      throw ParamError("roll_size", "a file of one frame has ", least, " bytes, which is over roll_size");
    series_.emplace(path_);
    setup.writes_any(series_->pattern());
    if (sidecar_) setup.writes_any(SigmfPaths(series_->pattern()).meta);
    claim(series_->name(0), setup);
    for (const std::int64_t number : series_->existing()) {
      if (number > 0) claim(series_->name(number), setup);
      existing_.insert(number);
    }
  }

  /// Of whole frames. A file takes at least one.
  std::size_t bytes_that_fit(std::string_view data, std::int64_t position) const {
    // A byte is kept for the padding that an odd length may get.
    const std::int64_t room = roll_bytes_.value_or(INT64_MAX) - file_->bytes() - (format_ == "wav" ? 1 : 0);
    const std::int64_t frames = period_end_ - position;
    if (!writer_->writes_lines()) {
      const std::int64_t frame_bytes = stream_.frame_bytes();
      const std::int64_t least = file_->frames() == 0 ? 1 : 0;
      return frame_bytes * std::max(least, std::min({frames, room / frame_bytes, std::ssize(data) / frame_bytes}));
    }
    std::size_t end = 0;
    for (std::int64_t lines = 0; lines < frames && end < data.size(); ++lines) {
      const std::size_t next = data.find('\n', end) + 1;
      if (std::cmp_greater(next, room) && lines + file_->frames() > 0) break;
      end = next;
    }
    return end;
  }

  void open_next(std::int64_t position) {
    const std::string path = series_ ? series_->name(files_) : path_;
    if (std::error_code ignored; files_ > 0 && !existing_.contains(files_) && fs::exists(path, ignored))
      fail("something else has made '", path, "' since the run began, so it is not replaced");
    Stream part = stream_;
    part.start_ns = frames_later(stream_.start_ns, position, stream_.frame_rate);
    if (sidecar_) {
      const std::string meta = SigmfPaths(path).meta;
      sidecar_->begin({rule_.create(meta, host_), meta}, position);
    }
    file_ = std::make_unique<OutputFile>(rule_.create(path, host_), *writer_, part);
    ++files_;
    synced_bytes_ = 0;
    if (!roll_s_) return;
    // Counted from the stream's start, so that the joins do not drift. The margin is for decimal fractions.
    const long double period = static_cast<long double>(*roll_s_) * stream_.frame_rate * (1 - 1e-15L);
    period_end_ = std::max<std::int64_t>(
        position + 1, std::llround(std::min(0x1p62L, std::ceil((std::floor(position / period) + 1) * period))));
  }

  void refresh(bool is_last) {
    refreshed_ = Clock::now();
    file_->check_kept();
    file_->refresh_header();
    if (sidecar_ && (is_last || sidecar_->is_due())) sidecar_->refresh();
    if (syncs_ && !syncer_.is_busy() && refreshed_ - synced_ >= sync_period && file_->bytes() > synced_bytes_) {
      syncer_.add(file_->file(), std::exchange(synced_bytes_, file_->bytes()));
      synced_ = refreshed_;
    }
    syncer_.advance();
  }

  void let_go(File file, std::int64_t synced_bytes) {
    if (syncs_) syncer_.add(file, synced_bytes);
    file.close();
  }

  void close() {
    let_go(std::exchange(file_, nullptr)->end(), synced_bytes_);
    if (sidecar_) let_go(sidecar_->end(), 0);
  }

  std::string path_;
  std::optional<std::string> format_;
  OutputRule rule_;
  std::optional<std::int64_t> roll_bytes_;
  std::optional<double> roll_s_;
  bool syncs_ = true;

  Host host_;
  Stream stream_;
  std::unique_ptr<Writer> writer_;
  std::optional<Sidecar> sidecar_;
  std::optional<Series> series_;
  std::set<std::int64_t> existing_;
  std::int64_t files_ = 0;
  std::int64_t period_end_ = INT64_MAX;
  std::unique_ptr<OutputFile> file_;
  std::optional<Beacon> beacon_;
  const std::int64_t* whole_ = nullptr;
  std::optional<File> part_;  ///< In place of `file_`, on a later rank.
  std::int64_t header_bytes_ = 0;
  Clock::time_point refreshed_;
  Syncer syncer_;
  Clock::time_point synced_ = Clock::now();
  std::int64_t synced_bytes_ = 0;
};

}  // namespace

MILLRACE_STAGE("file_sink", FileSink)

}  // namespace millrace
