#include <unistd.h>

#include <filesystem>
#include <millrace/stage.hpp>

#include "lib/formats/npy.hpp"
#include "lib/formats/sigmf.hpp"
#include "lib/formats/sigmf_writer.hpp"
#include "lib/formats/sigproc.hpp"
#include "lib/formats/table_writer.hpp"
#include "lib/formats/wav.hpp"
#include "lib/io/names.hpp"
#include "lib/io/output_path.hpp"
#include "lib/recorder/recorder.hpp"
#include "lib/recorder/shared_file.hpp"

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
  if (format == "sigmf") return sigmf_writer(setup);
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
        .param("roll_size", plan_.roll_bytes,
               "Go on in a new file before one exceeds this. out.npy then stands for out_0000.npy, out_0001.npy and so "
               "on.")
        .unit("B")
        .range(1);
    stage.param("roll_time", plan_.roll_s, "Likewise, after each such span of the stream's true time.")
        .unit("s")
        .range(1e-9);
  }

  void configure(Setup& setup) {
    setup.ticks();
    if (!format_) format_ = format_from_name(path_, setup.input().dtype, setup);
    plan_.writer = make_writer(*format_, setup);
    plan_.stream = setup.input();
    if (format_ == "sigmf") {
      if (path_ == "-") throw ParamError("path", "SigMF is two files, so it cannot go to standard output");
      path_ = SigmfPaths(path_).data;
    }
    const bool rolls = plan_.roll_bytes || plan_.roll_s;
    if (rolls) check_rolling();
    destination_.emplace(path_, rule_, format_ == "sigmf", rolls).claim(setup);
    if (rolls) return;
    if (!plan_.writer->writes_lines() && can_share(path_)) {
      setup.splits();
      // A job on another machine shows only by its lock on that.
      if (is_stored(draft_of(path_))) setup.writes_file(draft_of(path_));
    }
    std::error_code ignored;
    const fs::path target = path_ == "-" ? "/dev/stdout" : path_;
    if (plan_.writer->needs_count() && plan_.stream.frames < 0 &&
        (fs::is_fifo(target, ignored) || fs::is_socket(target, ignored))) {
      throw ParamError("format",
                       ".npy starts with its length, so a stream of unknown length cannot go down a pipe; use raw");
    }
  }

  void start(Start& start) {
    if (path_ == "-" && !plan_.writer->writes_lines() && isatty(STDOUT_FILENO) != 0)
      fail("standard output is a terminal; send it to a file or a pipe, or under mpirun, name it /dev/stdout");
    plan_.writer->start(start);
    if (start.part() == 0) {
      remove_parts(path_);
      destination_->clear([&] { return wrapping(0); }, start);
    }
    if (start.parts() == 1) {
      recorder_ = std::make_unique<Recorder>(plan_, *destination_, start);
      return;
    }
    if (start.part() == 0) shared_ = std::make_unique<SharedFile>(plan_, *destination_, start);
    part_ = std::make_unique<PartWriter>(plan_, *destination_, start);
  }

  void process(CpuBlock block) { part_ ? part_->write(block) : recorder_->write(block); }

  /// Each goes even if it fails, and with it its locks.
  void flush() {
    if (recorder_) return std::exchange(recorder_, nullptr)->finish();
    finish_even_so([&] { std::exchange(part_, nullptr)->finish(); },
                   [&] {
                     if (shared_) std::exchange(shared_, nullptr)->finish();
                   });
  }

 private:
  /// What a file of that many frames has besides them.
  std::string wrapping(std::int64_t frames) const {
    Stream part = plan_.stream;
    part.frames = frames;
    return plan_.writer->header(part) + plan_.writer->trailer(part);
  }

  void check_rolling() const {
    if (path_ == "-") throw ParamError("path", "standard output cannot roll over to a new file");
    if (plan_.roll_s && plan_.stream.frame_rate == 0)
      throw ParamError(
          "roll_time",
          "roll_time needs a frame rate, which events and sources without a sample_rate lack; use roll_size");
    const std::int64_t least =
        std::ssize(wrapping(1)) + (plan_.writer->writes_lines() ? 1 : plan_.stream.frame_bytes());
    if (plan_.roll_bytes.value_or(least) < least)
      throw ParamError("roll_size", "a file of one frame has ", least, " bytes, which is over roll_size");
  }

  std::string path_;  ///< Of the samples.
  std::optional<std::string> format_;
  OutputRule rule_;
  OutputPlan plan_;
  std::optional<Destination> destination_;

  std::unique_ptr<Recorder> recorder_;
  std::unique_ptr<SharedFile> shared_;
  std::unique_ptr<PartWriter> part_;
};

}  // namespace

MILLRACE_STAGE("file_sink", FileSink)

}  // namespace millrace
