#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/problem.hpp"

namespace millrace {

/// YAML with its aliases and merge keys resolved, where each value knows its line.
struct Node {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  ///< Of an item of a map; `where` is then the key's place.
  std::string text;
  std::vector<Node> items;
  Location where;

  const Node* find(std::string_view name) const;
  /// Adds an item to a map, or replaces the one with its key.
  void set(Node item);
  /// Removes an item from a map and returns it; a null node if there is none.
  Node take(std::string_view name);
};

/// Throws ConfigError. If `origin` is a file, nodes get lines; if not, they all get `origin` alone.
Node parse_yaml(const std::string& yaml, const std::string& origin, bool is_file);

}  // namespace millrace
