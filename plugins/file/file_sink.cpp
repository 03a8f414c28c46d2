#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <millrace/stage.hpp>

#include "file/output_file.hpp"
#include "file/series.hpp"
#include "file/sidecar.hpp"
#include "formats/npy.hpp"
#include "formats/sigmf.hpp"
#include "formats/sigproc.hpp"
#include "formats/table_writer.hpp"
#include "formats/utc.hpp"
#include "formats/wav.hpp"
#include "io/names.hpp"
#include "io/output.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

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
  }

  void configure(Setup& setup) {
    host_ = setup;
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
    if (writer_->needs_count() && stream_.frames < 0 &&
        (fs::is_fifo(target, ignored) || fs::is_socket(target, ignored))) {
      throw ParamError("format",
                       ".npy starts with its length, so a stream of unknown length cannot go down a pipe; use raw");
    }
  }

  void start(Start& /*start*/) {
    if (path_ == "-" && !writer_->writes_lines() && isatty(STDOUT_FILENO) != 0)
      fail("standard output is a terminal; send it to a file or a pipe");
    open_next(0);
  }

  void process(CpuBlock block) {
    const mr_port& in = block.input();
    const auto marks = block.marks();
    std::string_view data = writer_->encode({block.in<char>().data(), block.in<char>().size()}, in.position);
    for (std::int64_t position = in.position; !data.empty();) {
      const std::size_t fitting = series_ ? bytes_that_fit(data, position) : data.size();
      const std::int64_t before = file_->frames();
      file_->write(data.substr(0, fitting));
      if (sidecar_) sidecar_->take(marks, position, position + file_->frames() - before);
      position += file_->frames() - before;
      data.remove_prefix(fitting);
      if (data.empty()) break;
      close();
      open_next(position);
    }
    if (const auto now = std::chrono::steady_clock::now(); now - refreshed_ > std::chrono::seconds(1)) {
      refreshed_ = now;
      file_->refresh_header();
      if (sidecar_) sidecar_->refresh();
    }
  }

  void flush() {
    if (file_) close();
    if (series_ && last_existing_ >= files_) {
      host_.warn(text("files up to '", series_->name(last_existing_), "' are from an earlier run; this one ends with '",
                      series_->name(files_ - 1), "'"));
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
    claim(series_->name(0), setup);
    for (const std::int64_t number : series_->existing()) {
      if (number > 0) claim(series_->name(number), setup);
      last_existing_ = number;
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
    Stream part = stream_;
    part.start_ns = frames_later(stream_.start_ns, position, stream_.frame_rate);
    if (sidecar_) sidecar_->begin(rule_.create(SigmfPaths(path).meta, host_), position);
    file_ = std::make_unique<OutputFile>(rule_.create(path, host_), *writer_, part);
    ++files_;
    if (!roll_s_) return;
    // Counted from the stream's start, so that the joins do not drift. The margin is for decimal fractions.
    const long double period = static_cast<long double>(*roll_s_) * stream_.frame_rate * (1 - 1e-15L);
    period_end_ = std::max<std::int64_t>(
        position + 1, std::llround(std::min(0x1p62L, std::ceil((std::floor(position / period) + 1) * period))));
  }

  void close() {
    std::exchange(file_, nullptr)->close();
    if (sidecar_) sidecar_->end();
  }

  std::string path_;
  std::optional<std::string> format_;
  OutputRule rule_;
  std::optional<std::int64_t> roll_bytes_;
  std::optional<double> roll_s_;

  Host host_;
  Stream stream_;
  std::unique_ptr<Writer> writer_;
  std::optional<Sidecar> sidecar_;
  std::optional<Series> series_;
  std::int64_t last_existing_ = -1;
  std::int64_t files_ = 0;
  std::int64_t period_end_ = INT64_MAX;
  std::unique_ptr<OutputFile> file_;
  std::chrono::steady_clock::time_point refreshed_;
};

}  // namespace

MILLRACE_STAGE("file_sink", FileSink)

}  // namespace millrace
