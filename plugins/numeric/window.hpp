#pragma once

#include <cstdint>
#include <millrace/stage/value.hpp>
#include <vector>

namespace millrace {

/// The periodic window that scipy.signal.get_window gives for a name, or for [name, parameter].
/// Empty if it is all ones.
std::vector<double> make_window(const Value& window, std::int64_t length);
std::vector<double> hann_window(std::int64_t length);

}  // namespace millrace
