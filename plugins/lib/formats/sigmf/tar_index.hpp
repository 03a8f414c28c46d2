// The index of a tar file: ustar, with the long names and sizes of GNU and pax. Members are read in
// place by offset, which libarchive does not offer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lib/io/byte_input.hpp"

namespace millrace {

struct TarMember {
  std::string name;
  std::int64_t offset = 0;
  std::int64_t bytes = 0;  ///< As stated; the file may end sooner.
};

bool starts_as_tar(std::string_view head);
/// Lists the ordinary files in a tar archive.
std::vector<TarMember> list_tar(ByteInput& input);

}  // namespace millrace
