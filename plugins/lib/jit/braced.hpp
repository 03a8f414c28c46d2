// Writes the constants that a kernel is compiled for.
#pragma once

#include <locale>
#include <sstream>
#include <string>

namespace millrace {

/// The source of an aggregate's initialiser, such as "{1,true,}". Floats are written exactly.
template <class... Values>
std::string braced(const Values&... values) {
  std::ostringstream list;
  list.imbue(std::locale::classic());
  list << std::hexfloat << std::boolalpha << '{';
  ((list << values << ','), ...);
  return list.str() + '}';
}

}  // namespace millrace
