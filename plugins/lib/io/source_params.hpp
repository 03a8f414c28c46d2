// The parameters that all sources share: dtype, shape, channels, sample_rate and center_frequency.
#pragma once

#include <millrace/stage/description.hpp>
#include <optional>

namespace millrace {

/// The parameters by which a user tells any source what its frames are.
struct SourceParams {
  std::optional<Dtype> dtype;
  std::optional<Shape> shape;
  std::optional<std::int64_t> channels;
  std::optional<double> sample_rate;
  std::optional<double> center_frequency;

  /// Declares the parameters. Returns that of dtype, which the caller may make required.
  Param& describe(Description& stage, const char* dtype_help);
  /// The frame's shape, from `shape` or `channels`, if either is given.
  std::optional<Shape> given_shape() const;
  /// The stream of data that has no header. Its dtype is as given, so it may be big-endian or packed.
  Stream stream() const;
};

}  // namespace millrace
