#pragma once

#include <millrace/plugin.h>

#include <algorithm>
#include <millrace/stage/fragment.hpp>
#include <millrace/stage/stream.hpp>
#include <millrace/stage/value.hpp>
#include <optional>
#include <string_view>

namespace millrace {

/// The argument of a stage's absorb, which returns true if it will do this neighbour's work. See mr_neighbour.
class Neighbour {
 public:
  explicit Neighbour(mr_neighbour& abi) : abi_(abi) {}

  bool is_after() const { return abi_.is_after != 0; }
  /// Whether it has declared that operation, with no parameter but these. Any other could change its meaning.
  bool is(std::string_view operation, std::initializer_list<std::string_view> params = {}) const {
    return operation == abi_.operation && std::ranges::all_of(Value(abi_.params, "").items(), [&](const Value& item) {
             return std::ranges::find(params, item.key()) != params.end();
           });
  }
  Stream input() const { return detail::from_abi(*abi_.input); }
  Stream output() const { return detail::from_abi(*abi_.output); }

  /// False if the neighbour has not declared it.
  Value param(const char* name) const {
    for (const Value& item : Value(abi_.params, name).items()) {
      if (item.key() == name) return item;
    }
    return {nullptr, name};
  }

  std::optional<Fragment> fragment() const {
    return abi_.fragment != nullptr ? std::optional(detail::from_abi(*abi_.fragment)) : std::nullopt;
  }
  /// If the stage accepts, it will run the neighbour's fragment, with the arguments on the block's ports.
  void take_fragment() { abi_.accepted = MR_TAKES_FRAGMENT; }

  /// The stage's scratch, if it accepts and that is to change.
  void scratch(std::int64_t bytes, std::int64_t bytes_per_step = 0) {
    abi_.scratch_bytes = bytes;
    abi_.scratch_bytes_per_step = bytes_per_step;
  }

 private:
  mr_neighbour& abi_;
};

}  // namespace millrace
