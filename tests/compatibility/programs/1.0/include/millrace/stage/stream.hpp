#pragma once

#include <millrace/plugin.h>

#include <algorithm>
#include <cstdint>
#include <millrace/stage/dtype.hpp>
#include <millrace/stage/error.hpp>
#include <string>
#include <vector>

namespace millrace {

using Shape = std::vector<std::int64_t>;

inline std::string to_string(const Shape& shape) {
  std::string out = "[";
  for (const std::int64_t length : shape) out += (out.size() > 1 ? ", " : "") + std::to_string(length);
  return out + "]";
}

/// One axis of a frame.
struct Axis {
  std::int64_t length = 1;
  mr_scale scale{};
};

namespace detail {

/// Thrown by Stream::expect.
struct WrongDtype : std::runtime_error {
  WrongDtype(Dtype found, Dtype needed)
      : std::runtime_error(text("needs ", needed, " input but is given ", found)), given(found), wanted(needed) {}

  Dtype given;
  Dtype wanted;
};

}  // namespace detail

/// What is known of a stream apart from its data. See mr_stream for the fields.
struct Stream {
  Dtype dtype;
  std::vector<Axis> axes;
  std::int64_t frames = MR_UNKNOWN;
  double frame_rate = 0;
  double center_frequency = 0;
  std::int64_t start_ns = 0;
  std::uint32_t value_unit = MR_UNIT_NONE;

  int rank() const { return static_cast<int>(axes.size()); }

  Shape shape() const {
    Shape lengths;
    for (const Axis& axis : axes) lengths.push_back(axis.length);
    return lengths;
  }

  /// Replaces the axes with ones that have no scale.
  void reshape(const Shape& lengths) {
    axes.clear();
    for (const std::int64_t length : lengths) axes.push_back({length, {}});
  }

  /// The product of the lengths of axes [first, end).
  std::int64_t elements(int first = 0, int end = MR_MAX_RANK) const {
    std::int64_t count = 1;
    for (int i = first; i < std::min(end, rank()); ++i) {
      if (__builtin_mul_overflow(count, axes[i].length, &count) || count > std::int64_t{1} << 40) {
        fail("a frame of shape ", to_string(shape()), " is too large: the limit is 2^40 elements");
      }
    }
    return count;
  }

  std::int64_t frame_bytes() const { return elements() * dtype.bytes(); }

  /// Checks a user's axis number, of which negative ones count from the end.
  int axis(std::int64_t number, const std::string& param = "axis") const {
    if (number < -rank() || number >= rank()) {
      throw ParamError(param, "frames of shape ", to_string(shape()), " have no axis ", number,
                       " (time is not an axis; a frame stage makes it one)");
    }
    return static_cast<int>(number < 0 ? number + rank() : number);
  }

  /// Insists on a dtype. If that is floating-point, integers get a convert stage in front, and configure
  /// is called again; so do this first.
  template <class T>
  Stream expect() const {
    if (dtype != dtype_of<T>()) throw detail::WrongDtype(dtype, dtype_of<T>());
    return *this;
  }
};

namespace detail {

inline Stream from_abi(const mr_stream& abi) {
  Stream stream{{abi.dtype}, {}, abi.frames, abi.frame_rate, abi.center_frequency, abi.start_ns, abi.value_unit};
  if (abi.rank < 0 || abi.rank > MR_MAX_RANK) fail("a frame cannot have ", abi.rank, " axes");
  for (int i = 0; i < abi.rank; ++i) stream.axes.push_back({abi.shape[i], abi.scales[i]});
  return stream;
}

/// Leaves alone the fields that this header does not know.
inline void to_abi(const Stream& stream, mr_stream& abi) {
  if (stream.rank() > MR_MAX_RANK) fail("shape ", to_string(stream.shape()), " has more than ", +MR_MAX_RANK, " axes");
  abi.dtype = stream.dtype.code;
  abi.rank = stream.rank();
  for (int i = 0; i < stream.rank(); ++i) {
    abi.shape[i] = stream.axes[i].length;
    abi.scales[i] = stream.axes[i].scale;
  }
  abi.frames = stream.frames;
  abi.frame_rate = stream.frame_rate;
  abi.center_frequency = stream.center_frequency;
  abi.start_ns = stream.start_ns;
  abi.value_unit = stream.value_unit;
}

}  // namespace detail
}  // namespace millrace
