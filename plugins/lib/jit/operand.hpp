// The arrays that a formula reads, and how they broadcast to the shape of its result.
#pragma once

#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <vector>

namespace millrace {

/// An input or constant, as a formula reads it. Output element e of frame f takes its element
/// f * per_frame + table[e], or with no table, the element of the same number. For a slow input, f is first divided by
/// `repeat`.
struct Operand {
  /// The last two have one value for each frame, from its FrameClock.
  enum class Source : std::uint8_t { memory, seconds, retune };

  int components = 1;
  std::int64_t per_frame = 0;  ///< 0 for a constant.
  std::int64_t elements = 1;   ///< In one frame, or in the constant.
  const std::int64_t* table = nullptr;
  void* constant = nullptr;
  Source source = Source::memory;
  bool is_single = false;  ///< It lies in memory in single precision, even if the formula computes in double.
  std::int64_t repeat = 1;

  bool is_scalar_constant() const { return per_frame == 0 && table == nullptr; }
};

inline bool reads_clock(const std::vector<Operand>& operands) {
  return std::ranges::any_of(operands, [](const Operand& each) { return each.source != Operand::Source::memory; });
}

/// Widens `axes` to take in `other`, matching from the last axis as NumPy does. Returns false if they do not broadcast.
bool broadcast(std::vector<Axis>& axes, const std::vector<Axis>& other);

/// For each element of a frame of `to`, the index of the element that it reads in an array of shape `from`.
std::vector<std::int64_t> broadcast_table(const Shape& from, const Stream& to);

}  // namespace millrace
