#include "arrays.hpp"

namespace millrace::python {

ArrayLayout::ArrayLayout(const Stream& stream, std::int64_t frames) : shape{static_cast<std::size_t>(frames)} {
  using Code = nb::dlpack::dtype_code;
  for (const Axis& axis : stream.axes) shape.push_back(axis.length);
  const Dtype type = stream.dtype;
  Code code = type.is_unsigned() ? Code::UInt : Code::Int;
  if (type.is_float()) code = type.is_complex() ? Code::Complex : Code::Float;
  if (type.is_complex() && !type.is_float()) shape.push_back(2);
  dtype = {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(type.bits() * (code == Code::Complex ? 2 : 1)),
           1};
}

}  // namespace millrace::python
