#pragma once

#include <millrace/plugin.h>

#include <millrace/stage/setup.hpp>
#include <string_view>
#include <vector>

namespace millrace {

/// The argument of a stage's change, which is called once a live parameter's member has its new
/// value. If it throws, the member gets its old value back. See mr_change.
class Change : public Host {
 public:
  Change(const mr_host* host, mr_change& abi, const char* name) : Host(host), abi_(abi), name_(name) {}

  std::string_view name() const { return name_; }
  std::int64_t position() const { return abi_.position; }
  /// The outputs' centre frequency moves by this much.
  void retune(double hertz) { abi_.retune = hertz; }

  /// Overwrites memory that Start gave, which must be large enough.
  template <class T>
  void store(T* to, const std::vector<T>& values) {
    if (host_->store(host_, to, values.data(), static_cast<std::int64_t>(values.size() * sizeof(T))) != MR_OK)
      fail("cannot store the values");
  }

 private:
  mr_change& abi_;
  const char* name_;
};

}  // namespace millrace
