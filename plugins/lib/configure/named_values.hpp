// The member for a live parameter that is a map, and that changes item by item.
#pragma once

#include <millrace/stage/value.hpp>
#include <ostream>

namespace millrace {

/// Its default is {}, by which the host knows it. A change has only the items that it names, and is first tried on an
/// instance that never starts.
struct NamedValues : Value {
  NamedValues() = default;
  NamedValues(const Value& value) : Value(value) {}  // NOLINT(google-explicit-constructor): Param reads a Value.
  friend std::ostream& operator<<(std::ostream& out, const NamedValues& /*values*/) { return out << "{}"; }
};

}  // namespace millrace
