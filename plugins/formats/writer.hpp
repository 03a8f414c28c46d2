#pragma once

#include <millrace/stage/stream.hpp>
#include <millrace/stage/timebase.hpp>
#include <string>
#include <string_view>

namespace millrace {

/// How a stream is written in one format. As it is, it writes raw samples.
class Writer {
 public:
  virtual ~Writer() = default;

  /// What a file of `part` starts with. Its `frames` may be MR_UNKNOWN. Neither that, the time nor the frequency
  /// changes the length.
  virtual std::string header(const Stream& /*part*/) const { return {}; }
  /// Whether the header is wrong unless it has the true count of frames.
  virtual bool needs_count() const { return false; }
  /// What follows the frames.
  virtual std::string trailer(const Stream& /*part*/) const { return {}; }
  /// Whether frames are written as text, each in a line of its own.
  virtual bool writes_lines() const { return false; }
  /// Whether the header of frames with one timebase would be wrong for those of the next.
  virtual bool needs_new_file(const Timebase& /*before*/, const Timebase& /*after*/) const { return false; }
  /// The bytes of whole frames, of which the first is at `position`. Valid until the next call.
  virtual std::string_view encode(std::string_view frames, std::int64_t /*position*/, const Timebase& /*timebase*/) {
    return frames;
  }
};

}  // namespace millrace
