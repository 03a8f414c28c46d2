// Millrace's own WAV chunk, which holds what the standard chunks round or cannot say. Other programs pass over it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lib/formats/recorded_marks.hpp"

namespace millrace {

/// The body of the chunk: these fields in this order, little-endian, with 8 bytes each. 0 stands for "not known".
struct ExactChunk {
  static constexpr const char* id = "mlrc";
  static constexpr std::int64_t body_bytes = 32;

  double frame_rate = 0;
  double center_frequency = 0;
  std::int64_t start_ns = 0;
  /// 1 if the zero of 8-bit samples is 128 even when they are I and Q, whose zero is otherwise taken to be 127.5.
  std::int64_t is_offset_binary = 0;

  /// A body that is too short gives all zeros.
  static ExactChunk parse(std::string_view body);
  std::string body() const;

  /// Whether it says more than the fmt and auxi chunks do. If not, it is left out of the file.
  bool is_needed() const;

  // An editor may change the standard chunks and copy this one, so a value is used only if it rounds to theirs.
  double refine_rate(double whole_rate) const;
  void refine(RecordedCapture& auxi) const;
};

/// The centre frequency as an auxi chunk holds it: in whole hertz, and 0 if it does not fit in 32 bits.
std::uint32_t auxi_frequency(double center_frequency);

}  // namespace millrace
