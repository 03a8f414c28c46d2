#include "config/quantity.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "config/strings.hpp"

namespace millrace {
namespace {

struct UnitScale {
  std::string_view symbol;
  long double factor;
};

constexpr std::array<UnitScale, 15> prefixes{{{"", 1},
                                              {"k", 1e3L},
                                              {"K", 1e3L},
                                              {"M", 1e6L},
                                              {"G", 1e9L},
                                              {"T", 1e12L},
                                              {"m", 1e-3L},
                                              {"u", 1e-6L},
                                              {"µ", 1e-6L},
                                              {"μ", 1e-6L},
                                              {"n", 1e-9L},
                                              {"Ki", 0x1p10L},
                                              {"Mi", 0x1p20L},
                                              {"Gi", 0x1p30L},
                                              {"Ti", 0x1p40L}}};

/// The factor of a prefix. With `any_case` the first match in the table wins, so "m" is mega.
std::optional<long double> prefix_factor(std::string_view prefix, bool any_case) {
  for (const UnitScale& known : prefixes) {
    if (any_case ? lower_case(known.symbol) == lower_case(prefix) : known.symbol == prefix) return known.factor;
  }
  return std::nullopt;
}

/// The base unit and the factor that a suffix such as "MHz" stands for.
std::optional<UnitScale> parse_suffix(std::string_view suffix) {
  for (const UnitScale& span : {UnitScale{"min", 60}, UnitScale{"h", 3600}, UnitScale{"d", 86400}}) {
    if (suffix == span.symbol) return UnitScale{"s", span.factor};
  }
  const auto with = [&](std::string_view unit, std::size_t length, bool any_case) -> std::optional<UnitScale> {
    const auto factor = prefix_factor(suffix.substr(0, suffix.size() - length), any_case);
    return factor ? std::optional(UnitScale{unit, *factor}) : std::nullopt;
  };
  const std::string lower = lower_case(suffix);
  for (const std::string_view rate : {"hz", "s/s", "sps"}) {
    if (!lower.ends_with(rate)) continue;
    // People type "mhz" for MHz, but "m" means milli: too far apart to guess.
    if (suffix.starts_with('m')) return suffix == "mHz" ? with("Hz", 2, false) : std::nullopt;
    return with("Hz", rate.size(), true);
  }
  if (lower.ends_with('b')) return with("B", 1, true);
  if (suffix.ends_with('s')) return with("s", 1, false);
  return suffix == "m" ? std::nullopt : with("", 0, false);
}

}  // namespace

std::optional<Quantity> parse_quantity(std::string_view written) {
  std::string plain(written);
  std::erase(plain, '_');
  plain.erase(plain.find_last_not_of(' ') + 1);
  plain.erase(0, plain.find_first_not_of(' '));
  if (plain.starts_with('+') && !plain.starts_with("+-")) plain.erase(0, 1);

  // Long double holds every int64 exactly.
  long double number = 0;
  const bool hex = plain.starts_with("0x");
  const char* end = plain.data() + plain.size();
  const auto [rest, error] = std::from_chars(plain.data() + (hex ? 2 : 0), end, number,
                                             hex ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc{}) return std::nullopt;

  std::string_view suffix(rest, end);
  while (suffix.starts_with(' ')) suffix.remove_prefix(1);
  const std::optional<UnitScale> scale = parse_suffix(suffix);
  if (!scale) return std::nullopt;
  number *= scale->factor;

  Quantity quantity{static_cast<double>(number), std::nullopt, std::string(scale->symbol), number};
  if (!std::isfinite(quantity.real)) return std::nullopt;
  const long double whole = std::round(number);
  if (std::abs(whole) < 0x1p63L && std::abs(number - whole) <= std::abs(whole) * 0x1p-62L) {
    quantity.integer = static_cast<std::int64_t>(whole);
  }
  return quantity;
}

}  // namespace millrace
