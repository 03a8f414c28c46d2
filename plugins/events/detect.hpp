#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/gaps/stretches.hpp"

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
  double skipped = 0;
  const StretchLookup<float>* shares = nullptr;  ///< If the block has gaps.

  /// What was lost is no event, whatever stands in its place.
  template <class T>
  MILLRACE_ANYWHERE bool fires(const T* in, std::int64_t i) const {
    if (!exceeds(in, i)) return false;
    return shares == nullptr || (is_there(i) && (!cfar || exceeds_those_there(in, i)));
  }

  MILLRACE_ANYWHERE bool is_there(std::int64_t i) const { return shares->at(i / elements, i % elements) > 0; }

  /// Lost training cells are zeros, which lower the mean. So only a cell that has passed with them needs this.
  template <class T>
  MILLRACE_ANYWHERE bool exceeds_those_there(const T* in, std::int64_t i) const {
    const std::int64_t cell = i / inner % length;
    double sum = 0;
    double count = 0;
    for (std::int64_t k = -training_cells(cell); k < training_cells(length - 1 - cell); ++k) {
      const std::int64_t other = i + (k < 0 ? k - guard : k + guard + 1) * inner;
      if (!is_there(other)) continue;
      sum += std::fabs(in[other]);
      ++count;
    }
    return in[i] * count > threshold * sum;
  }

  template <class T>
  MILLRACE_ANYWHERE bool exceeds(const T* in, std::int64_t i) const {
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
    return {(static_cast<double>(frame) + skipped) / rate, static_cast<double>(i % elements), in[i]};
  }
};

class Detect {
 public:
  void describe(Description& stage) {
    stage.help(
        "Gives one event for each element above a threshold, in order. An event is three f64: the frame's true time in "
        "seconds from the stream's start (its number, if the rate is unknown), the element's flat index in the frame, "
        "and its "
        "value.");
    stage
        .param("threshold", detector_.threshold,
               "The level; or for cfar, a factor on the mean magnitude of the training cells.")
        .required();
    stage.param("method", method_, "A fixed level, or cell-averaging CFAR, which needs linear power.")
        .choices("level|cfar");
    stage.param("axis", axis_,
                "For cfar: the axis along which the cells lie. Near its ends, those that exist are used.");
    stage.param("guard", guard_, "For cfar: cells left out on each side.").range(0, 1e9);
    stage.param("train", train_, "For cfar: training cells on each side, beyond the guard.").range(1, 1e9);
  }

  void configure(Setup& setup) {
    if (setup.input().dtype.is_complex()) fail("complex values have no level; put a power stage in front");
    Stream stream = setup.input_as(setup.input().dtype.floating());
    single_ = stream.dtype.bits() == 32;
    detector_.elements = stream.elements();
    has_rate_ = stream.frame_rate > 0;
    shape_ = stream.shape();
    detector_.cfar = method_ == "cfar";
    detector_.guard = guard_.value;
    detector_.train = train_.value;
    if (!detector_.cfar && (axis_.is_given || guard_.is_given || train_.is_given)) {
      const char* name = axis_.is_given ? "axis" : guard_.is_given ? "guard" : "train";
      throw ParamError(name, name, " has no effect on a fixed level; add method: cfar, or leave it out");
    }
    if (detector_.cfar) {
      if (stream.value_unit == MR_UNIT_DECIBELS) {
        throw ParamError("method",
                         "cfar compares linear powers, but its input is in dB; take the logarithm out from in front "
                         "of it (power with db: false), and give threshold as a factor, such as 20 for 13 dB");
      }
      if (detector_.threshold <= 0)
        throw ParamError("threshold", "for cfar, threshold is a factor and must be above 0");
      const int axis = stream.axis(axis_.value);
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
    stream.value_unit = MR_UNIT_NONE;
    stream.axes = {{3, {0, 1, 0, MR_UNIT_EVENT, 0}}};
    setup.steps(1, detector_.elements).stateless().variable().output(stream);
  }

 protected:
  template <class Body>
  void with_input(const Block& block, Body body) const {
    single_ ? body(block.in<float>()) : body(block.in<double>());
  }

  /// No block spans a capture, so one timebase holds for all of it.
  Detector detector_for(const Block& block) const {
    Detector detector = detector_;
    const Timebase timebase = block.timebase();
    detector.skipped = timebase.skipped;
    if (has_rate_) detector.rate = timebase.frame_rate;
    return detector;
  }

  Detector detector_;
  Shape shape_;

 private:
  bool has_rate_ = false;
  std::string method_ = "level";
  Defaulted<std::int64_t> axis_{-1};
  Defaulted<std::int64_t> guard_{Detector{}.guard};
  Defaulted<std::int64_t> train_{Detector{}.train};
  bool single_ = true;
};

}  // namespace millrace
