#include "lib/io/unfinished_note.hpp"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "lib/io/output_path.hpp"

namespace millrace {

std::string unfinished_note_of(const std::string& path) { return hidden_beside(path, ".unfinished"); }

bool is_unfinished(const std::string& path) { return access(unfinished_note_of(path).c_str(), F_OK) == 0; }

void refuse_if_unfinished(const std::string& path) {
  const std::string named = path == "-" ? "/dev/stdin" : path;
  std::array<char, PATH_MAX> resolved{};
  const std::string target = realpath(named.c_str(), resolved.data()) != nullptr ? resolved.data() : named;
  for (const std::string& name : {named, target}) {
    if (is_unfinished(name)) {
      fail("a job of several ranks has not finished '", name, "', so it may have stretches of zeros; run the job ",
           "again, or delete '", unfinished_note_of(name), "' to read it as it is");
    }
  }
}

}  // namespace millrace
