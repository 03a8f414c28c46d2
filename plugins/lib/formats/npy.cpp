#include "lib/formats/npy.hpp"

#include <algorithm>
#include <charconv>

#include "lib/formats/fields.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_npy_header = 1 << 20;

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
    fail("its dtype ", shown(descr), " is not an integer, float32, float64, complex64 or complex128");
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
    if (*at == ' ' || *at == ',' || *at == 'L' || *at == '\n') {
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

class NpyWriter final : public Writer {
 public:
  bool needs_count() const override { return true; }

  std::string header(const Stream& part) const override {
    Shape shape = part.shape();
    Dtype dtype = part.dtype;
    // NumPy has no complex integers.
    if (dtype.is_complex() && !dtype.is_float()) {
      shape.push_back(2);
      dtype = dtype.real();
    }
    const char integer = dtype.is_unsigned() ? 'u' : 'i';
    const char floating = dtype.is_complex() ? 'c' : 'f';
    const std::string count = std::to_string(std::max<std::int64_t>(part.frames, 0));
    std::string dictionary = text("{'descr': '", dtype.bytes() == 1 ? '|' : '<', dtype.is_float() ? floating : integer,
                                  dtype.bytes(), "', 'fortran_order': False, 'shape': (", count, ",");
    for (const std::int64_t length : shape) dictionary += text(" ", length, ",");
    dictionary += "), }";
    constexpr std::size_t prefix = 10;
    constexpr std::size_t max_digits = 19;
    const std::size_t length = (prefix + dictionary.size() - count.size() + max_digits + 1 + 63) / 64 * 64 - prefix;
    dictionary.resize(length - 1, ' ');
    return std::string(npy_magic) + stored(std::uint16_t{1}, static_cast<std::uint16_t>(length)) + dictionary + '\n';
  }
};

}  // namespace

NpyArray read_npy_array(Input& input, const Host& host) {
  const std::string lead = input.bytes(0, 12);
  if (!lead.starts_with(npy_magic)) fail("it does not start as one does");
  const int version = load<std::uint8_t>(lead, 6);
  if (version < 1 || version > 3) fail("its format version, ", version, ", is not 1, 2 or 3");
  const std::int64_t length = version == 1 ? load<std::uint16_t>(lead, 8) : load<std::uint32_t>(lead, 8);
  if (length > max_npy_header) fail("its header claims ", length, " bytes; the limit is 1 MiB");
  const std::int64_t begin = version == 1 ? 10 : 12;
  const std::string dictionary = input.bytes(begin, length);
  if (length == 0 || std::ssize(dictionary) < length) fail("it ends inside its header");

  NpyArray array{parse_descr(value_of(dictionary, "descr"), host), parse_shape(value_of(dictionary, "shape"))};
  const std::string_view order = value_of(dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False"))
    fail("its header's fortran_order is neither True nor False");
  array.fortran_order =
      order.starts_with("True") && std::ranges::count_if(array.shape, [](std::int64_t n) { return n > 1; }) > 1;
  array.offset = begin + length;
  return array;
}

Header read_npy(Input& input, const Reading& reading) {
  const NpyArray array = read_npy_array(input, reading.host);
  Header header;
  Stream& stream = header.stream;
  header.encoding.stored = array.dtype;
  stream.frames = array.shape.empty() ? 1 : array.shape[0];
  if (stream.frames >= unlimited) fail("it claims ", stream.frames, " frames; the limit is 2^61");
  if (!array.shape.empty()) stream.reshape({array.shape.begin() + 1, array.shape.end()});
  Extent extent{array.offset, stream.frames, array.offset, true};
  if (array.fortran_order) {
    if (input.is_pipe()) fail("it is in Fortran order, so its first frame reaches to its end; read it from a file");
    if (stream.elements() > max_channels) fail("in Fortran order a frame may have at most ", max_channels, " elements");
    header.encoding.planes = stream.elements();
    header.fortran_planes = stream.shape();
    extent.plane_stride = bytes_of(stream.frames, 8 * array.dtype.bytes());
  }
  header.walk = walk_of({extent});
  return header;
}

std::unique_ptr<Writer> npy_writer(Setup& /*setup*/) { return std::make_unique<NpyWriter>(); }

}  // namespace millrace
