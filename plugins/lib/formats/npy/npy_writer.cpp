#include "lib/formats/npy/npy_writer.hpp"

#include <algorithm>

#include "lib/formats/binary_fields.hpp"
#include "lib/formats/npy/npy_reader.hpp"

namespace millrace {
namespace {

class NpyWriter final : public FormatWriter {
 public:
  bool needs_count() const override { return true; }

  std::string header(const Stream& contents) const override {
    Shape shape = contents.shape();
    Dtype dtype = contents.dtype;
    // NumPy has no complex integers.
    if (dtype.is_complex() && !dtype.is_float()) {
      shape.push_back(2);
      dtype = dtype.real();
    }
    const char integer = dtype.is_unsigned() ? 'u' : 'i';
    const char floating = dtype.is_complex() ? 'c' : 'f';
    const std::string count = std::to_string(std::max<std::int64_t>(contents.frames, 0));
    std::string dictionary = text("{'descr': '", dtype.bytes() == 1 ? '|' : '<', dtype.is_float() ? floating : integer,
                                  dtype.bytes(), "', 'fortran_order': False, 'shape': (", count, ",");
    for (const std::int64_t length : shape) dictionary += text(" ", length, ",");
    dictionary += "), }";
    constexpr std::size_t prefix = 10;
    constexpr std::size_t max_digits = 19;
    const std::size_t length = (prefix + dictionary.size() - count.size() + max_digits + 1 + 63) / 64 * 64 - prefix;
    dictionary.resize(length - 1, ' ');
    return std::string(npy_magic) + little_endian_bytes(std::uint16_t{1}, static_cast<std::uint16_t>(length)) +
           dictionary + '\n';
  }
};

}  // namespace

std::unique_ptr<FormatWriter> npy_writer(Setup& /*setup*/) { return std::make_unique<NpyWriter>(); }

}  // namespace millrace
