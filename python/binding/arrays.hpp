// The shape and dtype of the arrays that Python sees.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <millrace/stage/stream.hpp>

namespace millrace::python {

namespace nb = nanobind;

/// How an array holds a stream's frames: time first, and for complex integers, a last axis of 2.
struct ArrayLayout {
  ArrayLayout(const Stream& stream, std::int64_t frames);

  std::vector<std::size_t> shape;
  nb::dlpack::dtype dtype;
};

}  // namespace millrace::python
