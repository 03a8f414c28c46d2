// The tree of values that a config is read into.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/problem.hpp"

namespace millrace {

class ExactNumber;

/// A YAML value with its location in the config. Aliases and merge keys are already resolved.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  ///< Set for an item of a map, and `where` is then the key's location.
  std::string text;
  std::vector<Node> items;
  Location where;
  bool is_quoted = false;
  bool is_expanded = false;                    ///< It had ${...} in it, so its text is no longer as it was written.
  std::shared_ptr<const ExactNumber> exact{};  ///< For a result of arithmetic, which `text` may have rounded.

  /// The item of a map that has this key, or null.
  const Node* find(std::string_view name) const;
  /// Adds an item to a map, or replaces the one with its key.
  void set(Node item);
  /// Removes an item from a map and returns it; a null node if there is none.
  Node take(std::string_view name);
};

}  // namespace millrace
