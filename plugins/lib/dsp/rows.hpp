#pragma once

#include <algorithm>
#include <cstdint>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Rows that lie interleaved in memory, such as the time series of several channels. They come in
/// groups of `inner`, and a group starts every `advance` elements.
struct Rows {
  std::int64_t length = 1;
  std::int64_t inner = 1;
  std::int64_t advance = 1;

  /// A row's points lie `inner` apart from here.
  MILLRACE_ANYWHERE std::int64_t start(std::int64_t row) const { return row / inner * advance + row % inner; }
  /// How many of a row's points lie among the first `valid` elements.
  std::int64_t present(std::int64_t row, std::int64_t valid) const {
    return std::clamp<std::int64_t>((valid - start(row) + inner - 1) / inner, 0, length);
  }
  bool contiguous() const { return inner == 1 && advance == length; }
};

/// The parameters of a stage that cuts time into windows.
struct Framing {
  std::optional<std::int64_t> size;
  std::optional<std::int64_t> hop;
  std::string tail = "drop";

  Param& describe(Description& stage, const char* size_help) {
    Param& first = stage.param("size", size, size_help).range(1, 0x1p40);
    stage.param("hop", hop, "Frames from the start of one window to the next; size if not given.").range(1, 0x1p40);
    stage.param("tail", tail, "Frames at the end that do not fill a window: drop and count them, or pad with zeros.")
        .choices("drop|keep");
    return first;
  }

  /// Declares the steps, and gives the stream its new last axis.
  Rows configure(Setup& setup, Stream& stream) const {
    const std::int64_t length = size.value_or(1);
    const std::int64_t step = hop.value_or(length);
    const std::int64_t inner = stream.elements();
    if (step > (std::int64_t{1} << 42) / inner)
      throw ParamError(hop ? "hop" : "size", "a step of ", step, " frames is too large");
    setup.steps(step, 1).window(length).tail(tail == "keep" ? Tail::keep : Tail::drop);
    stream.axes.push_back({length, {}});
    if (stream.frame_rate > 0) stream.axes.back().scale = {0, 1 / stream.frame_rate, 0, MR_UNIT_SECONDS, 0};
    stream.elements();  // Throws if that is too many.
    return {length, inner, step * inner};
  }
};

}  // namespace millrace
