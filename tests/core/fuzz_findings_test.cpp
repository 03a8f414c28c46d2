#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "fuzz/targets.hpp"
#include "registry/registry.hpp"

namespace millrace {
namespace {

/// Each is named TARGET-what_it_was.
TEST(FuzzFindings, DoNoHarm) {
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(library_dir() + "/../../tests/findings")) {
    const std::string name = entry.path().filename();
    std::ostringstream input;
    input << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    EXPECT_NO_THROW(fuzz::feed(name.substr(0, name.find('-')), input.str())) << name;
    ++count;
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace millrace
