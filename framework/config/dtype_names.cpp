#include "config/dtype_names.hpp"

#include <array>
#include <charconv>
#include <string>

#include "config/strings.hpp"

namespace millrace {
namespace {

/// A dtype's name is a prefix and a number: "ci" and 16.
struct Spelling {
  std::string_view prefix;
  mr_dtype flags;
  unsigned half_bits_per_count;  ///< A component has number * half_bits_per_count / 2 bits.
};

constexpr mr_dtype complex_float = mr_dtype{MR_COMPLEX} | MR_FLOAT;
constexpr mr_dtype complex_signed = mr_dtype{MR_COMPLEX} | MR_SIGNED;

constexpr std::array<Spelling, 17> dtype_spellings{{{"i", MR_SIGNED, 2},
                                                    {"s", MR_SIGNED, 2},
                                                    {"ri", MR_SIGNED, 2},
                                                    {"int", MR_SIGNED, 2},
                                                    {"u", MR_UNSIGNED, 2},
                                                    {"ru", MR_UNSIGNED, 2},
                                                    {"uint", MR_UNSIGNED, 2},
                                                    {"f", MR_FLOAT, 2},
                                                    {"rf", MR_FLOAT, 2},
                                                    {"float", MR_FLOAT, 2},
                                                    {"ci", complex_signed, 2},
                                                    {"cs", complex_signed, 2},
                                                    {"sc", complex_signed, 2},
                                                    {"cu", mr_dtype{MR_COMPLEX} | MR_UNSIGNED, 2},
                                                    {"cf", complex_float, 2},
                                                    {"fc", complex_float, 2},
                                                    {"complex", complex_float, 1}}};

/// NumPy's type strings count bytes. They need their byte-order mark here, since a bare i8 means 8 bits.
constexpr std::array<Spelling, 4> numpy_type_strings{
    {{"i", MR_SIGNED, 16}, {"u", MR_UNSIGNED, 16}, {"f", MR_FLOAT, 16}, {"c", complex_float, 8}}};

bool is_packed(Dtype dtype) {
  const int bits = dtype.bits();
  return !dtype.is_float() && ((bits >= 1 && bits < 16 && bits != 8) || bits == 24);
}

template <std::size_t Count>
Dtype look_up(std::string_view name, const std::array<Spelling, Count>& spellings) {
  for (const Spelling& spelling : spellings) {
    if (!name.starts_with(spelling.prefix)) continue;
    std::uint8_t count = 0;
    const char* end = name.data() + name.size();
    const auto [rest, error] = std::from_chars(name.data() + spelling.prefix.size(), end, count);
    const unsigned twice_bits = count * spelling.half_bits_per_count;
    if (error != std::errc{} || rest != end || twice_bits > 128 || twice_bits % 2 != 0) continue;
    const Dtype dtype{spelling.flags | twice_bits / 2};
    if (is_stream_dtype(dtype) || is_packed(dtype)) return dtype;
  }
  return {};
}

}  // namespace

bool is_stream_dtype(Dtype dtype) {
  const mr_dtype kind = dtype.real().code & ~mr_dtype{MR_DTYPE_BITS};
  const bool wide = dtype.bits() == 32 || dtype.bits() == 64;
  if (kind == MR_FLOAT) return wide;
  return (kind == MR_SIGNED || kind == MR_UNSIGNED) && (wide || dtype.bits() == 8 || dtype.bits() == 16);
}

bool is_ambiguous_dtype(std::string_view name) {
  return name.size() == 2 && name.find_first_of("iu") == 0 && name.find_first_of("124") == 1;
}

Dtype parse_dtype(std::string_view name) {
  std::string lower = lower_case(name);
  const bool big_endian = lower.starts_with('>') || lower.ends_with("_be");
  Dtype dtype;
  if (lower.find_first_of("<>=|") == 0) {
    dtype = look_up(lower.substr(1), numpy_type_strings);
    if (is_packed(dtype)) return {};
  } else {
    if (lower.ends_with("_le") || lower.ends_with("_be")) lower.resize(lower.size() - 3);
    if (!is_ambiguous_dtype(lower)) dtype = look_up(lower, dtype_spellings);
  }
  if (big_endian && dtype.code != 0 && dtype.bits() != 8) dtype.code |= MR_BIG_ENDIAN;
  return dtype;
}

}  // namespace millrace
