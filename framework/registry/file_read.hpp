// What a source asks of mr_host.read_file, and the plain way to do it.
#pragma once

#include <millrace/plugin.h>
#include <sys/stat.h>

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

inline bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

/// Where the read starts in the block's first output, in bytes. Throws unless it lies within that.
std::int64_t place_in_output(const mr_block& block, const FileRead& read);

/// With pread. Throws unless it gets all the bytes.
void read_whole(const FileRead& read);

[[noreturn]] void fail_as_cut_short(const std::string& name, std::int64_t needed_bytes);

}  // namespace millrace
