#include "lib/recorder/output_file.hpp"

#include <unistd.h>

#include <utility>

#include "lib/io/finish_after.hpp"

namespace millrace {

void FrameCount::add(std::string_view data) {
  const std::int64_t before = std::exchange(bytes_, bytes_ + std::ssize(data));
  if (frame_bytes_ > 0) {
    whole_bytes_ = bytes_ - bytes_ % frame_bytes_;
    frames_ = bytes_ / frame_bytes_;
  } else if (const std::size_t last = data.rfind('\n'); last != std::string_view::npos) {
    whole_bytes_ = before + static_cast<std::int64_t>(last) + 1;
    frames_ += std::ranges::count(data, '\n');
  }
}

void FrameCount::add_frames(std::int64_t frames) {
  frames_ += frames;
  whole_bytes_ = bytes_ = frames_ * frame_bytes_;
}

OutputFile::OutputFile(File file, FormatWriter& writer, Stream contents, DirectWriter* direct)
    : file_(std::move(file)),
      writer_(writer),
      direct_(direct),
      contents_(std::move(contents)),
      // A file opened for appending ignores the offset of a write.
      origin_(file_.appends() ? -1 : file_.position()),
      had_name_(origin_ >= 0 && file_.status().st_nlink > 0),
      header_bytes_(std::ssize(writer_.header(contents_))),
      accepted_(writer.writes_lines() ? 0 : writer.stored_bytes(contents_)),
      written_(writer.writes_lines() ? 0 : writer.stored_bytes(contents_)) {
  // A header that cannot be rewritten waits for the first frame, which may bring the time.
  if (origin_ < 0) return;
  contents_.frames = writer.counts_at_end() ? MR_UNKNOWN : 0;
  begin();
}

void OutputFile::begin() {
  if (std::exchange(has_begun_, true)) return;
  const std::string header = writer_.header(contents_);
  std::int64_t written = 0;
  file_.write(header.data(), std::ssize(header), written);
}

void OutputFile::set_first_frame(const Stream& contents) {
  const std::string before = writer_.header(contents_);
  contents_.start_ns = contents.start_ns;
  contents_.frame_rate = contents.frame_rate;
  contents_.center_frequency = contents.center_frequency;
  const std::string header = writer_.header(contents_);
  header_bytes_ = std::ssize(header);
  if (!has_begun_ || origin_ < 0 || header == before) return;
  file_.write_at(header, origin_);
  // Names of columns that have frequencies in them may be longer or shorter now.
  if (header.size() != before.size()) trim();
}

void OutputFile::trim() {
  if (ftruncate(file_.descriptor(), frames_end()) != 0) file_.fail_to("trim");
  seek_to_end();
}

void OutputFile::seek_to_end() const {
  if (lseek(file_.descriptor(), frames_end(), SEEK_SET) < 0) file_.fail_to("seek in");
}

std::size_t OutputFile::bytes_that_fit(std::string_view data, std::int64_t frames, std::int64_t most_bytes) const {
  const std::int64_t room = most_bytes - bytes();
  if (!writer_.writes_lines()) {
    const std::int64_t frame_bytes = contents_.frame_bytes();
    std::int64_t count = std::min({frames, room / frame_bytes, std::ssize(data) / frame_bytes});
    Stream full = contents_;
    full.frames = accepted_.frames() + count;
    if (count * frame_bytes + std::ssize(writer_.trailer(full)) > room) --count;
    return frame_bytes * std::max<std::int64_t>(count, accepted_.frames() == 0 ? 1 : 0);
  }
  std::size_t end = 0;
  for (std::int64_t lines = 0; lines < frames && end < data.size(); ++lines) {
    const std::size_t next = data.find('\n', end) + 1;
    if (std::cmp_greater(next, room) && lines + accepted_.frames() > 0) break;
    end = next;
  }
  return end;
}

void OutputFile::accept(std::string_view data) {
  begin();
  accepted_.add(data);
}

void OutputFile::write(std::string_view data, const Host& host) {
  if (direct_ != nullptr && !is_direct_) {
    const std::int64_t offset = origin_ < 0 ? -1 : origin_ + header_bytes_;
    is_direct_ = direct_->begin(file_, offset, [this](std::string_view done) { written_.add(done); });
  }
  is_direct_ ? direct_->write(data) : write_through_cache(data, host);
}

void OutputFile::end_writing() {
  if (is_direct_ && !has_ended_writing_) direct_->end();
  has_ended_writing_ = true;
}

void OutputFile::write_through_cache(std::string_view data, const Host& host) {
  const std::int64_t end = origin_ + header_bytes_ + written_.bytes();
  std::int64_t written = 0;
  // The data is written in pieces, so that the watchdog does not take a slow reader or disk for a stall.
  const auto piece = [&] {
    return origin_ >= 0 ? 16 << 20 : std::max<std::int64_t>((64 << 10) - file_.waiting(), 4096);
  };
  const auto write_pieces = [&] {
    for (; written < std::ssize(data); host.alive()) {
      const std::string_view part = data.substr(written, piece());
      origin_ >= 0 ? file_.extend(end + written, part, written) : file_.write(part.data(), std::ssize(part), written);
    }
  };
  finish_after(write_pieces, [&] { written_.add(data.substr(0, written)); });
}

void OutputFile::refresh_header() {
  if (!writer_.counts_at_end()) write_count();
}

void OutputFile::write_count() {
  const std::int64_t frames = written_.frames();
  if (origin_ < 0 || writer_.writes_lines() || contents_.frames == frames) return;
  Stream now = contents_;
  now.frames = frames;
  file_.write_at(writer_.counted_part(now), origin_);
  contents_.frames = frames;
}

void OutputFile::check_not_deleted() const {
  if (had_name_ && file_.status().st_nlink == 0) fail(file_.name(), " was deleted while it was being written");
}

void OutputFile::check_not_cut() const {
  if (origin_ >= 0 && !has_adopted_) file_.check_not_cut(origin_ + header_bytes_ + written_.bytes());
}

void OutputFile::adopt(std::int64_t frames) {
  accepted_.add_frames(frames);
  written_.add_frames(frames);
  has_adopted_ = true;
}

File OutputFile::end() {
  begin();
  check_not_cut();
  const std::int64_t frames = written_.frames();
  // A failed write may have left a part of a frame.
  const bool has_stray_bytes = written_.bytes() > written_.whole_bytes();
  if (has_adopted_ || (origin_ >= 0 && has_stray_bytes)) trim();
  if (is_direct_) seek_to_end();
  write_count();
  if (writer_.needs_count() && contents_.frames != frames && !S_ISCHR(file_.status().st_mode)) {
    fail(file_.name(), " cannot seek, so its header claims ", std::max<std::int64_t>(contents_.frames, 0),
         " frames where there are ", frames);
  }
  if (contents_.frames == frames && !has_stray_bytes) {
    const std::string trailer = writer_.trailer(contents_);
    std::int64_t written = 0;
    file_.write(trailer.data(), std::ssize(trailer), written);
  }
  return std::move(file_);
}

}  // namespace millrace
