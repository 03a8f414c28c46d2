#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <millrace/stage.hpp>

#include "formats/npy.hpp"
#include "formats/recording.hpp"
#include "formats/sigmf.hpp"

namespace millrace {
namespace {

namespace fs = std::filesystem;

class FileSink {
 public:
  void describe(Description& stage) {
    stage.sink().help("Writes a stream to a file or a pipe: raw (little-endian, C order), .npy or SigMF.");
    stage.param("path", path_, "The file, or - for standard output.").path().required();
    stage.param("format", format_, "Taken from the name if not given, and raw for other names.")
        .choices("raw|npy|sigmf");
    stage.param("if_exists", if_exists_, "What to do if the file is there already.").choices("replace|fail");
  }

  void configure(Setup& setup) {
    stream_ = setup.input();
    if (!format_) format_ = format_from_name(setup);
    if (format_ == "sigmf") {
      if (path_ == "-") throw ParamError("path", "SigMF is two files, so it cannot go to standard output");
      const SigmfPaths paths(path_);
      meta_ = sigmf_meta_text(stream_);
      meta_path_ = paths.meta;
      path_ = paths.data;
      claim(meta_path_, setup);
    }
    claim(path_, setup);
    std::error_code ignored;
    const fs::path target = path_ == "-" ? "/dev/stdout" : path_;
    if (format_ == "npy" && stream_.frames < 0 && (fs::is_fifo(target, ignored) || fs::is_socket(target, ignored))) {
      throw ParamError("format",
                       ".npy starts with its length, so a stream of unknown length cannot go down a pipe; use raw");
    }
  }

  void start(Start& start) {
    if (std::error_code ignored; fs::is_fifo(path_, ignored)) start.info(text("waiting for a reader of '", path_, "'"));
    if (path_ == "-" && isatty(STDOUT_FILENO) != 0) fail("standard output is a terminal; send it to a file or a pipe");
    const int flags = O_WRONLY | O_CREAT | (if_exists_ == "fail" ? O_EXCL : O_TRUNC);
    if (format_ == "sigmf") {
      File meta(meta_path_, flags);
      meta.write_at(meta_, 0);
      meta.close();
    }
    file_ = File(path_, flags);
    // A file opened for appending ignores the offset of a write.
    origin_ = (fcntl(file_.descriptor(), F_GETFL) & O_APPEND) != 0 ? -1 : file_.position();
    if (format_ != "npy") return;
    claimed_ = origin_ < 0 ? std::max<std::int64_t>(stream_.frames, 0) : 0;
    const std::string header = npy_header(stream_, claimed_);
    file_.write(header.data(), std::ssize(header), header_bytes_);
  }

  void process(CpuBlock block) {
    const auto bytes = block.in<char>();
    file_.write(bytes.data(), std::ssize(bytes), data_bytes_);
    if (std::chrono::steady_clock::now() - refreshed_ > std::chrono::seconds(1)) refresh_header();
  }

  void flush() {
    // A failed write may have left part of a frame.
    const std::int64_t whole_bytes = frames() * stream_.frame_bytes();
    if (origin_ >= 0 && whole_bytes < data_bytes_ &&
        ftruncate(file_.descriptor(), origin_ + header_bytes_ + whole_bytes) != 0) {
      file_.fail_to("trim");
    }
    refresh_header();
    if (format_ == "npy" && claimed_ != frames() && !S_ISCHR(file_.status().st_mode)) {
      fail(file_.name(), " cannot seek, so its .npy header claims ", claimed_, " frames where there are ", frames());
    }
    file_.close();
  }

 private:
  std::int64_t frames() const { return data_bytes_ / stream_.frame_bytes(); }

  std::string format_from_name(const Host& host) const {
    const std::string extension = extension_of(path_);
    for (const char* other : {"wav", "fil", "csv", "jsonl", "png", "sigmf", "npz", "h5", "mat", "gz"}) {
      if (extension == other)
        throw ParamError("path", ".", other, " files cannot be written; use .npy, or set format: raw");
    }
    if (const Dtype named = dtype_from_name(path_, host); named.code != 0 && named != stream_.dtype) {
      throw ParamError("path", "the name '", path_, "' says ", named, " but the stream is ", stream_.dtype,
                       "; convert it, rename the file, or set format: raw");
    }
    if (has_sigmf_name(path_)) return "sigmf";
    return extension == "npy" ? "npy" : "raw";
  }

  /// Finds out now, while nothing has been touched, what would keep the file from being written.
  void claim(const std::string& path, Setup& setup) const {
    setup.writes_file(path == "-" ? "/dev/stdout" : path);
    if (path == "-") return;
    std::error_code error;
    const bool exists = fs::exists(path, error);
    if (exists && if_exists_ == "fail") throw ParamError("path", "'", path, "' exists, and if_exists is fail");
    if (fs::is_directory(path, error)) throw ParamError("path", "'", path, "' is a folder");
    const fs::path needed = exists ? fs::path(path) : fs::absolute(path).parent_path() / "";
    if (access(needed.c_str(), W_OK) != 0) {
      const std::string reason = errno == ENOENT ? "its folder does not exist" : std::generic_category().message(errno);
      throw ParamError("path", "cannot write '", path, "': ", reason);
    }
  }

  void refresh_header() {
    refreshed_ = std::chrono::steady_clock::now();
    if (format_ != "npy" || origin_ < 0) return;
    claimed_ = frames();
    file_.write_at(npy_header(stream_, claimed_), origin_);
  }

  std::string path_;
  std::optional<std::string> format_;
  std::string if_exists_ = "replace";

  Stream stream_;
  std::string meta_path_;
  std::string meta_;
  File file_;
  std::int64_t origin_ = -1;  ///< Where our output starts; -1 if it cannot be rewritten.
  std::int64_t header_bytes_ = 0;
  std::int64_t data_bytes_ = 0;
  std::int64_t claimed_ = 0;  ///< Frames, in the header as it stands.
  std::chrono::steady_clock::time_point refreshed_;
};

}  // namespace

MILLRACE_STAGE("file_sink", FileSink)

}  // namespace millrace
