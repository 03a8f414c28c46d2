#include "lib/formats/weights/array.hpp"

#include "lib/formats/binary_fields.hpp"
#include "lib/formats/npy/npy_reader.hpp"
#include "lib/formats/weights/text_table.hpp"
#include "lib/io/file_names.hpp"
#include "lib/io/opened_input.hpp"

namespace millrace {
namespace {

void read_lists(const Value& value, std::size_t depth, std::string_view unit, Array& array) {
  const std::vector<Value> items = value.items();
  if (value.is_list() != (depth < array.shape.size()) || (value.is_list() && std::ssize(items) != array.shape[depth])) {
    value.reject("its rows differ in length");
  }
  if (value.is_list()) {
    for (const Value& item : items) read_lists(item, depth + 1, unit, array);
  } else if (const auto number = parse_complex(value.text())) {
    array.values.push_back(*number);
    array.is_complex = true;
  } else {
    array.values.emplace_back(value.real(unit));
  }
}

Array read_npy_values(ByteInput& input, const Host& host) {
  const NpyArray header = read_npy_array(input, host);
  Stream whole{header.dtype, {}};
  whole.reshape(header.shape);
  std::string data = input.bytes(header.offset, whole.frame_bytes());
  if (std::ssize(data) < whole.frame_bytes())
    fail("it has ", data.size(), " of its ", whole.frame_bytes(), " bytes of data");

  Array array{header.shape, std::vector<std::complex<double>>(whole.elements()), header.dtype.is_complex()};
  with_component_type(header.dtype, [&]<class T>(T) {
    const auto part = [&](std::int64_t at) {
      return static_cast<double>(load<T>(data, at, header.dtype.is_big_endian()));
    };
    for (std::int64_t i = 0; i < std::ssize(array.values); ++i) {
      const std::int64_t at = (header.fortran_order ? fortran_index(i, header.shape) : i) * header.dtype.bytes();
      array.values[i] = {part(at), array.is_complex ? part(at + sizeof(T)) : 0};
    }
  });
  return array;
}

Array read_file(const std::string& path, const Host& host) {
  const OpenedInput opened(path);
  ByteInput& input = *opened.input;
  try {
    if (input.bytes(0, std::ssize(npy_magic)) == npy_magic || extension_of(path) == "npy")
      return read_npy_values(input, host);
    return read_text_table(input, host);
  } catch (const std::runtime_error& reason) {
    fail("cannot read ", input.name(), ": ", reason.what());
  }
}

bool is_inline(const Value& value) { return value.is_list() || value.is_number() || parse_complex(value.text()); }

/// The likely reason why a table that should have one column has two.
std::string_view advice_for_two_columns(const Array& array) {
  if (!array.is_table || array.shape[1] != 2) return "";
  bool counts_rows = array.shape[0] > 2;
  for (std::size_t at = 2; at < array.values.size(); at += 2)
    counts_rows &= array.values[at] == array.values[at - 2] + 1.0;
  return counts_rows ? "; if its first column numbers the rows, save it without that"
                     : "; if its commas are decimal ones, write points";
}

template <class T>
std::vector<T> as_elements(const std::vector<std::complex<double>>& values) {
  std::vector<T> converted(values.size());
  std::ranges::transform(values, converted.begin(), as_element<T>);
  return converted;
}

}  // namespace

Array load_array(const Value& value, Setup& setup, std::string_view unit) {
  if (!is_inline(value)) setup.reads_file(value.text());
  return reload_array(value, setup, unit);
}

Array reload_array(const Value& value, const Host& host, std::string_view unit) {
  Array array;
  if (is_inline(value)) {
    for (Value level = value; level.is_list(); level = level.items().empty() ? Value() : level.items()[0]) {
      array.shape.push_back(std::ssize(level.items()));
    }
    read_lists(value, 0, unit, array);
  } else {
    const std::string path = value.text();
    try {
      array = read_file(path, host);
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
    value.reject("its shape is ", to_string(array.shape), ", and must be one row or column",
                 advice_for_two_columns(array));
  }
  return array;
}

void* upload_as(Dtype dtype, const std::vector<std::complex<double>>& values, Start& start) {
  void* memory = nullptr;
  with_float_type(dtype, [&]<class T>(T) { memory = start.upload(as_elements<T>(values)); });
  return memory;
}

void store_as(Dtype dtype, const std::vector<std::complex<double>>& values, void* to, Change& change) {
  with_float_type(dtype, [&]<class T>(T) { change.store(static_cast<T*>(to), as_elements<T>(values)); });
}

}  // namespace millrace
