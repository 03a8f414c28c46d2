#include "lib/recorder/rank_mark_log.hpp"

#include <cstring>
#include <utility>

namespace millrace {
namespace {

/// Entries are merged only up to this size, since rank 0 may have to copy one's samples in one piece.
constexpr std::int64_t max_joined_bytes = 16 << 20;

// These are stored as they lie in memory, since all ranks run one program.
struct StoredFrames {
  std::int64_t position;
  std::int64_t frames;
  std::int64_t mark_bytes;
};

/// A mark in the log. Its shares and its text follow it. A stored pointer only shows whether the mark has that field.
struct StoredMark {
  mr_mark mark;
  mr_timebase timebase;
  std::size_t shares;
  std::size_t text_bytes;
};

void append(std::string& to, const void* data, std::size_t bytes) {
  if (bytes > 0) to.append(static_cast<const char*>(data), bytes);
}

void take(std::string_view& from, void* data, std::size_t bytes) {
  if (bytes > from.size()) fail("the marks that a rank has written down are damaged");
  if (bytes > 0) std::memcpy(data, from.data(), bytes);
  from.remove_prefix(bytes);
}

std::size_t count_shares(const mr_mark& mark, const Stream& stream) {
  std::size_t count = mark.shares != nullptr ? 1 : 0;
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if ((mark.axes >> axis & 1U) != 0) count *= stream.axes[axis].length;
  }
  return count;
}

}  // namespace

void RankMarkLogWriter::add(const MarkedFrames& marked) {
  if (marked.frames == 0) return;
  if (held_.frames > 0 && marked.marks.empty() && held_.frames * stream_.frame_bytes() < max_joined_bytes) {
    held_.frames += marked.frames;
    return;
  }
  write_held();
  for (const mr_mark* mark : marked.marks) {
    const StoredMark stored{*mark, mark->timebase != nullptr ? *mark->timebase : mr_timebase{},
                            count_shares(*mark, stream_), mark->text != nullptr ? std::strlen(mark->text) : 0};
    append(held_marks_, &stored, sizeof stored);
    append(held_marks_, mark->shares, stored.shares * sizeof(float));
    append(held_marks_, mark->text, stored.text_bytes);
  }
  held_ = {marked.position, marked.frames, {}};
}

void RankMarkLogWriter::write_held() {
  if (held_.frames == 0) return;
  const StoredFrames stored{held_.position, std::exchange(held_.frames, 0), std::ssize(held_marks_)};
  std::string record;
  append(record, &stored, sizeof stored);
  record += std::exchange(held_marks_, {});
  std::int64_t written = 0;
  file_.write(record.data(), std::ssize(record), written);
}

void RankMarkLogWriter::close() {
  write_held();
  file_.close();
}

std::optional<MarkedFrames> RankMarkLogReader::next() {
  StoredFrames stored{};
  constexpr std::int64_t head_bytes = sizeof stored;
  if (file_.read_at(&stored, head_bytes, offset_) < head_bytes) return std::nullopt;
  std::string bytes(stored.mark_bytes, '\0');
  if (file_.read_at(bytes.data(), stored.mark_bytes, offset_ + head_bytes) < stored.mark_bytes) return std::nullopt;
  offset_ += head_bytes + stored.mark_bytes;
  marks_.clear();
  pointers_.clear();
  for (std::string_view rest = bytes; !rest.empty();) {
    StoredMark found{};
    take(rest, &found, sizeof found);
    OwnedMark& own = marks_.emplace_back(OwnedMark{
        found.mark, Timebase(found.timebase), std::vector<float>(found.shares), std::string(found.text_bytes, '\0')});
    take(rest, own.shares.data(), found.shares * sizeof(float));
    take(rest, own.text.data(), found.text_bytes);
    if (own.mark.timebase != nullptr) own.mark.timebase = &own.timebase;
    if (own.mark.shares != nullptr) own.mark.shares = own.shares.data();
    if (own.mark.text != nullptr) own.mark.text = own.text.c_str();
    pointers_.push_back(&own.mark);
  }
  return MarkedFrames{stored.position, stored.frames, pointers_};
}

}  // namespace millrace
