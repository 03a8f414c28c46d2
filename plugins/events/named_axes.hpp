// Parameters that name one axis or a list of them.
#pragma once

#include <millrace/stage/stream.hpp>
#include <millrace/stage/value.hpp>
#include <vector>

namespace millrace {

/// Their numbers, in the order given. None if the parameter is not given.
inline std::vector<int> named_axes(const Value& given, const char* param, const Stream& stream) {
  std::vector<int> named;
  if (!given) return named;
  for (const Value& axis : given.is_list() ? given.items() : std::vector{given})
    named.push_back(stream.axis(axis.axis(), param));
  return named;
}

}  // namespace millrace
