// Stores the marks of one stream.
#pragma once

#include <map>
#include <optional>

#include "marks/mark_list.hpp"
#include "plan/steps.hpp"

namespace millrace {

/// The marks of one stream, until its readers have passed them. They may be added in any order, and all but
/// annotations more than once. It has no lock of its own: Marks guards it.
class EdgeMarks {
 public:
  explicit EdgeMarks(const Stream& stream) : shape_(stream.shape()), planned_(stream) {}

  const Shape& shape() const { return shape_; }

  /// Where it overlaps another, the lower shares hold.
  void add(const Gap& gap);
  /// Of those for one position, the one with the highest `order` holds.
  void add(const Timebase& capture, std::int64_t order);
  /// A capture that says only what has changed, or a gap of no frames.
  void add_change(const mr_mark& mark);
  void add(Annotation annotation) { annotations_.emplace(annotation.position, std::move(annotation)); }

  const Timebase& timebase_at(std::int64_t position) const;
  /// INT64_MAX if there is none yet.
  std::int64_t capture_after(std::int64_t position) const;
  bool has_gap(Span span) const;
  void find(Span span, MarkList& found) const;
  void forget(std::int64_t before);

 private:
  struct Capture {
    std::optional<Timebase> stated;
    std::int64_t order = 0;
    std::vector<mr_mark> changes;  ///< They apply to `stated`, or else to the capture before.
    Timebase timebase;
  };
  using Captures = std::map<std::int64_t, Capture>;

  void settle(Captures::iterator from);
  void split_gap(std::int64_t position);

  Shape shape_;
  Timebase planned_;
  Captures captures_;
  std::map<std::int64_t, Gap> gaps_;  ///< By first frame. None overlaps another.
  std::multimap<std::int64_t, Annotation> annotations_;
};

}  // namespace millrace
