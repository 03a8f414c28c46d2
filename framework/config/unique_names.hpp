// Default names for stages: fft, fft_2, fft_3.
#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>

namespace millrace {

/// A set of names that can make up new ones. Each call takes constant time on average.
class UniqueNames {
 public:
  /// Returns false if the name is taken already.
  bool add(const std::string& name) { return taken_.insert(name).second; }

  /// Takes and returns the first free one of base, base_2, base_3 and so on.
  std::string make(const std::string& base) {
    int& number = last_number_[base];
    while (true) {
      std::string name = ++number == 1 ? base : base + "_" + std::to_string(number);
      if (add(name)) return name;
    }
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, int> last_number_;
};

}  // namespace millrace
