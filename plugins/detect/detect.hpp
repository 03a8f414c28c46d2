#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "numeric/element.hpp"

namespace millrace {

struct DetectedEvent {
  double time, index, value;
};

/// Decides which elements of a block are events, the same way on the CPU and the GPU.
struct Detector {
  double threshold = 0;
  bool cfar = false;
  std::int64_t guard = 2;
  std::int64_t train = 8;
  std::int64_t length = 1;  ///< Of the axis that the training cells lie along.
  std::int64_t inner = 1;
  std::int64_t elements = 1;
  double rate = 1;

  template <class T>
  MILLRACE_ANYWHERE bool fires(const T* in, std::int64_t i) const {
    if (!cfar) return in[i] > threshold;
    const std::int64_t cell = i / inner % length;
    const std::int64_t below = training_cells(cell);
    const std::int64_t above = training_cells(length - 1 - cell);
    const double level = in[i] * static_cast<double>(below + above);
    // The sum only grows, so nearly every cell is ruled out after a few of its training cells.
    constexpr std::int64_t batch = 4;
    double sum = 0;
    for (std::int64_t first = 0; first < train && level > threshold * sum; first += batch) {
      for (std::int64_t k = first; k < first + batch; ++k) {
        const std::int64_t away = (guard + 1 + k) * inner;
        sum += static_cast<double>(k < below ? std::fabs(in[i - away]) : 0) + (k < above ? std::fabs(in[i + away]) : 0);
      }
    }
    return level > threshold * sum;
  }

  /// Among the cells on one side.
  MILLRACE_ANYWHERE std::int64_t training_cells(std::int64_t cells) const {
    if (cells <= guard) return 0;
    return cells - guard < train ? cells - guard : train;
  }

  /// `position` is that of the block's first frame.
  template <class T>
  MILLRACE_ANYWHERE DetectedEvent event(const T* in, std::int64_t i, std::int64_t position) const {
    const std::int64_t frame = position + i / elements;
    return {static_cast<double>(frame) / rate, static_cast<double>(i % elements), in[i]};
  }
};

class Detect {
 public:
  void describe(Description& stage) {
    stage.help(
        "Gives one event for each element above a threshold, in order. An event is three f64: the frame's time in "
        "seconds from "
        "the stream's start (its number, if the rate is unknown), the element's flat index in the frame, and its "
        "value.");
    stage
        .param("threshold", detector_.threshold,
               "The level; or for cfar, a factor on the mean magnitude of the training cells.")
        .required();
    stage.param("method", method_, "A fixed level, or cell-averaging CFAR, which needs linear power.")
        .choices("level|cfar");
    stage.param("axis", axis_,
                "For cfar: the axis along which the cells lie. Near its ends, those that exist are used.");
    stage.param("guard", detector_.guard, "For cfar: cells left out on each side.").range(0, 1e9);
    stage.param("train", detector_.train, "For cfar: training cells on each side, beyond the guard.").range(1, 1e9);
  }

  void configure(Setup& setup) {
    if (setup.input().dtype.is_complex()) fail("complex values have no level; put a power stage in front");
    Stream stream = setup.input_as(setup.input().dtype.floating());
    single_ = stream.dtype.bits() == 32;
    detector_.elements = stream.elements();
    detector_.rate = stream.frame_rate > 0 ? stream.frame_rate : 1;
    detector_.cfar = method_ == "cfar";
    if (detector_.cfar) {
      if (detector_.threshold <= 0)
        throw ParamError("threshold", "for cfar, threshold is a factor and must be above 0");
      const int axis = stream.axis(axis_);
      detector_.length = stream.axes[axis].length;
      detector_.inner = stream.elements(axis + 1);
      detector_.train = std::min(detector_.train, detector_.length);
      if (detector_.length < 2 * detector_.guard + 2) {
        throw ParamError("guard", "a guard of ", detector_.guard, " leaves some of the axis's ", detector_.length,
                         " cells with no training cell");
      }
    }
    // Without a rate, an event's time is a frame number, which a start time cannot be added to.
    if (stream.frame_rate == 0) stream.start_ns = 0;
    stream.dtype = dtype_of<double>();
    stream.axes = {{3, {0, 1, 0, MR_UNIT_EVENT, 0}}};
    setup.steps(1, detector_.elements).stateless().variable().output(stream);
  }

 protected:
  template <class Body>
  void with_input(const Block& block, Body body) const {
    single_ ? body(block.in<float>()) : body(block.in<double>());
  }

  Detector detector_;

 private:
  std::string method_ = "level";
  std::int64_t axis_ = -1;
  bool single_ = true;
};

}  // namespace millrace
