#include "lib/recorder/sidecar.hpp"

#include <utility>

namespace millrace {
namespace {

constexpr std::size_t max_segments = 1'000'000;
constexpr std::int64_t max_field_bytes = 128 << 20;
/// The file is rewritten whole.
constexpr std::chrono::microseconds rest_per_byte{1};

}  // namespace

Sidecar::Sidecar(WholeFile file, Stream stream, const Timebase& timebase, std::int64_t position, SigmfSegments carried)
    : file_(std::move(file)), part_(std::move(stream)), band_(part_), first_(position) {
  part_.frames = 0;
  take_capture(timebase, position);
  segments_.extensions = std::move(carried.extensions);
  for (SigmfSegment& annotation : carried.annotations) annotate(std::move(annotation));
  refresh();
}

void Sidecar::take_capture(const Timebase& timebase, std::int64_t position) {
  const std::int64_t start = position - first_;
  if (start == 0 || part_.frame_rate == 0) part_.frame_rate = timebase.frame_rate;
  const std::int64_t index = std::llround(timebase.index_of(position));
  has_indices_ |= index != start;
  std::vector<SigmfSegment>& captures = segments_.captures;
  if (!captures.empty() && captures.back().first == start) captures.pop_back();
  captures.push_back({start, start,
                      capture_fields(band_.center(timebase.center_frequency, timebase.frame_rate),
                                     timebase.time_ns_of(position), has_indices_ ? index : -1)});
  field_bytes_ += std::ssize(captures.back().fields);
  changed_ = true;
}

void Sidecar::annotate(SigmfSegment annotation) {
  annotated_to_ = std::max(annotated_to_, annotation.end);
  if (annotation.tells_of_gap) gaps_told_to_ = std::max(gaps_told_to_, annotation.end);
  field_bytes_ += std::ssize(annotation.fields);
  segments_.annotations.push_back(std::move(annotation));
  changed_ = true;
}

void Sidecar::take_annotation(const mr_mark& mark) {
  SigmfSegment annotation = annotation_of(mark, first_, segments_.extensions);
  std::vector<SigmfSegment>& all = segments_.annotations;
  // The mark of frames that were left out comes first, so ours for it is there already.
  for (auto ours = all.rbegin();
       annotation.tells_of_gap && mark.frames == 0 && ours != all.rend() && ours->first == annotation.first; ++ours) {
    if (ours->tells_of_gap || ours->fields != gap_fields(mark, 0)[0]) continue;
    *ours = std::move(annotation);
    changed_ = true;
    return;
  }
  annotate(std::move(annotation));
}

void Sidecar::take_gap(const mr_mark& gap, std::int64_t first, std::int64_t end) {
  const std::map<std::string, std::size_t> before = std::exchange(latest_gaps_, {});
  for (std::string& fields : gap_fields(gap, part_.elements())) {
    const auto same = before.find(fields);
    const bool goes_on = same != before.end() && segments_.annotations[same->second].end == first;
    latest_gaps_[fields] = goes_on ? same->second : segments_.annotations.size();
    if (goes_on) {
      segments_.annotations[same->second].end = end;
    } else {
      annotate({first, end, std::move(fields)});
    }
    changed_ = true;
  }
}

void Sidecar::take(std::span<const mr_mark* const> marks, std::int64_t first, std::int64_t end) {
  changed_ |= annotated_to_ > part_.frames && end > first;
  part_.frames = end - first_;
  // A gap is taken piece by piece, between the other marks, which keeps the annotations in order.
  const mr_mark* gap = nullptr;
  std::int64_t position = first;
  const auto advance_to = [&](std::int64_t next) {
    const std::int64_t from = std::max(std::exchange(position, next) - first_, gaps_told_to_);
    const std::int64_t to = gap != nullptr ? std::min(next, gap->position + gap->frames) - first_ : 0;
    if (from < to) take_gap(*gap, from, to);
  };
  for (const mr_mark* mark : marks) {
    if (mark->position >= end) break;
    if (mark->position > position) advance_to(mark->position);
    if (mark->kind == MR_MARK_GAP && mark->frames > 0) gap = mark;
    if (mark->position < first) continue;
    if (mark->kind == MR_MARK_GAP && mark->frames == 0) {
      annotate({position - first_, position - first_, gap_fields(*mark, 0)[0]});
    } else if (mark->kind == MR_MARK_CAPTURE) {
      take_capture(Timebase(*mark->timebase), position);
    } else if (mark->kind == MR_MARK_ANNOTATION) {
      take_annotation(*mark);
    }
  }
  advance_to(end);
}

SigmfSegments Sidecar::unfinished() const {
  SigmfSegments rest{{}, {}, segments_.extensions};
  for (const SigmfSegment& annotation : segments_.annotations) {
    if (annotation.end <= part_.frames) continue;
    SigmfSegment& carried = rest.annotations.emplace_back(annotation);
    carried.first = 0;
    carried.end -= part_.frames;
  }
  return rest;
}

bool Sidecar::is_full() const {
  return segments_.captures.size() + segments_.annotations.size() >= max_segments || field_bytes_ >= max_field_bytes;
}

void Sidecar::refresh() {
  if (!changed_) return;
  const std::string meta = sigmf_meta_text(part_, segments_);
  file_.write(meta);
  due_ = std::chrono::steady_clock::now() + std::ssize(meta) * rest_per_byte;
  changed_ = false;
}

File Sidecar::end() {
  refresh();
  return std::move(file_.file());
}

}  // namespace millrace
