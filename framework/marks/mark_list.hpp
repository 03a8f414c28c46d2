// The marks on one block, as the engine holds them and as plugins see them.
#pragma once

#include <memory>
#include <millrace/stage/shares.hpp>
#include <millrace/stage/timebase.hpp>
#include <string>
#include <vector>

namespace millrace {

/// Frames [first, end), of which something was lost.
struct Gap {
  std::int64_t first = 0;
  std::int64_t end = 0;
  std::shared_ptr<const Shares> shares;
};

struct Annotation {
  std::int64_t position = 0;
  std::int64_t frames = 0;
  std::string text;
};

/// A copy of the marks on a span of one stream. Each list is in order.
struct MarkList {
  Timebase before;                   ///< Of the frame in front of the span.
  bool has_earlier_capture = false;  ///< Else `before` is the plan's.
  std::vector<Timebase> captures;
  std::vector<Gap> gaps;  ///< Cut to the span.
  std::vector<Annotation> annotations;

  /// Counts positions from another origin. Times stay true.
  void rebase(std::int64_t origin);
};

/// A MarkList as a plugin or a program sees it. What it hands out is valid until either is changed.
class AbiMarks {
 public:
  void show(const MarkList& list);

  const mr_mark* const* data() const { return pointers_.data(); }
  std::int64_t count() const { return std::ssize(pointers_); }

 private:
  std::vector<mr_mark> marks_;
  std::vector<const mr_mark*> pointers_;
};

/// The timebase of the frame at `first`, where the list's span starts.
const Timebase& first_timebase(const MarkList& list, std::int64_t first);

}  // namespace millrace
