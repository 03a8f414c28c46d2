#include "lib/formats/wav/exact_chunk.hpp"

#include <cmath>

#include "lib/formats/binary_fields.hpp"

namespace millrace {

std::uint32_t auxi_frequency(double center_frequency) {
  const bool fits = center_frequency >= 0 && center_frequency < UINT32_MAX;
  return fits ? static_cast<std::uint32_t>(std::llround(center_frequency)) : 0;
}

ExactChunk ExactChunk::parse(std::string_view body) {
  if (std::ssize(body) < body_bytes) return {};
  return {load<double>(body, 0), load<double>(body, 8), load<std::int64_t>(body, 16), load<std::int64_t>(body, 24)};
}

std::string ExactChunk::body() const {
  return little_endian_bytes(frame_rate, center_frequency, start_ns, is_offset_binary);
}

bool ExactChunk::is_needed() const {
  return frame_rate != std::round(frame_rate) || center_frequency != auxi_frequency(center_frequency) ||
         start_ns % millisecond_ns != 0 || is_offset_binary != 0;
}

double ExactChunk::refine_rate(double whole_rate) const {
  return whole_rate > 0 && std::round(frame_rate) == whole_rate ? frame_rate : whole_rate;
}

void ExactChunk::refine(RecordedCapture& auxi) const {
  if (auxi_frequency(center_frequency) == auxi.center_frequency) auxi.center_frequency = center_frequency;
  const std::int64_t rounded_ns = auxi.time_ns.value_or(0);
  if (start_ns != 0 && start_ns >= rounded_ns && start_ns < rounded_ns + millisecond_ns) {
    auxi.time_ns = start_ns;
    auxi.time_step_ns = 1;
  }
}

}  // namespace millrace
