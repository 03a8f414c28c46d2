#include "formats/array.hpp"

#include <fcntl.h>

#include <charconv>
#include <cstring>
#include <optional>

#include "formats/npy.hpp"
#include "io/byte_order.hpp"

namespace millrace {
namespace {

/// Reads 1+2j, -0.5j or (1-2i).
std::optional<std::complex<double>> parse_complex(std::string written) {
  std::erase_if(written, [](char c) { return c == ' ' || c == '(' || c == ')'; });
  if (written.empty() || std::strchr("ijJ", written.back()) == nullptr) return std::nullopt;
  written.pop_back();
  if (written.empty() || written.back() == '+' || written.back() == '-') written += '1';
  std::vector<double> parts;
  const char* const end = written.data() + written.size();
  for (const char* at = written.data(); at != end;) {
    if (parts.size() == 2 || (parts.size() == 1 && *at != '+' && *at != '-')) return std::nullopt;
    const auto [next, error] = std::from_chars(at + (*at == '+' ? 1 : 0), end, parts.emplace_back());
    if (error != std::errc{}) return std::nullopt;
    at = next;
  }
  return std::complex(parts.size() == 2 ? parts[0] : 0.0, parts.back());
}

void read_lists(const Value& value, std::size_t depth, Array& array) {
  const std::vector<Value> items = value.items();
  if (value.is_list() != (depth < array.shape.size()) || (value.is_list() && std::ssize(items) != array.shape[depth])) {
    value.reject("its rows differ in length");
  }
  if (value.is_list()) {
    for (const Value& item : items) read_lists(item, depth + 1, array);
  } else if (const auto number = parse_complex(value.text())) {
    array.values.push_back(*number);
    array.is_complex = true;
  } else {
    array.values.emplace_back(value.real());
  }
}

/// Where the element with this C-order index lies in Fortran order.
std::int64_t fortran_index(std::int64_t index, const Shape& shape) {
  std::int64_t result = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    result = result * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return result;
}

Array read_file(const std::string& path, Setup& setup) {
  setup.reads_file(path);
  const File file(path, O_RDONLY);
  const NpyHeader header = read_npy_header(file, setup);
  Stream whole{header.dtype, {}};
  whole.reshape(header.shape);
  std::string data = file.read_text(whole.frame_bytes());
  if (std::ssize(data) < whole.frame_bytes())
    fail(file.name(), " has ", data.size(), " of its ", whole.frame_bytes(), " bytes of data");
  to_little_endian(data.data(), std::ssize(data), header.dtype);

  Array array{header.shape, std::vector<std::complex<double>>(whole.elements()), header.dtype.is_complex()};
  with_component_type(header.dtype, [&]<class T>(T) {
    for (std::int64_t i = 0; i < std::ssize(array.values); ++i) {
      Complex<T> value{};
      const std::int64_t from = header.fortran_order ? fortran_index(i, header.shape) : i;
      std::memcpy(&value, data.data() + from * header.dtype.bytes(), header.dtype.bytes());
      array.values[i] = {static_cast<double>(value.re), static_cast<double>(value.im)};
    }
  });
  return array;
}

}  // namespace

Array load_array(const Value& value, Setup& setup) {
  Array array;
  if (value.is_list() || value.is_number() || parse_complex(value.text())) {
    for (Value level = value; level.is_list(); level = level.items().empty() ? Value() : level.items()[0]) {
      array.shape.push_back(std::ssize(level.items()));
    }
    read_lists(value, 0, array);
  } else {
    const std::string path = value.text();
    try {
      array = read_file(path, setup);
    } catch (const std::runtime_error& reason) {
      value.reject(reason.what());
    }
  }
  if (array.values.empty()) value.reject("it holds no values");
  return array;
}

Array load_vector(const Value& value, Setup& setup) {
  Array array = load_array(value, setup);
  if (std::ranges::count_if(array.shape, [](std::int64_t length) { return length > 1; }) > 1) {
    value.reject("its shape is ", to_string(array.shape), ", and must be one row");
  }
  return array;
}

const void* upload_as(Dtype dtype, const std::vector<std::complex<double>>& values, Start& start) {
  const void* memory = nullptr;
  with_float_type(dtype, [&]<class T>(T) {
    std::vector<T> converted(values.size());
    std::ranges::transform(values, converted.begin(), as_element<T>);
    memory = start.upload(converted);
  });
  return memory;
}

}  // namespace millrace
