// Reads a struct from a place in a file, for the ELF headers of libraries.
#pragma once

#include <cstdint>
#include <fstream>

namespace millrace {

/// Returns false if the file is too short.
template <class T>
bool read_at(std::ifstream& file, std::uint64_t offset, T& value) {
  return file.seekg(static_cast<std::streamoff>(offset)) && file.read(reinterpret_cast<char*>(&value), sizeof value);
}

}  // namespace millrace
