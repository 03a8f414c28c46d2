#include "file/sidecar.hpp"

#include <utility>

#include "formats/sigmf_writer.hpp"

namespace millrace {
namespace {

/// The file is rewritten whole. Beyond this many, the last gap grows to cover all that follow.
constexpr std::size_t max_marks = 10'000;
constexpr std::chrono::microseconds rest_per_byte{50};

}  // namespace

Sidecar::Sidecar(WholeFile file, Stream part, std::int64_t position)
    : file_(std::move(file)), part_(std::move(part)), first_(position) {
  refresh();
}

void Sidecar::take_gap(std::int64_t first, std::int64_t frames) {
  const auto last = std::ranges::find(marks_.rbegin(), marks_.rend(), std::uint32_t{MR_MARK_GAP}, &mr_mark::kind);
  if (last != marks_.rend() && (last->position + last->frames >= first || marks_.size() >= max_marks)) {
    last->frames = first + frames - last->position;
  } else {
    marks_.push_back(make_mark(MR_MARK_GAP, first, frames));
  }
  changed_ = true;
}

void Sidecar::take(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end) {
  for (const mr_mark* mark : marks) {
    const std::int64_t from = std::max(mark->position, first);
    const std::int64_t to = std::min(mark->position + mark->frames, end);
    if (from >= end || (mark->position < first && to <= first)) continue;
    if (mark->kind == MR_MARK_GAP) take_gap(from - first_, to - from);
    // A stream that starts by leaving frames out has lost its time, unless a capture follows.
    if (mark->kind == MR_MARK_GAP && mark->frames == 0 && from == first_) part_.start_ns = 0;
    if (mark->kind != MR_MARK_CAPTURE) continue;
    if (part_.frame_rate == 0) part_.frame_rate = mark->frame_rate;
    changed_ = true;
    if (marks_.size() >= 2 * max_marks || (mark->time_ns == 0 && mark->center_frequency == 0)) continue;
    marks_.push_back(*mark);
    marks_.back().position -= first_;
  }
}

void Sidecar::refresh() {
  if (!changed_) return;
  const std::string meta = sigmf_meta_text(part_, marks_);
  file_.write(meta);
  due_ = std::chrono::steady_clock::now() + std::ssize(meta) * rest_per_byte;
  changed_ = false;
}

File Sidecar::end() {
  refresh();
  return std::move(file_.file());
}

}  // namespace millrace
