#include "lib/configure/array_shape.hpp"

#include <filesystem>
#include <optional>

#include "lib/formats/npy/npy_reader.hpp"
#include "lib/io/opened_input.hpp"

namespace millrace {
namespace {

constexpr std::int64_t large_array_bytes = 1 << 20;

/// Returns nothing for a damaged file too, since load_array says what is wrong with it.
std::optional<NpyArray> large_npy_header(const std::string& path, const Host& host) try {
  if (!path.ends_with(".npy") || !std::filesystem::is_regular_file(path)) return std::nullopt;
  const OpenedInput opened(path);
  if (opened.input->size() < large_array_bytes) return std::nullopt;
  NpyArray header = read_npy_array(*opened.input, host);
  Stream whole{header.dtype, {}};
  whole.reshape(header.shape);
  if (whole.elements() == 0 || header.offset + whole.frame_bytes() > opened.input->size()) return std::nullopt;
  return header;
} catch (const std::runtime_error&) {
  return std::nullopt;
}

}  // namespace

Array load_array_shape(const Value& value, Setup& setup) {
  const std::optional<NpyArray> header = value.is_list() ? std::nullopt : large_npy_header(value.text(), setup);
  if (!header) return load_array(value, setup);
  setup.reads_file(value.text());
  return {header->shape, {}, header->dtype.is_complex()};
}

}  // namespace millrace
