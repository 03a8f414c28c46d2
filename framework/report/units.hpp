// Formats rates, sizes, counts and times for people.
#pragma once

#include <cstdint>
#include <string>

namespace millrace {

/// "2.4 MHz", "31.5 GB/s".
std::string with_prefix(double value, const std::string& unit, int digits = 4);
/// "4 MiB".
std::string binary_size(std::int64_t bytes);
/// "1 core", "2.5 cores".
std::string count_of_cores(double count);
/// "35 us", "1.2 ms", "4 s".
std::string short_time(double seconds);
/// "1:05", "2:03:40".
std::string clock_time(double seconds);

}  // namespace millrace
