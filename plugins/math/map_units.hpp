// What a formula's result is, however it is spelt, so that the stream's description stays true.
#pragma once

#include <cstdint>
#include <millrace/stage/stream.hpp>
#include <span>
#include <vector>

#include "lib/formats/weights/array.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

/// A formula with what it reads. `arrays` is by operand, with the inputs first; those have no values.
struct Formula {
  const Program& program;
  std::span<const Stream> inputs;
  std::span<const Array> arrays;
};

/// Whether the result is 10 or 20 times a decimal logarithm, or an input in dB, give or take an offset.
bool gives_decibels(const Formula& formula);

enum class Carrier : std::uint8_t { kept, mirrored, removed };

/// What becomes of a tone that is in each of these complex inputs: x + 1 keeps it, conj(x) mirrors it, and abs(x)
/// removes it.
Carrier fate_of_carrier(const Formula& formula, const std::vector<int>& inputs);

/// Whether the result follows the size of a real input but not its sign, as an envelope does.
bool ignores_sign(const Formula& formula, int input);

/// For mr_setup: what becomes of a level that a hole in a window has left too low. A power of the amplitude follows it
/// to half that power, and dB values are put right by an offset.
double share_exponent(const Formula& formula);

/// Whether, for inputs in [-1, 1), the result has fractions and spans fewer than `levels` integers.
bool is_lost_by_rounding(const Formula& formula, double levels);

}  // namespace millrace
