// Reads which stage types a library offers, without loading it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millrace {

/// One MR_LIST of a library.
struct Listing {
  std::string type;
  std::uint32_t offers = 0;
  std::uint32_t abi = 0;
};

/// Reads a library's ELF notes without running any of its code. Throws, with the reason, if it has none of ours.
std::vector<Listing> read_listings(const std::string& library);

}  // namespace millrace
