#include "marks/mark_list.hpp"

#include <algorithm>
#include <limits>
#include <millrace/stage/setup.hpp>

#include "marks/timebase_rules.hpp"

namespace millrace {

void MarkList::rebase(std::int64_t origin) {
  before = renumbered(before, -origin);
  for (Timebase& capture : captures) capture = renumbered(capture, -origin);
  for (Gap& gap : gaps) {
    gap.first -= origin;
    gap.end -= origin;
  }
  for (Annotation& annotation : annotations) annotation.position -= origin;
}

const Timebase& first_timebase(const MarkList& list, std::int64_t first) {
  const bool starts_with_one = !list.captures.empty() && list.captures[0].position <= std::max<std::int64_t>(first, 0);
  return starts_with_one ? list.captures[0] : list.before;
}

void AbiMarks::show(const MarkList& list) {
  marks_.clear();
  pointers_.clear();
  const Timebase* before = &list.before;
  for (const Timebase& capture : list.captures) {
    if (capture.continuous_from == capture.position && capture.jump != MR_JUMP_CAPTURE) {
      marks_.push_back(make_mark(MR_MARK_GAP, capture.position));
      marks_.back().jump = capture.jump;
    }
    mr_mark& mark = marks_.emplace_back(make_mark(MR_MARK_CAPTURE, capture.position));
    mark.timebase = &capture;
    mark.time_ns = capture.time_ns;
    if (capture.frame_rate != before->frame_rate) mark.frame_rate = capture.frame_rate;
    // In a mark, 0 means no news.
    if (const double hertz = capture.center_frequency; hertz != before->center_frequency)
      mark.center_frequency = hertz != 0 ? hertz : std::numeric_limits<double>::min();
    before = &capture;
  }
  for (const Gap& gap : list.gaps) {
    mr_mark& mark = marks_.emplace_back(make_mark(MR_MARK_GAP, gap.first, gap.end - gap.first));
    mark.shares = gap.shares->values.data();
    mark.axes = gap.shares->axes;
    mark.is_restored = gap.shares->is_restored ? 1 : 0;
    mark.has_leaked = gap.shares->has_leaked ? 1 : 0;
  }
  for (const Annotation& annotation : list.annotations) {
    marks_.push_back(make_mark(MR_MARK_ANNOTATION, annotation.position, annotation.frames));
    marks_.back().text = annotation.text.c_str();
  }
  for (const mr_mark& mark : marks_) pointers_.push_back(&mark);
  std::ranges::sort(pointers_, {}, [](const mr_mark* mark) { return std::tuple(mark->position, mark->kind, mark); });
}

}  // namespace millrace
