// The list of a library's stage types, and its one exported symbol. Nothing here is for users to call.
#pragma once

#include <millrace/stage/adapter.hpp>
#include <vector>

namespace millrace::detail {

/// Hidden, so that each library has its own list whatever flags it was built with.
__attribute__((visibility("hidden"))) inline std::vector<mr_stage_type>& library_types() {
  static std::vector<mr_stage_type> types;
  return types;
}

template <class T>
bool enlist(const char* name) noexcept {
  library_types().push_back(Adapter<T>::type(name));
  return true;
}

}  // namespace millrace::detail

// Weak, since every file of a plugin that includes this header defines it.
// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" __attribute__((weak)) const mr_stage_type* millrace_plugin(uint32_t index) {
  const auto& types = millrace::detail::library_types();
  return index < types.size() ? &types[index] : nullptr;
}
