// What a source asks of mr_host.read_file, and the plain way to do it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace millrace {

struct FileRead {
  std::byte* to = nullptr;
  std::int64_t bytes = 0;
  int descriptor = -1;
  std::int64_t offset = 0;
  const char* name = "";  ///< As messages show it.
};

/// With pread. Throws unless it gets all the bytes.
void read_whole(const FileRead& read);

[[noreturn]] void fail_as_cut_short(const std::string& name);

}  // namespace millrace
