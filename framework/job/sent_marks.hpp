// Marks on their way to another rank.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace millrace {

/// A mark that owns what it points to.
struct SentMark {
  std::uint32_t kind = 0;
  std::int64_t position = 0;
  std::int64_t frames = 0;
  Timebase timebase{};
  Shares shares{};
  std::string text{};
};

inline auto fields(Shares& shares) { return std::tie(shares.axes, shares.values, shares.is_restored); }
inline auto fields(SentMark& m) { return std::tie(m.kind, m.position, m.frames, m.timebase, m.shares, m.text); }

/// A gap of no frames is left out, since the capture beside it says the same.
inline void keep_marks(std::span<const mr_mark* const> marks, const Shape& shape, std::vector<SentMark>& kept) {
  for (const mr_mark* mark : marks) {
    if (mark->kind == MR_MARK_GAP && mark->frames == 0) continue;
    SentMark& sent = kept.emplace_back(SentMark{mark->kind, mark->position, mark->frames});
    if (mark->kind == MR_MARK_GAP) sent.shares = Shares::of(*mark, shape);
    if (mark->kind == MR_MARK_CAPTURE) sent.timebase = Timebase(*mark->timebase);
    if (mark->kind == MR_MARK_ANNOTATION) sent.text = mark->text;
  }
}

/// `shift` is not 0 only for variable output, which each rank counts from 0.
inline void post_mark(const Host& host, SentMark mark, std::int64_t shift) {
  const std::int64_t position = mark.timebase.position = mark.position + shift;
  if (mark.kind == MR_MARK_GAP) host.mark_shares(position, mark.frames, mark.shares);
  if (mark.kind == MR_MARK_CAPTURE) host.mark_capture(mark.timebase);
  if (mark.kind == MR_MARK_ANNOTATION) host.annotate(position, mark.frames, mark.text);
}

}  // namespace millrace
