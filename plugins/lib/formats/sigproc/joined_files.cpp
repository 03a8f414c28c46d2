#include "lib/formats/sigproc/joined_files.hpp"

#include <cstring>

#include "lib/formats/sigproc/sigproc_reader.hpp"

namespace millrace {

void refuse_joined_sigproc(std::string_view frames, std::int64_t frame_bytes, bool may_be_cut) {
  bool is_joined = false;
  if (may_be_cut || frame_bytes < 16) {
    // A block may end inside one of the two.
    for (const std::string_view word : {"HEADER_START", "HEADER_END"})
      is_joined |= memmem(frames.data(), frames.size(), word.data(), word.size()) != nullptr;
  } else {
    for (; !frames.empty(); frames.remove_prefix(frame_bytes)) is_joined |= starts_as_sigproc(frames);
  }
  if (is_joined) {
    fail(
        "there is another header among its samples, as when files are joined with cat; give the files themselves, "
        "as a list or a pattern");
  }
}

}  // namespace millrace
