#include "lib/formats/sigmf/entry_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <millrace/stage/error.hpp>
#include <utility>

#include "lib/io/output_path.hpp"

namespace millrace {
namespace {

constexpr std::int64_t log_piece_bytes = 128 << 10;

}  // namespace

class EntryLog::Reader {
 public:
  explicit Reader(const EntryLog& log) : log_(&log) { advance(); }

  /// INT64_MAX at the end.
  std::int64_t first() const { return first_; }
  std::string_view object() const { return std::string_view(text_).substr(object_at_, next_ - 1 - object_at_); }

  void advance() {
    std::size_t end = 0;
    while ((end = text_.find('\n', next_)) == std::string::npos && read_ < log_->bytes()) read_on();
    first_ = INT64_MAX;
    if (end == std::string::npos) return;
    object_at_ = std::from_chars(&text_[next_], &text_[end], first_).ptr - text_.data();
    next_ = end + 1;
  }

 private:
  void read_on() {
    text_.erase(0, std::exchange(next_, 0));
    const std::int64_t bytes = std::min(log_piece_bytes, log_->stored_bytes_ - read_);
    if (bytes == 0) {
      text_ += log_->lines_;
      read_ = log_->bytes();
      return;
    }
    text_.resize(text_.size() + bytes);
    if (log_->file_->read_at(&text_[text_.size() - bytes], bytes, read_) != bytes)
      fail(log_->file_->name(), " was cut short");
    read_ += bytes;
  }

  const EntryLog* log_;
  std::string text_;
  std::int64_t read_ = 0;
  std::int64_t first_ = 0;
  std::size_t object_at_ = 0;
  std::size_t next_ = 0;
};

bool EntryLog::add(const SigmfEntry& entry) {
  if (size_ > 0 && entry.first < last_first_) return false;
  lines_ += std::to_string(entry.first) + entry.object + '\n';
  last_first_ = entry.first;
  ++size_;
  return true;
}

void EntryLog::store() {
  if (std::ssize(lines_) < log_piece_bytes || beside_.empty()) return;
  if (!file_) {
    std::string path = hidden_beside(beside_, ".XXXXXX");
    File made(mkostemp(path.data(), O_CLOEXEC), "the entries of " + File::show(beside_, false));
    if (made.descriptor() < 0) return beside_.clear();
    unlink(path.c_str());
    file_ = std::make_shared<File>(std::move(made));
  }
  file_->write_at(lines_, stored_bytes_);
  stored_bytes_ += std::ssize(lines_);
  lines_.clear();
}

void EntryLog::write_list(const std::vector<EntryLog>& logs, const AtomicFile::Output& output) {
  std::vector<Reader> readers(logs.begin(), logs.end());
  std::string piece = "[";
  bool is_empty = true;
  while (true) {
    Reader& next = *std::ranges::min_element(readers, {}, &Reader::first);
    if (next.first() == INT64_MAX) break;
    piece.append(std::exchange(is_empty, false) ? "\n    " : ",\n    ").append(next.object());
    next.advance();
    if (std::ssize(piece) >= log_piece_bytes) output(std::exchange(piece, {}));
  }
  output(piece + (is_empty ? "]" : "\n  ]"));
}

}  // namespace millrace
