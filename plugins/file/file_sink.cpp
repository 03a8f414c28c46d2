#include <unistd.h>

#include <filesystem>
#include <millrace/stage.hpp>

#include "file/recorder.hpp"
#include "formats/npy.hpp"
#include "formats/sigmf.hpp"
#include "formats/sigmf_writer.hpp"
#include "formats/sigproc.hpp"
#include "formats/table_writer.hpp"
#include "formats/wav.hpp"
#include "io/names.hpp"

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
    stage.param("path", plan_.path, "The file, or - for standard output.").path().required();
    stage.param("format", format_, "Taken from the name if not given, and raw for other names.")
        .choices("raw|npy|sigmf|wav|sigproc|csv|jsonl");
    plan_.rule.describe(stage);
    stage
        .param("roll_size", plan_.roll_bytes,
               "Go on in a new file before one exceeds this. out.npy then stands for out_0000.npy, out_0001.npy and so "
               "on.")
        .unit("B")
        .range(1);
    stage.param("roll_time", plan_.roll_s, "Likewise, after each such span of the stream's time.")
        .unit("s")
        .range(1e-9);
    stage.param("sync", plan_.syncs,
                "Have the data put on the disk every 5 s, and wait for that at the end. Without it, some disk errors "
                "go unseen.");
  }

  void configure(Setup& setup) {
    setup.ticks();
    if (!format_) format_ = format_from_name(plan_.path, setup.input().dtype, setup);
    plan_.writer = make_writer(*format_, setup);
    plan_.stream = setup.input();
    if (format_ == "sigmf") {
      if (plan_.path == "-") throw ParamError("path", "SigMF is two files, so it cannot go to standard output");
      plan_.path = SigmfPaths(plan_.path).data;
      plan_.has_sidecar = true;
      check_sigmf_fits(plan_.stream);
    }
    if (plan_.roll_bytes || plan_.roll_s) return plan_series(setup);
    claim(plan_.path, setup);
    std::error_code ignored;
    const fs::path target = plan_.path == "-" ? "/dev/stdout" : plan_.path;
    const bool is_plain = plan_.path != "-" && (fs::is_regular_file(target, ignored) || !fs::exists(target, ignored));
    if (is_plain && !plan_.writer->writes_lines()) setup.splits();
    if (plan_.writer->needs_count() && plan_.stream.frames < 0 &&
        (fs::is_fifo(target, ignored) || fs::is_socket(target, ignored))) {
      throw ParamError("format",
                       ".npy starts with its length, so a stream of unknown length cannot go down a pipe; use raw");
    }
  }

  void start(Start& start) {
    if (plan_.path == "-" && !plan_.writer->writes_lines() && isatty(STDOUT_FILENO) != 0)
      fail("standard output is a terminal; send it to a file or a pipe, or under mpirun, name it /dev/stdout");
    if (start.part() > 0) {
      part_.emplace(plan_.path, *plan_.writer, plan_.stream, plan_.syncs, start);
    } else {
      recorder_.emplace(plan_, start);
    }
  }

  void process(CpuBlock block) { part_ ? part_->write(block) : recorder_->write(block); }

  void flush() {
    if (part_) part_->finish();
    if (recorder_) recorder_->finish();
  }

 private:
  void claim(const std::string& path, Setup& setup) const {
    if (plan_.has_sidecar) plan_.rule.claim(SigmfPaths(path).meta, setup);
    plan_.rule.claim(path, setup);
  }

  void plan_series(Setup& setup) {
    if (plan_.path == "-") throw ParamError("path", "standard output cannot roll over to a new file");
    if (plan_.roll_s && plan_.stream.frame_rate == 0)
      throw ParamError(
          "roll_time",
          "roll_time needs a frame rate, which events and sources without a sample_rate lack; use roll_size");
    Stream one = plan_.stream;
    one.frames = 1;
    const std::int64_t least = std::ssize(plan_.writer->header(one) + plan_.writer->trailer(one)) +
                               (plan_.writer->writes_lines() ? 1 : one.frame_bytes());
    if (plan_.roll_bytes.value_or(least) < least)
      throw ParamError("roll_size", "a file of one frame has ", least, " bytes, which is over roll_size");
    plan_.series.emplace(plan_.path);
    setup.writes_any(plan_.series->pattern());
    if (plan_.has_sidecar) setup.writes_any(SigmfPaths(plan_.series->pattern()).meta);
    claim(plan_.series->name(0), setup);
    for (const std::int64_t number : plan_.series->existing()) {
      if (number > 0) claim(plan_.series->name(number), setup);
      plan_.existing.insert(number);
    }
  }

  std::optional<std::string> format_;
  OutputPlan plan_;

  std::optional<Recorder> recorder_;
  std::optional<PartWriter> part_;
};

}  // namespace

MILLRACE_STAGE("file_sink", FileSink)

}  // namespace millrace
