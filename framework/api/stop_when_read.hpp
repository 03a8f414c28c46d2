// A further way to stop, which the Python module gives to mr_pipeline_stop. It is no part of the public interface.
#pragma once

#include <cstdint>

namespace millrace {

/// As MR_DISCARD, but a finite source is first read to its end for any sink other than an app_sink.
constexpr std::uint32_t stop_when_read = 1U << 16;

}  // namespace millrace
