// Gaps, captures and annotations in a form that can be sent to another rank.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <vector>

#include "job/message.hpp"

namespace millrace {

/// A copy of an mr_mark that owns its timebase, shares and text.
struct OwnedMark {
  std::uint32_t kind = 0;
  std::int64_t position = 0;
  std::int64_t frames = 0;
  Timebase timebase{};
  Shares shares{};
  std::string text{};
};

inline void to_json(nlohmann::json& out, const Timebase& timebase) { out = plain_bytes(timebase); }
inline void from_json(const nlohmann::json& in, Timebase& timebase) {
  timebase = from_plain_bytes<Timebase>(in.get<std::string>());
}
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shares, axes, values, is_restored, has_leaked)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(OwnedMark, kind, position, frames, timebase, shares, text)

/// Appends copies of the marks to `copies`. A gap of no frames is left out, since the capture beside it says the same.
inline void copy_marks(std::span<const mr_mark* const> marks, const Shape& shape, std::vector<OwnedMark>& copies) {
  for (const mr_mark* mark : marks) {
    if (mark->kind == MR_MARK_GAP && mark->frames == 0) continue;
    OwnedMark& copy = copies.emplace_back(OwnedMark{mark->kind, mark->position, mark->frames});
    if (mark->kind == MR_MARK_GAP) copy.shares = Shares::of(*mark, shape);
    if (mark->kind == MR_MARK_CAPTURE) copy.timebase = Timebase(*mark->timebase);
    if (mark->kind == MR_MARK_ANNOTATION) copy.text = mark->text;
  }
}

/// Sets the mark on the stage's output, `shift` frames later. Only variable output needs a shift, since each rank
/// counts that from 0.
inline void apply_mark(const Host& host, OwnedMark mark, std::int64_t shift) {
  const std::int64_t position = mark.timebase.position = mark.position + shift;
  if (mark.kind == MR_MARK_GAP) host.mark_shares(position, mark.frames, mark.shares);
  if (mark.kind == MR_MARK_CAPTURE) host.mark_capture(mark.timebase);
  if (mark.kind == MR_MARK_ANNOTATION) host.annotate(position, mark.frames, mark.text);
}

}  // namespace millrace
