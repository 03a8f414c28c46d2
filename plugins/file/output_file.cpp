#include "file/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace millrace {

OutputFile::OutputFile(File file, Writer& writer, Stream part)
    : file_(std::move(file)),
      writer_(writer),
      part_(std::move(part)),
      // A file opened for appending ignores the offset of a write.
      origin_((fcntl(file_.descriptor(), F_GETFL) & O_APPEND) != 0 ? -1 : file_.position()),
      had_name_(origin_ >= 0 && file_.status().st_nlink > 0) {
  if (origin_ >= 0) part_.frames = 0;
  const std::string header = writer_.header(part_);
  file_.write(header.data(), std::ssize(header), header_bytes_);
}

void OutputFile::write(std::string_view data, const Host& host) {
  std::int64_t written = 0;
  const auto count = [&] {
    const std::string_view done = data.substr(0, written);
    const bool lines = writer_.writes_lines();
    const auto whole =
        static_cast<std::int64_t>(lines ? done.rfind('\n') + 1 : written - written % part_.frame_bytes());
    frames_ += lines ? std::ranges::count(done, '\n') : whole / part_.frame_bytes();
    data_bytes_ += whole;
    stray_bytes_ = written - whole;
  };
  // In pieces, so that a slow reader or disk is not taken for a stall.
  const auto piece = [&] {
    return origin_ >= 0 ? 16 << 20 : std::max<std::int64_t>((64 << 10) - file_.waiting(), 4096);
  };
  try {
    for (; written < std::ssize(data); host.alive())
      file_.write(data.data() + written, std::min(piece(), std::ssize(data) - written), written);
  } catch (const std::exception&) {
    count();
    throw;
  }
  count();
}

void OutputFile::refresh_header() {
  if (origin_ < 0 || writer_.writes_lines() || part_.frames == frames_) return;
  Stream now = part_;
  now.frames = frames_;
  file_.write_at(writer_.header(now), origin_);
  part_.frames = frames_;
}

void OutputFile::check_kept() const {
  if (had_name_ && file_.status().st_nlink == 0) fail(file_.name(), " was deleted while it was being written");
}

void OutputFile::adopt(std::int64_t frames) {
  frames_ = std::max(frames_, frames);
  data_bytes_ = frames_ * part_.frame_bytes();
  stray_bytes_ = 0;
  if (ftruncate(file_.descriptor(), bytes()) != 0 || lseek(file_.descriptor(), bytes(), SEEK_SET) < 0)
    file_.fail_to("trim");
}

File OutputFile::end() {
  if (origin_ >= 0 && stray_bytes_ > 0 && ftruncate(file_.descriptor(), origin_ + bytes()) != 0) file_.fail_to("trim");
  refresh_header();
  if (writer_.needs_count() && part_.frames != frames_ && !S_ISCHR(file_.status().st_mode)) {
    fail(file_.name(), " cannot seek, so its header claims ", std::max<std::int64_t>(part_.frames, 0),
         " frames where there are ", frames_);
  }
  if (part_.frames == frames_ && stray_bytes_ == 0) {
    const std::string trailer = writer_.trailer(part_);
    file_.write(trailer.data(), std::ssize(trailer), stray_bytes_);
  }
  return std::move(file_);
}

}  // namespace millrace
