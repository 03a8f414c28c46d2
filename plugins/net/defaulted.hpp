#pragma once

#include <millrace/stage/description.hpp>
#include <ostream>

namespace millrace {

/// The member for a parameter that has a default, where the stage must know whether the user has set it.
template <class T>
struct Defaulted {
  T value;
  bool is_given = false;

  Defaulted& operator=(T given) {
    value = given;
    is_given = true;
    return *this;
  }
  friend std::ostream& operator<<(std::ostream& out, const Defaulted& member) {
    return out << std::boolalpha << member.value;
  }
};

template <class T>
struct detail::Plain<Defaulted<T>> {
  using Type = T;
};

}  // namespace millrace
