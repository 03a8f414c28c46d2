#include "marks/edge_marks.hpp"

#include <algorithm>

#include "marks/gap_rules.hpp"
#include "marks/timebase_rules.hpp"

namespace millrace {

void EdgeMarks::split_gap(std::int64_t position) {
  const auto after = gaps_.lower_bound(position);
  if (after == gaps_.begin()) return;
  Gap& gap = std::prev(after)->second;
  if (gap.end <= position) return;
  gaps_.emplace_hint(after, position, Gap{position, gap.end, gap.shares});
  gap.end = position;
}

void EdgeMarks::add(const Gap& gap) {
  if (gap.end <= gap.first) return;
  split_gap(gap.first);
  split_gap(gap.end);
  auto known = gaps_.lower_bound(gap.first);
  for (std::int64_t position = gap.first; position < gap.end; position = (known++)->second.end) {
    if (known == gaps_.end() || known->first > position) {
      const std::int64_t end = known == gaps_.end() ? gap.end : std::min(known->first, gap.end);
      known = gaps_.emplace_hint(known, position, Gap{position, end, gap.shares});
    } else if (Gap& old = known->second; *old.shares != *gap.shares) {
      old.shares = std::make_shared<const Shares>(lower_of(*old.shares, *gap.shares, shape_));
    }
  }
  // Neighbours that say the same become one.
  auto before = gaps_.lower_bound(gap.first);
  if (before != gaps_.begin()) --before;
  for (auto next = std::next(before); next != gaps_.end() && next->first <= gap.end;) {
    if (before->second.end == next->first && *before->second.shares == *next->second.shares) {
      before->second.end = next->second.end;
      next = gaps_.erase(next);
    } else {
      before = next++;
    }
  }
}

void EdgeMarks::settle(Captures::iterator from) {
  for (auto entry = from; entry != captures_.end() && (entry == from || !entry->second.stated); ++entry) {
    Capture& capture = entry->second;
    capture.timebase = capture.stated.value_or(timebase_at(entry->first - 1));
    for (const mr_mark& mark : capture.changes) capture.timebase = after_change(capture.timebase, mark);
  }
}

void EdgeMarks::add(const Timebase& capture, std::int64_t order) {
  const auto entry = captures_.try_emplace(capture.position).first;
  if (entry->second.stated && entry->second.order > order) return;
  entry->second.stated = capture;
  entry->second.order = order;
  settle(entry);
}

void EdgeMarks::add_change(const mr_mark& mark) {
  const auto entry = captures_.try_emplace(mark.position).first;
  std::vector<mr_mark>& news = entry->second.changes;
  // A capture tells the time after the frames that were left out, in whichever order the two were marked.
  news.insert(std::ranges::upper_bound(news, mark.kind, {}, &mr_mark::kind), mark);
  settle(entry);
}

const Timebase& EdgeMarks::timebase_at(std::int64_t position) const {
  const auto after = captures_.upper_bound(position);
  return after == captures_.begin() ? planned_ : std::prev(after)->second.timebase;
}

std::int64_t EdgeMarks::capture_after(std::int64_t position) const {
  const auto after = captures_.upper_bound(position);
  return after == captures_.end() ? INT64_MAX : after->first;
}

bool EdgeMarks::has_gap(Span span) const {
  const auto after = gaps_.lower_bound(span.first + span.frames);
  return after != gaps_.begin() && std::prev(after)->second.end > span.first;
}

void EdgeMarks::find(Span span, MarkList& found) const {
  const std::int64_t end = span.first + span.frames;
  found.before = timebase_at(span.first - 1);
  auto capture = captures_.lower_bound(span.first);
  found.has_earlier_capture = capture != captures_.begin();
  found.captures.clear();
  for (; capture != captures_.end() && capture->first < end; ++capture)
    found.captures.push_back(capture->second.timebase);

  found.gaps.clear();
  auto gap = gaps_.lower_bound(span.first);
  if (gap != gaps_.begin() && std::prev(gap)->second.end > span.first) --gap;
  for (; span.frames > 0 && gap != gaps_.end() && gap->first < end; ++gap)
    found.gaps.push_back({std::max(gap->first, span.first), std::min(gap->second.end, end), gap->second.shares});

  found.annotations.clear();
  for (auto note = annotations_.lower_bound(span.first); note != annotations_.end() && note->first < end; ++note)
    found.annotations.push_back(note->second);
}

void EdgeMarks::forget(std::int64_t before) {
  // The last of the old captures still holds.
  if (const auto kept = captures_.lower_bound(before); kept != captures_.begin())
    captures_.erase(captures_.begin(), std::prev(kept));
  while (!gaps_.empty() && gaps_.begin()->second.end < before) gaps_.erase(gaps_.begin());
  annotations_.erase(annotations_.begin(), annotations_.lower_bound(before));
}

}  // namespace millrace
