// Declared parameters, and the check of given values against them.
#pragma once

#include <millrace/plugin.h>

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "config/node.hpp"
#include "config/strings.hpp"

namespace millrace {

/// A declared parameter. See mr_param.
struct Parameter {
  std::string name;
  std::uint32_t kind = MR_PARAM_ANY;
  std::string help{};
  std::string unit{};
  std::string fallback{};  ///< The default, as help shows it.
  Strings words{};         ///< The choices of a text, or words that a number also accepts, such as "auto".
  double min = 0;
  double max = 0;
  bool required = false;
  bool live = false;
  bool adds_output = false;
  bool is_live_if_given = false;

  bool has_range() const { return min != 0 || max != 0; }
  /// Describes the values that it takes: "a whole number from 1 to 64, or auto".
  std::string expectation() const;
};

/// Replaces a leading ~/ with the home folder.
std::string expand_home(const std::string& path);

/// A map from a config, checked against the declared parameters and put in the plugin ABI's form.
class Arguments {
 public:
  /// `owner` is what the parameters belong to, and `prefix` starts each message.
  Arguments(const std::vector<Parameter>& declared, const Node& given, const std::string& owner,
            const std::string& prefix, Problems& problems);
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments() = default;

  /// The values in the order of their declaration, with null for those that were not given.
  const mr_value* const* data() const { return top_.data(); }
  const mr_value* find(std::string_view name) const;

 private:
  mr_value& store(const Node& node);
  const mr_value* check(const Parameter& parameter, const Node& node);
  const char* keep(std::string text);

  std::vector<const mr_value*> top_;
  std::deque<mr_value> values_;
  std::deque<std::string> strings_;
  std::deque<std::vector<const mr_value*>> lists_;
};

}  // namespace millrace
