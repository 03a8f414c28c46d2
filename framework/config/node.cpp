#include "config/node.hpp"

#include <algorithm>

namespace millrace {

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Node::key);
  return found == items.end() ? nullptr : &*found;
}

void Node::set(Node item) {
  kind = Kind::map;
  take(item.key);
  items.push_back(std::move(item));
}

Node Node::take(std::string_view name) {
  const auto found = std::ranges::find(items, name, &Node::key);
  if (found == items.end()) return {};
  Node item = std::move(*found);
  items.erase(found);
  return item;
}

}  // namespace millrace
