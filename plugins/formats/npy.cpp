#include "formats/npy.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

namespace millrace {
namespace {

constexpr std::int64_t max_header_bytes = 1 << 20;

/// The header is a Python dictionary with three known keys. Returns what follows one of them.
std::string_view value_of(std::string_view dictionary, const std::string& key) {
  for (const char quote : {'\'', '"'}) {
    const std::size_t colon = dictionary.find(':', dictionary.find(quote + key + quote));
    if (colon == std::string_view::npos) continue;
    return dictionary.substr(std::min(dictionary.find_first_not_of(" \t\n", colon + 1), dictionary.size()));
  }
  fail("its header has no '", key, "'");
}

Dtype parse_descr(std::string_view value, const Host& host) {
  if (!value.starts_with('\'') && !value.starts_with('"'))
    fail("it holds records, not plain numbers; save one field of it");
  const std::string descr(value.substr(1, value.find(value[0], 1) - 1));
  const Dtype dtype = host.parse_dtype(descr.find_first_of("<>=|") == 0 ? descr : "=" + descr);
  // Letter case matters here: U is text.
  if (dtype.code == 0 || descr.find_first_of("iufc") == std::string::npos) {
    fail("its dtype '", descr.substr(0, 40), "' is not an integer, float32, float64, complex64 or complex128");
  }
  return dtype;
}

Shape parse_shape(std::string_view value) {
  const std::size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos) fail("its header's shape is no tuple");
  Shape shape;
  const char* const end = value.data() + close;
  for (const char* at = value.data() + 1; at != end;) {
    // Python 2 wrote an L after each.
    if (*at == ' ' || *at == ',' || *at == 'L') {
      ++at;
      continue;
    }
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc{} || shape.back() < 0) fail("its header's shape has something that is no length");
    if (shape.size() > MR_MAX_RANK + 2) fail("it has too many dimensions: a frame has at most ", +MR_MAX_RANK);
    at = next;
  }
  return shape;
}

std::string read_dictionary(const File& file) {
  const std::string lead = file.read_text(8);
  if (lead.size() < 8 || !lead.starts_with(npy_magic)) fail("it does not start as one does");
  if (lead[6] < 1 || lead[6] > 3) fail("its format version, ", +lead[6], ", is not 1, 2 or 3");
  std::int64_t length = 0;
  int shift = 0;
  for (const unsigned char byte : file.read_text(lead[6] == 1 ? 2 : 4))
    length |= std::int64_t{byte} << std::exchange(shift, shift + 8);
  if (length > max_header_bytes) fail("its header claims ", length, " bytes; the limit is 1 MiB");
  std::string dictionary = file.read_text(length);
  if (length == 0 || std::ssize(dictionary) < length) fail("it ends inside its header");
  return dictionary;
}

}  // namespace

NpyHeader read_npy_header(const File& file, const Host& host) {
  try {
    const std::string dictionary = read_dictionary(file);
    NpyHeader header{parse_descr(value_of(dictionary, "descr"), host), parse_shape(value_of(dictionary, "shape"))};
    const std::string_view order = value_of(dictionary, "fortran_order");
    if (!order.starts_with("True") && !order.starts_with("False"))
      fail("its header's fortran_order is neither True nor False");
    header.fortran_order =
        order.starts_with("True") && std::ranges::count_if(header.shape, [](std::int64_t n) { return n > 1; }) > 1;
    return header;
  } catch (const std::runtime_error& reason) {
    fail("cannot read ", file.name(), " as .npy: ", reason.what());
  }
}

std::string npy_header(const Stream& stream, std::int64_t frames) {
  Shape shape = stream.shape();
  Dtype dtype = stream.dtype;
  // NumPy has no complex integers.
  if (dtype.is_complex() && !dtype.is_float()) {
    shape.push_back(2);
    dtype = dtype.real();
  }
  const char integer = dtype.is_unsigned() ? 'u' : 'i';
  const char floating = dtype.is_complex() ? 'c' : 'f';
  const std::string count = std::to_string(frames);
  std::string dictionary = text("{'descr': '", dtype.bytes() == 1 ? '|' : '<', dtype.is_float() ? floating : integer,
                                dtype.bytes(), "', 'fortran_order': False, 'shape': (", count, ",");
  for (const std::int64_t length : shape) dictionary += text(" ", length, ",");
  dictionary += "), }";
  constexpr std::size_t prefix = 10;
  constexpr std::size_t max_digits = 19;
  const std::size_t length = (prefix + dictionary.size() - count.size() + max_digits + 1 + 63) / 64 * 64 - prefix;
  dictionary.resize(length - 1, ' ');
  return std::string(npy_magic) +
         std::string{1, 0, static_cast<char>(length & 0xffU), static_cast<char>(length >> 8U)} + dictionary + '\n';
}

}  // namespace millrace
